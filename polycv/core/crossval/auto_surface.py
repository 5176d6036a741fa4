"""The rule "auto" for several x, whose levels have no order and no gaps."""

import math

import numpy as np

from polycv.core.arrays import Flags, Indexes
from polycv.core.crossval.auto import (
    Risks,
    analytic_errors,
    settled_risk,
)
from polycv.core.crossval.scores import InSample, Sample, Scores
from polycv.core.lstsq.uncertainty import f_test

# The charge for a term, as a share of BIC's. The held-out and analytic errors charge for it too.
SHARE_OF_BIC = 0.6
# Beyond this many terms the charge grows as their square root, as does their gain by chance.
FULLY_CHARGED = 4
# A constant is ruled out if the plane's F test has a p-value below this.
SIGNIFICANCE = 0.05


@np.errstate(all="ignore")
def assess_unordered(scores: Scores, fits: InSample, sample: Sample) -> Risks:
    """Return one curve's risks: the geometric mean of its held-out and analytic errors, charged."""
    levels, widths = sample.levels, np.array(scores.widths)
    # A new row's leverage averages p/(n − p) at least, where that of the fitted rows averages p/n.
    leverage = np.fmax(fits.range_leverage, widths / (levels.rows - widths))
    analytic = np.add(*analytic_errors(fits, levels, widths, leverage))
    held_out = np.where(np.isnan(scores.held_out), analytic, scores.held_out)
    # The terms that every degree has, such as categories, must not make the others cheap.
    own = widths - widths[0] + 1 if fits.is_constant[0] else widths
    charged = np.minimum(own, np.sqrt(FULLY_CHARGED * own))
    charge = np.exp(SHARE_OF_BIC * math.log(levels.units) * charged / levels.units)
    error = np.sqrt(held_out * analytic)
    risk = settled_risk(error * charge, scores)
    if fits.is_constant[risk.argmin()]:
        effects = np.flatnonzero(_has_effect(fits, widths, levels.rows) & (risk[0, 1:] < np.inf))
        if len(effects):
            # The constant is out, and so is any needlessly wide fit that predicts worse than it.
            is_wider = np.arange(len(widths)) > effects[0] + 1
            risk[fits.is_constant | (is_wider & (held_out > held_out[0, 0]))] = np.inf
    trend = np.where(risk < np.inf, 1.0, np.inf)
    return Risks(risk, {"error": error, "complexity": charge[None], "trend": trend})


def _has_effect(fits: InSample, widths: Indexes, rows: int) -> Flags:
    """Mark the later candidates that an F test prefers to the constant, the kth at p < 0.05/k²."""
    constant, left = fits.squares[0, 0], fits.squares[0, 1:]
    _, p = f_test(constant - left, widths[1:] - widths[0], left, rows - widths[1:])
    return np.asarray(p * np.arange(1, len(widths)) ** 2 < SIGNIFICANCE)
