"""The functions that speak in plain lists and bare coefficients."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver, name_solvers
from polycv.core.crossval.nested import ScoredDegrees, score_degrees
from polycv.core.crossval.scores import Scores
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.lstsq.fit import solve_all
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.errors import InputError, InputTypeError, SolverError
from polycv.inputs.arrays import MAX_ROWS, Numbers, one_column, read_array
from polycv.inputs.options import Degrees, read_degree, read_degrees, read_integer, read_seed
from polycv.inputs.plans import KFold, LeaveOneOut
from polycv.inputs.points import read_pairs
from polycv.models.polynomial.candidates import Powers
from polycv.models.polynomial.coefficients import quick_coefficients, raw_coefficients
from polycv.models.polynomial.fit import polynomial_fit
from polycv.models.polynomial.mse import mean_squared_error
from polycv.results.agreement import SolverComparison, measure_agreement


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

    The rows are shuffled by ``random.Random(seed).shuffle``, and fold ``i`` is ``rows[i::k]``.

    Parameters
    ----------
    xs : array_like, shape (n,)
        The x of each point, as finite numbers.
    ys : array_like, shape (n,)
        The y of each point, as finite numbers.
    degrees : iterable of int
        The degrees to compare.
    k : int
        The number of folds, at least 2 and no more than there are points.
    seed : int
        The seed of `random.Random`.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    scores : list of float
        For each of `degrees`, the average of its folds' mean squared errors.
    best : int
        The degree with the lowest score, or the lowest degree that ties with it to rounding.
    weights : list of float
        ``fit_poly(xs, ys, best)``, to a relative 1e-9.

    Raises
    ------
    InputError
        If the data is unusable, or a training set has too few distinct x for a degree.

    Examples
    --------
    >>> scores, best, weights = cv_degree(*make_wave(60, seed=1), range(5), k=5, seed=0)
    >>> best, len(weights)
    (3, 4)
    """
    listed, solve = read_degrees(degrees), find_solver(solver)
    data, origin = read_pairs(xs, ys)
    scored = _cross_validate(data, listed, KFold(k, seed), solve)
    scores, pick = scored.scores, _lowest(scored.scores)
    solutions = scored.fitted([best := scores.labels[pick]])
    weights = None if scores.exact[0, pick] else quick_coefficients(solutions, origin)
    weights = weights or raw_coefficients(polynomial_fit(solutions, data), origin)
    return _in_order(scores, listed), best, weights


def fit_poly(
    xs: Numbers | ArrayLike,
    ys: Numbers | ArrayLike,
    degree: SupportsIndex,
    *,
    solver: SolverLike = DEFAULT_SOLVER,
) -> list[float]:
    """Return the least-squares weights of 1, x, ..., x**degree.

    Parameters
    ----------
    xs : array_like, shape (n,)
        The x of each point, as finite numbers.
    ys : array_like, shape (n,)
        The y of each point, as finite numbers.
    degree : int
        The degree to fit, from 0 to 100.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    list of float
        ``degree + 1`` weights, lowest power first.

    Raises
    ------
    InputError
        If the data is unusable, or has no more distinct x than `degree`.

    Warns
    -----
    PrecisionWarning
        If the weights cancel so much that, in float64, they cannot reproduce the fit.

    Examples
    --------
    >>> fit_poly([10, 11, 12], [27, 29, 31], 1)
    [7.0, 2.0]
    """
    number, solve = read_degree(degree), find_solver(solver)
    data, origin = read_pairs(xs, ys)
    solutions = solve_all(Rows(data, Powers()), [number], solve)
    return raw_coefficients(polynomial_fit(solutions, data), origin)


