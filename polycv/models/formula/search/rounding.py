"""Whether a fitted curve is the formula's, or its rounding error's.

Where huge terms cancel, what is left of them is jagged, and a search can fit that to the noise.
"""

import math
from collections.abc import Callable

import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.models.formula.formula import SERVES_OWN_ROWS
from polycv.models.formula.search.problem import Problem

# The curve is sampled beside each x, in steps of about this share of the mean gap. So short a
# stretch of any curve that the data could show is a cubic, to within rounding.
PROBE_STEP = 1e-3
# These weights take a fourth difference, which removes a cubic and keeps the size of noise.
FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1]) / math.sqrt(70)
# A curve is jagged if its rounding error exceeds this share of a typical residual.
MAX_JAGGEDNESS = 1e-4
# Rounding error below this share of the largest y is harmless, even in an exact fit.
HARMLESS = 1e-9


def are_jagged(x: Floats, curves: Callable[[Floats], Floats], sse: Floats | float) -> Flags:
    """Mark the `curves` that are rough beside most of `x`. Their values are (rows, members).

    `x` is one variable, with shape (rows,) or (rows, members).
    The median over the rows ignores the few that lie at a kink, a jump or a pole.
    """
    unknown = np.zeros(np.shape(sse), dtype=bool)
    if not (span := np.ptp(x, axis=0)).any():
        return unknown
    step = 2.0 ** np.floor(np.log2(PROBE_STEP * span / len(x)))  # a power of two adds exactly
    step = np.maximum(step, np.spacing(np.abs(x).max(axis=0)))
    try:
        beside = np.array([curves(x + i * step) for i in range(len(FOURTH_DIFFERENCE))])
    except SERVES_OWN_ROWS:
        return unknown
    rounding = np.median(np.abs(np.tensordot(FOURTH_DIFFERENCE, beside, 1)), axis=0)
    return np.asarray(rounding > MAX_JAGGEDNESS * np.sqrt(sse / len(x)) + HARMLESS)


def is_jagged(problem: Problem, point: Floats, sse: float) -> bool:
    """Whether the curve at one `point` is rough with rounding error."""

    def curve(x: Floats) -> Floats:
        problem.count()
        return problem.formula(x, problem.whole(point)) * problem.weights

    return problem.data.x.ndim == 1 and bool(are_jagged(problem.data.x, curve, sse))
