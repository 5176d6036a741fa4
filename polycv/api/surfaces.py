"""Polynomials in several x: choosing their total degree, and fitting one."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from polycv.api.select import read_polynomials
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.crossval.choice import Rule
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.inputs.arrays import Sigma, Values
from polycv.inputs.options import Degrees, read_degree
from polycv.inputs.points import Missing
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.models.surface.candidates import surface_candidates
from polycv.models.surface.features import Columnar, Interactions, Linear, read_surface
from polycv.models.surface.model import Surface
from polycv.pipeline.options import ChoiceOptions, fit_options
from polycv.pipeline.select import fit_one, select
from polycv.results.selection import Selection


def select_surface(
    X: Columnar,
    y: Values | ArrayLike,
    degrees: Degrees | None = None,
    *,
    linear: Linear = (),
    interactions: Interactions = "auto",
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selection[Surface]:
    """Choose the total degree of a polynomial in several x by cross-validation, and fit it.

    Parameters
    ----------
    X : array_like, frame or mapping of columns, shape (n, columns)
        A row for each point. Columns of text are categories.
    y : array_like, shape (n,)
        The measured values.
    degrees : iterable of int, optional
        The total degrees to compare. By default, those up to 10 that the data can support.
    linear : column names or numbers, optional
        Columns that enter once, with no powers or products. They may be categories.
    interactions : bool or "auto", default "auto"
        Whether columns are multiplied together. "auto" tries each default degree with and without
        products, with products of categories, and with slopes by category. For given `degrees` it
        means True.
    folds : int, FoldPlan, splitter or (train, test) pairs, optional
        By default, leave-one-out, or ten folds for given `degrees`. Both keep replicates together.
    rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
        How the winner is picked. "auto" seeks the lowest error over the whole range of x.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
        "1/x" and "1/x^2" need `X` to have a single column.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    Selection
        The scores, and the winner as `model`, which is a `Surface`.

    Raises
    ------
    InputError
        If the data or an option is unusable, or a degree has more than 5,000 terms.

    Examples
    --------
    >>> X = [(a, b) for a in range(5) for b in range(5)]
    >>> select_surface(X, [a * b for a, b in X]).model
    <Surface y = 1·x0·x1>
    """
    polynomials = read_polynomials(degrees, False, solver)
    options = fit_options(sigma, absolute_sigma, "linear", y_scale, weighting, loss)
    points, features = read_surface(X, y, sigma, missing, linear, interactions, blank_rows(folds))
    plan = read_folds(folds, points.rows.count)
    candidates = surface_candidates(polynomials, features, points.data, interactions == "auto")
    return select(points, candidates, ChoiceOptions(options, plan, rule))


def fit_surface(
    X: Columnar,
    y: Values | ArrayLike,
    degree: SupportsIndex,
    *,
    linear: Linear = (),
    interactions: bool = True,
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Surface:
    """Fit a polynomial of a given total degree in the columns of `X`.

    Terms that the rows cannot tell from earlier ones are dropped.

    Parameters
    ----------
    X : array_like, frame or mapping of columns, shape (n, columns)
        A row for each point. Columns of text are categories.
    y : array_like, shape (n,)
        The measured values.
    degree : int
        The total degree to fit, from 0 to 100.
    linear : column names or numbers, optional
        Columns that enter once, with no powers or products. They may be categories.
    interactions : bool, default True
        Whether columns are multiplied together, or have only their own powers.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
        "1/x" and "1/x^2" need `X` to have a single column.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    Surface
        The model. Call it to predict.

    Raises
    ------
    InputError
        If the data or an option is unusable, or there are more than 5,000 terms.

    Examples
    --------
    >>> fit_surface({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, [1, 3, 4, 6], 1)
    <Surface y = 1 + 2·a + 3·b>
    """
    number = read_degree(degree, False)
    polynomials = read_polynomials([number], False, solver)
    options = fit_options(sigma, absolute_sigma, "linear", y_scale, weighting, loss)
    points, features = read_surface(X, y, sigma, missing, linear, interactions)
    return fit_one(points, surface_candidates(polynomials, features, points.data), number, options)
