"""Rows that are far from the rest, in y or in x."""

import math
from collections.abc import Callable

import numpy as np

from polycv.core.arrays import ROUNDING, Flags, Floats, Indexes, thinned
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.uncertainty import LeastSquares, quantile
from polycv.core.noise.dependence import lag_correlation
from polycv.core.noise.loss import robust_scale
from polycv.core.noise.residuals import MIN_GAIN, evidence_of_rows
from polycv.core.noise.weighting import MAX_NOISE_ROWS, candidate_spreads

# This share of clean data sets has a row beyond the limit for outliers.
FALSE_ALARMS = 0.005
# The efficiency of a scale from the median residual, relative to one from the squares.
MEDIAN_EFFICIENCY = 0.37
# The spread and the far rows are found in turn, at most this many times.
MAX_SPREAD_ROUNDS = 4
# y is coarse if this many rows share each of its values, on average.
COARSE_TIES = 2
# Among coarse y, an outlier is further from the trend than this many of y's smallest steps.
MAX_ORDINARY_STEPS = 4.5
# `MAX_ORDINARY_STEPS` applies only if more than `max(1, FEW_OUTLIERS_SHARE * rows)` rows are far.
# So few that differ from all the others are outliers, however small the step.
FEW_OUTLIERS_SHARE = 0.002
# A robust scale needs at least this many residual degrees of freedom.
MIN_SCALE_ROWS = 5
# Residuals with a higher lag-1 correlation, and no jump, show a misfit and not outliers.
MAX_CORRELATION = 0.5
# Neighbouring residuals a and b make a jump if `|a - b| > MIN_JUMP * max(|a|, |b|)`.
MIN_JUMP = 0.5
# A level at an end of x is far if its gap to the inner levels exceeds this many times their range.
FAR_GAP = 2.5
# In a dilution series every gap is wide, so a far level's (gap / inner range) must also exceed that
# of its inner neighbour by this factor.
UNLIKE_NEXT_GAP = 4.0
# At most this many levels at each end can be far, as more make a cluster of their own.
MAX_FAR_LEVELS = 2
# Far levels are sought only among at least this many levels, as fewer do not show an inner range.
MIN_INNER_LEVELS = 8


def outlier_limit(count: int, width: int) -> float:
    """Return how many robust scales from a fit of `width` coefficients an outlier lies."""
    if count - width < MIN_SCALE_ROWS:
        return math.inf
    shrinkage = math.sqrt(1 - width / count)
    return quantile(1 - FALSE_ALARMS / count, MEDIAN_EFFICIENCY * (count - width)) / shrinkage


def may_have_outliers(
    data: Dataset, levels: Levels, fitted: Callable[[Floats], Floats], widths: Indexes
) -> Flags:
    """Screen the residuals of ordered `data`. Outliers can hide in them, but not their jumps."""
    by_row = by_level = levels.residuals(fitted(levels.x))
    if levels.has_replicates:
        by_row = (data.y - fitted(data.x)) / levels.unit[:, None] * np.sqrt(data.weights)
    distinct, places = np.unique(widths, return_inverse=True)
    limits = np.array([outlier_limit(by_row.shape[1], width) for width in distinct])
    is_far: Flags = _largest_in_scales(by_row) > limits[places]
    is_far &= lag_correlation(levels, by_level, widths) <= MAX_CORRELATION
    if levels.has_order and (steps := levels.count - 1) >= MIN_SCALE_ROWS:
        # This limit is lenient, because a fit of high degree rounds off a jump.
        is_far |= _largest_in_scales(np.diff(by_level)) > quantile(1 - FALSE_ALARMS / steps, steps)
    return is_far


def _largest_in_scales(values: Floats) -> Floats:
    scale = robust_scale(values[:, thinned(values.shape[1], MAX_NOISE_ROWS)])
    largest: Floats = np.abs(values).max(axis=1) / scale
    return largest


def far_in_y(data: Dataset, robust: LeastSquares) -> Flags:
    """Mark the outliers in one curve's ordered `data`, from a `robust` fit to it or to a sample."""
    fitted, count = robust(data.x), len(data)
    residuals = (data.y[0] - fitted) / data.extent.unit * np.sqrt(data.weights)
    limit, some = outlier_limit(count, robust.count - robust.dof), thinned(count, MAX_NOISE_ROWS)
    # Outliers would pass for a spread, so each round describes the noise of the other rows.
    is_far: Flags = np.abs(residuals) > limit * robust_scale(residuals[None, some])
    for _ in range(MAX_SPREAD_ROUNDS):
        before = is_far
        sigma = _likeliest_sigma(data, robust, fitted, np.arange(count)[some][~is_far[some]])
        scales = sigma * robust_scale((residuals / sigma)[None, some])
        # The curve itself is too rough to judge quiet rows by.
        is_far = np.abs(residuals) > limit * scales.clip(min=scales.mean())
        if (is_far == before).all():
            break
    is_far &= _stands_apart(residuals, is_far) & (np.abs(residuals) > ROUNDING)
    values = np.unique(sample := data.y[0, thinned(count, MAX_NOISE_ROWS)])
    are_many = is_far.sum() > max(1, FEW_OUTLIERS_SHARE * count)
    if are_many and COARSE_TIES * len(values) <= len(sample):
        step = np.diff(values).min(initial=np.inf)
        is_far &= np.abs(data.y[0] - fitted) > MAX_ORDINARY_STEPS * step
    return is_far


def _likeliest_sigma(data: Dataset, fit: LeastSquares, fitted: Floats, rows: Indexes) -> Floats:
    """Return every row's relative sigma, under the spread that some `rows` show."""
    x, weights = data.x, np.broadcast_to(data.weights, len(data))
    sigma, most = np.ones(len(data)), MIN_GAIN
    # Noise may also grow towards both ends of x, as it would with a y that passes through zero.
    for y in fitted, np.linspace(-1, 1, len(data)):
        evidence = evidence_of_rows(fit, x[..., rows], data.y[0, rows], y[rows], weights[rows])
        if evidence is not None:
            spread, gain = evidence.likeliest(candidate_spreads(x, y))
            if gain > most:
                sigma, most = spread.sigma(x, y), gain
    return sigma


def _stands_apart(residuals: Floats, is_far: Flags) -> Flags:
    """Mark each run of far rows that begins or ends with a jump. A misfit grows smoothly."""
    is_edge = is_far[1:] != is_far[:-1]
    runs, sizes = np.append(0, is_edge.cumsum()), np.abs(residuals)
    is_jump = is_edge & (np.abs(np.diff(residuals)) > MIN_JUMP * np.maximum(sizes[1:], sizes[:-1]))
    return np.isin(runs, (runs[:-1][is_jump], runs[1:][is_jump]))


def far_in_x(levels: Levels) -> Flags:
    """Mark each curve's levels, at either end of x, that lie far beyond the others."""
    is_far = np.zeros(levels.means.shape, dtype=bool)
    if levels.has_order and levels.count >= MIN_INNER_LEVELS:
        for x, marks in (levels.x, is_far), (levels.x[..., ::-1], is_far[:, ::-1]):
            ranges = np.abs(x[..., -MAX_FAR_LEVELS - 2 :] - x[..., :1])
            gaps = np.diff(ranges) / ranges[..., :-1]
            is_wide = gaps[..., 1:] > np.maximum(FAR_GAP, UNLIKE_NEXT_GAP * gaps[..., :-1])
            marks[:, -MAX_FAR_LEVELS:] = np.logical_or.accumulate(is_wide, axis=-1)
    return is_far
