"""Whether a polynomial in the logarithm or the root of x would fit far better."""

import math

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from polycv.core.arrays import Floats, Indexes
from polycv.core.folds.levels import Levels

# Over a narrower ratio of x than this, those scales are nearly straight and cannot help much.
MIN_X_RATIO = 4.0
# The gain in BIC that chance reaches in under 1% of clean data sets.
MIN_GAIN = 12.0
# On long data any gain is significant, so the squares must also fall by this factor.
MIN_IMPROVEMENT = 2.0
# A fit that is shorter by this many terms is far better even if its squares are not lower.
MIN_TERMS_SAVED = 3
# A fit with fewer levels than this to spare may be close by chance.
MIN_SPARE_LEVELS = 2
# More levels than this would add nothing.
MAX_LEVELS = 512


def better_scales(levels: Levels, widths: Indexes) -> list[str | None]:
    """Name each curve's far better scale of x, if there is one. `widths` are its present fit's."""
    found: list[str | None] = [None] * len(widths)
    count, top = levels.x.shape[-1], min(int(widths.max()), levels.x.shape[-1] - MIN_SPARE_LEVELS)
    low, high = levels.x[..., 0], levels.x[..., -1]
    if top < 2 or not ((low >= 0) & (high >= MIN_X_RATIO * low)).any():
        return found
    some = np.linspace(0, count - 1, min(count, MAX_LEVELS)).astype(np.intp)
    x = np.atleast_2d(levels.x[..., some])
    scaled = np.stack((x, np.log(x), np.sqrt(x)))
    means = levels.means[:, some] / levels.unit[:, None]
    squares = _squares(scaled, means, levels.weights[..., some], top)

    tried, present = np.arange(1, top + 1), np.minimum(widths, top)[:, None]
    improvement = np.take_along_axis(squares[0], present - 1, axis=1) / squares[1:]
    gain = (len(some) - present) * np.log(improvement) + (present - tried) * math.log(len(some))
    matters = (improvement > MIN_IMPROVEMENT) | (present - tried >= MIN_TERMS_SAVED)
    best = np.where(matters & (tried <= present), gain, 0.0).max(axis=2)
    for curve in np.flatnonzero(best.max(axis=0) > MIN_GAIN):
        found[curve] = ("log", "sqrt")[best[:, curve].argmax()]
    return found


def _squares(x: Floats, means: Floats, weights: Floats, top: int) -> Floats:
    """Return sums of squared residuals, shaped (scales, curves, widths from 1 to `top`).

    They are NaN on a scale that cannot take x. A rough basis will do, as nothing is scored by them.
    """
    first, last, roots = x[..., :1], x[..., -1:], np.sqrt(weights)
    columns = chebvander((2 * x - first - last) / (last - first), top - 1) * roots[..., None]
    q = np.linalg.qr(columns)[0]
    y = (means - means[:, :1]) * roots
    projected = (y[:, None] @ q)[..., 0, :]
    left = y - (q @ projected[..., None])[..., 0]
    gains = np.concatenate((projected[..., 1:] ** 2, np.vecdot(left, left)[..., None]), axis=-1)
    squares: Floats = gains[..., ::-1].cumsum(axis=-1)[..., ::-1]
    return squares
