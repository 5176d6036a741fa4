"""Rows that are far from the rest, in y or in x."""

import math

import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, thinned
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.uncertainty import quantile
from polycv.core.noise.dependence import lag_correlation
from polycv.core.noise.loss import robust_scale

# This share of clean data sets has a row beyond the limit for outliers.
FALSE_ALARMS = 0.005
# The efficiency of a scale from the median residual, relative to one from the squares.
MEDIAN_EFFICIENCY = 0.37
# The scale is measured on at most this many rows.
MAX_SCALE_ROWS = 2000
# Noise is often largest at the highest |y| or at an end of x. So the scale is at least that of this
# share of the rows in each of those places, or of `MIN_LOUD_ROWS`.
LOUD_SHARE = 0.2
MIN_LOUD_ROWS = 9
# The largest of three scales from so few rows is too high by chance, and is multiplied by this.
LOUD_DISCOUNT = 0.7
# Beyond this many times the overall scale, a loud place is a run of outliers.
MAX_LOUDNESS = 5.0
# Noise counts as proportional to y if that lowers the deviance by this much.
MIN_PROPORTIONAL_GAIN = 10.0
# Fewer rows than this have no scale of their own.
MIN_SCALE_ROWS = 5
# Residuals that are more alike than this, and make no jump, are a misfit and not outliers.
MAX_CORRELATION = 0.5
# A jump changes the residual by at least this share of its size.
MIN_JUMP = 0.5
# A level is far if the gap before it is this many times the range of all those within.
FAR_GAP = 2.5
# In a dilution series every gap is so, and a far one must outdo the next by this factor.
UNLIKE_NEXT_GAP = 4.0
# At most this many levels at each end can be far, as more make a cluster of their own.
MAX_FAR_LEVELS = 2
# The range within is not known from fewer levels than this.
MIN_INNER_LEVELS = 8


def outlier_limit(count: int, width: int) -> float:
    """Return how many robust scales from a fit of `width` coefficients an outlier lies."""
    if count - width < MIN_SCALE_ROWS:
        return math.inf
    shrinkage = math.sqrt(1 - width / count)
    return quantile(1 - FALSE_ALARMS / count, MEDIAN_EFFICIENCY * (count - width)) / shrinkage


def may_have_outliers(levels: Levels, by_row: Floats, by_level: Floats, widths: Indexes) -> Flags:
    """Screen least-squares residuals. Outliers can hide in them, but not their jumps."""
    distinct, places = np.unique(widths, return_inverse=True)
    limits = np.array([outlier_limit(by_row.shape[1], width) for width in distinct])
    is_far: Flags = _largest_in_scales(by_row) > limits[places]
    is_far &= lag_correlation(levels, by_level, widths) <= MAX_CORRELATION
    if levels.has_order and (steps := levels.count - 1) >= MIN_SCALE_ROWS:
        # This limit is lenient, because a fit of high degree rounds off a jump.
        is_far |= _largest_in_scales(np.diff(by_level)) > quantile(1 - FALSE_ALARMS / steps, steps)
    return is_far


def _largest_in_scales(values: Floats) -> Floats:
    scale = robust_scale(values[:, thinned(values.shape[1], MAX_SCALE_ROWS)])
    largest: Floats = np.abs(values).max(axis=1) / scale
    return largest


def far_in_y(residuals: Floats, fitted: Floats, width: int) -> Flags:
    """Mark the outliers among one curve's residuals from a robust fit."""
    some, size = thinned(len(residuals), MAX_SCALE_ROWS), np.abs(fitted)
    by_size = residuals[some][size[some].argsort(kind="stable")]
    part = max(round(LOUD_SHARE * len(by_size)), MIN_LOUD_ROWS)
    loud = np.array([by_size[-part:], residuals[some][:part], residuals[some][-part:]])
    even, share = float(robust_scale(by_size)), float(robust_scale(residuals[some] / size[some]))
    scale = np.full(
        len(size), np.clip(LOUD_DISCOUNT * robust_scale(loud).max(), even, MAX_LOUDNESS * even)
    )
    gain = _deviance(residuals[some], even) - _deviance(residuals[some], share * size[some])
    if gain > MIN_PROPORTIONAL_GAIN:
        scale = np.maximum(scale, share * size)
    is_far: Flags = np.abs(residuals) > outlier_limit(len(residuals), width) * scale
    return is_far & _stands_apart(residuals, is_far)


def _deviance(residuals: Floats, scale: Floats | float) -> float:
    """Twice the negative log-likelihood of Cauchy errors, which outliers hardly sway."""
    return float(2 * np.sum(np.log(scale) + np.log1p(np.square(residuals / scale))))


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
