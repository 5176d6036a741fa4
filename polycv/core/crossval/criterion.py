"""One criterion over a polynomial's degree and the autocorrelation of its residuals.

Folds cannot tell a smooth misfit from correlated noise, nor see that a cycle averages out. BIC with
an autoregression for the errors can: a true shape leaves white noise, and a cycle is predictable.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import NO_ROWS, ROUNDING, Floats, Indexes, blocks, ceil_div, thinned
from polycv.core.crossval.auto import POOR_FIT, swing_factor
from polycv.core.crossval.nested import describe_fits
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, Ordered, pool
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE, Terms
from polycv.core.lstsq.fit import FullFactor, factor_all, widen
from polycv.core.lstsq.rows import Rows
from polycv.core.noise.dependence import Autoregression

# The highest degree that the criterion tries.
MAX_EARNED_DEGREE = 40
# A degree d above `DEFAULT_TOP_DEGREE` needs `LEVELS_PER_DEGREE * d` distinct x.
LEVELS_PER_DEGREE = 4
# More levels than this are averaged in runs, which keeps a shape and costs a bounded time.
MAX_LEVELS = 4096
# A degree is passed over if its `swing_factor`, the penalty for overshooting y, is above this.
MAX_SWING = 1.5
# A fit of p coefficients to a random walk leaves an SSE that falls as 1/p. A fit that divides p·SSE
# by more than `FAR_CLOSER` has found a shape, even if its misfit is smooth, as in a table without
# noise. Above `DEFAULT_TOP_DEGREE` the divisor must exceed `FAR_CLOSER ** 2`.
FAR_CLOSER = 3.0
# A higher degree must lower the criterion by this much, which BIC counts as positive evidence.
MIN_GAIN = 4.0
# An autoregression can imitate any smooth misfit, so having one costs this many more coefficients.
AUTOREGRESSION_CHARGE = 2
# Residuals are modelled about this many at a time, which keeps them in the cache.
MAX_RESIDUALS = 1 << 15


def highest_degree(levels: int) -> int:
    """Return the highest default degree that a number of levels can earn."""
    return min(MAX_EARNED_DEGREE, max(DEFAULT_TOP_DEGREE, levels // LEVELS_PER_DEGREE))


@np.errstate(all="ignore")
def raise_degrees(
    levels: Levels, terms: Terms, degrees: tuple[int, ...], present: Indexes
) -> tuple[Indexes, NDArray[Any]]:
    """Return the degree that each curve earns among `degrees`, and the reason for it.

    Callers take an earned degree only if it is above the `present` one, because the criterion by
    itself would fit a constant to a random walk.
    """
    means = _level_means(levels)
    source = Rows(means, terms)
    own_levels = Ordered(means, NO_ROWS, np.indices(means.x.shape)[-1]).levels()
    full = widen(source, factor_all(source, degrees[0]), degrees[-1])
    tried = np.array([degree for degree in degrees if degree <= full.design.basis.degree])
    widths, count = np.array(full.design.widths(tried.tolist())), len(means)
    fits = describe_fits(full, tried.tolist(), own_levels)
    is_steady = swing_factor(fits, own_levels, widths) <= MAX_SWING
    blocks_of_curves = blocks(len(means.y), ceil_div(MAX_RESIDUALS, count * len(tried)))
    found = [_autoregressions(full, means, np.r_[block], tried) for block in blocks_of_curves]
    bic, order = np.concatenate(found, axis=1)
    is_present, is_beyond = tried == present[:, None], tried > DEFAULT_TOP_DEGREE

    criterion = bic + math.log(count) * (widths + np.where(order > 0, AUTOREGRESSION_CHARGE, 0))
    criterion[is_present] -= MIN_GAIN
    counts = is_present | (is_steady & ~(is_beyond & (order > 0)))
    best = np.where(counts, criterion, np.inf).argmin(axis=1)
    is_white = order[np.arange(len(best)), best] == 0

    # A fit that explains little of y is no trend under a random walk, and gets no such credit.
    is_poor = (is_present & (fits.squares > POOR_FIT * fits.squares[:, :1])).any(axis=1)
    misfit = np.maximum(fits.squares, count * ROUNDING**2) * (count + widths) / (count - widths)
    present_width = widths[is_present.argmax(axis=1), None]
    misfit *= np.where(is_poor[:, None] & ~is_beyond, present_width, widths)
    misfit *= np.select([is_present, is_beyond], [1.0, FAR_CLOSER**2], FAR_CLOSER)
    closest = np.where(is_present | is_steady, misfit, np.inf).argmin(axis=1)
    is_closer = ~is_white & (closest > best)
    causes = np.select([is_white, is_closer], ["white", "closer"], "correlated")
    return tried[np.where(is_closer, closest, best)], causes


def _autoregressions(full: FullFactor, means: Dataset, curves: Indexes, degrees: Indexes) -> Floats:
    """Return the BIC and the order of each fit's errors, as an array (2, curves, degrees)."""
    own, widths = means.only(curves), full.design.widths(degrees.tolist())
    fitted = full.only(curves, own).predict(own.x, widths)[0]
    residuals = (own.y / own.extent.unit[:, None])[:, None] - fitted
    residuals *= np.sqrt(own.weights)[..., None, :]
    # A high degree counts only with white residuals, so one lag is enough to rule most out.
    first = Autoregression.of(residuals.reshape(-1, len(own)), max_order=1)
    found = np.array([first.bic, first.order]).reshape(2, len(curves), -1)
    is_open = (degrees <= DEFAULT_TOP_DEGREE) | (found[1] == 0)
    errors = Autoregression.of(residuals[is_open])
    found[:, is_open] = errors.bic, errors.order
    return found


def _level_means(levels: Levels) -> Dataset:
    """Return the level means as weighted points, or the means of runs of them if they are many."""
    x, y, weights = levels.x, levels.means, levels.weights
    if x.shape[-1] > MAX_LEVELS:
        starts = np.arange(len(x))[thinned(len(x), MAX_LEVELS)]
        x, (weights, y, _) = pool(x, weights, starts)[1], pool(y, weights, starts)
    counts = np.full(len(y), levels.count) if levels.is_padded else None
    return Dataset(x, y, 1 / np.sqrt(weights), counts)
