"""Choosing a degree for one curve or for many, and fitting one, on data as people hold it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import SupportsIndex, get_args

from numpy.typing import ArrayLike

from polycv.api.progress import progress_bar
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.choice import Rule
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.errors import InputError
from polycv.inputs.arrays import Sigma, SigmaX, Table, Values
from polycv.inputs.options import Degrees, check_choice, read_degree, read_degrees, read_flag
from polycv.inputs.plans import Grouped
from polycv.inputs.points import Missing, read_points, read_x
from polycv.inputs.splitters import FoldsLike, IndexPairs, blank_rows, read_folds
from polycv.inputs.tables import Curves, ReadX, read_curves, read_groups
from polycv.models.info import Monotone
from polycv.models.polynomial.candidates import PolynomialCandidates, Powers
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.monotone.candidates import MonotoneCandidates
from polycv.models.surface.features import SupportsColumns
from polycv.pipeline.batches import BatchChooser
from polycv.pipeline.options import ChoiceOptions, XScale, fit_options
from polycv.pipeline.select import fit_one, select
from polycv.results.selection import Selection
from polycv.results.selections import Selections


def select_degree(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    degrees: Degrees | None = None,
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    sigma_x: SigmaX | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    monotone: Monotone | None = None,
    x_scale: XScale | None = None,
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selection:
    """Choose a polynomial's degree by cross-validation, and fit it.

    Each degree is scored by its mean squared error on held-out points, and `rule` picks the winner.

    Parameters
    ----------
    x : array_like, shape (n,)
        Numbers, dates or durations, as a list, an array or a column of a frame.
    y : array_like, shape (n,)
        The measured values.
    degrees : iterable of int, optional
        The degrees to compare. By default, those up to 10 that the data can support.
        Degrees up to 40 are added where they earn it.
    folds : int, FoldPlan, splitter or (train, test) pairs, optional
        By default, ten folds that keep replicates together and never hold out an end of x. They
        become stretches of x if neighbouring errors are correlated. A number means `KFold`.
    rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
        How the winner is picked. "auto" seeks the lowest error over the whole range of x.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    sigma_x : float or array_like, optional
        The standard uncertainty of each x, or one for all. It is 0 for an exact x, and a duration
        for dates. It needs `sigma`, and residuals are then distances in both x and y.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    through_origin : bool, default False
        Whether to force y = 0 at x = 0.
    monotone : {"increasing", "decreasing"}, optional
        Hold the curve to one direction over the whole range of x, so that `invert` has one answer.
    x_scale : {"linear", "log", "sqrt", "reciprocal", "auto"}, optional
        The scale of x to fit on. By default it is plain x, unless `degrees` is left out and log(x)
        is far better, as on doses. "auto" tries every scale. The model still takes your own x.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    Selection
        The chosen `degree`, its fitted `model`, and the evidence. Print it for a report.

    Raises
    ------
    InputError
        If the data or an option is unusable, or x has too few distinct values for `degrees`.
    NumericalError
        If float64 cannot hold the fit.
    ConvergenceError
        If the distances under `sigma_x` have no minimum.

    Examples
    --------
    >>> select_degree(range(1990, 2020), [(year - 2000) ** 2 for year in range(1990, 2020)]).degree
    2
    """
    candidates = read_polynomials(degrees, through_origin, solver, monotone)
    options = fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin)
    if sigma_x is not None:
        options.refuse_with_sigma_x(monotone)
    points = read_points(x, y, sigma, missing, options.needs_zero, blank_rows(folds), sigma_x)
    plan = read_folds(folds, points.rows.count)
    return select(points, candidates, ChoiceOptions(options, plan, rule))


def fit(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    degree: SupportsIndex,
    *,
    sigma: Sigma | None = None,
    sigma_x: SigmaX | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    monotone: Monotone | None = None,
    x_scale: ScaleName = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Polynomial:
    """Fit a polynomial of a given degree by least squares.

    The coefficients minimise ``sum(((y - p(x)) / sigma)**2)``, with x and y on their scales.

    Parameters
    ----------
    x : array_like, shape (n,)
        Numbers, dates or durations, as a list, an array or a column of a frame.
    y : array_like, shape (n,)
        The measured values.
    degree : int
        The degree to fit, from 0 to 100.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    sigma_x : float or array_like, optional
        The standard uncertainty of each x, or one for all. It is 0 for an exact x, and a duration
        for dates. It needs `sigma`, and residuals are then distances in both x and y.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    through_origin : bool, default False
        Whether to force y = 0 at x = 0.
    monotone : {"increasing", "decreasing"}, optional
        Hold the curve to one direction over the whole range of x, so that `invert` has one answer.
    x_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    Polynomial
        The model. Call it to predict.

    Raises
    ------
    InputError
        If the data or an option is unusable, or x has no more distinct values than `degree`.
    NumericalError
        If float64 cannot hold the fit.
    ConvergenceError
        If the distances under `sigma_x` have no minimum.

    Examples
    --------
    >>> fit([10, 11, 12], [27, 29, 31], 1)
    <Polynomial y = 7 + 2·x>
    """
    number = read_degree(degree)
    candidates = read_polynomials([number], through_origin, solver, monotone)
    options = fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin)
    options.refuse_auto_scale()
    if sigma_x is not None:
        options.refuse_with_sigma_x(monotone)
    points = read_points(x, y, sigma, missing, options.needs_zero, sigma_x=sigma_x)
    return fit_one(points, candidates, number, options)


def read_polynomials(
    degrees: Degrees | None,
    through_origin: bool,
    solver: SolverLike,
    monotone: Monotone | None = None,
) -> PolynomialCandidates:
    """Check the options that say which polynomials are tried."""
    through_origin = read_flag(through_origin, "through_origin")
    listed = None if degrees is None else tuple(read_degrees(degrees, through_origin))
    terms, solve = Powers(through_origin), find_solver(solver)
    if monotone is None:
        return PolynomialCandidates(terms, listed, solve)
    check_choice(monotone, "monotone", get_args(Monotone))
    return MonotoneCandidates(terms, listed, solve, monotone=monotone)


def select_each(
    x: Values | ArrayLike,
    Y: Table | ArrayLike,
    degrees: Degrees | None = None,
    *,
    axis: int | str | None = None,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | Table | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    x_scale: XScale | None = None,
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
    progress: bool = False,
) -> Selections:
    """Do `select_degree` for each curve of `Y`, sharing the work that depends only on `x`.

    Parameters
    ----------
    x : array_like, shape (n,)
        Numbers, dates or durations, as a list, an array or a column of a frame.
    Y : array_like or frame
        A value for each point of each curve, in any number of dimensions.
    degrees : iterable of int, optional
        The degrees to compare. By default, those up to 10 that the data can support.
        Degrees up to 40 are added where they earn it.
    axis : int or str, optional
        The axis of `Y` along which the points run. By default it is 0, or for xarray that of `x`.
    folds : int, FoldPlan, splitter or (train, test) pairs, optional
        By default, ten folds that keep replicates together and never hold out an end of x. They
        become stretches of x if neighbouring errors are correlated. A number means `KFold`.
    rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
        How the winner is picked. "auto" seeks the lowest error over the whole range of x.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all. It has the shape of `x`, or of `Y`.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    through_origin : bool, default False
        Whether to force y = 0 at x = 0.
    x_scale : {"linear", "log", "sqrt", "reciprocal", "auto"}, optional
        The scale of x to fit on. By default it is plain x, unless `degrees` is left out and log(x)
        is far better, as on doses. "auto" tries every scale. The model still takes your own x.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.
    progress : bool, default False
        Whether to show a progress bar. It needs the extra `progress`.

    Returns
    -------
    Selections
        Arrays with an entry for each curve. Index it for one curve's full `Selection`.

    Raises
    ------
    InputError
        If the data or an option is unusable. Under ``missing="drop"``, a curve that cannot be
        fitted is listed in `failures`, and the others go on.

    Examples
    --------
    >>> select_each(range(20), [[3, 2 * x, x**3] for x in range(20)]).degree.tolist()
    [0, 1, 3]
    """
    candidates = read_polynomials(degrees, through_origin, solver)
    options = fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin)
    places = ReadX(x, *read_x(x, "x", options.needs_zero))
    curves = read_curves(places, Y, axis, sigma, missing, blank_rows(folds))
    plan = read_folds(folds, len(curves.x))
    return _select(curves, candidates, ChoiceOptions(options, plan, rule), missing, progress)


def select_groups(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    by: Sequence[Hashable] | ArrayLike | SupportsColumns,
    degrees: Degrees | None = None,
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    x_scale: XScale | None = None,
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
    progress: bool = False,
) -> Selections:
    """Do `select_degree` for each group of a long table's rows, in the sorted order of the labels.

    Parameters
    ----------
    x : array_like, shape (n,)
        Numbers, dates or durations, as a list, an array or a column of a frame.
    y : array_like, shape (n,)
        The measured values.
    by : array_like or frame, shape (n,)
        The group of each row. Several columns make the labels together.
    degrees : iterable of int, optional
        The degrees to compare. By default, those up to 10 that the data can support.
        Degrees up to 40 are added where they earn it.
    folds : int, FoldPlan or splitter, optional
        By default, ten folds that keep replicates together and never hold out an end of x. They
        become stretches of x if neighbouring errors are correlated. A number means `KFold`.
        They divide each group's own rows, so `Grouped` is refused.
    rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
        How the winner is picked. "auto" seeks the lowest error over the whole range of x.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    through_origin : bool, default False
        Whether to force y = 0 at x = 0.
    x_scale : {"linear", "log", "sqrt", "reciprocal", "auto"}, optional
        The scale of x to fit on. By default it is plain x, unless `degrees` is left out and log(x)
        is far better, as on doses. "auto" tries every scale. The model still takes your own x.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.
    progress : bool, default False
        Whether to show a progress bar. It needs the extra `progress`.

    Returns
    -------
    Selections
        Arrays with an entry for each group. Index it for one group's full `Selection`.

    Raises
    ------
    InputError
        If the data or an option is unusable. Under ``missing="drop"``, a group that cannot be
        fitted is listed in `failures`, and the others go on.

    Examples
    --------
    >>> select_groups([0, 1, 2, 3] * 2, [0, 1, 2, 3, 5, 5, 5, 5], list("bbbbaaaa"))["b"].degree
    1
    """
    candidates = read_polynomials(degrees, through_origin, solver)
    options = fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin)
    groups = read_groups(ReadX(x, *read_x(x, "x", options.needs_zero)), y, by, sigma, missing)
    if isinstance(plan := read_folds(folds, len(groups.x)), IndexPairs | Grouped):
        raise InputError(
            "folds must suit each group's own rows; pass a number, a splitter or a plan such as "
            "KFold, and not Grouped or row numbers"
        )
    return _select(groups, candidates, ChoiceOptions(options, plan, rule), missing, progress)


def _select(
    curves: Curves,
    candidates: PolynomialCandidates,
    options: ChoiceOptions,
    missing: Missing,
    progress: bool,
) -> Selections:
    with progress_bar(progress, len(curves.names), "curves") as advance:
        return BatchChooser(curves, candidates, options).select(missing == "drop", advance)
