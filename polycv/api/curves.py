"""Fitting a formula, and comparing it with others and with polynomials."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Literal, SupportsIndex, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.choice import Rule
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import CurveWeighting, Weighting
from polycv.core.scales import Scale, ScaleName
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import Sigma, SigmaX, Table, Values
from polycv.inputs.counts import as_counts
from polycv.inputs.options import read_degree, read_flag
from polycv.inputs.points import Missing
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.models.formula.candidates import FormulaCandidate
from polycv.models.formula.data import laid_out, on_scale, read_curve_data
from polycv.models.formula.model import CurveFit, check_converged
from polycv.models.formula.plain_x import InPlainX
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.spec import NamedRanges, Precision, Start, read_spec
from polycv.models.polynomial.candidates import PolynomialCandidates, Powers
from polycv.models.rivals import Rival, Rivals
from polycv.models.spline.candidates import SplineCandidate
from polycv.pipeline.options import ChoiceOptions, fit_options, formula_options
from polycv.pipeline.select import fit_points, select_among
from polycv.results.comparison import Comparison, CurveModel

ModelLike: TypeAlias = Callable[..., Any] | str
# A model of `compare`, once read: a degree, a spline or a formula.
Entry: TypeAlias = int | Literal["spline"] | CurveSpec

UNCONVERGED = (
    "Change start, ranges or max_evaluations, or pass require_convergence=False for the best point "
    "so far"
)


@attrs.frozen(repr=False)
class Curve:
    """A formula for `compare`, with `fit_curve`'s options for finding it.

    Text is checked only by `compare`, as its variable may be a column's name.

    Parameters
    ----------
    f : str or callable
        Text such as "a * exp(-x / tau)", a name in `FORMULAS`, or a function ``f(x, a, b, ...)``.
    start : sequence or mapping of float, optional
        Where to descend from first, in the order of the parameters or by name.
    ranges : sequence or mapping of (low, high), optional
        Bounds, with None for an open end. Equal ends hold a parameter at that value.
    precision : int or sequence of int, optional
        How many values of each finite range a grid tries. By default, about 4,096 points in all.
    max_evaluations : int, optional
        A hard limit on the evaluations of `f`.

    Examples
    --------
    >>> Curve("a * exp(-k * x)", ranges={"k": (0, None)})
    Curve('a * exp(-k * x)', ranges={'k': (0, None)})
    """

    f: ModelLike
    start: Start | None = attrs.field(default=None, kw_only=True, hash=False)
    ranges: NamedRanges | None = attrs.field(default=None, kw_only=True, hash=False)
    precision: Precision | None = attrs.field(default=None, kw_only=True, hash=False)
    max_evaluations: SupportsIndex | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        # Copies, which the caller cannot change. Lists compare by value, where arrays do not.
        for name in ("start", "ranges", "precision"):
            given = getattr(self, name)
            own = given.tolist() if type(given) is np.ndarray else deepcopy(given)
            object.__setattr__(self, name, own)
        if not isinstance(self.f, str):
            self._spec(x=None)

    def __repr__(self) -> str:
        options = attrs.asdict(self, recurse=False)
        f = options.pop("f")
        given = (f"{name}={value!r}" for name, value in options.items() if value is not None)
        return f"Curve({', '.join((repr(f), *given))})"

    def _spec(self, x: object) -> CurveSpec:
        return read_spec(x, self.f, self.start, self.ranges, self.precision, self.max_evaluations)


def fit_curve(
    f: ModelLike,
    x: Values | Table | ArrayLike,
    y: Values | ArrayLike,
    *,
    start: Start | None = None,
    ranges: NamedRanges | None = None,
    precision: Precision | None = None,
    sigma: Sigma | None = None,
    sigma_x: SigmaX | None = None,
    absolute_sigma: bool = False,
    x_scale: ScaleName = "linear",
    y_scale: ScaleName = "linear",
    weighting: CurveWeighting | None = None,
    trials: Sigma | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    max_evaluations: SupportsIndex | None = None,
    require_convergence: bool = True,
) -> CurveFit:
    """Find the parameters of a formula with the least sum of squared errors.

    The parameters minimise ``sum(((y - f(x, a, b, ...)) / sigma)**2)``. No start is needed.

    Parameters
    ----------
    f : str or callable
        Text such as "a * exp(-x / tau)", a name in `FORMULAS`, or a function ``f(x, a, b, ...)``.
    x : array_like or frame, shape (n,), (n, columns) or (columns, n)
        Numbers, or one column of dates or durations. Text uses a frame's columns by name.
    y : array_like, shape (n,)
        The measured values.
    start : sequence or mapping of float, optional
        Where to descend from first, in the order of the parameters or by name.
    ranges : sequence or mapping of (low, high), optional
        Bounds, with None for an open end. Equal ends hold a parameter at that value.
    precision : int or sequence of int, optional
        How many values of each finite range a grid tries. By default, about 4,096 points in all.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    sigma_x : float or array_like, optional
        The standard uncertainty of each x, or one for all. It is 0 for an exact x, and a duration
        for dates. It needs `sigma`, and residuals are then distances in both x and y.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    x_scale : {"linear"}
        Any other is refused, as a formula states y in terms of x itself.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale on which y and `f` are compared. The parameters keep their meaning.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even", "poisson"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals. "poisson" fits counts, zeros
        included, by maximum likelihood.
    trials : int or array_like, optional
        The number of trials, of which y counts the successes. `f` is then their probability, and
        is fitted by the binomial likelihood.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    max_evaluations : int, optional
        A hard limit on the evaluations of `f`.
    require_convergence : bool, default True
        If False, a failed search returns its best point, with a note.

    Returns
    -------
    CurveFit
        The model. Call it to predict.

    Raises
    ------
    InputError
        If the formula, the data or an option is unusable.
    ConvergenceError
        If the search fails.

    Examples
    --------
    >>> fit_curve("a * b^x", [0, 1, 2, 3], [8, 4, 2, 1])
    <CurveFit a=8, b=0.5>
    """
    spec = read_spec(x, f, start, ranges, precision, max_evaluations)
    strict = read_flag(require_convergence, "require_convergence")
    if x_scale != "linear":
        raise InputError(
            "fit_curve takes no x_scale, as a formula states y in terms of x itself; write any "
            'log(x) into the formula, and pass plain doses to "4pl" and "5pl"'
        )
    options = formula_options(sigma, trials, absolute_sigma, y_scale, weighting, loss)
    if sigma_x is not None:
        options.refuse_with_sigma_x()
        if max_evaluations is not None:
            raise InputError(
                "sigma_x cannot be used with max_evaluations, as moving each x to the curve takes "
                "evaluations that are not counted; leave one of them out"
            )
    if trials is None:
        points, layout = read_curve_data(
            x, y, sigma, missing, [spec.formula], options.needs_zero, sigma_x=sigma_x
        )
    else:
        points, layout = read_curve_data(
            x, y, trials, missing, [spec.formula], False, third="trials"
        )
    if options.family is not None:
        points = as_counts(points)
    curve = fit_points(points, laid_out(spec, layout, points.data.x), options)
    if strict:
        check_converged(curve, UNCONVERGED)
    return curve


def compare(
    x: Values | Table | ArrayLike,
    y: Values | ArrayLike,
    models: Mapping[str, object] | Sequence[object],  # as mypy infers for degrees and formulas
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
    """Cross-validate formulas, polynomial degrees and a spline on the same folds.

    Parameters
    ----------
    x : array_like, shape (n,)
        Numbers, dates or durations, as a list, an array or a column of a frame.
    y : array_like, shape (n,)
        The measured values.
    models : sequence or mapping of int, str, callable or Curve
        Each is a polynomial's degree, "spline", or a formula as `fit_curve` takes it. A mapping
        gives their names. In a list they are named "degree 2", by their text, or as functions.
    folds : int, FoldPlan, splitter or (train, test) pairs, optional
        By default, ten folds that keep replicates together and never hold out an end of x. They
        become stretches of x if neighbouring errors are correlated. A number means `KFold`.
    rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
        How the winner is picked. "auto" seeks the lowest error over the whole range of x.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    x_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale of x for polynomials and a spline. A formula states y in terms of x itself.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale of y to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared"}, default "squared"
        Any other is refused, as it would give each model weights of its own.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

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
    entries, solve = _read_models(models, x), find_solver(solver)
    formulas = [entry.formula for entry in entries.values() if isinstance(entry, CurveSpec)]
    options = fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss)
    options.refuse_auto_scale()
    options.refuse_own_weights("models with weights of their own have scores that do not compare")
    needs_zero, blank = options.needs_zero, blank_rows(folds)
    points, layout = read_curve_data(x, y, sigma, missing, formulas, needs_zero, blank)
    plan = read_folds(folds, points.rows.count)
    needs_one = (plan is not None and plan.serial) or len(formulas) < len(entries)
    if layout.columns > 1 and needs_one:
        raise InputError(
            f"x has {layout.columns} columns, but splines, polynomials, Blocked and Forward need "
            "just one"
        )
    if len(formulas) == len(entries):
        options = attrs.evolve(options, x_scale="linear")
    polynomials = PolynomialCandidates(Powers(), None, solve)
    scale = Scale.for_values(options.named_x_scale, points.data.x)
    rivals: list[Rival[CurveModel]] = []
    for name, entry in entries.items():
        if isinstance(entry, int):
            rivals.append(Rival(name, polynomials, entry))
        elif isinstance(entry, str):
            spline = SplineCandidate(solve, options.absolute_sigma, weighting == "even")
            rivals.append(Rival(name, spline, 0))
        else:
            spec = on_scale(laid_out(entry, layout, points.data.x), points.data, y_scale)
            formula = FormulaCandidate(spec, points)
            rivals.append(Rival(name, formula if scale.is_linear else InPlainX(formula, scale), 0))
    return select_among(points, Rivals(rivals), ChoiceOptions(options, plan, rule))


