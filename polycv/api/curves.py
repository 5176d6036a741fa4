"""Fitting a formula, and comparing it with others and with polynomials."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.adapt import select_adaptively
from polycv.core.crossval.joined import Joined
from polycv.core.crossval.nested import Nested
from polycv.core.crossval.rules import RULES, Rule
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.rows import Rows
from polycv.core.polynomial.fit import polynomial_fit
from polycv.core.polynomial.terms import Powers
from polycv.errors import ConvergenceError, InputError, InputTypeError
from polycv.inputs.arrays import Sigma, Table, Values
from polycv.inputs.curves import (
    Curve,
    NamedRanges,
    Precision,
    Start,
    read_sample,
    read_spec,
)
from polycv.inputs.options import check_choice, read_degree, read_flag
from polycv.inputs.points import Missing
from polycv.nonlinear.family import Refitted
from polycv.nonlinear.fit import CurveSpec, estimate
from polycv.notes.choice import leak_notes
from polycv.plans.arrangement import arrange
from polycv.plans.plans import KFold
from polycv.plans.splitters import FoldsLike, blank_rows, read_folds
from polycv.results.comparison import Comparison
from polycv.results.curve_fit import CurveFit
from polycv.results.info import DataInfo
from polycv.results.polynomial import Polynomial


def fit_curve(
    f: Callable[..., Any],
    x: Values | Table | ArrayLike,
    y: Values | ArrayLike,
    *,
    start: Start | None = None,
    ranges: NamedRanges | None = None,
    precision: Precision | None = None,
    sigma: Sigma | None = None,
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
    return CurveFit.of(found, info, spec.formula, sample)


def compare(
    x: Values | Table | ArrayLike,
    y: Values | ArrayLike,
    models: Mapping[str, Curve | SupportsIndex],
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Comparison:
    """Cross-validate named `Curve`s and polynomial degrees on the same folds.

    The `rule` picks the best. A model that fails on any fold is reported as failed, and cannot win.
    The options are those of `select_degree`.

    >>> halving = Curve(lambda t, a, b: a * b**t, start=[1, 1])
    >>> compare(range(8), [64, 33, 15, 8, 4, 2, 1, 0], {"halving": halving, "cubic": 3}).best
    'halving'
    """
    check_choice(rule, "rule", RULES)
    entries, solve = _read_models(models), find_solver(solver)
    points, sample = read_sample(x, y, sigma, missing, blank_rows(folds))
    info = DataInfo.of(points, read_flag(absolute_sigma, "absolute_sigma"))
    plan = read_folds(folds, points.rows.count)
    needs_one = (plan is not None and plan.serial) or int in map(type, entries.values())
    if sample.columns > 1 and needs_one:
        raise InputError(
            f"x has {sample.columns} columns, but polynomials, Blocked and Forward need just one"
        )
    arranged = arrange(
        points.data,
        points.rows,
        plan if sample.columns == 1 else plan or KFold(min(10, len(points.data))),
    )
    if arranged.is_default:
        sample = sample.take(arranged.ordered.order[0])
    names, rows = list(entries), Rows(arranged.data, Powers())
    family = Joined[Any](
        [
            Nested(rows, (entry,), solve) if isinstance(entry, int) else Refitted(entry, sample)
            for entry in entries.values()
        ],
        names,
    )
    outcome = select_adaptively(lambda _: family, arranged.split, arranged.levels, rule)[-1]
    selected = outcome.selected
    fitted: dict[str, Polynomial | CurveFit] = {}
    for label in selected.scores.labels:
        found, entry = family.fit([label], selected.scores), entries[names[label]]
        if isinstance(found, Solutions):
            fitted[names[label]] = Polynomial(polynomial_fit(found, data=rows.data), info)
        elif isinstance(entry, CurveSpec):
            fitted[names[label]] = CurveFit.of(found.estimate, info, entry.formula, sample)
    with np.errstate(all="ignore"):
        notes = [note for _, note in leak_notes(arranged, outcome)]
    return Comparison.of(selected, names, fitted, notes, points.data, info)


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
