"""Choosing a degree, and fitting one, on data as people hold it."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.method import Method
from polycv.core.crossval.rules import RULES, Rule
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.inputs.arrays import Sigma, Values
from polycv.inputs.help import documented
from polycv.inputs.options import Degrees, check_choice, read_degree, read_degrees, read_flag
from polycv.inputs.points import Missing, read_points
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.terms import Powers
from polycv.pipeline.choose import choose, fit_degree
from polycv.pipeline.kinds import PolynomialKind
from polycv.pipeline.options import NO_CHOICE, XScale, read_fit_options
from polycv.results.selection import Selection


def select_degree(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    degrees: Degrees | None = None,
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    x_scale: XScale = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selection:
    """Choose a polynomial's degree by cross-validation, and fit it.

    By default, degrees up to 10 are scored on ten folds that keep replicates together, never hold
    out an end of x, and become stretches of x if neighbouring errors are alike. `folds` can be a
    plan, a number, a scikit-learn splitter or (train, test) pairs. The rule "auto" seeks the lowest
    error over the whole range of x; the others are "min", "one-se", "paired", "aic" and "bic".
    `x_scale="auto"` chooses the scale too. The other options are those of `fit`.

    >>> select_degree(range(1990, 2020), [(year - 2000) ** 2 for year in range(1990, 2020)]).degree
    2
    """
    method = read_method(degrees, rule, through_origin, solver)
    options = read_fit_options(
        sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin=through_origin
    )
    points = read_points(
        x, y, sigma, missing, options.needs_zero(through_origin), blank_rows(folds)
    )
    plan = read_folds(folds, points.rows.count)
    return choose(points, plan, method, options, PolynomialKind())


@documented
def fit(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    degree: SupportsIndex,
    *,
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    x_scale: ScaleName = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Polynomial:
    """Fit a polynomial of a given degree by least squares.

    The coefficients minimise ``sum(((y - p(x)) / sigma)**2)``, with x and y on their scales.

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

    Examples
    --------
    >>> fit([10, 11, 12], [27, 29, 31], 1)
    <Polynomial y = 7 + 2·x>
    """
    through_origin = read_flag(through_origin, "through_origin")
    number, solve = read_degree(degree, through_origin), find_solver(solver)
    options = read_fit_options(
        sigma,
        absolute_sigma,
        x_scale,
        y_scale,
        weighting,
        loss,
        through_origin=through_origin,
        no_auto=NO_CHOICE,
    )
    points = read_points(x, y, sigma, missing, options.needs_zero(through_origin))
    return fit_degree(points, Powers(through_origin), number, solve, options, PolynomialKind())


def read_method(
    degrees: Degrees | None,
    rule: Rule,
    through_origin: bool,
    solver: SolverLike,
) -> Method:
    """Check the options that every way of choosing a degree shares."""
    through_origin = read_flag(through_origin, "through_origin")
    check_choice(rule, "rule", RULES)
    listed = None if degrees is None else tuple(read_degrees(degrees, through_origin))
    return Method(Powers(through_origin), listed, rule, find_solver(solver))
