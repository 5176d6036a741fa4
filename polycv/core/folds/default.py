"""The default folds. They test interpolation over the range of x, and never extrapolation."""

import math
from collections.abc import Iterator
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, ceil_div
from polycv.core.folds.assign import hashed_labels, labelled_folds, single_folds
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import MAX_PROBES, Levels

DEFAULT_FOLDS = 10
# With fewer levels than this, a stretch would be too short to differ from a single level.
MIN_SERIAL_LEVELS = 20
# This share of the levels at each end stays in training, so that no stretch is extrapolated.
OUTER_SHARE = 0.01
# A fold extrapolates if it tests x beyond its training range by more than this share of it.
MAX_OVERSHOOT = 0.02
# A value of a column is rare if it has at most this many levels: one fold might hold them all out.
MAX_RARE_LEVELS = 4
SINGLY = "each replicate held out in turn, as x has few values"
STRETCHES = f"{DEFAULT_FOLDS} stretches of x, because neighbouring residuals are correlated"


def default_split(levels: Levels) -> Split:
    """Hold out whole levels of ordered rows, and never the lowest or the highest.

    Reversing x or y leaves the folds as they are, so a change of sign cannot change the choice.
    """
    if levels.rows < 3:
        return Split((single_folds(levels.rows),), "one fold for each point", is_default=True)
    if levels.by_rows:
        # A row without replicates stays in training, since its x would be lost with it.
        is_lone = (levels.sizes == 1).repeat(levels.sizes)
        edges = np.arange(levels.rows - np.count_nonzero(is_lone) + 1)
        return Split((Folds(is_lone.argsort(kind="stable"), edges),), SINGLY, is_default=True)
    labels, k = _deal_inner(levels)
    can_stretch = levels.has_order and levels.count >= MIN_SERIAL_LEVELS
    return Split(
        (_of_levels(labels, levels.sizes, k),),
        describe_levels(k, levels.has_replicates),
        is_default=True,
        keeps_replicates=levels.has_replicates,
        training_levels=levels.count - ceil_div(int(np.count_nonzero(labels < k)), k),
        stretches=partial(_stretches, levels.sizes) if can_stretch else None,
    )


def _of_levels(labels: Indexes, sizes: Indexes, k: int) -> Folds:
    """Make `k` folds of labelled levels. Those with the label `k` stay in training."""
    dealt = labelled_folds(labels if sizes.max() == 1 else labels.repeat(sizes), k + 1)
    return Folds(dealt.order, dealt.edges[: k + 1])


def _deal_inner(levels: Levels) -> tuple[Indexes, int]:
    """Deal all but the outer levels into `k` folds. The outer ones get the label `k`."""
    ends = [0, levels.count - 1] if levels.has_order else _outer_levels(levels)
    k = min(DEFAULT_FOLDS, count := levels.count - len(ends))
    labels = np.full(levels.count, k, dtype=np.uint8)
    if levels.has_order:  # interleaved, as "venetian blinds"
        labels[1:-1] = np.arange(count, dtype=np.int32) % k
    else:  # interleaving could put a whole slice of a grid in one fold
        labels[np.delete(np.arange(levels.count), ends)] = hashed_labels(0, count, k, seed=0)
    return labels, k


def _outer_levels(levels: Levels) -> list[int]:
    """Return the levels of several x that stay in training, if that leaves enough to hold out."""
    rare, centre = _rare_values(levels.x), _centre(levels.x)
    ends = {*levels.x.argmin(axis=1).tolist(), *levels.x.argmax(axis=1).tolist()}
    for kept in (ends | rare | centre, ends | centre, rare | centre, centre):
        if levels.count - len(kept) >= max(2, len(kept) / 2):
            return sorted(kept)
    return []


def _rare_values(x: Floats) -> set[int]:
    """Return a level for each rare value of a column that repeats, such as a small category."""
    found: set[int] = set()
    for column in x:
        _, firsts, counts = np.unique(column, return_index=True, return_counts=True)
        if len(counts) <= len(column) / 2:
            found.update(firsts[counts <= MAX_RARE_LEVELS].tolist())
    return found


def _centre(x: Floats) -> set[int]:
    """Return the middle level of a small design, which alone may determine its curvature."""
    if x.shape[1] > MAX_PROBES:
        return set()
    low, ranges = x.min(axis=1, keepdims=True), np.ptp(x, axis=1, keepdims=True)
    shares = (x - low) / np.where(ranges, ranges, 1.0)
    return {int(np.square(shares - shares.mean(axis=1, keepdims=True)).sum(axis=0).argmin())}


def stretch_edges(count: int) -> Indexes:
    """Return where the stretches of `count` levels start, and where the last one stops.

    The edges mirror each other, but for the middle one if `count` is odd.
    """
    first = math.ceil(OUTER_SHARE * count)
    lower = np.linspace(first, count // 2, DEFAULT_FOLDS // 2 + 1).astype(int)
    return np.concatenate((lower, count - lower[-2::-1]))


def describe_levels(k: int, replicated: bool) -> str:
    """Name `k` folds of whole levels for a report."""
    together = ", with replicates kept together" if replicated else ""
    return f"{k}-fold cross-validation{together}"


def _stretches(sizes: Indexes) -> Split:
    edges, labels = stretch_edges(len(sizes)), np.full(len(sizes), DEFAULT_FOLDS, dtype=np.uint8)
    labels[edges[0] : edges[-1]] = np.arange(DEFAULT_FOLDS, dtype=np.uint8).repeat(np.diff(edges))
    if len(sizes) % 2:  # the middle level belongs to neither side
        labels[len(sizes) // 2] = DEFAULT_FOLDS
    return Split(
        (_of_levels(labels, sizes, DEFAULT_FOLDS),),
        STRETCHES,
        serial=True,
        is_default=True,
        keeps_replicates=bool(sizes.max() > 1),
        training_levels=len(sizes) - int(np.diff(edges).max()),
    )


def with_extrapolating(split: Split, x: Floats) -> Split:
    """Return the caller's `split`, knowing which of its folds extrapolate in a single `x`."""
    if split.forward or x.ndim > 1:
        return split
    found, first = set(), 0
    for part in split.parts:
        found |= {first + fold for fold in _extrapolating(part, x)}
        first += len(part)
    return attrs.evolve(split, extrapolating=tuple(sorted(found)))


def _extrapolating(folds: Folds, x: Floats) -> Iterator[int]:
    """Only the folds that hold out the lowest and the highest x can be the ones."""
    x = x.take(folds.order)
    held = x[folds.edges[0] : folds.edges[-1]]
    for place in (held.argmin(), held.argmax()):
        fold = int(folds.edges.searchsorted(folds.edges[0] + place, side="right")) - 1
        gap_start, _, _, gap_stop = folds.spans(np.array([fold]))[:, 0]
        trained = [side for side in (x[:gap_start], x[gap_stop:]) if len(side)]
        low, high = min(map(np.min, trained)), max(map(np.max, trained))
        if max(low - held[place], held[place] - high) > MAX_OVERSHOOT * (high - low):
            yield fold
