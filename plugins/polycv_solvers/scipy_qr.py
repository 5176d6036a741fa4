"""`scipy-qr`: Householder QR from SciPy's LAPACK."""

import sys
from collections.abc import Sequence
from functools import lru_cache

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dtrsm, dtrsv
from scipy.linalg.lapack import dgeqrf

from polycv.solver import Floats, RankError, StackedSolver

# Solving a wider triangle for several sides at once would start SciPy's threads, which then compete
# with NumPy's.
MAX_JOINT_COLUMNS = 64


@attrs.frozen
class ScipyQR(StackedSolver):
    """One QR per problem serves every width, since the leading columns' R is R's leading block."""

    def solve_stacked(self, a: Floats, b: Floats, widths: Sequence[int], /) -> Floats:
        count, rows, columns = a.shape
        if rows < columns:
            raise RankError
        is_triangular = rows == columns and not np.count_nonzero(
            (a != 0) & _below_diagonal(columns)
        )
        r, projected = (a, b) if is_triangular else _factorise(a, b)
        pivots = np.abs(r.diagonal(0, 1, 2)[:, None])
        if np.count_nonzero(pivots <= np.abs(a) * (rows * sys.float_info.epsilon)):
            raise RankError
        # Zeros at the end of a right-hand side give zeros at the end of the solution.
        w: Floats = np.multiply(projected.mT[:, None], _used(columns, tuple(widths)), order="C")
        sides = w.reshape(count, -1, columns).mT
        for i in range(count):
            if columns <= MAX_JOINT_COLUMNS:
                dtrsm(1.0, r[i], sides[i], 0, 0, 0, 0, 1)  # upper R on the left, solved in place
            else:
                lower = np.asfortranarray(r[i].T)
                for side in sides[i].T:
                    side[:] = dtrsv(lower, side, lower=True, trans=True)
        return w.mT


def _factorise(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return R and Qᵀb, which factoring [a | b] leaves side by side in the top rows."""
    count, rows, columns = a.shape
    # Column-major, which is the order in which LAPACK works in place.
    both = np.empty((count, columns + b.shape[2], rows)).mT
    both[..., :columns], both[..., columns:] = a, b
    for matrix in both:
        dgeqrf(matrix, lwork=both.shape[2], overwrite_a=True)
    return both[:, :columns, :columns], both[:, :columns, columns:]


@lru_cache(maxsize=32)
def _below_diagonal(size: int) -> NDArray[np.bool_]:
    return np.tri(size, k=-1, dtype=np.bool_)


@lru_cache
def _used(columns: int, widths: tuple[int, ...]) -> Floats:
    return np.greater.outer(widths, range(columns))[:, None].astype(np.float64)


solver = ScipyQR()
