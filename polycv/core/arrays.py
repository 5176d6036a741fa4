"""The array types and limits of float64 that the whole core shares."""

import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polycv.solver import Floats as Floats

Indexes: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

EPSILON = sys.float_info.epsilon
# Higher degrees have no use on measured data, and their exact coefficients take long to find.
MAX_DEGREE = 100
# Rows handled at once. A dozen columns of this length stay in a core's own cache.
BLOCK = 8192
# A matrix product of up to this many multiplications stays in the cache, and on one thread.
MAX_PRODUCT = 240_000
# A product over fewer points than this would be mostly overhead.
MIN_PRODUCT_ROWS = 128


def all_finite(values: NDArray[Any]) -> bool:
    """Whether no entry is NaN or infinite. On short arrays, counting is quicker than `all`."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def dot(a: Floats, b: Floats) -> float:
    """Return `a @ b`. On long vectors BLAS would wake its threads, at more cost than the sum."""
    return float(a.dot(b) if len(a) <= BLOCK else np.einsum("i,i->", a, b))


def blocks(stop: int, size: int = BLOCK, start: int = 0) -> Iterator[slice]:
    """Cut `start:stop` into slices of at most `size`."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def ceil_div(count: int, size: int) -> int:
    """Return how many groups of `size` it takes to hold `count` things."""
    return (count + size - 1) // size


def product_rows(entries: int) -> int:
    """Return how many points to multiply at once by a matrix of so many `entries`."""
    return min(MAX_PRODUCT // entries + MIN_PRODUCT_ROWS, 2 * BLOCK)
