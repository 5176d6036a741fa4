"""A spline that leaves seasons and drift alone, by REML under autoregressive errors.

Plain REML takes errors to be independent, so it mistakes correlated ones for the curve.
"""

import math

import numpy as np

from polycv.core.arrays import Floats, dot, subdivide
from polycv.core.noise.dependence import Autoregression
from polycv.models.spline.pooled import LINE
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
# A wave is the curve itself, however often it repeats, if it has this times the noise's variance.
# Its amplitude is then 8 times the noise, where the seasons of monthly temperatures have about 5.
CLEAN_WAVE = 32.0
# It must also be this share of y's variation, as a clean season on a strong trend is a season.
MIN_WAVE_SHARE = 0.5
# Drift is an autoregression of this order. A higher one could also pass for a smooth curve.
DRIFT_ORDER = 1
# What a trend leaves is no season if the closest fit divides its variance by this.
FAR_CLOSER = 500.0
# What a trend leaves is no drift if that factor is this times the number of levels. A random walk
# gives about 0.2.
FAR_CLOSER_PER_LEVEL = 0.5
# What a trend leaves of the closest fit is looked at in this many steps between its knots.
PROBES_PER_KNOT = 16
# The busiest steps are this share of them all.
BUSY_SHARE = 0.2
# The pattern is local if they hold this share of its squared changes. Normal errors give 0.65.
MAX_BUSY_CHANGE = 0.87
# It is also local if one stretch of that length holds this share of the residuals' squared changes.
MAX_STRETCH_CHANGE = 0.65


def trend_within(closest: Smoothness) -> Smoothness | None:
    """Return a stiffer spline than the `closest`, if with correlated errors it has a lower BIC."""
    pooled = closest.smoother.pooled
    widths = PILOT_WIDTHS[MAX_PILOT_SHARE * closest.width > PILOT_WIDTHS]
    if pooled.levels.count < MIN_SERIAL_LEVELS or not len(widths):
        return None
    independent = closest if pooled.series is pooled else likeliest_spline(pooled.series)
    smoother, whole = independent.coarse, closest.coarse
    [noise] = independent.smoother.residuals(np.array([independent.penalty]))
    if _is_clean_wave(closest, smoother, noise):
        return None
    best, least_bic = None, independent.deviance
    for pilot_variance, residuals in zip(
        whole.variances(whole.penalties_for(widths)),
        smoother.residuals(smoother.penalties_for(widths)),
        strict=True,
    ):
        is_season = season_share(residuals - noise) > 0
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


def _is_clean_wave(closest: Smoothness, series: Smoother, noise: Floats) -> bool:
    """Whether y is little but a steady wave, far above the `noise` that the closest fit leaves."""
    line, pooled = np.array([float(LINE)]), series.pooled
    [off_line] = series.residuals(series.penalties_for(line))
    line_variance = closest.coarse.variances(closest.coarse.penalties_for(line)).item()
    share = season_share(off_line - noise)
    total_squares = dot(pooled.y**2, pooled.levels.weights)
    return (
        share * line_variance > CLEAN_WAVE * closest.variance
        and share * dot(off_line, off_line) > MIN_WAVE_SHARE * total_squares
    )


def season_share(pattern: Floats) -> float:
    """Return the share of `pattern` that is a season, or 0 if it has none.

    A season is one wave that is most of the pattern, and repeats often and all through the data.
    """
    power = np.abs(np.fft.rfft(pattern)) ** 2
    cycles, half = int(power.argmax()), len(pattern) // 2
    share = float(power[cycles - 1 : cycles + 2].sum() / power.sum())
    squares = pattern**2
    is_steady = min(squares[:half].sum(), squares[-half:].sum()) > MIN_HALF_POWER * squares.sum()
    return share if cycles >= MIN_SEASONS and share > MIN_SEASON_POWER and is_steady else 0.0


def _is_local(closest: Smoothness, trend: Smoothness) -> bool:
    """Whether the two differ only here and there, as at a peak or a step. Errors are everywhere."""
    x = subdivide(trend.smoother.basis.knots, PROBES_PER_KNOT)
    changes = np.sort(np.diff(closest(x) - trend(x)) ** 2)
    if changes[-int(BUSY_SHARE * len(changes)) :].sum() > MAX_BUSY_CHANGE * changes.sum():
        return True
    # The closest fit misses swings that are quicker than its knots, which the residuals still show.
    [residuals] = trend.smoother.residuals(np.array([trend.penalty]))
    changes = np.diff(residuals) ** 2
    stretches = np.convolve(changes, np.ones(int(BUSY_SHARE * len(changes))), "valid")
    return bool(stretches.max() > MAX_STRETCH_CHANGE * changes.sum())


def _under_autoregression(smoother: Smoother, coefficients: Floats) -> tuple[float, float]:
    """Return the BIC and the effective width of REML's spline, for errors of this process."""
    pooled, basis = smoother.pooled, smoother.basis
    levels, order = pooled.levels, len(coefficients)
    rows = np.vstack((basis.columns(levels.x), pooled.y)).T * np.sqrt(levels.weights[:, None])
    try:
        start = _start_whitener(coefficients)
    except np.linalg.LinAlgError:  # the process is not stationary
        return math.inf, math.inf
    windows = np.lib.stride_tricks.sliding_window_view(rows, order + 1, axis=0)
    innovations = np.vstack((start @ rows[:order], windows @ np.append(-coefficients[::-1], 1.0)))
    whitened = Smoother.of_rows(pooled, basis, innovations)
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
