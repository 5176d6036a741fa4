"""Models of how the size of the noise changes along a curve, and a quick test for a change."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats, thinned
from polycv.core.dataset import Dataset

Weighting: TypeAlias = Literal["1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"]

# The variance at any one y has at least this many degrees of freedom, which keeps limits finite.
MIN_LOCAL_DOF = 2.0
# The noise is measured on at most this many rows or levels, which give its size to 2%.
MAX_NOISE_ROWS = 2000
# The ratios of loudest to quietest noise that are tried, for noise that grows with y. An unweighted
# fit is too rough to locate noise that is quieter still.
SPREADS = np.geomspace(1.4, 300, 12).tolist()
# The ratios that are tried for a change along x.
TRENDS = np.geomspace(1.4, 30, 8).tolist()
# A trend in the residuals' size must be this many standard errors: 0.2% of clean data sets a side.
MIN_TREND_Z = 2.9
# On long data any trend is significant, so the noise must also change by this factor.
MIN_NOISE_RATIO = 2.0
# Fewer rows than this cannot show a trend.
MIN_ROWS = 12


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


@attrs.frozen
class Spread:
    """The noise's standard deviation at any point, over the fit's own `residual_sd` times sigma.

    It is `size·√(1 + |rate·y|^power)`: relative noise with power 2, and counts with power 1. With
    power 0 it is `size·exp(rate·t)`, where t runs from 0 to 1 as x goes from `low` to `high`.
    """

    power: float = 0.0
    rate: float = 0.0
    low: float = 0.0
    high: float = 1.0
    size: float = 1.0

    def sigma(self, x: Floats, y: Floats) -> Floats:
        """Return it for x on its scale, and fitted y in the caller's units."""
        if self.power:
            return self.size * np.sqrt(1 + np.abs(self.rate * y) ** self.power)
        place = (_along(x, y) - self.low) / (self.high - self.low)
        trend: Floats = np.exp(self.rate * place.clip(0, 1))
        return self.size * trend


def _along(x: Floats, y: Floats) -> Floats:
    """Return x, or the fitted y in its place if x has several columns."""
    return x.ravel() if x.size == y.size else y


def candidate_spreads(x: Floats, y: Floats) -> list[Spread]:
    """Return even noise, and then a few rates of each form of spread."""
    peak, ends = float(np.abs(y).max()), (float(_along(x, y).min()), float(_along(x, y).max()))
    of_y = [
        Spread(p, (ratio**2 - 1) ** (1 / p) / peak) for p in (2, 1) if peak for ratio in SPREADS
    ]
    of_x = [Spread(0, sign * math.log(ratio), *ends) for sign in (1, -1) for ratio in TRENDS]
    return [Spread(), *of_y, *(of_x if ends[0] < ends[1] else [])]


def noise_ratios(data: Dataset, fitted: Callable[[Floats], Floats]) -> Floats:
    """Return the noise at the largest third of |y| over that at the smallest, and the same for x.

    `data` is in order of x. The result is (curves, 2), and is 1 where a ratio may be chance.
    """
    some = thinned(len(data), MAX_NOISE_ROWS)
    values = np.atleast_2d(fitted(data.x[..., some]))
    by_x = np.abs(data.y[:, some] - values) * np.sqrt(data.weights[..., some])
    if (count := by_x.shape[1]) < MIN_ROWS:
        return np.ones((len(by_x), 2))
    by_y = np.take_along_axis(by_x, np.abs(values).argsort(kind="stable"), axis=1)
    sizes, third = np.stack((by_y, by_x), axis=1), count // 3
    # The roots of the sizes are nearly normal, so their correlation with position is a fair test.
    roots, position = np.sqrt(sizes), np.arange(count) - (count - 1) / 2
    z = roots @ position / (roots.std(axis=2) * np.linalg.norm(position))
    ratio = sizes[..., -third:].sum(axis=2) / sizes[..., :third].sum(axis=2)
    is_large = np.maximum(ratio, 1 / ratio) > MIN_NOISE_RATIO
    is_large[:, 1] &= data.x.ndim == 1 or data.is_padded  # several columns of x have no order
    return np.where(is_large & (np.abs(z) > MIN_TREND_Z), ratio, 1.0)
