"""Of the parameters that give the same curve, the plainest, for many curves at once.

A formula's symmetries are found on a few curves. Each is then tried, and checked, on them all.
"""

import math
import sys
from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.models.formula.many.lowest import Lowest
from polycv.models.formula.search.batch import Batch
from polycv.models.formula.search.mirror import MAX_ALL_SIGNS, SAME_CURVE
from polycv.models.formula.search.separable import Separable

# Symmetries are sought on this many of the best determined curves.
WITNESSES = 3


class Symmetry(NamedTuple):
    """Takes the searched parameters to `signs * searched[order] + turns`."""

    order: Indexes
    signs: Floats
    turns: Floats

    def __call__(self, searched: Floats) -> Floats:
        return self.signs[:, None] * searched[self.order] + self.turns[:, None]


def make_plainest(lowest: Lowest, curves: Indexes) -> None:
    """Replace the points of `curves` by the images that the search of one curve would choose."""
    curves = curves[lowest.sse[curves] < np.inf]
    if not len(curves) or not lowest.count:
        return
    separable, batch, start = lowest.separable, lowest.stack.batch, lowest.stack.spec.start
    start = None if start is None else start[batch.problem.is_free]
    witnesses = curves[lowest.looseness[curves].argsort(kind="stable")[:WITNESSES]]
    is_phase = _find_phases(batch.take(witnesses), lowest.points[:, witnesses], separable)
    symmetries = _find_symmetries(lowest, witnesses, is_phase)
    for chunk in batch.chunks(len(curves) if symmetries else 0):
        live = curves[chunk]
        for _ in lowest.points:  # each pass can mend one more term
            before = best = lowest.points.take(live, axis=1)
            fitted = _own_curves(batch.take(live), before)
            for symmetry in symmetries:
                searched = symmetry(before[~separable.linear])
                image, is_same = _complete(fitted, separable, searched, is_phase)
                oddness = (_oddness(each, separable, is_phase, start) for each in (image, best))
                only_wraps = symmetry is symmetries[0] and is_phase.any() and start is None
                best = np.where(is_same & (_precedes(*oddness) | only_wraps), image, best)
            lowest.points[:, live] = best
            is_moved = (best != before)[~separable.linear].any(axis=0)
            if len(symmetries) == 1 or not len(live := live[is_moved]):
                break


def _own_curves(batch: Batch, points: Floats) -> Batch:
    """Return the batch whose y is the model at `points`."""
    return attrs.evolve(batch, y=batch.values(points)[0])


def _complete(
    fitted: Batch, separable: Separable, searched: Floats, is_phase: Flags
) -> tuple[Floats, Flags]:
    """Wrap the phases and solve for the linear parameters. Mark where that gives the same curve."""
    low, high = separable.bounds.T[..., None]
    wrapped = searched - math.tau * np.round(searched / math.tau)
    searched = np.where(is_phase[~separable.linear, None], wrapped, searched)
    inside = searched.clip(low, high)
    solved, gaps, _ = separable.solve(fitted, inside)
    is_same = (np.abs(gaps).max(axis=0) <= SAME_CURVE) & (inside == searched).all(axis=0)
    return np.array(separable.join(inside, solved)), is_same


def _find_phases(batch: Batch, points: Floats, separable: Separable) -> Flags:
    """Mark the parameters in which the model has a period of 2π, but not one of 1."""
    [values], is_phase = batch.values(points), np.zeros(len(points), dtype=bool)
    low, high = batch.problem.bounds.T[..., None]

    def repeats(i: int, period: float) -> bool:
        moved = points.copy()
        moved[i] += np.where(points[i] + period <= high[i], period, -period)
        gaps = np.abs(batch.values(moved.clip(low, high))[0] - values)
        return bool(gaps.max() <= SAME_CURVE and (moved >= low).all())

    for i in np.flatnonzero(~separable.linear).tolist():
        is_phase[i] = repeats(i, math.tau) and not repeats(i, 1.0)
    return is_phase


def _find_symmetries(lowest: Lowest, witnesses: Indexes, is_phase: Flags) -> list[Symmetry]:
    """Return those that hold on some witness. With phases the first only wraps them."""
    separable, batch = lowest.separable, lowest.stack.batch
    tried = list(_candidates(is_phase[~separable.linear]))
    searched = lowest.searched(witnesses)
    holds = np.empty((len(tried), len(witnesses)), dtype=bool)
    for chunk in batch.chunks(len(tried)):
        owners = np.tile(witnesses, len(tried[chunk]))
        fitted = _own_curves(batch.take(owners), lowest.points.take(owners, axis=1))
        images = np.hstack([symmetry(searched) for symmetry in tried[chunk]])
        holds[chunk] = _complete(fitted, separable, images, is_phase)[1].reshape(-1, len(witnesses))
    holds[0] = is_phase.any()
    return [symmetry for symmetry, held in zip(tried, holds, strict=True) if held.any()]


def _candidates(is_phase: Flags) -> Iterator[Symmetry]:
    """Yield the identity, and then changes of sign, with two runs swapped and a phase turned."""
    count = len(is_phase)
    orders = [np.arange(count)]
    for i, j in combinations(range(count), 2):
        for size in range(1, min(j - i, count - j) + 1):
            order = np.arange(count)
            order[i : i + size], order[j : j + size] = range(j, j + size), range(i, i + size)
            orders.append(order)
    most = count if count <= MAX_ALL_SIGNS else 1
    flips = [some for size in range(most + 1) for some in combinations(range(count), size)]
    turns = [np.zeros(count), *(math.pi * np.eye(count)[is_phase])]
    for order, flipped, turn in product(orders, flips, turns):
        signs = np.ones(count)
        signs[list(flipped)] = -1
        yield Symmetry(order, signs, turn)


def _oddness(points: Floats, separable: Separable, is_phase: Flags, start: Floats | None) -> Floats:
    """Return the keys by which `mirror.plainest` orders images, one to a row."""
    if start is not None:
        sizes = np.abs(start[:, None]) + np.abs(points) + sys.float_info.min
        distances: Floats = (np.abs(points - start[:, None]) / sizes).sum(axis=0, keepdims=True)
        return distances
    linear, is_negative = separable.linear, points < 0
    negatives = is_negative[~is_phase].sum(axis=0)
    signs = is_negative[np.lexsort((linear, is_phase))]
    return np.vstack((negatives, signs, -np.abs(points[~linear])))


def _precedes(keys: Floats, others: Floats) -> Flags:
    """Compare each member's keys in turn, until they differ."""
    precedes = np.zeros(keys.shape[1], dtype=bool)
    for key, other in zip(keys[::-1], others[::-1], strict=True):
        precedes = np.where(key == other, precedes, key < other)
    return precedes
