"""Models of how the noise in y varies, which a fit remembers."""

import math
from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.noise.spread import restricted_deviances

Weighting: TypeAlias = Literal["1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"]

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
# Of the ratios within this much of the lowest deviance, the least is taken. Otherwise a lone blank,
# which the curve can pass through, would seem to have no noise.
DEVIANCE_TIE = 0.2
# The variance at any one y has at least this many degrees of freedom, which keeps limits finite.
MIN_LOCAL_DOF = 2.0
# This many rows are enough to measure the ratio.
MAX_MEASURED_ROWS = 4000


@attrs.frozen
class NoiseModel:
    """A rule for each point's sigma. Under "auto" the variance is `1 + (ratio·y)²`.

    `information` measures how well those two parts are known. It holds the sums of `a·a`, `a·b`
    and `b·b` over the residual degrees of freedom, where `a` and `b` are the parts' shares.
    """

    weighting: Weighting
    ratio: float = 0.0
    information: tuple[float, ...] = attrs.field(default=(), converter=tuple)

    def dof_at(self, y: float) -> float:
        """Return Satterthwaite's degrees of freedom for the variance at `y`."""
        if not self.information:
            return math.inf
        (aa, ab, bb), a = self.information, 1 / (1 + (self.ratio * y) ** 2)
        spread = a * a * bb - 2 * a * (1 - a) * ab + (1 - a) ** 2 * aa
        return max((aa * bb - ab * ab) / spread, MIN_LOCAL_DOF) if spread > 0 else math.inf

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
def estimate_noise(gradient: Floats, residuals: Floats, y: Floats) -> NoiseModel | None:
    """Return the model "auto" with the highest restricted likelihood, or None for even noise.

    `gradient` is a fit's at its rows, and `y` is what their noise grows with.
    """
    size = np.abs(y)
    if len(y) - len(gradient) < 2 or not (size.any() and residuals.any()):
        return None
    least = max(size.min(), LEAST_SHARE_OF_Y * size.max())
    ratios = np.append(0.0, np.geomspace(LEAST_GROWTH / size.max(), MOST_GROWTH / least, RATIOS))
    sigma = np.hypot(1.0, ratios[:, None] * size)
    basis, sizes = np.linalg.qr(gradient.T)[0].T, np.ones(len(y), dtype=np.intp)
    residuals = residuals / np.abs(residuals).max()
    deviance = restricted_deviances(basis, residuals, sigma, sizes, np.zeros(len(y)))
    best = int(np.argmax(deviance <= deviance.min() + DEVIANCE_TIE))
    if not deviance[0] - deviance.min() > MIN_DEVIANCE_GAIN:
        return None
    free = 1 - np.sum(np.linalg.qr((basis / sigma[best]).T)[0] ** 2, axis=1)  # 1 - leverage
    a = sigma[best] ** -2
    information = np.array([a * a, a * (1 - a), (1 - a) ** 2]) @ free
    return NoiseModel("auto", ratios.item(best), information.tolist())
