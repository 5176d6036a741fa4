"""The rule "auto" for x of several columns, where a candidate adds many terms at once."""

import math

import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.crossval.auto import Risks
from polycv.core.crossval.scores import InSample, Sample, Scores
from polycv.core.folds.levels import Levels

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
    analytic = _analytic_error(fits, levels, widths)
    # A fold is set aside if it holds out all the rows that determine a term of the plane.
    is_usable = np.isfinite(scores.by_fold[0, : 2 if fits.is_constant[0] else 1]).all(axis=0)
    held_out = scores.mean
    if not is_usable.all():
        held_out = scores.by_fold.mean(axis=2, where=is_usable) if is_usable.any() else analytic
    # The terms that every degree has, such as categories, must not make the others cheap.
    own = widths - widths[0] + 1 if fits.is_constant[0] else widths
    charged = np.minimum(own, np.sqrt(FULLY_CHARGED * own))
    charge = np.exp(SHARE_OF_BIC * math.log(levels.units) * charged / levels.units)
    error = np.sqrt(held_out * analytic)
    risk = np.where(scores.exact, 0.0, np.fmin(error * charge, np.inf))
    has_rival = (risk[0, 1:] < np.inf).any()
    if has_rival and fits.is_constant[risk.argmin()] and _has_effect(fits, widths, levels.rows):
        risk[0, 0] = np.inf
    return Risks(
        risk,
        {"error": error, "complexity": charge[None], "trend": np.where(risk < np.inf, 1.0, np.inf)},
    )


def _analytic_error(fits: InSample, levels: Levels, widths: Indexes) -> Floats:
    """The expected squared error of a new row, σ²·(1 + h), where replicates may share an error."""
    rows, units = levels.rows, levels.units
    # A new row's leverage averages p/(n − p) at least, where that of the fitted rows averages p/n.
    leverage = np.fmax(fits.range_leverage, widths / (rows - widths))
    within = levels.within.item() if units < rows else 0.0
    lack_of_fit = (fits.squares - within) / np.maximum(units - widths, 1)
    variance = np.maximum(lack_of_fit, within / max(rows - units, 1))
    return np.asarray(variance * (units / rows + leverage) + within / rows)


def _has_effect(fits: InSample, widths: Indexes, rows: int) -> bool:
    """Whether an F test prefers a candidate to the constant. The kth needs a p that is k² lower."""
    from scipy.special import fdtrc  # slow to import, and not needed until now

    squares, added, dof = fits.squares[0], widths[1:] - widths[0], rows - widths[1:]
    p = fdtrc(added, dof, (squares[0] / squares[1:] - 1) * dof / added)
    return bool((p * np.arange(1, len(widths)) ** 2 < SIGNIFICANCE).any())
