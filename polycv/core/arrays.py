"""The array types and limits of float64 that the whole core shares."""

import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polycv.solver import Floats

__all__ = [
    "BLOCK",
    "EPSILON",
    "MAX_DEGREE",
    "Flags",
    "Floats",
    "Indexes",
    "all_finite",
    "blocks",
    "dot",
]

Indexes: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

EPSILON = sys.float_info.epsilon
MAX_DEGREE = 100
# Rows handled at once. A dozen columns of this length stay in a core's own cache.
BLOCK = 8192


def all_finite(values: NDArray[Any]) -> bool:
    """Whether no entry is NaN or infinite. On short arrays, counting is quicker than `all`."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def dot(a: Floats, b: Floats) -> float:
    """Return `a @ b`. On long vectors BLAS would wake its threads, at more cost than the sum."""
    return float(a.dot(b) if len(a) <= BLOCK else np.einsum("i,i->", a, b))


def blocks(stop: int, size: int = BLOCK, start: int = 0) -> Iterator[slice]:
    """Cut `start:stop` into slices of at most `size`."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))
