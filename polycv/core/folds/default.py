"""The default folds. They test interpolation over the range of x, and never extrapolation."""

import math
from collections.abc import Iterator
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, ceil_div
from polycv.core.folds.assign import labelled_folds, single_folds, x_order
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import Levels

DEFAULT_FOLDS = 10
# With fewer levels than this, a stretch would be too short to differ from a single level.
MIN_SERIAL_LEVELS = 20
# This share of the levels at each end stays in training, so that no stretch is extrapolated.
OUTER_SHARE = 0.01
# A fold extrapolates if it tests x beyond its training range by more than this share of it.
MAX_OVERSHOOT = 0.02
# A value of a column is rare if it has at most this many levels: one fold might hold them all out.
MAX_RARE_LEVELS = 4
# y has this weight in a distance from the centre, only to break the ties of a symmetric design.
TIE_BREAK = 1e-4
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
    inner: Indexes | slice = slice(1, -1)
    if not levels.has_order:
        order = _from_the_centre(levels)
        inner = np.delete(order, _outer_levels(levels.x, order))
    k = min(DEFAULT_FOLDS, count := len(levels.sizes[inner]))
    labels = np.full(levels.count, k, dtype=np.uint8)
    labels[inner] = np.arange(count, dtype=np.int32) % k  # interleaved, as "venetian blinds"
    return labels, k


def _from_the_centre(levels: Levels) -> Indexes:
    """Order levels by their distance from the centre, which ignores signs, units and order."""

    def centred(values: Floats) -> Floats:
        shares = (values - values[0]) / (np.ptp(values) or 1.0)
        return np.asarray(shares - shares.mean())

    y = centred(levels.means[0] / levels.unit)
    y += sum(x * np.mean(x * y) for x in map(centred, levels.x))  # a plane tells equal y apart
    return x_order(sum((x * x for x in map(centred, levels.x)), TIE_BREAK * y * y))


def _outer_levels(x: Floats, order: Indexes) -> list[int]:
    """Return the places in `order` that stay in training, if that leaves enough to hold out.

    They are the centre, each column's ends, and a level of each rare value, such as a category.
    """
    ends, rare = {0}, {0}
    for column in x:
        firsts, counts = np.unique(column[order], return_index=True, return_counts=True)[1:]
        ends.update(firsts[[0, -1]].tolist())
        if len(counts) <= len(column) / 2:
            rare.update(firsts[counts <= MAX_RARE_LEVELS].tolist())
    for kept in (ends | rare, ends, rare, {0}):
        if len(order) - len(kept) >= max(2, len(kept) / 2):
            return sorted(kept)
    return []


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
