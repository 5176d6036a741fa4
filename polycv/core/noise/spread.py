"""Whether the noise grows or shrinks along a curve."""

import numpy as np

from polycv.core.arrays import Floats, thinned

# A trend in the residuals' size must be this many standard errors: 0.2% of clean data sets a side.
MIN_TREND_Z = 2.9
# On long data any trend is significant, so the noise must also change by this factor.
MIN_NOISE_RATIO = 2.0
# Fewer rows than this cannot show a trend.
MIN_ROWS = 12
# More rows than this would add nothing.
MAX_ROWS = 2000


def noise_ratios(residuals: Floats, fitted: Floats) -> tuple[Floats, Floats]:
    """Return the noise at the largest third of |y| over that at the smallest, and the same for x.

    The residuals are (curves, rows), in order of x. A ratio that may be chance is given as 1.
    """
    some = thinned(residuals.shape[1], MAX_ROWS)
    sizes = np.abs(residuals[:, some])
    if sizes.shape[1] < MIN_ROWS:
        return np.ones(len(sizes)), np.ones(len(sizes))
    by_y = np.take_along_axis(sizes, np.abs(fitted[:, some]).argsort(kind="stable"), axis=1)
    along_y, along_x = _ratio_along(np.stack((by_y, sizes)))
    return along_y, along_x


def _ratio_along(sizes: Floats) -> Floats:
    count = sizes.shape[-1]
    # The roots of the sizes are nearly normal, so their correlation with position is a fair test.
    roots, position = np.sqrt(sizes), np.arange(count) - (count - 1) / 2
    roots -= roots.sum(axis=-1, keepdims=True) / count
    z = roots @ position * np.sqrt(count / (np.vecdot(roots, roots) * (position @ position)))
    third = count // 3
    ratio = sizes[..., -third:].sum(axis=-1) / sizes[..., :third].sum(axis=-1)
    is_large = np.maximum(ratio, 1 / ratio) > MIN_NOISE_RATIO
    return np.where(is_large & (np.abs(z) > MIN_TREND_Z), ratio, 1.0)
