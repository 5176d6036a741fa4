"""A spline that leaves seasons and drift alone, by REML under autoregressive errors.

Plain REML takes errors to be independent, so it mistakes correlated ones for the curve.
"""

import math

import numpy as np

from polycv.core.arrays import Floats, subdivide
from polycv.core.lstsq.factors import reduce
from polycv.core.noise.dependence import Autoregression
from polycv.models.spline.smoother import Smoother, Smoothness
from polycv.models.spline.smoothness import likeliest_spline

# Fewer levels than this cannot tell correlated errors from a curve.
MIN_SERIAL_LEVELS = 20
# The errors are modelled on the residuals of splines with these effective widths.
PILOT_WIDTHS = np.array([2.0, 5.0, 11.0, 22.0])
# A pilot may have this share of the width of the closest fit, or its residuals would be the same.
MAX_PILOT_SHARE = 0.7
# A wave is a season if it repeats this often. One that repeats less is part of the curve.
MIN_SEASONS = 8
# A season has this share of a pattern's power at one frequency and the two beside it.
MIN_SEASON_POWER = 0.55
# It has at least this share in each half of the data, where a wave that dies away has less.
MIN_HALF_POWER = 0.1
# Drift is an autoregression of this order. A higher one could also pass for a smooth curve.
DRIFT_ORDER = 1
# What a trend leaves is no season if the closest fit divides its variance by this.
FAR_CLOSER = 500.0
# It is no drift if that factor is this times the number of levels. A random walk gives about 0.2.
FAR_CLOSER_PER_LEVEL = 0.5
# What a trend leaves of the closest fit is looked at in this many steps between its knots.
PROBES_PER_KNOT = 16
# The busiest steps are this share of them all.
BUSY_SHARE = 0.2
# The pattern is local if they hold this share of its squared changes. Normal errors give 0.65.
MAX_BUSY_CHANGE = 0.87


def trend_within(closest: Smoothness) -> Smoothness | None:
    """Return a stiffer spline than the `closest`, if with correlated errors it has a lower BIC."""
    pooled = closest.smoother.pooled
    widths = PILOT_WIDTHS[MAX_PILOT_SHARE * closest.width > PILOT_WIDTHS]
    if pooled.levels.count < MIN_SERIAL_LEVELS or not len(widths):
        return None
    independent = closest if pooled.series is pooled else likeliest_spline(pooled.series)
    smoother, whole = independent.coarse, closest.coarse
    [noise] = independent.smoother.residuals(np.array([independent.penalty]))
    best, least_bic = None, independent.deviance
    for pilot_variance, residuals in zip(
        whole.variances(whole.penalties_for(widths)),
        smoother.residuals(smoother.penalties_for(widths)),
        strict=True,
    ):
        is_season = _is_season(residuals - noise)
        far_closer = FAR_CLOSER if is_season else FAR_CLOSER_PER_LEVEL * len(residuals)
        most_variance = far_closer * closest.variance
        if pilot_variance > most_variance:
            continue
        errors = Autoregression.of(residuals[None], None if is_season else DRIFT_ORDER)
        if not (order := errors.order.item()):
            continue
        bic, width = _under_autoregression(smoother, errors.coefficients[0, :order])
        if bic < least_bic and width < closest.width:
            # The fit itself stays ordinary least squares, whose intervals allow for correlation.
            penalty = whole.penalties_for(np.array([width])).item()
            trend = Smoothness(whole, penalty, whole, is_trend=True)
            if trend.variance < most_variance and not _is_local(closest, trend):
                best, least_bic = trend, bic
    return best


def _is_season(pattern: Floats) -> bool:
    """Whether the `pattern` is mostly one wave, which repeats often and all through the data."""
    power = np.abs(np.fft.rfft(pattern)) ** 2
    cycles, half = int(power.argmax()), len(pattern) // 2
    squares = pattern**2
    return bool(
        cycles >= MIN_SEASONS
        and power[cycles - 1 : cycles + 2].sum() > MIN_SEASON_POWER * power.sum()
        and min(squares[:half].sum(), squares[-half:].sum()) > MIN_HALF_POWER * squares.sum()
    )


def _is_local(closest: Smoothness, trend: Smoothness) -> bool:
    """Whether the two differ only here and there, as at a peak or a step. Errors are everywhere."""
    x = subdivide(trend.smoother.basis.knots, PROBES_PER_KNOT)
    changes = np.sort(np.diff(closest(x) - trend(x)) ** 2)
    return bool(changes[-int(BUSY_SHARE * len(changes)) :].sum() > MAX_BUSY_CHANGE * changes.sum())


def _under_autoregression(smoother: Smoother, coefficients: Floats) -> tuple[float, float]:
    """Return the BIC and the effective width of REML's spline, for errors of this process."""
    pooled, basis = smoother.pooled, smoother.basis
    levels, order = pooled.levels, len(coefficients)
    rows = np.vstack((basis.columns(levels.x), pooled.y)).T * np.sqrt(levels.weights[:, None])
    try:
        start = _start_whitener(coefficients)
    except np.linalg.LinAlgError:  # the process is not stationary
        return math.inf, math.inf
    innovations = np.zeros((max(levels.count, basis.width + 1), basis.width + 1))
    innovations[:order] = start @ rows[:order]
    windows = np.lib.stride_tricks.sliding_window_view(rows, order + 1, axis=0)
    innovations[order : levels.count] = windows @ np.append(-coefficients[::-1], 1.0)
    whitened = Smoother.of(pooled, basis, reduce(innovations[None], basis.width)[0])
    spline = Smoothness(whitened, whitened.likeliest(), whitened)
    log_determinant = -2 * np.log(start.diagonal()).sum()
    return spline.deviance + log_determinant + order * math.log(levels.count), spline.width


def _start_whitener(coefficients: Floats) -> Floats:
    """Return W, where WᵀW is the inverse covariance of the first errors, which have no past.

    By Gohberg and Semencul that is AAᵀ - BBᵀ, for lower triangular Toeplitz matrices whose first
    columns are (1, -φ₁, ..., -φₚ₋₁) and (φₚ, ..., φ₁).
    """
    places = np.arange(len(coefficients))
    lags = np.subtract.outer(places, places)
    a = np.tril(np.append(1.0, -coefficients[:-1])[lags])
    b = np.tril(coefficients[::-1][lags])
    return np.asarray(np.linalg.cholesky(a @ a.T - b @ b.T, upper=True), np.float64)