def poly_mse(w: Numbers | ArrayLike, xs: Numbers | ArrayLike, ys: Numbers | ArrayLike) -> float:
    """Return the mean squared error of the polynomial with weights `w`.

    Parameters
    ----------
    w : array_like
        The weights of 1, x, x² and so on.
    xs : array_like, shape (n,)
        The x of each point, as finite numbers.
    ys : array_like, shape (n,)
        The y of each point, as finite numbers.

    Returns
    -------
    float
        The mean of ``(p(xs) - ys)**2``, which is accurate even if the terms cancel.

    Raises
    ------
    InputError
        If `w` or the data is empty or not finite.

    Examples
    --------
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
    """Return `n` points near sin(3x), with x in [-1, 1] and noise of 0.3, rounded to two places.

    Parameters
    ----------
    n : int
        The number of points.
    seed : int
        The seed of `random.Random`.

    Returns
    -------
    xs, ys : list of float
        The x and the y of each point.

    Raises
    ------
    InputError
        If `n` is negative.

    Examples
    --------
    >>> make_wave(2, seed=1)
    ([-0.73, 0.69], [-0.79, 0.65])
    """
    source = random.Random(read_seed(seed))
    xs = [round(source.uniform(-1, 1), 2) for _ in range(read_integer(n, "n", 0, MAX_ROWS))]
    return xs, [round(math.sin(3 * x) + source.gauss(0, 0.3), 2) for x in xs]


def compare_solvers(
    xs: Numbers | ArrayLike,
    ys: Numbers | ArrayLike,
    degrees: Degrees,
    k: SupportsIndex,
    seed: SupportsIndex,
    *,
    solvers: Iterable[SolverLike] | None = None,
) -> SolverComparison:
    """Run `cv_degree`'s cross-validation with each of several solvers, and compare the scores.

    Parameters
    ----------
    xs : array_like, shape (n,)
        The x of each point, as finite numbers.
    ys : array_like, shape (n,)
        The y of each point, as finite numbers.
    degrees : iterable of int
        The degrees to compare.
    k : int
        The number of folds, at least 2 and no more than there are points.
    seed : int
        The seed of `random.Random`.
    solvers : iterable of str, Solver or StackedSolver, optional
        Names from `available_solvers`, or solvers of your own. By default, all those installed.

    Returns
    -------
    SolverComparison
        Each solver's scores, how far they differ, and which solvers are `odd`.

    Raises
    ------
    InputError
        If the data is unusable, or `solvers` is empty or names one that is not installed.
    SolverError
        If every solver fails.

    Examples
    --------
    >>> compare_solvers(*make_wave(60, seed=1), range(8), k=5, seed=0).largest_difference < 1e-12
    True
    """
    candidates = read_degrees(degrees)
    data, _ = read_pairs(xs, ys)
    plan = KFold(k, seed)
    runs: dict[str, Scores] = {}
    failures: dict[str, str] = {}
    for name, solver in name_solvers(solvers).items():
        try:
            runs[name] = _cross_validate(data, candidates, plan, find_solver(solver)).scores
        except SolverError as error:
            failures[name] = str(error)
    if not runs:
        raise SolverError(f"no solver gave an answer: {failures}")
    agreement = measure_agreement(list(runs.values()))
    return SolverComparison(
        solvers=tuple(runs),
        scores=np.array([_in_order(run, candidates) for run in runs.values()]),
        best=tuple(run.labels[_lowest(run)] for run in runs.values()),
        differences=agreement.from_majority,
        failures=tuple(failures.items()),
        largest_difference=agreement.largest,
        odd=tuple(name for name, is_odd in zip(runs, agreement.is_odd, strict=True) if is_odd),
    )


def _cross_validate(
    data: Dataset, degrees: list[int], plan: KFold, solver: CheckedSolver
) -> ScoredDegrees:
    # With one row in each fold, shuffling would only renumber the folds.
    split = Split(tuple((LeaveOneOut() if plan.k == len(data) else plan).split(data)), "")
    rows = Rows(data, Powers())
    return score_degrees(rows, tuple(sorted(degrees)), split, solver, keep_folds=False)


def _lowest(scores: Scores) -> int:
    return int(scores.lowest(scores.mean).argmax())


def _in_order(scores: Scores, degrees: list[int]) -> list[float]:
    unit, means = scores.unit.item(), scores.mean[0].tolist()
    return [means[scores.labels.index(degree)] * unit * unit for degree in degrees]
