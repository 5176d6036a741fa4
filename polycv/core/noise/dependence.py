"""Errors that rows share with their replicates or their neighbours, and what that costs a fit."""

import math
from typing import Any, Self

import attrs
import numpy as np
from numpy.polynomial.legendre import legvander

from polycv.core.arrays import Flags, Floats, Indexes, ceil_div, dot, dots
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.uncertainty import Allowance, f_test

# This order spans two years of months. A longer cycle needs only a few terms, as it is smooth.
MAX_ORDER = 24
# Each coefficient needs this many points.
POINTS_PER_ORDER = 10
# Spectra are sampled this many times as finely as a series resolves them, to catch sharp peaks.
PADDING = 8
# Replicates share an error if the lack-of-fit test has a p-value below this.
LACK_OF_FIT_P = 0.01
# Below this F, level means have no room for an error of their own beside that of their replicates.
MAX_CLOSE_F = 1.0
# Neighbours are correlated if that is this many standard errors above zero, as 0.6% are.
MIN_CORRELATION_Z = 2.5
# On long data any correlation is significant, so it must also be large enough to matter.
MIN_CORRELATION = 0.1
# A correlation cannot be measured with fewer residual degrees of freedom than this.
MIN_SPARE_LEVELS = 6
# However correlated the levels, their noise is taken to have this many degrees of freedom.
MIN_SERIAL_DOF = 2.0
# A longer series is summed over this many stretches, which keeps its long-run variance.
MAX_SERIES = 4000
# A fit absorbs the slowest part of serial errors. Restoring it at this rate gives 95% cover.
ABSORBED = 1.5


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


@np.errstate(all="ignore")
def allow_for_dependence(levels: Levels, misfit: Floats, width: int) -> Allowance:
    """Return what one curve's intervals must allow for, from its levels' weighted residuals."""
    inflation, dof, shared, unseen = 1.0, None, 0.0, levels.count / len(misfit)
    between, between_dof = unseen * dot(misfit, misfit), levels.count - width
    if shares_errors(levels, misfit[None], np.array([width])).item():
        # Replicates share an error, so the level means set the noise.
        within = levels.within.item()
        variance = (between + within) / (levels.rows - width)
        inflation, dof = between / between_dof / variance, float(between_dof)
        shared = 1 - within / (levels.rows - levels.count) / variance
    is_correlated = lag_correlation(levels, misfit[None], np.array([width])).item()
    if is_correlated and (serial := _serial_inflation(misfit, max(width, 1))):
        return Allowance(None, inflation * unseen * serial[0], serial[1], shared, is_serial=True)
    return Allowance(None, inflation, dof, shared)


def shares_errors(levels: Levels, residuals: Floats, widths: Indexes) -> Flags:
    """Mark the curves whose level means, with these `residuals`, fail the test for lack of fit."""
    if not levels.has_replicates:
        return np.zeros(len(residuals), dtype=bool)
    is_shared: Flags = _test_means(levels, residuals, widths)[1] < LACK_OF_FIT_P
    return is_shared


@np.errstate(all="ignore")
def means_fit_closely(levels: Levels, residuals: Floats, widths: Indexes) -> Flags:
    """Mark the curves whose level means stray less than their replicates' scatter alone would.

    Any pattern in such `residuals` is too faint to matter, and may be mere rounding.
    """
    if not levels.has_replicates:
        return np.zeros(len(residuals), dtype=bool)
    is_close: Flags = _test_means(levels, residuals, widths)[0] < MAX_CLOSE_F
    return is_close


def _test_means(levels: Levels, residuals: Floats, widths: Indexes) -> tuple[Any, Any]:
    unseen = levels.count / residuals.shape[1]  # the residuals may be those of a sample of levels
    return lack_of_fit(levels, unseen * dots(residuals, residuals), levels.count - widths)


def lack_of_fit(levels: Levels, between: Any, dof: Any) -> tuple[Any, Any]:
    """Return F and its p-value, for the level means' squares against the replicates' own."""
    return f_test(between, dof, levels.within, levels.rows - levels.count)


def lag_correlation(levels: Levels, residuals: Floats, widths: Indexes) -> Floats:
    """Return the correlation of neighbouring levels' residuals, or 0 where it may be chance."""
    count = residuals.shape[1]
    products, squares = residuals[:, 1:] * residuals[:, :-1], dots(residuals, residuals)
    # Fitting smooth columns takes some correlation out, which is put back. Dividing by the
    # products' own size keeps the test fair where the noise varies along x.
    total = products.sum(axis=1) + widths * squares / count
    z = total / np.sqrt(dots(products, products))
    is_real = (z > MIN_CORRELATION_Z) & (total > MIN_CORRELATION * squares)
    is_real &= levels.has_order & (count - widths >= MIN_SPARE_LEVELS)
    if is_real.any():
        is_real &= ~means_fit_closely(levels, residuals, widths)
    return np.where(is_real, np.minimum(total / squares, 1.0), 0.0)


@np.errstate(all="ignore")
def run_length(levels: Levels, correlation: Floats, widths: Indexes) -> Floats:
    """Return how many correlated levels are worth one independent level: (1 + ρ) / (1 − ρ)."""
    count: int = levels.means.shape[1]
    # The fit absorbs the slowest part of the errors, and the more of it the more alike they are.
    rho = np.minimum(correlation * (1 + (widths + 2) / count), 1.0)
    run: Floats = np.minimum((1 + rho) / (1 - rho), count / widths)
    return levels.count / count * run  # in a sample of levels, each stands for its neighbours


def _serial_inflation(series: Floats, width: int) -> tuple[float, float] | None:
    """Return what serial errors multiply a smooth fit's variance by, and its degrees of freedom."""
    step = ceil_div(len(series), MAX_SERIES)
    count = len(series) // step
    sums = series[: count * step].reshape(count, step).sum(axis=1) / math.sqrt(step)
    model = Autoregression.of(sums[None], max(min(MAX_ORDER, count // POINTS_PER_ORDER), 1))
    if step == 1 and not model.order.item():  # the autoregression does not confirm the test
        return None
    smooth = np.linalg.qr(legvander(np.linspace(-1, 1, count), width - 1))[0].T
    variance = model.variance_along(smooth).item()
    # This many neighbours are worth one independent value, for estimating that variance.
    memory = max(variance * count / dot(sums, sums), 1.0) + max(model.order.item() - 1, 0)
    variance *= (1 + ABSORBED * (width + 1) * memory / count) ** 2
    inflation = variance * (len(series) - width) / dot(series, series)
    return min(inflation, len(series) / width), max((count - width) / memory, MIN_SERIAL_DOF)
