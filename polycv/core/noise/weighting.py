"""Models of how the noise in y varies, which a fit remembers."""

from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.lstsq.factors import reduce

Weighting: TypeAlias = Literal["1/x", "1/x^2", "1/y", "1/y^2", "auto"]

# The ratio of the two parts of the noise is sought among this many values, even in logarithms.
RATIOS = 32
# The grid starts where `ratio·y` is this at the largest y.
LEAST_GROWTH = 0.3
# The grid ends where `ratio·y` is this at the smallest y.
MOST_GROWTH = 5.0
# The smallest y counts as at least this share of the largest, since a blank has none.
LEAST_SHARE_OF_Y = 1e-7
# The growing part must gain this much in deviance, as it does by chance in 5% of even data sets.
MIN_DEVIANCE_GAIN = 2.5
# This many rows are enough to measure the ratio.
MAX_MEASURED_ROWS = 4000


@attrs.frozen
class NoiseModel:
    """A rule for each point's sigma. Under "auto" the variance is `1 + (ratio·y)²`."""

    weighting: Weighting
    ratio: float = 0.0

    def sigma(self, x: Floats, y: Floats) -> Floats:
        """Return the relative sigma of points, whose x and y are in the caller's units."""
        if self.weighting == "auto":
            return np.hypot(1.0, self.ratio * y)
        size = np.abs(x if "x" in self.weighting else y)
        return size if self.weighting.endswith("^2") else np.sqrt(size)

    def describe(self) -> str:
        """Write `sigma` as a formula."""
        if self.weighting == "auto":
            return f"sqrt(1 + ({self.ratio:.4g}*y)^2)"
        variable = "x" if "x" in self.weighting else "y"
        return variable if self.weighting.endswith("^2") else f"sqrt({variable})"


@np.errstate(all="ignore")
def noise_ratio(gradient: Floats, residuals: Floats, y: Floats) -> float:
    """Return the ratio under "auto" with the highest restricted likelihood, or 0 if none is needed.

    `gradient` is a fit's at its rows, and `y` is what their noise grows with.
    """
    size, dof = np.abs(y), len(y) - len(gradient)
    if dof < 2 or not (size.any() and residuals.any()):
        return 0.0
    least = max(size.min(), LEAST_SHARE_OF_Y * size.max())
    ratios = np.append(0.0, np.geomspace(LEAST_GROWTH / size.max(), MOST_GROWTH / least, RATIOS))
    sigma = np.hypot(1.0, ratios[:, None] * size)
    columns = np.vstack((gradient, residuals))
    columns /= np.abs(columns).max(axis=1, keepdims=True)
    factors = reduce(columns.T / sigma[:, :, None], len(gradient))
    log_pivots = np.log(np.abs(factors.diagonal(axis1=1, axis2=2)))
    log_volume = np.log(sigma).sum(axis=1) + log_pivots[:, :-1].sum(axis=1)
    deviance = 2 * (dof * log_pivots[:, -1] + log_volume)
    best = int(np.nan_to_num(deviance, nan=np.inf).argmin())
    return ratios.item(best) if deviance[0] - deviance[best] > MIN_DEVIANCE_GAIN else 0.0
