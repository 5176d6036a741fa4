"""Whether y plainly changes with x."""

from typing import Any

import numpy as np

from polycv.core.arrays import Flags, Floats, dots, thinned
from polycv.core.folds.levels import Levels
from polycv.core.ranks import rank_scores

# A trend is clear if the correlation with the rank of x is at least this large.
MIN_TREND = 0.5
# It must also be so many standard errors from zero, which is a p-value near 0.001.
MIN_SIGNIFICANCE = 3.3
# Fewer levels than this cannot show a peak or a dip to folds that hold one of them out.
MAX_FEW_LEVELS = 9
# Their means are plainly no constant if they range over this many SDs of their replicates.
FAR_APART = 30.0
# So many level means are enough to measure a trend.
MAX_RANKED_LEVELS = 2000


def has_trend(levels: Levels) -> Flags:
    """Mark the curves whose level means only rise, only fall, or clearly do one or the other."""
    clear = _is_clear(_row_correlation(levels), levels.rows)
    if levels.by_rows:
        return clear
    means = levels.means[:, thinned(levels.means.shape[1], MAX_RANKED_LEVELS)]
    count = means.shape[1]
    by_rank = rank_scores(means) @ rank_scores(np.arange(float(count)))
    return clear | _is_clear(by_rank, count) | levels.is_monotone


def _row_correlation(levels: Levels) -> Floats:
    """Correlate y with the rank of x over all the rows, of which some levels may hold most."""
    weights = levels.weights / levels.weights.sum(axis=-1, keepdims=True)
    rank = weights.cumsum(axis=-1) - weights / 2 - 0.5
    y = levels.means / levels.unit[:, None]
    y -= dots(y, weights)[:, None]
    sampled = levels.means.shape[1] / levels.count
    variance = dots(y * y, weights) + sampled * levels.within / levels.weights.sum(axis=-1)
    spread: Floats = np.sqrt(variance * dots(rank * rank, weights))
    return dots(y, rank * weights) / spread


def are_far_apart(levels: Levels) -> Flags:
    """Mark the curves whose few level means differ by far more than replicates could share."""
    if not (levels.has_replicates and levels.count < MAX_FEW_LEVELS):
        return np.zeros(len(levels.means), dtype=bool)
    scatter = np.sqrt(levels.within / (levels.rows - levels.count))
    are_far: Flags = np.ptp(levels.means, axis=1) / levels.unit > FAR_APART * scatter
    return are_far


def _is_clear(correlation: Floats, count: Any) -> Flags:
    significant = MIN_SIGNIFICANCE / np.sqrt(count - 2 + MIN_SIGNIFICANCE**2)
    is_clear: Flags = np.abs(correlation) > np.maximum(MIN_TREND, significant)
    return is_clear
