"""Models of how the size of the noise changes along a curve, and their estimation."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import MAX_PRODUCT, Floats, Indexes, blocks, ceil_div, thinned
from polycv.core.dataset import Dataset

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


def restricted_deviances(
    gradient: Floats, residuals: Floats, sigmas: Floats, sizes: Indexes, scatter: Floats
) -> Floats:
    """Return -2 times the restricted log-likelihood under each row of `sigmas`, less a constant.

    Each residual is the weighted mean of `sizes` rows, whose squares about it sum to `scatter`.
    """
    columns, deviances, width = np.vstack((gradient, residuals)).T, [], len(gradient)
    for block in blocks(len(sigmas), ceil_div(MAX_PRODUCT, columns.size)):
        sigma = sigmas[block]
        factors = np.asarray(np.linalg.qr(columns / sigma[..., None], "r"))
        pivots = np.abs(factors.diagonal(axis1=1, axis2=2))
        squares = np.sum(pivots[:, width:] ** 2, axis=1) + sigma**-2 @ scatter
        log_volume = np.log(sigma) @ sizes + np.log(pivots[:, :width]).sum(axis=1)
        deviances += list((sizes.sum() - width) * np.log(squares) + 2 * log_volume)
    return np.nan_to_num(deviances, nan=np.inf)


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
