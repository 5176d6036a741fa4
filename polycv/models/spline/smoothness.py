"""Choosing a spline's knots and penalty: by REML, unless that would follow seasons or drift."""

import math

import attrs
import numpy as np

from polycv.core.arrays import Floats, blocks, dot
from polycv.core.noise.dependence import MIN_CORRELATION_Z, Autoregression
from polycv.models.spline.smoother import LINE, Pooled, Smoother

# The first try has this many knots. The penalty sets the smoothness, so more seldom change a fit.
FIRST_KNOTS = 32
# The knots are doubled up to this number, as the work grows with its cube.
MAX_KNOTS = 256
# They are doubled only while each keeps this many levels.
LEVELS_PER_KNOT = 1.5
# With this many fewer knots than rows, no spline can pass through every row.
SPARE_ROWS = 3
# A fit whose effective width is this share of its B-splines may be held back by its knots.
CROWDED_SHARE = 0.7
# Fewer levels than this cannot tell correlated errors from a curve.
MIN_SERIAL_LEVELS = 20
# Longer residuals are summed over this many stretches. An odd number cuts alike from either end.
MAX_STRETCHES = 999
# Each stiffer spline that is tried as a trend has about this share of the width of the one before.
TREND_STEP = 0.75
# Beside an autoregression, a spline's degree of freedom costs this share of BIC's charge.
WIDTH_CHARGE = 0.75
# What a trend leaves is no noise if a closer spline divides its variance by this.
FAR_CLOSER = 500.0


@attrs.frozen(eq=False)
class Smoothness:
    """One of the splines of a `smoother`. It `is_trend` if it leaves correlated errors alone."""

    smoother: Smoother
    penalty: float
    is_trend: bool = False

    @property
    def width(self) -> float:
        return self.smoother.widths(np.array([self.penalty])).item()

    @property
    def deviance(self) -> float:
        return self.smoother.deviances(np.array([self.penalty])).item()


def likeliest_spline(pooled: Pooled) -> Smoothness:
    """Return the likeliest spline, doubling its knots for as long as they may hold it back."""
    levels = pooled.levels
    knots = max(min(FIRST_KNOTS, levels.count, levels.rows - SPARE_ROWS), LINE)
    tried = []
    while True:
        smoother = Smoother.of(pooled, knots)
        tried.append(Smoothness(smoother, smoother.likeliest()))
        knots *= 2
        if knots > min(MAX_KNOTS, levels.count / LEVELS_PER_KNOT) or not _lacks_knots(tried[-1]):
            return min(tried, key=lambda spline: spline.deviance) if tried[1:] else tried[0]


def _lacks_knots(spline: Smoothness) -> bool:
    """Whether the spline uses most of its freedom, or leaves a pattern in its residuals."""
    if spline.width > CROWDED_SHARE * spline.smoother.basis.width:
        return True
    [series] = _residual_series(spline.smoother, np.array([spline.penalty]))
    noise = max(dot(series, series), len(series) * spline.smoother.pooled.least_variance)
    return dot(series[1:], series[:-1]) / noise > MIN_CORRELATION_Z / math.sqrt(len(series))


def trend_within(closest: Smoothness) -> Smoothness | None:
    """Return a stiffer spline, if that and an autoregression of its residuals have a lower BIC.

    REML takes errors to be independent, so it mistakes seasons and drift for the curve.
    """
    smoother = closest.smoother
    if smoother.pooled.levels.count < MIN_SERIAL_LEVELS:
        return None
    penalties = np.append(closest.penalty, _stiffer_penalties(closest))
    widths = smoother.widths(penalties)
    variances = smoother.pooled.variance(smoother.squares(penalties), widths)
    may_be_noise = variances < FAR_CLOSER * variances[0]
    penalties, widths = penalties[may_be_noise], widths[may_be_noise]
    if len(penalties) == 1:
        return None
    series = _residual_series(smoother, penalties)
    errors = Autoregression.of(series)
    best = np.argmin(errors.bic + WIDTH_CHARGE * math.log(series.shape[1]) * widths)
    if best == 0 or errors.order[best] == 0:
        return None
    return Smoothness(smoother, penalties.item(best), is_trend=True)


def _stiffer_penalties(spline: Smoothness) -> Floats:
    """Return penalties whose widths fall in steps from that of `spline` to a line's."""
    penalties = spline.smoother.penalties
    steps = np.arange(1, math.ceil(math.log(LINE / spline.width, TREND_STEP)) + 1)
    places = spline.smoother.widths(penalties).searchsorted(spline.width * TREND_STEP**steps)
    stiffer: Floats = penalties[np.unique(places)]
    return stiffer[stiffer > spline.penalty]


def _residual_series(smoother: Smoother, penalties: Floats) -> Floats:
    """Return each penalty's weighted residuals in order of x, as (penalties, stretches)."""
    pooled, coefficients = smoother.pooled, smoother.coefficients(penalties)
    levels = pooled.levels
    count = min(levels.count, MAX_STRETCHES)
    edges = np.rint(np.linspace(0, levels.count, count + 1)).astype(np.intp)
    sums = np.zeros((len(penalties), count))
    for block in blocks(levels.count):
        residuals = pooled.y[block] - smoother.basis.combine(coefficients, levels.x[block])
        residuals *= np.sqrt(levels.weights[block])
        first = edges.searchsorted(block.start, side="right") - 1
        own = slice(first, edges.searchsorted(block.stop))
        sums[:, own] += np.add.reduceat(residuals, (edges[own] - block.start).clip(0), axis=1)
    series: Floats = sums / np.sqrt(np.diff(edges))
    return series
