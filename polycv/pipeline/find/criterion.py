"""One criterion for curves of any kind, which needs no folds. Lower scores are better.

It is like BIC, on the means at each x. It also counts a curve's uncertainty between the points,
and gives back what an autoregression of the residuals explains, so cycles and drift count as noise.
"""

import math
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import EXACT_RESIDUAL, Floats, Indexes, dot
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, pool
from polycv.core.lstsq.uncertainty import Linearised, unit_errors
from polycv.core.noise.dependence import MAX_ORDER, POINTS_PER_ORDER, Autoregression
from polycv.core.scales import Scale

# Data with more distinct x than this is judged on the means of stretches of x.
MAX_MEANS = 2000
# It is cut at this many quantiles of x, and at as many even steps, so no stretch is wide.
STRETCH_CUTS = 500
# A parameter costs `BASE_CHARGE + BIC_SHARE * ln(count)`, which is near AIC's 2 on short data.
BASE_CHARGE = 1.0
# The share of BIC's cost. All of it would pass over real features of short curves.
BIC_SHARE = 1 / 3
# The noise is taken to be at least this share of the largest y, which is well above rounding.
LEAST_NOISE = 1e-13
# With one or two points to spare, a close fit is often luck, which this weighs against.
LUCK_CHARGE = 2.0
# On fewer means than this, correlated errors cannot be told from a wrong shape.
MIN_SERIAL_MEANS = 20
# Noise keeps at least this share of its variance under an autoregression. Residuals that are any
# smoother are a part of the curve that the fit has missed.
MIN_INNOVATION_SHARE = 0.01
# Noise keeps coming back to the curve. Residuals that change sign less often than this are more
# likely a shape that was missed, and get only that share of an autoregression's gain.
MIN_CROSSINGS = 8
# A spline makes its own residuals swing, about once in `count / width` points. An autoregression
# would gain from that, so it may reach back only this many times less far.
SPLINE_REACH_DIVISOR = 6


@attrs.frozen(eq=False)
class Criterion:
    """Judges fits by their residuals at the `means`, which are weighted and in a `unit` of y.

    `within` is the replicates' sum of squares about the means, on `within_dof` degrees of freedom.
    If it is `by_rows`, there are so few means that each row counts, as in the default folds.
    The noise is known to have at least the variance `floor`, if only from rounding.
    """

    means: Dataset
    weights: Floats
    unit: float
    least_sigma: float
    within: float
    within_dof: int
    by_rows: bool
    floor: float

    @classmethod
    def of(cls, data: Dataset, levels: Levels, absolute_sigma: bool) -> Self:
        """Gather the rows of `data`, which has these `levels`, into means."""
        unit, least_sigma = data.extent.unit.item(), data.extent.least_sigma
        x, y, weights = levels.x, levels.means[0], levels.weights
        within, within_dof = levels.within.item(), len(data) - levels.count
        if levels.count > MAX_MEANS:
            starts = _stretches(x)
            x = pool(x, weights, starts)[1]
            weights, y, _ = pool(y, weights, starts)
            within, within_dof = 0.0, 0
        stated = np.square(least_sigma / unit) if absolute_sigma else 0.0
        rounding = EXACT_RESIDUAL * np.ptp(y / unit) + LEAST_NOISE
        floor = float(max(stated, rounding**2 * weights.mean()))
        means = Dataset(x, y, least_sigma / np.sqrt(weights))
        return cls(means, weights, unit, least_sigma, within, within_dof, levels.by_rows, floor)

    @property
    def count(self) -> int:
        """How many values are judged: the means, or else the rows."""
        return len(self.means) + (self.within_dof if self.by_rows else 0)

    def residuals(self, fitted: Floats) -> Floats:
        """Return the means less their `fitted` values."""
        residuals: Floats = self.means.y[0] / self.unit - fitted / self.unit
        return residuals * np.sqrt(self.weights)

    def score(
        self, fit: Linearised, x_scale: Scale, residuals: Floats, width: float, order: int
    ) -> float:
        """Return the score of a fit with `width` parameters, or infinity if it cannot be judged.

        Its errors may follow an autoregression of up to this `order`.
        """
        count, squares = self.count, dot(residuals, residuals)
        if (dof := count - width) <= 0 or not squares < math.inf:
            return math.inf
        # Replicates may share an error, so they can raise the estimate of noise, but not lower it.
        variance = self._pooled_variance(squares, width)
        if not self.by_rows:
            variance = max(variance, squares / dof)
        if variance >= self.floor:
            whitened = count * math.log(variance) - _serial_gain(residuals, order)
            misfit = max(whitened, count * math.log(self.floor))
        else:  # the noise is known, and this is chi-squared, shifted to join the line above
            misfit = count * (math.log(self.floor) + variance / self.floor - 1)
        uncertainty = count * math.log1p(self._leverage(fit, x_scale))
        complexity = (BASE_CHARGE + BIC_SHARE * math.log(count)) * width
        scarcity = count / dof * (1 + LUCK_CHARGE / dof)  # it grows as points run out, as in AICc
        score = misfit + uncertainty + complexity + scarcity
        return score if score < math.inf else math.inf

    def residual_sd(self, squares: float, width: float) -> float:
        """Return the SD of a row's residual over its sigma, given the `squares` at the means."""
        return math.sqrt(self._pooled_variance(squares, width)) * self.unit / self.least_sigma

    def _pooled_variance(self, squares: float, width: float) -> float:
        return (squares + self.within) / (len(self.means) + self.within_dof - width)

    def _leverage(self, fit: Linearised, x_scale: Scale) -> float:
        """Return the fit's variance midway between the means, over that of one judged value."""
        x, roots = self.means.x, np.sqrt(self.weights)
        if len(x) == 1 or not fit.root.size:
            return 0.0
        errors = unit_errors(fit, x_scale.forward(x[:-1] / 2 + x[1:] / 2), None)[1]
        of_means = np.mean(np.square(errors / self.least_sigma) * roots[:-1] * roots[1:])
        return float(of_means) * len(x) / self.count


def _stretches(x: Floats) -> Indexes:
    """Return the starts of stretches of ascending `x` that are neither wide nor crowded."""
    by_count = np.arange(STRETCH_CUTS) * len(x) // STRETCH_CUTS
    # The steps fall between those of evenly spaced x, so rounding does not decide a point's side.
    shares = (np.arange(STRETCH_CUTS) + 1 / math.pi) / STRETCH_CUTS
    return np.union1d(by_count, x.searchsorted(x[0] + (x[-1] - x[0]) * shares))


def serial_order(count: int, width: float, is_spline: bool) -> int:
    """Return the highest order of autoregression to try on the residuals at `count` means."""
    order = min(MAX_ORDER, count // POINTS_PER_ORDER) if count >= MIN_SERIAL_MEANS else 0
    return min(order, int(count / width / SPLINE_REACH_DIVISOR)) if is_spline else order


def _serial_gain(residuals: Floats, order: int) -> float:
    """Return what the best autoregression of the `residuals` takes off BIC."""
    count, squares = len(residuals), dot(residuals, residuals)
    if not (order and squares):
        return 0.0
    gain = count * math.log(squares / count) - Autoregression.of(residuals[None], order).bic.item()
    crossings = np.count_nonzero(np.diff(residuals > 0))
    trust = min(int(crossings) / MIN_CROSSINGS, 1.0)
    return trust * min(gain, -count * math.log(MIN_INNOVATION_SHARE))
