"""`scipy-qr`: Householder QR from SciPy's LAPACK."""

import sys
from collections.abc import Sequence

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
        # Factoring [a | b] leaves R and Qᵀb side by side in the top rows.
        tops = np.array([dgeqrf(both)[0][:columns] for both in np.concatenate((a, b), axis=2)])
        r, projected = tops[:, :, :columns], tops[:, :, columns:]
        rounding = np.abs(a).max(axis=1) * (rows * sys.float_info.epsilon)
        if (np.abs(r.diagonal(axis1=1, axis2=2)) <= rounding).any():
            raise RankError
        # Zeros at the end of a right-hand side give zeros at the end of the solution.
        used = np.arange(columns)[:, None] < np.asarray(widths)
        sides = (projected[:, :, None, :] * used[:, :, None]).reshape(count, columns, -1)
        w = np.array([dtrsm(1.0, *system) for system in zip(r, sides, strict=True)])
        return w.reshape(count, columns, len(widths), -1).swapaxes(1, 2)


solver = ScipyQR()
