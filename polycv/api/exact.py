"""The functions that speak in plain lists and bare coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, available_solvers, find_solver
from polycv.core.crossval.nested import Nested
from polycv.core.crossval.scores import Scores, disagreements
from polycv.core.crossval.select import Selected, select
from polycv.core.dataset import Dataset
from polycv.core.lstsq.fit import Solutions, solve_all
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.wave import wave
from polycv.errors import InputError, InputTypeError, SolverError
from polycv.inputs.arrays import MAX_ROWS, Numbers, one_column, read_array
from polycv.inputs.options import Degrees, read_degree, read_degrees, read_integer, read_seed
from polycv.inputs.plans import KFold, LeaveOneOut
from polycv.inputs.points import read_pairs
from polycv.models.polynomial.coefficients import raw_coefficients
from polycv.models.polynomial.fit import polynomial_fit
from polycv.models.polynomial.mse import mean_squared_error
from polycv.models.polynomial.terms import Powers
from polycv.results.agreement import SolverComparison


def cv_degree(
    xs: Numbers | ArrayLike,
    ys: Numbers | ArrayLike,
    degrees: Degrees,
    k: SupportsIndex,
    seed: SupportsIndex,
    *,
    solver: SolverLike = DEFAULT_SOLVER,
) -> tuple[list[float], int, list[float]]:
    """Choose among `degrees` by `k`-fold cross-validation, and return `(scores, best, weights)`.

    The rows are shuffled by `random.Random(seed).shuffle`, and fold `i` is `rows[i::k]`. A degree's
    score is the average of its folds' mean squared errors, and `scores` follows `degrees`. `best`
    has the lowest score, or is the lowest degree that ties with it to rounding. `weights` is
    `fit_poly(xs, ys, best)`.

    >>> scores, best, weights = cv_degree(*make_wave(60, seed=1), range(5), k=5, seed=0)
    >>> best, len(weights)
    (3, 4)
    """
    candidates, solve = read_degrees(degrees), find_solver(solver)
    data, origin = read_pairs(xs, ys)
    selected = _cross_validate(data, candidates, KFold(k, seed), solve)
    fit = polynomial_fit(selected.fitted, data=data)
    best = fit.form.basis.degree
    return _in_order(selected.scores, candidates), best, raw_coefficients(fit, origin)


def fit_poly(
    xs: Numbers | ArrayLike,
    ys: Numbers | ArrayLike,
    degree: SupportsIndex,
    *,
    solver: SolverLike = DEFAULT_SOLVER,
) -> list[float]:
    """Return the least-squares weights of 1, x, ..., x**degree.

    >>> fit_poly([10, 11, 12], [27, 29, 31], 1)
    [7.0, 2.0]
    """
    number, solve = read_degree(degree), find_solver(solver)
    data, origin = read_pairs(xs, ys)
    solutions = solve_all(Rows(data, Powers()), [number], solve)
    return raw_coefficients(polynomial_fit(solutions, data=data), origin)


def poly_mse(w: Numbers | ArrayLike, xs: Numbers | ArrayLike, ys: Numbers | ArrayLike) -> float:
    """Return the mean squared error of the polynomial with weights `w`, lowest power first.

    >>> poly_mse([7, 2], [10, 11], [27, 31])
    2.0
    """
    if isinstance(w, np.poly1d):
        raise InputTypeError(
            "w is a poly1d, which lists the highest power first; pass w.coef[::-1]"
        )
    weights = one_column(read_array(w, "w")).floats()
    if not len(weights):
        raise InputError("w is empty; pass at least the constant term")
    if not (finite := np.isfinite(weights)).all():
        raise InputError(f"w[{finite.argmin()}] is missing or infinite; pass finite weights")
    return mean_squared_error(weights, *read_pairs(xs, ys))


def make_wave(n: SupportsIndex, seed: SupportsIndex) -> tuple[list[float], list[float]]:
    """Return `n` points near sin(3x), with x in [-1, 1] and noise of 0.3, rounded to two places."""
    return wave(read_integer(n, "n", 0, MAX_ROWS), read_seed(seed))


def compare_solvers(
    xs: Numbers | ArrayLike,
    ys: Numbers | ArrayLike,
    degrees: Degrees,
    k: SupportsIndex,
    seed: SupportsIndex,
) -> SolverComparison:
    """Run `cv_degree`'s cross-validation with every installed solver, and compare the scores.

    >>> compare_solvers(*make_wave(60, seed=1), range(8), k=5, seed=0).largest_difference < 1e-12
    True
    """
    candidates = read_degrees(degrees)
    data, _ = read_pairs(xs, ys)
    plan = KFold(k, seed)
    runs, failures = {}, {}
    for name in available_solvers():
        try:
            runs[name] = _cross_validate(data, candidates, plan, find_solver(name))
        except SolverError as error:
            failures[name] = str(error)
    if not runs:
        raise SolverError(f"no solver gave an answer: {failures}")
    return SolverComparison(
        tuple(runs),
        np.array([_in_order(run.scores, candidates) for run in runs.values()]),
        tuple(run.fitted.degrees.item() for run in runs.values()),
        disagreements([run.scores for run in runs.values()]),
        tuple(failures.items()),
    )


class _Exact(Nested):
    """Degrees whose weights equal `fit_poly`'s to the last bit."""

    def fit(self, labels: Sequence[int], scores: Scores) -> Solutions:
        """Fit afresh, since the folds' factors round differently."""
        return solve_all(self.source, labels, self.solver)


def _cross_validate(
    data: Dataset, degrees: list[int], plan: KFold, solver: CheckedSolver
) -> Selected[Solutions]:
    family = _Exact(Rows(data, Powers()), tuple(sorted(degrees)), solver, keep_folds=False)
    # With one row in each fold, shuffling would only renumber the folds.
    return select(family, (LeaveOneOut() if plan.k == len(data) else plan).resolve(data), "min")


def _in_order(scores: Scores, degrees: list[int]) -> list[float]:
    by_degree = dict(zip(scores.labels, scores.unscaled(scores.mean, 0).tolist(), strict=True))
    return [by_degree[degree] for degree in degrees]
