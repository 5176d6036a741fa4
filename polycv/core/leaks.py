"""Errors that neighbouring rows share, which let a fold's training rows give away its test rows.

A level is the set of rows with one x value.
"""

import math
from collections.abc import Callable

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.core.fitting import Fit
from polycv.core.folds import Folds, x_order

# Each test raises a false alarm on about this share of clean data sets, as a p-value and as a z.
FALSE_ALARMS = 0.005
Z = 2.6
# On long data any flaw is significant, so it must also be large enough to sway a choice.
LEAST_CORRELATION = 0.1
LEAST_RATIO = 1.5
# Folds leak if they part more than this share of neighbouring rows.
PARTED = 0.25


@attrs.frozen
class Leaks:
    """What was found, or None.

    `replicate_ratio` is how many times more the level means scatter than their replicates explain.
    `correlation` is that between the residuals of neighbouring levels.
    """

    replicate_ratio: float | None = None
    correlation: float | None = None


@np.errstate(all="ignore")
def find_leaks(data: Dataset, folds: Folds, fit: Fit, refit: Callable[[int], Fit]) -> Leaks:
    """Test the residuals of `fit`. `refit` fits another degree."""
    order = x_order(data.x)
    ordered = data.take(order)
    rises = ordered.x[1:] != ordered.x[:-1]
    starts = np.append(0, rises.nonzero()[0] + 1) if not rises.all() else None
    levels, within = _level_residuals(ordered, starts, fit)
    correlation = _correlation(levels, fit.root.shape[1])
    if correlation is not None and not _parts(folds, order, rises):
        correlation = None
    if starts is None or not _parts(folds, order, ~rises):
        return Leaks(None, correlation)
    # A degree that bends through nearly every level would hide the errors that it has fitted. So
    # five levels are left spare, or fewer where a plausible curve would not otherwise fit.
    if (degree := max(3, min(len(levels) - 2, 5), len(levels) - 5)) < fit.form.basis.degree:
        fit = refit(degree)
        levels, within = _level_residuals(ordered, starts, fit)
    between_dof, within_dof = len(levels) - fit.root.shape[1], len(data) - len(levels)
    return Leaks(_replicate_ratio(levels, between_dof, within, within_dof), correlation)


def _level_residuals(ordered: Dataset, starts: Indexes | None, fit: Fit) -> tuple[Floats, float]:
    """Return each level's mean residual over its sigma, and the sum of squares within levels."""
    residuals = ordered.y[0] - fit.form(ordered.x)
    weights = 1.0 if ordered.sigma is None else ordered.sigma.min() / ordered.sigma
    residuals *= weights
    residuals /= max(residuals.max(), -residuals.min())
    if starts is None:
        return residuals, 0.0
    sizes = np.diff(starts, append=len(residuals))
    totals = sizes if ordered.sigma is None else np.add.reduceat(np.square(weights), starts)
    means = np.add.reduceat(residuals * weights, starts) / totals
    residuals -= np.repeat(means, sizes) * weights
    return means * np.sqrt(totals), _dot(residuals, residuals)


def _correlation(levels: Floats, width: int) -> float | None:
    products, squares = levels[1:] * levels[:-1], _dot(levels, levels)
    total = products.sum()
    # Fitting smooth columns takes some correlation out, which is put back. Dividing by the
    # products' own size keeps the test fair where the noise varies along x.
    z = (total + width / 2 * squares / len(levels)) / math.sqrt(_dot(products, products))
    return float(total / squares) if z > Z and total > LEAST_CORRELATION * squares else None


def _replicate_ratio(levels: Floats, dof: int, within: float, within_dof: int) -> float | None:
    """The lack-of-fit F test. Steps between levels stand in where the misfit is smooth."""
    from scipy.special import fdtrc  # slow to import, and only replicates need it

    steps = np.diff(levels)
    between = min(_dot(levels, levels), _dot(steps, steps) / 2)
    if dof < 1 or not between > 0:
        return None
    ratio = between / dof / (within / within_dof) if within else math.inf
    return ratio if ratio > LEAST_RATIO and fdtrc(dof, within_dof, ratio) < FALSE_ALARMS else None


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


def _dot(a: Floats, b: Floats) -> float:
    # BLAS would wake its threads for this, which costs more than the sum.
    return float(np.einsum("i,i->", a, b))
