"""The rule "auto": an estimate of each candidate's error over the whole range of x."""

import math

import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.crossval.trend import are_far_apart, has_trend
from polycv.core.folds.default import DEFAULT_FOLDS
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import MIN_LEVELS, Levels

# The share of the risk, in logarithms, that comes from theory and not from the noisier folds.
ANALYTIC_SHARE = 0.6
# Up to this many coefficients are ordinary, however few the levels.
ORDINARY_WIDTH = 5
# Up to this many terms of a surface are each charged in full.
FULLY_CHARGED = 10
# A wider fit, of more than half the levels, must be this many times better if it spares one level.
# Chance makes n spare levels look f times quieter about f^(-n/2) of the time, so more need less.
CROWDING_FACTOR = 1000.0
# Between its points, a curve may leave the range of y by this share of it at no cost.
FREE_OVERSHOOT = 0.1
# So much more doubles its risk.
DOUBLING_OVERSHOOT = 0.25
# At most so many of its standard errors there count as a swing.
SWING_ERRORS = 5.0
# If the level means only rise or only fall, none is free, and this much doubles it.
MONOTONE_OVERSHOOT = 0.03
# A fit explains little if it leaves more than this share of the simplest candidate's squares.
POOR_FIT = 0.5
# Correlated noise seldom lets another candidate fit so many times more closely than that one.
PLAIN_WAVE = 3.5


@np.errstate(all="ignore")
def risks(scores: Scores, fits: InSample, split: Split) -> Floats:
    """Return each curve's risk for each candidate. The lowest should be chosen."""
    widths = np.array(scores.widths)
    complexity = _complexity_factor(widths, fits.levels)
    if split.forward:
        return _settled(scores.mean * complexity, scores)
    between, within = _analytic_errors(fits, widths)
    error = _expected_error(scores, fits, split, analytic=between + within)
    # No candidate can change the scatter of replicates, so only the rest pays for complexity.
    charge = 1 + (complexity - 1) * between / (between + within)
    swing = swing_factor(fits, widths)
    risk = _settled(error * charge * swing, scores)
    if split.serial:
        risk = _with_plain_waves(risk, (between + within) * swing, fits)
    return _without_false_constants(_without_blind_fits(risk, fits), fits)


def _expected_error(scores: Scores, fits: InSample, split: Split, analytic: Floats) -> Floats:
    """Blend what the folds measured with what theory expects, as far as each can be trusted."""
    if len(split.extrapolating) == scores.folds.shape[2]:
        return analytic
    measured = _inner_scores(scores, split)
    if split.serial:  # since theory assumes independent levels
        return measured
    return measured ** (1 - ANALYTIC_SHARE) * analytic**ANALYTIC_SHARE


def _settled(risk: Floats, scores: Scores) -> Floats:
    """An exact fit has no risk. NaN comes from an infinite score, or from no level to spare."""
    return np.where(scores.exact, 0.0, np.fmin(risk, np.inf))


def _inner_scores(scores: Scores, split: Split) -> Floats:
    """Return the mean scores of the folds that do not extrapolate."""
    if not split.extrapolating:
        return scores.mean
    inner = split.inner(scores.folds.shape[2])
    total: Floats = np.add.reduce(scores.folds, axis=2, where=inner)
    return total / np.count_nonzero(inner)


def swing_factor(fits: InSample, widths: Indexes) -> Floats:
    """What each fit pays for swinging beyond the data between its points."""
    # An arch that the data pins down, such as a parabola's between two clusters, is no swing.
    noise = np.sqrt(fits.squares / (fits.levels.rows - widths) * fits.gap_leverage)
    doubtful = np.fmin(fits.overshoot, SWING_ERRORS * noise / fits.levels.height[:, None])
    loose = np.maximum(doubtful - FREE_OVERSHOOT, 0.0) / DOUBLING_OVERSHOOT
    strict = fits.overshoot / MONOTONE_OVERSHOOT
    is_strict = fits.levels.is_monotone & (fits.levels.count >= MIN_LEVELS)
    return 1 + np.square(np.where(is_strict[:, None], strict, loose))


def _analytic_errors(fits: InSample, widths: Indexes) -> tuple[Floats, Floats]:
    """What theory expects of a new level anywhere in the range: its mean's error, and its rows'."""
    levels = fits.levels
    replicates, spare = levels.rows / levels.units, np.maximum(levels.units - widths, 0)
    if replicates == 1:
        return fits.squares / spare * (1 + fits.range_leverage), np.zeros(1)
    within = levels.within[:, None]
    # The level means cannot truly be quieter than their own replicates make them.
    variance = np.maximum((fits.squares - within) / spare, within / (levels.rows - levels.count))
    return variance * (1 / replicates + fits.range_leverage), within / levels.rows


def _complexity_factor(widths: Indexes, levels: Levels) -> Floats:
    """What a candidate pays for its coefficients, so that chance seldom adds one."""
    count, spare = levels.units, np.maximum(levels.units - widths, 0)
    # The charge grows with the data as BIC's does, but more slowly, since the folds charge too.
    charge = 1.15 + math.log(count) / 3
    independent = np.maximum(count / levels.run_length[:, None], min(count, DEFAULT_FOLDS))
    # A designed experiment in several x has few levels to spare on purpose.
    is_crowded = (widths > max(ORDINARY_WIDTH, count / 2 + 1)) & levels.has_order
    crowding = np.where(is_crowded, CROWDING_FACTOR ** (1 / spare), 1.0)
    # A surface's degrees add many terms at once, whose gain by chance varies only as their root.
    charged = widths if levels.has_order else np.minimum(widths, np.sqrt(FULLY_CHARGED * widths))
    factor: Floats = np.exp(charge * charged / independent) * count / spare * crowding
    return factor


def _with_plain_waves(risk: Floats, analytic: Floats, fits: InSample) -> Floats:
    """Let a close fit beat a winner that explains little, since stretches can hide whole waves."""
    left = np.take_along_axis(fits.squares, risk.argmin(axis=1)[:, None], axis=1)
    explains_little = left > POOR_FIT * fits.squares[:, :1]
    capped_risk = np.where(risk < np.inf, np.fmin(risk, PLAIN_WAVE * analytic), risk)
    return np.where(explains_little, capped_risk, risk)


def _without_blind_fits(risk: Floats, fits: InSample) -> Floats:
    """Where a few levels plainly differ, rule out fits that explain little, if others do."""
    explains_little = fits.squares > POOR_FIT * fits.squares[:, :1]
    has_better = ((risk < np.inf) & ~explains_little).any(axis=1)
    is_blind = explains_little & (has_better & are_far_apart(fits.levels))[:, None]
    return np.where(is_blind & fits.is_constant[0], np.inf, risk)


def _without_false_constants(risk: Floats, fits: InSample) -> Floats:
    """Rule out a constant that would win although y has a clear trend."""
    others_can_win = (risk[:, ~fits.is_constant] < np.inf).any(axis=1)
    (doubtful,) = (fits.is_constant[risk.argmin(axis=1)] & others_can_win).nonzero()
    if len(doubtful):
        trending = doubtful[has_trend(fits.levels.only(doubtful))]
        risk[np.ix_(trending, fits.is_constant)] = np.inf
    return risk
