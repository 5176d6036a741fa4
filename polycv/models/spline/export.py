"""A spline in forms that others can evaluate: plain arithmetic, and SciPy's `BSpline`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from polycv.core.arithmetic import Assignment, Node, apply
from polycv.errors import NumericalError
from polycv.models.spline.basis import DEGREE, bspline
from polycv.models.spline.fit import SplineFit

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

# Adding the origin of x back may move a knot by at most this share of the range.
MAX_KNOT_ROUNDING = 1e-6


def spline_steps(fit: SplineFit) -> list[Assignment]:
    """Return steps that add up the rise over each piece, and so need no branch or table.

    `t` is the share of a piece that lies below x, and the rise is a cubic in it.
    """
    basis = fit.basis
    low, high = fit.span
    low_slope, high_slope = fit.slope(np.array(fit.span)).tolist()
    below = apply("*", apply("-", "x", apply("max", "x", low)), low_slope)
    above = apply("*", apply("-", "x", apply("min", "x", high)), high_slope)
    steps: list[Assignment] = [("y", apply("+", below, above))]
    # Taylor's coefficients at the start of each piece, taken in u so that none overflows.
    in_unit = bspline(basis.padded, fit.coefficients)
    u = basis.to_unit(basis.knots)
    linear = in_unit(u[:-1], 1) * np.diff(u)
    quadratic = in_unit(u[:-1], 2) * np.diff(u) ** 2 / 2
    cubic = in_unit(u[:-1], 3) * np.diff(u) ** 3 / 6
    pieces = np.column_stack((basis.knots[:-1], np.diff(basis.knots), linear, quadratic, cubic))
    for start, gap, *terms in pieces.tolist():
        share = apply("/", apply("-", "x", start), gap)
        rise: Node = apply("*", "t", terms.pop())
        for term in reversed(terms):
            rise = apply("*", "t", apply("+", rise, term))
        steps += [("t", apply("min", apply("max", share, 0.0), 1.0)), ("y", apply("+", "y", rise))]
    return [*steps, ("y", apply("+", "y", fit(np.array([low])).item()))]


def scipy_spline(fit: SplineFit, shift: int) -> BSpline:
    """Return `fit` with a straight piece added at each end, which SciPy then extrapolates.

    The fit's x is the caller's less `shift`.
    """
    basis = fit.basis
    knots, length = basis.knots + float(shift), basis.length
    if np.abs(knots - float(shift) - basis.knots).max() > MAX_KNOT_ROUNDING * length:
        raise NumericalError("x is too far from zero for SciPy's form; subtract an origin from x")
    low_rise, high_rise = fit.coefficients @ basis.slopes(basis.knots[[0, -1]]) * length
    # A line's coefficients are its values at each third of the piece.
    thirds = np.arange(1, DEGREE + 1) / DEGREE
    before = fit.coefficients[0] - low_rise * thirds[::-1]
    after = fit.coefficients[-1] + high_rise * thirds
    repeats = [DEGREE + 1, DEGREE, *[1] * (len(knots) - 2), DEGREE, DEGREE + 1]
    padded = np.concatenate(([knots[0] - length], knots, [knots[-1] + length])).repeat(repeats)
    return bspline(padded, np.concatenate((before, fit.coefficients, after)) + fit.offset)
