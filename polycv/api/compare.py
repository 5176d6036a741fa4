"""Comparing formulas and polynomials on the same folds."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import SupportsIndex

from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.choice import Rule
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import Sigma, Table, Values
from polycv.inputs.help import documented
from polycv.inputs.options import read_degree
from polycv.inputs.points import Missing
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.models.candidates import Candidates
from polycv.models.formula.candidates import FormulaCandidate
from polycv.models.formula.model import CurveFit
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.spec import (
    Curve,
    ModelLike,
    for_data,
    read_curve_data,
)
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.terms import Powers
from polycv.pipeline.options import NO_CHOICE, ChoiceOptions, read_fit_options
from polycv.pipeline.select import select_among
from polycv.results.comparison import Comparison


@documented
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

    Parameters
    ----------
    models : mapping of str to int, str, callable or Curve
        Each model by name: a polynomial's degree, or a formula as `fit_curve` takes it.

    Returns
    -------
    Comparison
        The `best` model under `rule`, every model's scores, and their fits. A model that fails on
        any fold is listed in `failures`, and cannot win.

    Raises
    ------
    InputError
        If the data or an option is unusable, or every model fails. Options that give each model
        weights or a scale of its own are refused.

    Examples
    --------
    >>> halving = Curve(lambda t, a, b: a * b**t, start=[1, 1])
    >>> compare(range(8), [64, 33, 15, 8, 4, 2, 1, 0], {"halving": halving, "cubic": 3}).best
    'halving'
    """
    entries, solve = _read_models(models), find_solver(solver)
    options = read_fit_options(
        sigma, absolute_sigma, x_scale, y_scale, weighting, loss, no_auto=NO_CHOICE
    )
    options.refuse_own_weights("models with weights of their own have scores that do not compare")
    points, layout = read_curve_data(x, y, sigma, missing, options.needs_zero(), blank_rows(folds))
    plan = read_folds(folds, points.rows.count)
    needs_one = (plan is not None and plan.serial) or int in map(type, entries.values())
    if layout.columns > 1 and needs_one:
        raise InputError(
            f"x has {layout.columns} columns, but polynomials, Blocked and Forward need just one"
        )
    candidates: dict[str, Candidates[Polynomial | CurveFit]] = {
        name: PolynomialCandidates(Powers(), (entry,), solve)
        if isinstance(entry, int)
        else FormulaCandidate(for_data(entry, layout), points)
        for name, entry in entries.items()
    }
    return select_among(points, candidates, ChoiceOptions(options, plan, rule))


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
