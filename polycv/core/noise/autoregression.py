"""Autoregressions of residuals, fitted by Burg's method, with the order that BIC picks."""

import math
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, dots

# This order spans two years of months. A longer cycle needs only a few terms, as it is smooth.
MAX_ORDER = 24
# Each coefficient needs this many points.
POINTS_PER_ORDER = 10
# Spectra are sampled this many times as finely as a series resolves them, to catch sharp peaks.
PADDING = 8


@attrs.frozen(eq=False)
class Autoregression:
    """For each series, `e[t] = Σ coefficients[k] · e[t - 1 - k] + innovation`.

    `coefficients` is (series, highest order tried), and zero beyond each series' `order`.
    `variance` is that of the innovations, and `bic` is `n·ln(variance) + order·ln(n)`.
    """

    order: Indexes
    coefficients: Floats
    variance: Floats
    bic: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, series: Floats, max_order: int | None = None) -> Self:
        """Fit each row of `series`, which is (series, points) and taken to have a mean of zero."""
        rows, count = series.shape
        if max_order is None:
            max_order = min(MAX_ORDER, count // POINTS_PER_ORDER)
        coefficients = np.zeros((max_order + 1, rows, max_order))
        variances = np.empty((max_order + 1, rows))
        variances[0] = dots(series, series) / count
        forward = backward = series  # the errors of predicting each point from before and after
        for k in range(max_order):
            forward, backward = forward[:, 1:], backward[:, :-1]
            power = dots(forward, forward) + dots(backward, backward)
            reflection = np.where(power > 0, 2 * dots(forward, backward) / power, 0.0).clip(-1, 1)
            step, lower = reflection[:, None], coefficients[k, :, :k]
            forward, backward = forward - step * backward, backward - step * forward
            # The Levinson-Durbin recursion.
            coefficients[k + 1, :, :k] = lower - step * lower[:, ::-1]
            coefficients[k + 1, :, k] = reflection
            variances[k + 1] = variances[k] * (1 - reflection**2)
        bic = count * np.log(variances) + math.log(count) * np.arange(max_order + 1)[:, None]
        best = bic.argmin(axis=0), np.arange(rows)
        return cls(best[0], coefficients[best], variances[best], bic[best])

    def variance_along(self, directions: Floats) -> Floats:
        """Return each series' variance along unit vectors (directions, points), on average.

        For smooth directions it tends to the long-run variance, to which a cycle adds nothing.
        """
        length = PADDING * directions.shape[1]
        power = np.mean(np.abs(np.fft.fft(directions, length)) ** 2, axis=0)
        gain = np.abs(np.fft.fft(np.insert(-self.coefficients, 0, 1.0, axis=1), length)) ** -2
        variance: Floats = self.variance * (gain @ power) / length
        return variance
