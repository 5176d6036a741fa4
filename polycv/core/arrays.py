"""Arrays as the whole core handles them: their types, their limits and their blocks."""

import sys
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from polycv.solver import Floats as Floats

Indexes: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

EPSILON = sys.float_info.epsilon
# Residuals within this share of |y|, times their amplification by the fit, are only rounding.
ROUNDING = 32 * EPSILON
# A fit is exact, if only to the tolerance of a search, when its residuals are this share of |y|.
EXACT_RESIDUAL = 1e-10
# Higher degrees have no use on measured data, and their exact coefficients take long to find.
MAX_DEGREE = 100
# Rows handled at once. A dozen columns of this length stay in a core's own cache.
BLOCK = 8192
# A matrix product of up to this many multiplications stays in the cache, and on one thread.
MAX_PRODUCT = 240_000
# A product over fewer points than this would be mostly overhead.
MIN_PRODUCT_ROWS = 128
Array = TypeVar("Array", bound=NDArray[Any])


def all_finite(values: NDArray[Any]) -> bool:
    """Whether no entry is NaN or infinite. On short arrays, counting is quicker than `all`."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def dot(a: Floats, b: Floats) -> float:
    """Return `a @ b` for two vectors."""
    return float(a.dot(b) if len(a) <= BLOCK else dots(a, b))


def dots(a: Floats, b: Floats) -> Floats:
    """Sum `a * b` along the last axis. On long vectors BLAS would wake its threads, at a loss."""
    sums: Floats = np.vecdot(a, b) if a.shape[-1] <= BLOCK else np.einsum("...i,...i->...", a, b)
    return sums


def blocks(stop: int, size: int = BLOCK, start: int = 0) -> Iterator[slice]:
    """Cut `start:stop` into slices of at most `size`."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def ceil_div(count: int, size: int) -> int:
    """Return how many groups of `size` it takes to hold `count` things."""
    return (count + size - 1) // size


def product_rows(entries: int) -> int:
    """Return how many points to multiply at once by a matrix with this number of `entries`."""
    return min(MAX_PRODUCT // entries + MIN_PRODUCT_ROWS, 2 * BLOCK)


def thinned(count: int, most: int) -> slice:
    """Return evenly spaced positions among `count`, no more than `most` of them."""
    return slice(None, None, max(ceil_div(count, most), 1))


def subdivide(points: Floats, steps: int) -> Floats:
    """Cut each stretch between ascending `points` into equal `steps`."""
    starts = points[..., :-1, None]
    inner = starts + (points[..., 1:, None] - starts) * (np.arange(steps) / steps)
    return np.concatenate((inner.reshape(*points.shape[:-1], -1), points[..., -1:]), axis=-1)


def alike(keys: Iterable[Hashable]) -> list[Indexes]:
    """Return the positions of each set of equal `keys`."""
    groups: dict[Hashable, list[int]] = {}
    for place, key in enumerate(keys):
        groups.setdefault(key, []).append(place)
    return list(map(np.array, groups.values()))


def similar_sizes(items: Indexes, sizes: Indexes, most_cells: int) -> Iterator[Indexes]:
    """Yield sets of `items` that fill at most `most_cells` when padded to their longest `sizes`."""
    largest_first, start = np.argsort(-sizes, kind="stable"), 0
    while start < len(items):
        stop = start + max(most_cells // max(sizes.item(largest_first[start]), 1), 1)
        yield np.sort(items[largest_first[start:stop]])
        start = stop


@lru_cache(maxsize=64)
def leading(columns: int, widths: tuple[int, ...]) -> Floats:
    """Return a row for each of `widths`, with 1 in that many leading columns and then 0."""
    return read_only(np.greater.outer(widths, range(columns)).astype(np.float64))


def read_only(array: Array) -> Array:
    """Make a new array read-only, so that a record can keep it without a copy."""
    if isinstance(base := array.base, np.ndarray):
        base.setflags(write=False)
    array.setflags(write=False)
    return array


NO_ROWS: Indexes = read_only(np.zeros(0, dtype=np.intp))
