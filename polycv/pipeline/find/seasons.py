"""Telling a curve that is a wave from one that only follows the seasons of a trend."""

import numpy as np

from polycv.core.arrays import Floats, dot
from polycv.core.lstsq.uncertainty import f_test
from polycv.pipeline.find.criterion import Criterion

# A curve that turns this often goes through three cycles.
FEW_TURNS = 6
# A sine that turns more often than this is a season even without a trend.
MAX_SINE_TURNS = 32
# But a cycle is the curve itself if it leaves less than this share of what a cubic leaves.
CLEAN_SHARE = 0.01
# A sine has missed a trend if a cubic in its residuals has a p-value below this.
TREND_P = 1e-3
# The coefficients of that cubic.
TREND_WIDTH = 4


def follows_season(criterion: Criterion, fitted: Floats) -> bool:
    """Whether a formula's values at the means follow a cycle that should count as noise."""
    steps = np.diff(fitted)
    turns = np.count_nonzero(np.diff(steps[steps != 0] > 0))
    if turns < FEW_TURNS:
        return False
    residuals = criterion.residuals(fitted)
    squares = dot(residuals, residuals)
    if squares < CLEAN_SHARE * _beyond_trend(criterion, criterion.residuals(np.zeros(1))):
        return False
    left = _beyond_trend(criterion, residuals)
    p_value = f_test(squares - left, TREND_WIDTH, left, len(residuals) - TREND_WIDTH)[1]
    return bool(turns > MAX_SINE_TURNS or p_value < TREND_P)


def _beyond_trend(criterion: Criterion, residuals: Floats) -> float:
    """Return the sum of squares that a cubic leaves of some weighted `residuals`."""
    x = criterion.means.x
    columns = np.vander((x - x[0]) / (x[-1] - x[0]), TREND_WIDTH)
    basis = np.linalg.qr(columns * np.sqrt(criterion.weights)[:, None])[0]
    left = residuals - basis @ (residuals @ basis)
    return dot(left, left)
