"""The rule "auto": an estimate of each candidate's error over the whole range of x."""

import math

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.crossval.scores import InSample, Sample, Scores
from polycv.core.crossval.trend import are_far_apart, has_trend
from polycv.core.folds.default import DEFAULT_FOLDS
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import MIN_LEVELS, Levels

# The share of the error, in logarithms, that comes from theory and not from the noisier folds.
ANALYTIC_SHARE = 0.6
# A fit with up to this many coefficients never counts as crowded, however few the levels.
ORDINARY_WIDTH = 5
# Penalty for nearly interpolating: the risk is multiplied by `CROWDING_FACTOR ** (1 / dof)`. With
# few residual degrees of freedom, a tiny residual variance is often luck.
CROWDING_FACTOR = 1000.0
# Between its points, a curve may leave the range of y by this share of that range at no cost.
FREE_OVERSHOOT = 0.1
# A further overshoot of this share doubles the risk.
DOUBLING_OVERSHOOT = 0.25
# An overshoot counts only up to this many standard errors of the curve. The rest is a true arch.
SWING_ERRORS = 5.0
# If the level means are monotone no overshoot is free, and this share doubles the risk.
MONOTONE_OVERSHOOT = 0.03
# A fit explains little if it leaves more than this share of the simplest candidate's squares.
POOR_FIT = 0.5
# Correlated noise seldom lowers a candidate's analytic error by more than this factor.
PLAIN_WAVE = 3.5


@attrs.frozen(eq=False)
class Risks:
    """Each candidate's `total` risk, of which the lowest wins, and its factor for `swing`."""

    total: Floats
    swing: Floats


@np.errstate(all="ignore")
def assess(scores: Scores, fits: InSample, sample: Sample) -> Risks:
    """Return each curve's risk for each candidate."""
    widths, levels, split = np.array(scores.widths), sample.levels, sample.split
    complexity = _complexity_factor(widths, levels)
    if split.forward:
        return Risks(_settled(scores.mean * complexity, scores), np.ones(scores.mean.shape))
    between, within = _analytic_errors(fits, levels, widths)
    error = _expected_error(scores, split, analytic=between + within)
    # No candidate can change the scatter of replicates, so only the rest pays for complexity.
    charge = 1 + (complexity - 1) * between / (between + within)
    swing = _swing_factor(fits, levels, widths)
    risk = _settled(error * charge * swing, scores)
    if split.serial:
        risk = _with_plain_waves(risk, (between + within) * swing, fits)
    risk = _without_blind_fits(risk, fits, levels)
    return Risks(_without_false_constants(risk, fits, levels), swing)


def _expected_error(scores: Scores, split: Split, analytic: Floats) -> Floats:
    """Blend the scores of the folds that interpolate with the analytic error."""
    measured = scores.mean
    if split.extrapolating:
        inner = split.inner(scores.by_fold.shape[2])[:, None]
        mean = np.add.reduce(scores.by_fold, axis=2, where=inner) / inner.sum(axis=2)
        measured = np.where(inner.any(axis=2), mean, analytic)
    if split.serial:  # the analytic error assumes independent levels
        return measured
    return measured ** (1 - ANALYTIC_SHARE) * analytic**ANALYTIC_SHARE


def _settled(risk: Floats, scores: Scores) -> Floats:
    """An exact fit has no risk. NaN comes from an infinite score, or from no degrees of freedom."""
    return np.where(scores.exact, 0.0, np.fmin(risk, np.inf))


def _swing_factor(fits: InSample, levels: Levels, widths: Indexes) -> Floats:
    """The penalty for swinging beyond the range of y between the points."""
    error_in_gap = np.sqrt(fits.squares / (levels.row_counts - widths) * fits.gap_leverage)
    doubtful = np.fmin(fits.overshoot, SWING_ERRORS * error_in_gap / levels.height[:, None])
    loose = np.maximum(doubtful - FREE_OVERSHOOT, 0.0) / DOUBLING_OVERSHOOT
    strict = fits.overshoot / MONOTONE_OVERSHOOT
    is_strict = levels.is_monotone & (levels.count >= MIN_LEVELS)
    return 1 + np.square(np.where(is_strict[:, None], strict, loose))


def _analytic_errors(fits: InSample, levels: Levels, widths: Indexes) -> tuple[Floats, Floats]:
    """The expected squared error of a new level's mean, and that of its rows about their mean.

    The first is σ²·(1/m + h), for m replicates and the mean leverage h over the range of x.
    """
    rows, dof = levels.row_counts, np.maximum(levels.units - widths, 0)
    if levels.by_rows or not levels.has_replicates:
        return fits.squares / dof * (1 + fits.range_leverage), np.zeros(1)
    within = levels.within[:, None]
    # The lack-of-fit variance cannot truly be below the variance of the replicates.
    variance = np.maximum((fits.squares - within) / dof, within / (rows - levels.count))
    return variance * (levels.count / rows + fits.range_leverage), within / rows


def _complexity_factor(widths: Indexes, levels: Levels) -> Floats:
    """The penalty for coefficients, exp(charge·p/n)·n/(n − p), so that chance seldom adds one."""
    count, dof = levels.units, np.maximum(levels.units - widths, 0)
    # The charge grows with the data as BIC's does, but more slowly, since the folds charge too.
    charge = 1.15 + math.log(count) / 3
    independent = np.maximum(count / levels.run_length[:, None], min(count, DEFAULT_FOLDS))
    is_crowded = widths > max(ORDINARY_WIDTH, count / 2 + 1)
    crowding = np.where(is_crowded, CROWDING_FACTOR ** (1 / dof), 1.0)
    factor: Floats = np.exp(charge * widths / independent) * count / dof * crowding
    return factor


def _with_plain_waves(risk: Floats, analytic: Floats, fits: InSample) -> Floats:
    """Let a close fit beat a winner that explains little, since stretches can hide whole waves."""
    left = np.take_along_axis(fits.squares, risk.argmin(axis=1)[:, None], axis=1)
    explains_little = left > POOR_FIT * fits.squares[:, :1]
    capped_risk = np.where(risk < np.inf, np.fmin(risk, PLAIN_WAVE * analytic), risk)
    return np.where(explains_little, capped_risk, risk)


def _without_blind_fits(risk: Floats, fits: InSample, levels: Levels) -> Floats:
    """Where a few levels plainly differ, rule out fits that explain little, if others do."""
    explains_little = fits.squares > POOR_FIT * fits.squares[:, :1]
    has_better = ((risk < np.inf) & ~explains_little).any(axis=1)
    is_blind = explains_little & (has_better & are_far_apart(levels))[:, None]
    return np.where(is_blind & fits.is_constant[0], np.inf, risk)


def _without_false_constants(risk: Floats, fits: InSample, levels: Levels) -> Floats:
    """Rule out a constant that would win although y has a clear trend."""
    others_can_win = (risk[:, ~fits.is_constant] < np.inf).any(axis=1)
    (doubtful,) = (fits.is_constant[risk.argmin(axis=1)] & others_can_win).nonzero()
    if len(doubtful):
        trending = doubtful[has_trend(levels.only(doubtful))]
        risk[np.ix_(trending, fits.is_constant)] = np.inf
    return risk
