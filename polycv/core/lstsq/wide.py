"""Products and inverses for fits of many columns.

Such work starts threads, so it all goes to NumPy's BLAS. SciPy's has threads of its own, and the
two sets would compete.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri

from polycv.core.arrays import Floats, blocks

# SciPy inverts a triangle of up to this many columns on one thread.
MAX_WHOLE_TRIANGLE = 32
# A product with a triangle is made in strips of this many columns, which skip most of its zeros.
STRIP_COLUMNS = 64
# Fewer columns than this are multiplied too quickly to repay a search for zeros.
MIN_SPARSE_COLUMNS = 256
# A sparse product is quicker if at most this share of the entries is not zero, as with categories.
MAX_DENSITY = 0.02
# The share of zeros is judged from this many rows.
DENSITY_SAMPLE = 16


def gram_matrix(parts: Iterable[Floats], width: int) -> Floats:
    """Return the sum of `part @ part.T`, for blocks of rows that are each (`width`, rows)."""
    total = np.zeros((width, width))
    for part in parts:
        if (sparse := _sparse(part)) is None:
            total += part @ part.T
        else:
            product = (sparse @ sparse.T).tocoo()
            total[product.coords] += product.data
    return total


def combine(triangle: Floats, columns: Floats) -> Floats:
    """Return `triangle.T @ columns`, for an upper `triangle` and an array (columns, rows)."""
    if (sparse := _sparse(columns)) is not None:
        return np.asarray((sparse.T @ triangle).T)
    combined = np.empty(columns.shape)
    for strip in blocks(len(columns), STRIP_COLUMNS):
        np.matmul(triangle[: strip.stop, strip].T, columns[: strip.stop], out=combined[strip])
    return combined


def _sparse(columns: Floats) -> Any:
    """Return an array (columns, rows) as a sparse one, or None if that would gain nothing."""
    if len(columns) < MIN_SPARSE_COLUMNS:
        return None
    sample = columns[:, :DENSITY_SAMPLE]
    if np.count_nonzero(sample) > MAX_DENSITY * sample.size:
        return None
    from scipy.sparse import csr_array  # slow to import, and not needed until now

    places = np.divmod(np.flatnonzero(columns != 0), columns.shape[1])
    return csr_array((columns[places], places), shape=columns.shape)


def invert_triangle(upper: Floats) -> None:
    """Invert an `upper` triangle in place. A singular one gets NaN.

    By halves: the inverse of [[A, B], [0, C]] is [[A⁻¹, -A⁻¹BC⁻¹], [0, C⁻¹]].
    """
    if len(upper) <= MAX_WHOLE_TRIANGLE:
        inverse, is_singular = dtrtri(upper, False, False, True)
        upper[:] = np.nan if is_singular else inverse
        return
    half = len(upper) // 2
    first, corner, last = upper[:half, :half], upper[:half, half:], upper[half:, half:]
    invert_triangle(first)
    invert_triangle(last)
    corner[:] = -(first @ corner) @ last
