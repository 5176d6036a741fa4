"""Choosing a degree, and fitting one, on data as people hold it."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.crossval.method import Method
from polycv.core.crossval.rules import RULES, Rule
from polycv.core.lstsq.fit import solve_all
from polycv.core.lstsq.rows import Rows
from polycv.core.polynomial.fit import polynomial_fit
from polycv.core.polynomial.terms import Powers
from polycv.inputs.arrays import Sigma, Values
from polycv.inputs.options import Degrees, check_choice, read_degree, read_degrees, read_flag
from polycv.inputs.points import Missing, Points, read_points
from polycv.plans.arrangement import arrange
from polycv.plans.splitters import FoldsLike, blank_rows, read_folds
from polycv.results.info import DataInfo
from polycv.results.polynomial import Polynomial
from polycv.results.run import run_in_memory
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
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selection:
    """Choose a polynomial's degree by cross-validation, and fit it.

    By default, degrees up to 10 are scored on ten folds that keep replicates together, never hold
    out an end of x, and become stretches of x if neighbouring errors are alike. `folds` can be a
    plan, a number, a scikit-learn splitter or (train, test) pairs. The rule "auto" seeks the lowest
    error over the whole range of x; the others are "min", "one-se", "paired", "aic" and "bic". The
    other options are those of `fit`.

    >>> select_degree(range(1990, 2020), [(year - 2000) ** 2 for year in range(1990, 2020)]).degree
    2
    """
    method = read_method(degrees, rule, through_origin, solver)
    points = read_points(x, y, sigma, missing, through_origin, blank_rows(folds))
    return select_points(points, folds, method, read_flag(absolute_sigma, "absolute_sigma"))


def fit(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    degree: SupportsIndex,
    *,
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Polynomial:
    """Fit a polynomial of a given degree by least squares.

    `x` holds numbers, dates or durations. `sigma` is each point's uncertainty, or one for all. Only
    its ratios count unless `absolute_sigma` is set, as in SciPy's `curve_fit`. `through_origin`
    forces y = 0 at x = 0. `missing="drop"` leaves out incomplete rows, and counts them.

    >>> fit([10, 11, 12], [27, 29, 31], 1)
    <Polynomial y = 7 + 2·x>
    """
    through_origin = read_flag(through_origin, "through_origin")
    number, solve = read_degree(degree, through_origin), find_solver(solver)
    points = read_points(x, y, sigma, missing, through_origin)
    info = DataInfo.of(points, read_flag(absolute_sigma, "absolute_sigma"))
    solutions = solve_all(Rows(points.data, Powers(through_origin)), [number], solve)
    return Polynomial(polynomial_fit(solutions, data=points.data), info)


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


def select_points(points: Points, folds: object, method: Method, absolute_sigma: bool) -> Selection:
    """Choose the degree of data that has been read."""
    arranged = arrange(points.data, points.rows, read_folds(folds, points.rows.count))
    run = run_in_memory(arranged, method)[-1]
    return Selection.of(run, DataInfo.of(points, absolute_sigma), points)
