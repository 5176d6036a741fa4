"""A spline that leaves seasons and drift alone, by REML under autoregressive errors.

Plain REML takes errors to be independent, so it mistakes correlated ones for the curve.
"""

import math
from collections.abc import Iterator

import numpy as np

from polycv.core.arrays import Floats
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
# An autoregression of this order describes drift, and is too short to pick a wave out of noise.
DRIFT_ORDER = 2
# What a trend leaves is no noise if the closest fit divides its variance by this.
FAR_CLOSER = 500.0


def trend_within(closest: Smoothness) -> Smoothness | None:
    """Return a stiffer spline than the `closest`, if with correlated errors it has a lower BIC."""
    pooled = closest.smoother.pooled
    widths = PILOT_WIDTHS[MAX_PILOT_SHARE * closest.width > PILOT_WIDTHS]
    if pooled.levels.count < MIN_SERIAL_LEVELS or not len(widths):
        return None
    whole = closest.coarse
    most_variance = FAR_CLOSER * closest.variance
    widths = widths[whole.variances(whole.penalties_for(widths)) < most_variance]
    if not len(widths):
        return None
    independent = closest if pooled.series is pooled else likeliest_spline(pooled.series)
    smoother = independent.coarse
    processes = _autoregressions(smoother.residuals(smoother.penalties_for(widths)))
    options = [_under_autoregression(smoother, process) for process in processes if len(process)]
    bic, width = min(options, default=(math.inf, math.inf))
    if not (bic < independent.deviance and width < closest.width):
        return None
    # The fit itself stays ordinary least squares, whose intervals allow for the correlation.
    trend = Smoothness(whole, whole.penalties_for(np.array([width])).item(), whole, is_trend=True)
    return trend if trend.variance < most_variance else None


def _autoregressions(residuals: Floats) -> Iterator[Floats]:
    """Yield the coefficients for each row of `residuals`. Slow ones may be drift, but no season."""
    cycles = np.abs(np.fft.rfft(residuals)).argmax(axis=1)
    is_slow = cycles < MIN_SEASONS
    for series, max_order in (residuals[is_slow], DRIFT_ORDER), (residuals[~is_slow], None):
        if len(series):
            errors = Autoregression.of(series, max_order)
            for coefficients, order in zip(errors.coefficients, errors.order, strict=True):
                yield coefficients[:order]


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
