"""Fitting a formula, and comparing it with others and with polynomials."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

from polycv.api.solvers import DEFAULT_SOLVER, find_solver
from polycv.core.lstsq.fit import Fit
from polycv.errors import ConvergenceError, InputError, InputTypeError
from polycv.inputs.arrays import Scalar, Table, Values
from polycv.inputs.curves import (
    Curve,
    NamedRanges,
    Precision,
    Start,
    read_sample,
    read_spec,
)
from polycv.inputs.options import read_degree, read_flag
from polycv.inputs.points import Missing
from polycv.nonlinear.family import run_contest
from polycv.nonlinear.fit import CurveSpec, estimate
from polycv.plans.plans import Blocked, Forward
from polycv.plans.splitters import FoldsLike, blank_rows, read_folds
from polycv.results.comparison import Comparison
from polycv.results.curve_fit import CurveFit
from polycv.results.info import DataInfo
from polycv.results.polynomial import Polynomial
from polycv.solver import Solver, StackedSolver


def fit_curve(
    f: Callable[..., Any],
    x: Values | Table,
    y: Values,
    *,
    start: Start | None = None,
    ranges: NamedRanges | None = None,
    precision: Precision | None = None,
    sigma: Scalar | Values | None = None,
    absolute_sigma: bool = False,
    missing: Missing = "raise",
    max_evaluations: SupportsIndex | None = None,
    require_convergence: bool = True,
) -> CurveFit:
    """Find the parameters of `f(x, a, b, ...)` with the least sum of squared errors.

    Pass `start`, `ranges` or both, as sequences or by name. Ranges are swept by a grid of the given
    `precision`, and bound the Nelder-Mead searches that follow. `x` may have several columns, and
    the other data options are those of `fit`. A search that does not converge is an error, unless
    `require_convergence` is off.

    >>> fit_curve(lambda t, a, b: a * b**t, [0, 1, 2, 3], [8, 4, 2, 1], start=[1, 1])
    <CurveFit a=8, b=0.5>
    """
    spec = read_spec(f, start, ranges, precision, max_evaluations)
    strict = read_flag(require_convergence, "require_convergence")
    points, sample = read_sample(x, y, sigma, missing)
    info = DataInfo.of(points, read_flag(absolute_sigma, "absolute_sigma"))
    if (count := len(sample.data)) < (needed := len(spec.bounds)):
        raise InputError(f"{needed} parameters need at least as many points, but there are {count}")
    found = estimate(spec, sample)
    if strict and not found.converged:
        raise ConvergenceError(
            f"the fit did not converge: {found.reason}. Change start, ranges or max_evaluations, "
            "or pass require_convergence=False for the best point so far"
        )
    return CurveFit(spec.formula, found, sample, info)


def compare(
    x: Values | Table,
    y: Values,
    models: Mapping[str, Curve | SupportsIndex],
    *,
    folds: FoldsLike | None = None,
    sigma: Scalar | Values | None = None,
    absolute_sigma: bool = False,
    missing: Missing = "raise",
    solver: str | Solver | StackedSolver = DEFAULT_SOLVER,
) -> Comparison:
    """Cross-validate named `Curve`s and polynomial degrees on the same folds.

    The lowest score wins. A model that fails on any fold is reported as failed, and cannot win.
    The options are those of `select_degree`.

    >>> halving = Curve(lambda t, a, b: a * b**t, start=[1, 1])
    >>> compare(range(8), [64, 33, 15, 8, 4, 2, 1, 0], {"halving": halving, "cubic": 3}).best
    'halving'
    """
    entries, solve = _read_models(models), find_solver(solver)
    points, sample = read_sample(x, y, sigma, missing, blank_rows(folds))
    info = DataInfo.of(points, read_flag(absolute_sigma, "absolute_sigma"))
    plan = read_folds(folds, points.rows.count)
    needs_one = isinstance(plan, Blocked | Forward) or int in map(type, entries.values())
    if sample.columns > 1 and needs_one:
        raise InputError(
            f"x has {sample.columns} columns, but polynomials, Blocked and Forward need just one"
        )
    contest = run_contest(entries, sample, plan.split(points.data, points.rows), solve)
    fitted: dict[str, Polynomial | CurveFit] = {}
    for name, fit in contest.fits.items():
        if isinstance(fit, Fit):
            fitted[name] = Polynomial(fit, info)
        elif isinstance(spec := entries[name], CurveSpec):
            fitted[name] = CurveFit(spec.formula, fit, sample, info)
    return Comparison.of(contest, list(entries), fitted, plan, points.data, info)


def _read_models(models: object) -> dict[str, int | CurveSpec]:
    if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
        raise InputTypeError(
            f'models must map names to models, such as {{"line": 1}}, not {reprlib.repr(models)}'
        )
    if not models:
        raise InputError("models is empty; name at least one Curve or degree")
    return {
        name: model.spec
        if isinstance(model, Curve)
        else read_degree(model, name=f"models[{name!r}], unless it is a Curve(f, start=...),")
        for name, model in models.items()
    }
