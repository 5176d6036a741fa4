"""REML's spline, on as many knots as the data calls for."""

import math

import attrs
import numpy as np

from polycv.core.arrays import dot
from polycv.core.noise.dependence import MIN_CORRELATION_Z
from polycv.models.spline.basis import SplineBasis
from polycv.models.spline.pooled import LINE, Pooled
from polycv.models.spline.smoother import Smoother, Smoothness

# The first try has this many knots. The penalty sets the smoothness, so more seldom change a fit.
FIRST_KNOTS = 28
# The knots are doubled up to this number, as the work grows with its cube.
MAX_KNOTS = 224
# They are doubled only while each keeps this many levels.
LEVELS_PER_KNOT = 1.5
# With this many fewer knots than rows, no spline can pass through every row.
SPARE_ROWS = 3
# A fit whose effective width is this share of its B-splines may be held back by its knots.
CROWDED_SHARE = 0.7
# More knots are kept only if they lower the deviance by this, as they make a model larger.
MIN_GAIN_OF_KNOTS = 1.0
# On fewer levels than this, GCV is too noisy to improve on REML.
MIN_GCV_LEVELS = 100
# GCV may multiply REML's penalty by one of these. The largest takes about a third off the width.
GCV_FACTORS = np.geomspace(1, 6, 16)


def likeliest_spline(pooled: Pooled) -> Smoothness:
    """Return the likeliest spline, doubling its knots for as long as they may hold it back."""
    levels = pooled.levels
    knots = max(min(FIRST_KNOTS, levels.count, levels.rows - SPARE_ROWS), LINE)
    coarse = _smoother(pooled, knots)
    best = last = Smoothness(coarse, coarse.likeliest(), coarse)
    while 2 * knots <= min(MAX_KNOTS, levels.count / LEVELS_PER_KNOT) and _lacks_knots(last):
        knots *= 2
        finer = _smoother(pooled, knots)
        last = Smoothness(finer, finer.likeliest(), coarse)
        if last.deviance < best.deviance - MIN_GAIN_OF_KNOTS:
            best = last
    return best


def _smoother(pooled: Pooled, knots: int) -> Smoother:
    basis = SplineBasis.at_quantiles(pooled.levels.x, knots)
    return Smoother.of(pooled, basis, pooled.factor(basis))


def _lacks_knots(spline: Smoothness) -> bool:
    """Whether the spline uses most of its freedom, or leaves a pattern in its residuals."""
    smoother = spline.smoother
    if spline.width > CROWDED_SHARE * smoother.basis.width:
        return True
    [series] = smoother.residuals(np.array([spline.penalty]))
    noise = max(dot(series, series), len(series) * smoother.pooled.least_variance)
    return dot(series[1:], series[:-1]) / noise > MIN_CORRELATION_Z / math.sqrt(len(series))


def without_needless_bends(spline: Smoothness) -> Smoothness:
    """Return a stiffer spline than REML's, if generalised cross-validation (GCV) prefers that.

    On many points REML leaves a very smooth curve too rough. GCV's own fault is the opposite one of
    a rare, far too rough fit, so it may only raise the penalty.
    """
    smoother, count = spline.smoother, spline.smoother.pooled.levels.count
    if count < MIN_GCV_LEVELS:
        return spline
    penalties = spline.penalty * GCV_FACTORS
    scores = smoother.variances(penalties) / (count - smoother.widths(penalties))
    return attrs.evolve(spline, penalty=penalties.item(scores.argmin()))
