"""Comparing formulas and polynomials on the same folds."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.adapt import select_adaptively
from polycv.core.crossval.joined import Joined
from polycv.core.crossval.nested import Nested
from polycv.core.crossval.rules import RULES, Rule
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.rows import Rows
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import Sigma, Table, Values
from polycv.inputs.options import check_choice, read_degree
from polycv.inputs.points import Missing
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.models.formula.candidates import FormulaFit, Refitted
from polycv.models.formula.fitter import curve_model
from polycv.models.formula.model import CurveFit
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.spec import (
    Curve,
    ModelLike,
    for_data,
    read_curve_data,
)
from polycv.models.info import FitContext
from polycv.models.polynomial.fit import polynomial_fit
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.terms import Powers
from polycv.pipeline.arrangement import arrange
from polycv.pipeline.choice_notes import leak_notes
from polycv.pipeline.options import NO_CHOICE, read_fit_options
from polycv.pipeline.prepare import prepare
from polycv.pipeline.reweight import Treated
from polycv.results.comparison import Comparison


def compare(
    x: Values | Table | ArrayLike,
    y: Values | ArrayLike,
    models: Mapping[str, Curve | ModelLike | SupportsIndex],
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    x_scale: ScaleName = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Comparison:
    """Cross-validate named formulas and polynomial degrees on the same folds.

    The `rule` picks the best. A model that fails on any fold is reported as failed, and cannot win.
    The options are those of `select_degree`.

    >>> halving = Curve(lambda t, a, b: a * b**t, start=[1, 1])
    >>> compare(range(8), [64, 33, 15, 8, 4, 2, 1, 0], {"halving": halving, "cubic": 3}).best
    'halving'
    """
    check_choice(rule, "rule", RULES)
    entries, solve = _read_models(models), find_solver(solver)
    options = read_fit_options(
        sigma, absolute_sigma, x_scale, y_scale, weighting, loss, no_auto=NO_CHOICE
    )
    options.refuse_own_weights("models with weights of their own have scores that do not compare")
    points, layout = read_curve_data(x, y, sigma, missing, options.needs_zero(), blank_rows(folds))
    data, info = prepare(points, options)
    plan = read_folds(folds, points.rows.count)
    needs_one = (plan is not None and plan.serial) or int in map(type, entries.values())
    if layout.columns > 1 and needs_one:
        raise InputError(
            f"x has {layout.columns} columns, but polynomials, Blocked and Forward need just one"
        )
    arranged = arrange(data, points.rows, plan)
    names, rows = list(entries), Rows(arranged.data, Powers())
    family = Joined[Solutions | FormulaFit](
        [
            Nested(rows, (entry,), solve)
            if isinstance(entry, int)
            else Refitted(for_data(entry, layout), rows.data)
            for entry in entries.values()
        ],
        names,
    )
    outcome = select_adaptively(lambda _: family, arranged.split, arranged.levels, rule)[-1]
    selected = outcome.selected
    fitted: dict[str, Polynomial | CurveFit] = {}
    for label in selected.scores.labels:
        found = family.fit([label], selected.scores)
        if isinstance(found, Solutions):
            fitted[names[label]] = Polynomial(
                polynomial_fit(found, data=rows.data), FitContext(info)
            )
        else:
            fitted[names[label]] = curve_model(
                Treated(found.estimate, data, info), found.findings, points
            )
    with np.errstate(all="ignore"):
        notes = [note for _, note in leak_notes(arranged, outcome)]
    return Comparison.of(selected, names, fitted, notes, points, info)


def _read_models(models: object) -> dict[str, int | CurveSpec]:
    if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
        raise InputTypeError(
            f'models must map names to models, such as {{"line": 1}}, not {reprlib.repr(models)}'
        )
    if not models:
        raise InputError("models is empty; name at least one Curve or degree")
    return {name: _read_model(name, model) for name, model in models.items()}


def _read_model(name: str, model: object) -> int | CurveSpec:
    if isinstance(model, str) or callable(model):
        model = Curve(model)
    if isinstance(model, Curve):
        return model.spec
    return read_degree(model, name=f"models[{name!r}], unless it is a formula or a Curve,")
