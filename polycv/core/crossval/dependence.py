"""Errors that neighbouring rows share, which let a fold's training rows give away its test rows.

A level is the set of rows with one x value.
"""

from collections.abc import Callable
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import MAX_DEGREE, Flags, Floats, Indexes, dot
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.fit import factor_all
from polycv.core.lstsq.rows import Rows
from polycv.errors import NumericalError

# Each test raises a false alarm on about this share of clean data sets, as a p-value and as a z.
FALSE_ALARMS = 0.005
Z = 2.6
# On long data any flaw is significant, so it must also be large enough to sway a choice.
LEAST_CORRELATION = 0.1
LEAST_RATIO = 1.5
# A test of the level means needs this many more of them than fitted coefficients.
SPARE = 3
# Terms of the level means count as curve, and not as error, if their p-value is below this, after
# allowing for the number of degrees that were tried.
CURVE = 0.1
# Folds leak if they part more than this share of neighbouring rows.
PARTED = 0.25


@attrs.frozen
class Dependence:
    """Whether replicates share errors, and the correlation of neighbouring levels if it is real."""

    shared_errors: bool = False
    correlation: float | None = None


@np.errstate(all="ignore")
def find_leaks(rows: Rows, folds: Folds, fit: Callable[[Floats], Floats], width: int) -> Dependence:
    """Test the residuals of `fit`."""
    order = x_order(rows.data.x)
    ordered = rows.data.take(order)
    rises = ordered.x[1:] != ordered.x[:-1]
    levels, noise = (ordered, 0.0) if rises.all() else _level_means(ordered, rises)
    residuals = levels.y[0] - fit(levels.x)
    residuals /= 1.0 if levels.sigma is None else levels.sigma
    residuals /= max(residuals.max(), -residuals.min())
    correlation = _correlation(residuals, width) if len(levels) >= width + 2 * SPARE else None
    shared = len(levels) < len(ordered) and _lacks_fit(
        Rows(levels, rows.terms), residuals, width, noise, len(ordered) - len(levels)
    )
    return Dependence(
        shared and _parts(folds, order, ~rises),
        correlation if correlation is not None and _parts(folds, order, rises) else None,
    )


def _level_means(ordered: Dataset, rises: Flags) -> tuple[Dataset, float]:
    """Return the means with their relative sigmas, and the standard deviation within levels."""
    starts = np.append(0, rises.nonzero()[0] + 1)
    sizes = np.diff(starts, append=len(ordered))
    extent = ordered.extent
    weights = np.ones(1) if ordered.sigma is None else np.square(extent.least_sigma / ordered.sigma)
    totals = sizes if ordered.sigma is None else np.add.reduceat(weights, starts)
    y = ordered.y[0] / extent.unit
    means = np.add.reduceat(y * weights, starts) / totals
    y -= np.repeat(means, sizes)
    noise = np.sqrt(dot(y, y * weights) / (len(ordered) - len(starts))) * extent.unit.item()
    return Dataset(ordered.x[starts], means * extent.unit, 1 / np.sqrt(totals)), noise


def _correlation(residuals: Floats, width: int) -> float | None:
    products, squares = residuals[1:] * residuals[:-1], dot(residuals, residuals)
    total = products.sum()
    # Fitting smooth columns takes some correlation out, which is put back. Dividing by the
    # products' own size keeps the test fair where the noise varies along x.
    z = (total + width / 2 * squares / len(residuals)) / np.sqrt(dot(products, products))
    return float(total / squares) if z > Z and total > LEAST_CORRELATION * squares else None


def _lacks_fit(levels: Rows, residuals: Floats, width: int, noise: float, noise_dof: int) -> bool:
    """The lack-of-fit F test, at the degree where the level means stop looking like a curve.

    The chosen degree would not do, because it may have fitted the very errors in question.
    """
    from scipy.special import fdtrc  # slow to import, and only replicates need it

    data, origin = levels.data, levels.terms.lowest_degree
    count = len(data) - (origin and 0 in data.x)
    if count <= SPARE:
        return False
    widest = min(width + SPARE, count - 1, MAX_DEGREE)
    with suppress(NumericalError):
        full = factor_all(levels, widest - 1 + origin)
        frame, system = full.design, full.stack
        # The sum of squares that is left after each number of columns, from one up.
        left = np.square(system.factors[0, :0:-1, -1]).cumsum()[::-1]
        dof = count - np.arange(1, widest + 1)
        extra = dof[:, None] - dof
        p = fdtrc(extra, dof, (left[:, None] - left) / extra / (left / dof))
        last = ((extra <= 0) | (p > CURVE / np.maximum(dof - 2, 1)[:, None])).all(axis=1).argmax()
        # With no trend at all to go by, it takes more levels to tell errors from a wavy curve.
        if dof[last] < (SPARE if last else 2 * SPARE):
            return False
        scale = frame.extent.unit.item() / frame.extent.least_sigma
        ratio = left[last] / dof[last] / np.square(np.divide(noise, scale))
        if len(data) >= width + 2 * SPARE:
            # A smooth misfit, from too low a degree, has small steps between its residuals.
            steps = np.diff(residuals)
            ratio *= min(1.0, dot(steps, steps) / dot(residuals, residuals) / 2)
        return bool(ratio > LEAST_RATIO and fdtrc(dof[last], noise_dof, ratio) < FALSE_ALARMS)
    return False


def _parts(folds: Folds, order: Indexes, pairs: Flags) -> bool:
    """Whether `folds` often hold out one of the marked pairs in `order` and train on the other."""
    unused, trained = -2, -1
    role = np.full(len(order), unused, dtype=np.int32)
    role[folds.order] = trained
    held = folds.order[folds.edges[0] : folds.edges[-1]]
    role[held] = np.repeat(np.arange(len(folds), dtype=np.int32), np.diff(folds.edges))
    role = role.take(order)
    tested = pairs & (np.maximum(role[1:], role[:-1]) > trained)
    parted = tested & (role[1:] != role[:-1]) & (np.minimum(role[1:], role[:-1]) > unused)
    return bool(np.count_nonzero(parted) > PARTED * np.count_nonzero(tested))
