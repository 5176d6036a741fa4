"""The default folds. They test interpolation over the range of x, and never extrapolation."""

import math
from collections.abc import Iterator
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, ceil_div, thinned
from polycv.core.folds.assign import even_edges, hashed_labels, labelled_folds, single_folds
from polycv.core.folds.folds import Folds, Split, count_folds
from polycv.core.folds.levels import MAX_PROBES, Levels
from polycv.core.record import read_only

DEFAULT_FOLDS = 10
# With fewer levels than this, a stretch would be too short to differ from a single level.
MIN_SERIAL_LEVELS = 20
# This share of the levels at each end stays in training, so that no stretch is extrapolated.
OUTER_SHARE = 0.01
# A fold extrapolates if it tests x beyond its training range by more than this share of it.
MAX_OVERSHOOT = 0.02
# A value of a column is rare if it has at most this many levels: one fold might hold them all out.
MAX_RARE_LEVELS = 4
STRETCHES = f"{DEFAULT_FOLDS} stretches of x, because neighbouring residuals are correlated"


def default_split(levels: Levels) -> Split:
    """Hold out whole levels of ordered rows, and never the lowest or the highest."""
    if levels.rows < 3:
        return Split((single_folds(levels.rows),), "one fold for each point", is_default=True)
    sizes = np.ones(levels.rows, dtype=np.int8) if levels.by_rows else levels.sizes
    labels, k = _deal_inner(len(sizes), _ends(levels))
    dealt = labelled_folds(labels if len(sizes) == levels.rows else labels.repeat(sizes), k + 1)
    # The last label is that of the ends, which thereby stay in training.
    folds = Folds(dealt.order, dealt.edges[: k + 1])
    if levels.by_rows:
        description = f"{count_folds(k)} of single replicates, as x has few values"
        return Split((folds,), description, is_default=True)
    can_stretch = levels.has_order and levels.count >= MIN_SERIAL_LEVELS
    return Split(
        (folds,),
        describe_levels(k, levels.count < levels.rows),
        is_default=True,
        keeps_replicates=levels.count < levels.rows,
        training_levels=levels.count - ceil_div(int(np.count_nonzero(labels < k)), k),
        stretches=partial(_stretches, sizes) if can_stretch else None,
    )


def _ends(levels: Levels) -> list[int]:
    """Return the levels that stay in training: as many kinds as leave enough to hold out."""
    if levels.has_order or levels.by_rows:
        return [0, levels.units - 1]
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
        if len(np.unique(sample := column[thinned(len(column), MAX_PROBES)])) <= len(sample) / 2:
            _, firsts, counts = np.unique(column, return_index=True, return_counts=True)
            found.update(firsts[counts <= MAX_RARE_LEVELS].tolist())
    return found


def _centre(x: Floats) -> set[int]:
    """Return the middle level of a small design, which alone may determine its curvature."""
    if x.shape[1] > MAX_PROBES:
        return set()
    low, ranges = x.min(axis=1, keepdims=True), np.ptp(x, axis=1, keepdims=True)
    shares = (x - low) / np.where(ranges, ranges, 1.0)
    return {int(np.square(shares - shares.mean(axis=1, keepdims=True)).sum(axis=0).argmin())}


def _deal_inner(count: int, ends: list[int]) -> tuple[Indexes, int]:
    """Deal all but the `ends` of `count` levels into `k` folds. The ends get the label `k`."""
    k = min(DEFAULT_FOLDS, count - len(ends))
    labels, is_inner = np.full(count, k, dtype=np.uint8), np.ones(count, dtype=bool)
    is_inner[ends] = False
    labels[is_inner] = hashed_labels(0, count - len(ends), k, seed=0)
    return labels, k


def stretch_edges(count: int) -> Indexes:
    """Return where the stretches of `count` levels start, and where the last one stops."""
    outer = math.ceil(OUTER_SHARE * count)
    return outer + even_edges(count - 2 * outer, DEFAULT_FOLDS)


def describe_levels(k: int, replicated: bool) -> str:
    """Name `k` folds of whole levels for a report."""
    together = ", with replicates kept together" if replicated else ""
    return f"{k}-fold cross-validation{together}"


def _stretches(sizes: Indexes) -> Split:
    first_rows = np.append(0, sizes.cumsum())
    edges = stretch_edges(len(sizes))
    folds = Folds(read_only(np.arange(first_rows[-1], dtype=np.int32)), first_rows[edges])
    trained = len(sizes) - int(np.diff(edges).max())
    return Split(
        (folds,),
        STRETCHES,
        serial=True,
        is_default=True,
        keeps_replicates=bool(sizes.max() > 1),
        training_levels=trained,
    )


def with_extrapolating(split: Split, x: Floats) -> Split:
    """Return the caller's `split`, knowing which of its folds extrapolate in some column of `x`."""
    if split.forward:
        return split
    found, first = set(), 0
    for part in split.parts:
        for column in np.atleast_2d(x):
            found |= {first + fold for fold in _extrapolating(part, column)}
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
