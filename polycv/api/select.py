"""Choosing a degree, and fitting one, on data as people hold it."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.choice import Rule
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.inputs.arrays import Sigma, Values
from polycv.inputs.help import documented
from polycv.inputs.options import Degrees, read_degree, read_degrees, read_flag
from polycv.inputs.points import Missing, read_points
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.models.polynomial.candidates import PolynomialCandidates, Powers
from polycv.models.polynomial.model import Polynomial
from polycv.pipeline.options import NO_CHOICE, ChoiceOptions, XScale, read_fit_options
from polycv.pipeline.select import fit_one, select
from polycv.results.selection import Selection


@documented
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

    Each degree is scored by its mean squared error on held-out points, and `rule` picks the winner.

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

    Examples
    --------
    >>> select_degree(range(1990, 2020), [(year - 2000) ** 2 for year in range(1990, 2020)]).degree
    2
    """
    candidates = read_polynomials(degrees, through_origin, solver)
    options = read_fit_options(
        sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin=through_origin
    )
    points = read_points(
        x, y, sigma, missing, options.needs_zero(through_origin), blank_rows(folds)
    )
    plan = read_folds(folds, points.rows.count)
    return select(points, candidates, ChoiceOptions(options, plan, rule))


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
    candidates = PolynomialCandidates(Powers(through_origin), (number,), solve)
    return fit_one(points, candidates, number, options)


def read_polynomials(
    degrees: Degrees | None, through_origin: bool, solver: SolverLike
) -> PolynomialCandidates:
    """Check the options that say which polynomials are tried."""
    through_origin = read_flag(through_origin, "through_origin")
    listed = None if degrees is None else tuple(read_degrees(degrees, through_origin))
    return PolynomialCandidates(Powers(through_origin), listed, find_solver(solver))