def _read_models(models: object, x: object) -> dict[str, Entry]:
    if isinstance(models, Mapping) and all(isinstance(name, str) for name in models):
        entries = {name: _read_model(name, model, x) for name, model in models.items()}
    elif isinstance(models, list | tuple | range):
        entries = _read_listed(models, x)
    else:
        raise InputTypeError(
            'models must be a list such as [1, "4pl", "spline"], or map names to models, such as '
            f'{{"line": 1}}, not {reprlib.repr(models)}'
        )
    if not entries:
        raise InputError("models is empty; name at least one Curve or degree")
    return entries


def _read_listed(models: Sequence[object], x: object) -> dict[str, Entry]:
    """Name each model after itself. A name that is taken gets a number, as in "power (2)"."""
    entries: dict[str, Entry] = {}
    for place, model in enumerate(models):
        entry = _read_model(place, model, x)
        own = name = f"degree {entry}" if isinstance(entry, int) else _name_of(model)
        copy = 1
        while name in entries:
            copy += 1
            name = f"{own} ({copy})"
        entries[name] = entry
    return entries


def _name_of(model: object) -> str:
    f = model.f if isinstance(model, Curve) else model
    if isinstance(f, str):
        return " ".join(f.split())
    name = str(getattr(f, "__name__", ""))
    return name if name.isidentifier() else "function"


def _read_model(key: str | int, model: object, x: object) -> Entry:
    if isinstance(model, str) and model == "spline":
        return "spline"
    if isinstance(model, str) or callable(model):
        return read_spec(x, model, start=None, ranges=None, precision=None, limit=None)
    if isinstance(model, Curve):
        return model._spec(x)
    return read_degree(model, name=f"models[{key!r}], unless it is a formula or a Curve,")
