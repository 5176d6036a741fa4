"""The rule "auto": an estimate of each candidate's error over the whole range of x."""

import math
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, thinned
from polycv.core.crossval.scores import InSample, Sample, Scores
from polycv.core.folds.default import DEFAULT_FOLDS
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import MIN_LEVELS, Levels
from polycv.core.noise.loss import rank_scores

# The expected error is `analytic ** ANALYTIC_SHARE * measured ** (1 - ANALYTIC_SHARE)`. Theory gets
# the larger share, since the error that the folds measure is noisier.
ANALYTIC_SHARE = 0.6
# On n independent levels, each coefficient adds `(BASE_CHARGE + log(n) / 3) / n` to log(risk).
BASE_CHARGE = 1.15
# A fit with up to this many coefficients never counts as crowded, however few the levels.
ORDINARY_WIDTH = 5
# Penalty for nearly interpolating: the risk is multiplied by `CROWDING_FACTOR ** (1 / dof)`. With
# few residual degrees of freedom, a tiny residual variance is often luck.
CROWDING_FACTOR = 1000.0
# Between its points, a curve may leave the range of y by this share of that range at no cost.
FREE_OVERSHOOT = 0.1
# An overshoot s, as a share of the range of y, multiplies the risk by `1 + ((s - FREE_OVERSHOOT) /
# DOUBLING_OVERSHOOT) ** 2`.
DOUBLING_OVERSHOOT = 0.25
# An overshoot counts only up to this many standard errors of the curve. The rest is a true arch.
SWING_ERRORS = 5.0
# If the level means are monotone, no overshoot s is free: the risk is multiplied by `1 + (s /
# MONOTONE_OVERSHOOT) ** 2`.
MONOTONE_OVERSHOOT = 0.03
# A fit explains little if it leaves more than this share of the simplest candidate's squares.
POOR_FIT = 0.5
# An end of x counts as a slip if leaving it out lowers the deviance by this much.
SLIP_DEVIANCE = 22.0
# Folds that hold out one of fewer levels than this cannot confirm a peak or a dip.
MAX_FEW_LEVELS = 9
# Level means plainly differ if their range exceeds this many standard deviations of a replicate.
FAR_APART = 30.0
# A clear trend needs a Spearman correlation ρ between x and the level means of at least this size.
MIN_TREND = 0.5
# A clear trend of n level means also needs `t = |ρ|·√((n - 2) / (1 - ρ²))` to exceed this.
TREND_T = 3.3
# This many level means are enough to measure a trend.
MAX_RANKED_LEVELS = 2000

Factor: TypeAlias = Literal["error", "complexity", "swing", "slip", "trend"]


@attrs.frozen(eq=False)
class Risks:
    """Each candidate's `total` risk, of which the lowest wins, as a product of named `factors`."""

    total: Floats
    factors: Mapping[Factor, Floats]

    def deciding_factor(self, winner: int, loser: int) -> Factor:
        """Return the factor that most favours one candidate over another, for a single curve."""
        with np.errstate(all="ignore"):
            ratios = {name: each[0, loser] / each[0, winner] for name, each in self.factors.items()}
        return max(ratios, key=lambda name: np.nan_to_num(ratios[name], posinf=np.inf))


@np.errstate(all="ignore")
def assess(scores: Scores, fits: InSample, sample: Sample) -> Risks:
    """Return each curve's risk for each candidate."""
    widths, levels, split = np.array(scores.widths), sample.levels, sample.split
    complexity = _complexity_factor(widths, levels)
    factors: dict[Factor, Floats] = {"error": scores.mean, "complexity": complexity}
    if not split.forward:
        between, within = analytic_errors(fits, levels, widths, fits.range_leverage)
        factors["error"] = _expected_error(scores, split, analytic=between + within)
        # No candidate can change the scatter of replicates, so only the rest pays for complexity.
        factors["complexity"] = 1 + (complexity - 1) * between / (between + within)
        factors["swing"] = swing_factor(fits, levels, widths)
        factors["slip"] = _slip_factor(fits, levels, widths)
    risk = settled_risk(math.prod(factors.values()), scores)
    if not split.forward:
        factors["trend"] = _trend_factor(risk, fits, levels)
        risk = settled_risk(risk * factors["trend"], scores)
    return Risks(risk, factors)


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


def settled_risk(risk: Any, scores: Scores) -> Floats:
    """An exact fit has no risk. NaN comes from an infinite score, or from no degrees of freedom."""
    return np.where(scores.exact, 0.0, np.fmin(risk, np.inf))


