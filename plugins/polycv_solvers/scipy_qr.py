"""`scipy-qr`: Householder QR from SciPy's LAPACK."""

import sys
from collections.abc import Sequence
from functools import lru_cache

import attrs
import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dgeqrf

from polycv.solver import Floats, RankError, StackedSolver


@attrs.frozen
class ScipyQR(StackedSolver):
    """One QR per problem serves every width, since the leading columns' R is R's leading block."""

    def solve_stacked(self, a: Floats, b: Floats, widths: Sequence[int], /) -> Floats:
        count, rows, columns = a.shape
        if rows < columns:
            raise RankError
        # Held transposed, which is the order in which LAPACK works in place.
        both = np.empty((count, columns + b.shape[2], rows))
        both[:, :columns], both[:, columns:] = a.mT, b.mT
        for matrix in both.mT:
            dgeqrf(matrix, lwork=both.shape[1], overwrite_a=True)
        # Factoring [a | b] leaves R and Qᵀb side by side in the top rows.
        r, projected = both[:, :columns, :columns], both[:, None, columns:, :columns]
        pivots = np.abs(r.diagonal(0, 1, 2)[:, None])
        if np.count_nonzero(pivots <= np.abs(a) * (rows * sys.float_info.epsilon)):
            raise RankError
        # Zeros at the end of a right-hand side give zeros at the end of the solution.
        w: Floats = np.multiply(projected, _used(columns, tuple(widths)), order="C")
        for triangle, sides in zip(r.mT, w.reshape(count, -1, columns).mT, strict=True):
            dtrsm(1.0, triangle, sides, overwrite_b=True)
        return w.mT


@lru_cache
def _used(columns: int, widths: tuple[int, ...]) -> Floats:
    return np.greater.outer(widths, range(columns))[:, None].astype(np.float64)


solver = ScipyQR()
