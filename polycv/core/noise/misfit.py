"""Telling a shape that a fit has missed, such as a peak or a step, from noise and from drift."""

import math

import numpy as np

from polycv.core.arrays import Floats, dot

# On fewer points than this, their scatter cannot be measured apart from a curve.
MIN_POINTS = 12
# The median of |z| for a standard normal z.
NORMAL_MEDIAN = 0.6745
# A miss matters only if it is above this share of the SD of y.
MIN_MISS = 0.03
# It is plain if it is this many times the scatter of the points.
PLAIN_MISS = 3.0
# A shape that is less than this share of the squared residuals is only the pull of an outlier.
MIN_SHAPE_SHARE = 0.3
# Drift misses the curve all along x, so such a miss must be this many times the scatter.
BEYOND_DRIFT = 15.0
# A miss is in one place if its largest value is this many times its root mean square.
PEAK_MISSES = 4.0
# It also is if it jumps between neighbours by this many times the scatter.
JUMP_SCATTERS = 12.0


def misses_shape(y: Floats, residuals: Floats) -> bool:
    """Whether the `residuals` of a fit to `y` hold a shape that is far larger than the noise.

    Both arrays are weighted alike, and in order of x.
    """
    if len(y) < MIN_POINTS:
        return False
    # The median of three neighbours keeps a shape, and drops a lone outlier.
    shape = np.median([residuals[:-2], residuals[1:-1], residuals[2:]], axis=0)
    miss = math.sqrt(dot(shape, shape) / len(shape))
    scatter = min(_scatter(y), _scatter(residuals))
    if not (miss > MIN_MISS * y.std() and miss > PLAIN_MISS * scatter):
        return False
    if miss**2 < MIN_SHAPE_SHARE * np.mean(np.square(residuals)):
        return False
    is_peak = np.abs(shape).max() > PEAK_MISSES * miss
    is_jump = np.abs(np.diff(shape)).max() > JUMP_SCATTERS * scatter
    return bool(is_peak or is_jump or miss > BEYOND_DRIFT * scatter)


def _scatter(values: Floats) -> float:
    """Return the SD of the noise from second differences, which have 6 times its variance."""
    return float(np.median(np.abs(np.diff(values, 2)))) / NORMAL_MEDIAN / math.sqrt(6)
