"""Ways to assign rows to folds."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats, Indexes, ceil_div, read_only
from polycv.core.folds.folds import Folds
from polycv.core.folds.shuffle import shuffled


def even_edges(count: int, k: int) -> Indexes:
    """Return the edges of `k` stretches that differ by at most one row, the longer ones first."""
    size, longer = divmod(count, k)
    edges = np.arange(longer, count + 1, size, dtype=np.int32)
    if longer:
        edges[:longer] = np.arange(0, longer * (size + 1), size + 1)
    return read_only(edges)


def single_folds(count: int) -> Folds:
    """Make a fold of each row."""
    edges = even_edges(count, count)
    return Folds(edges[:-1], edges)


def shuffled_folds(count: int, k: int, seed: int) -> Folds:
    """Shuffle the rows and deal them out, so that fold `i` is `shuffled[i::k]`."""
    return Folds(_deal(shuffled(count, seed), k), even_edges(count, k))


def _deal(rows: Indexes, k: int) -> Indexes:
    """Return `rows[0::k]`, `rows[1::k]` and so on, end to end."""
    size, longer = divmod(len(rows), k)
    hands = rows[: size * k].reshape(size, k).T
    if not longer:
        return read_only(hands.flatten())
    dealt = np.empty(len(rows), dtype=rows.dtype)
    long_hands = dealt[: longer * (size + 1)].reshape(longer, size + 1)
    long_hands[:, :size] = hands[:longer]
    long_hands[:, size] = rows[size * k :]
    dealt[long_hands.size :].reshape(k - longer, size)[:] = hands[longer:]
    return read_only(dealt)


def labelled_folds(labels: Indexes, k: int) -> Folds:
    """Make a fold of each label from 0 to `k - 1` that some row has."""
    # NumPy sorts the narrow integer types by radix.
    order = labels.astype(np.min_scalar_type(k), copy=False).argsort(kind="stable")
    sizes = np.bincount(labels)
    return Folds(read_only(order), read_only(np.concatenate(([0], sizes[sizes > 0].cumsum()))))


def spread_groups(sizes: Indexes, k: int) -> Indexes:
    """Return a fold for each group: largest first, each goes to the fold with the fewest rows."""
    by_size = np.argsort(-sizes, kind="stable")
    loads = np.zeros(k, dtype=np.intp)
    folds = np.empty(len(sizes), dtype=np.intp)
    for run in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1):
        # Groups of one size go together, into the lowest of the slots above the folds' loads.
        size = sizes[run[0]]
        depth = min(len(run), np.ptp(loads) // size + len(run) // k + 2)
        slots = loads[:, None] + size * np.arange(depth)
        folds[run] = slots.argsort(axis=None, kind="stable")[: len(run)] // depth
        loads += size * np.bincount(folds[run], minlength=k)
    return folds


def hashed_labels(start: int, count: int, k: int, seed: int) -> Indexes:
    """Label `count` rows from row `start` on. Each run of `k` rows is ordered by a hash of them."""
    first = start - start % k
    state = np.arange(first, ceil_div(start + count, k) * k, dtype=np.uint64)
    return split_mix(state, seed).reshape(-1, k).argsort(axis=1).ravel()[start - first :][:count]


def split_mix(state: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    """Scramble `state` in place by SplitMix64, from a starting point that the seed fixes."""
    state *= 0x9E3779B97F4A7C15
    state += int.from_bytes(hashlib.blake2b(hex(seed).encode(), digest_size=8).digest(), "little")
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> shift
        state *= multiplier
    return state


def x_order(x: Floats) -> Indexes:
    """Return `x.argsort(kind="stable")`, by NumPy's much faster unstable sorts.

    Several columns are ordered by the first, and its ties by the next.
    """
    if x.ndim > 1:
        order = x_order(x[0])
        return np.lexsort(x[::-1]) if (np.diff(x[0, order]) == 0).any() else order
    if (x[1:] >= x[:-1]).all():
        return read_only(np.arange(len(x)))
    order = x.argsort()
    ascending = x.take(order)
    if not (rises := ascending[1:] != ascending[:-1]).all():
        # Sort again by rank, with the row number in the low bits to break the ties.
        order[1:] += rises.cumsum() << 32
        order.sort()
        order &= 0xFFFFFFFF
    return read_only(order)