def swing_factor(fits: InSample, levels: Levels, widths: Indexes) -> Floats:
    """The penalty for swinging beyond the range of y between the points."""
    error_in_gap = np.sqrt(fits.squares / (levels.row_counts - widths) * fits.gap_leverage)
    doubtful = np.fmin(fits.overshoot, SWING_ERRORS * error_in_gap / levels.height[:, None])
    loose = np.maximum(doubtful - FREE_OVERSHOOT, 0.0) / DOUBLING_OVERSHOOT
    strict = fits.overshoot / MONOTONE_OVERSHOOT
    is_strict = levels.is_monotone & (levels.count >= MIN_LEVELS)
    return 1 + np.square(np.where(is_strict[:, None], strict, loose))


def analytic_errors(
    fits: InSample, levels: Levels, widths: Indexes, leverage: Floats
) -> tuple[Floats, Floats]:
    """The expected squared error of a new level's mean, and that of its rows about their mean.

    The first is σ²·(1/m + h), for m replicates and the mean `leverage` h of a new point.
    """
    rows, units = levels.row_counts, levels.units
    within = levels.within[:, None] if levels.has_replicates and not levels.by_rows else np.zeros(1)
    lack_of_fit = (fits.squares - within) / np.maximum(units - widths, 1)
    # The lack-of-fit variance cannot truly be below the variance of the replicates.
    variance = np.maximum(lack_of_fit, within / np.maximum(rows - units, 1))
    return variance * (units / rows + leverage), within / rows


def _complexity_factor(widths: Indexes, levels: Levels) -> Floats:
    """The penalty for coefficients, exp(charge·p/n)·n/(n − p), so that chance seldom adds one."""
    count, dof = levels.units, np.maximum(levels.units - widths, 0)
    # The charge grows with the data as BIC's does, but more slowly, since the folds charge too.
    charge = BASE_CHARGE + math.log(count) / 3
    independent = np.maximum(count / levels.run_length[:, None], min(count, DEFAULT_FOLDS))
    is_crowded = widths > max(ORDINARY_WIDTH, count / 2 + 1)
    crowding = np.where(is_crowded, CROWDING_FACTOR ** (1 / dof), 1.0)
    factor: Floats = np.exp(charge * widths / independent) * count / dof * crowding
    return factor


def _slip_factor(fits: InSample, levels: Levels, widths: Indexes) -> Floats:
    """Rule out the terms that only follow one wrong value at an end of x, which no fold tests.

    Each candidate's BIC may treat one end as an outlier. If the lowest BIC does so, all candidates
    with more coefficients are ruled out.
    """
    between, count = fits.squares - levels.within[:, None], levels.count
    gain = -(count - widths - 1) * np.log1p(-np.minimum(fits.end_gain / between, 1.0))
    has_slip = gain > SLIP_DEVIANCE
    if not has_slip.any():
        return np.ones(has_slip.shape)
    cleaned = between - np.where(has_slip, fits.end_gain, 0.0)
    charged = widths + np.where(has_slip, 1, 0)
    dof = count - charged
    bic = count * np.log(cleaned / dof) + math.log(count) * charged
    best = np.where(dof > count / 2, bic, np.inf).argmin(axis=1)[:, None]
    is_barred = np.take_along_axis(has_slip, best, axis=1) & (widths > widths[best])
    return np.where(is_barred, np.inf, 1.0)


def _trend_factor(risk: Floats, fits: InSample, levels: Levels) -> Floats:
    """Rule out a fit that ignores a plain change of y, which folds of few levels cannot confirm.

    A constant loses if y has a trend. So does any poor fit if a few means are far apart.
    """
    is_barred = np.zeros(risk.shape, dtype=bool)
    if not levels.by_rows and len(flat := np.flatnonzero(fits.is_constant[risk.argmin(axis=1)])):
        is_barred[flat] = _has_trend(levels.only(flat))[:, None] & fits.is_constant
    if levels.has_replicates and levels.count < MAX_FEW_LEVELS and fits.is_constant[0]:
        scatter = np.sqrt(levels.within / (levels.rows - levels.count))
        are_far_apart = np.ptp(levels.means, axis=1) / levels.unit > FAR_APART * scatter
        is_barred |= are_far_apart[:, None] & (fits.squares > POOR_FIT * fits.squares[:, :1])
    has_rival = ((risk < np.inf) & ~is_barred).any(axis=1, keepdims=True)
    return np.where(is_barred & has_rival, np.inf, 1.0)


def _has_trend(levels: Levels) -> Flags:
    """Mark the curves whose means are monotone, or clearly correlated with x by rank."""
    means = levels.means[:, thinned(levels.means.shape[1], MAX_RANKED_LEVELS)]
    count = means.shape[1]
    correlation = rank_scores(means) @ rank_scores(np.arange(float(count)))
    significant = TREND_T / math.sqrt(count - 2 + TREND_T**2)
    return levels.is_monotone | (np.abs(correlation) > max(MIN_TREND, significant))
