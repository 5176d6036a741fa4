"""Replacing a table or a function by a polynomial with a stated error."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from typing import Any, SupportsIndex, get_args

import numpy as np
from numpy.typing import ArrayLike

from polycv.core.arrays import all_finite
from polycv.core.scales import ScaleName
from polycv.errors import InputError
from polycv.inputs.arrays import Scalar, Values
from polycv.inputs.functions import CallersFunction
from polycv.inputs.options import check_choice, read_degree, read_flag
from polycv.inputs.points import Missing, Points, assemble, read_points, read_x
from polycv.inputs.queries import read_query
from polycv.models.polynomial.model import Polynomial
from polycv.pipeline.approximate import Goal, approximate_points
from polycv.pipeline.options import FitOptions


def approximate(
    x: Values | ArrayLike,
    y: Values | ArrayLike | Callable[[Any], object],
    *,
    max_error: Scalar | None = None,
    degree: SupportsIndex | None = None,
    relative: bool = False,
    x_scale: ScaleName = "linear",
    missing: Missing = "raise",
) -> Polynomial:
    """Find the polynomial of the lowest degree that stays within a stated error.

    At its degree, the polynomial p minimises ``max(abs(p(x) - y))``, over the rows of a table or
    the whole range of a function. y is taken as exact, so the result has no intervals.

    Parameters
    ----------
    x : array_like, shape (n,), or (low, high)
        Numbers, dates or durations. For a function, the two ends of its range.
    y : array_like, shape (n,), or callable
        The table's values, or a function of x, which may take arrays or only single values.
    max_error : float, optional
        The largest error to allow. Degrees up to 40 are tried.
    degree : int, optional
        The degree, in place of `max_error`.
    relative : bool, default False
        Whether each error is divided by ``abs(y)``, so that 0.01 means 1%.
    x_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.

    Returns
    -------
    Polynomial
        The model. Its `max_error` is the error that it reached.

    Raises
    ------
    InputError
        If the data or an option is unusable, y is zero under `relative`, or no degree will do.
        The message then gives the best error that was reached.
    NumericalError
        If float64 cannot hold the polynomial.

    Examples
    --------
    >>> import math
    >>> sine = approximate((0, math.pi / 2), math.sin, max_error=1e-5)
    >>> sine.degree, f"{sine.max_error:.4e}"
    (5, '7.0685e-06')
    """
    if (max_error is None) == (degree is None):
        raise InputError(
            "pass either max_error, to get the lowest degree within it, or degree, to get its "
            "least error"
        )
    goal = Goal(
        max_error=None if max_error is None else _read_max_error(max_error),
        degree=None if degree is None else read_degree(degree),
        relative=read_flag(relative, "relative"),
    )
    check_choice(x_scale, "x_scale", get_args(ScaleName))
    options = FitOptions(x_scale=x_scale)
    if not callable(y):
        points = read_points(x, y, missing=missing, through_origin=options.needs_zero)
        return approximate_points(points, None, goal, options)
    if missing != "raise":
        raise InputError("missing is for the rows of a table, and y is a function; leave it out")
    ends = _read_ends(x, options.needs_zero)
    return approximate_points(ends, CallersFunction(y, ends.axis), goal, options)


def _read_max_error(max_error: object) -> float:
    values, shape = read_query(max_error, "max_error")
    if shape or values[0] <= 0 or isinstance(max_error, bool):
        raise InputError(f"max_error must be one number above 0, not {reprlib.repr(max_error)}")
    return float(values[0])


def _read_ends(x: object, needs_zero: bool) -> Points:
    ends, axis = read_x(x, "x", needs_zero)
    if len(ends) != 2 or not all_finite(ends) or ends[0] >= ends[1]:
        raise InputError(
            "y is a function, so x must be its finite range (low, high) with low below high, not "
            f"{reprlib.repr(x)}; for a table, pass the function's values"
        )
    return assemble(ends, np.zeros(2), axis, (None, None, None), "raise", None)
