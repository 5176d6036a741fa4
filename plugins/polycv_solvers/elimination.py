"""`elimination`: Gaussian elimination on the normal equations, in pure Python.

NumPy only carries the numbers in and out.
"""

from collections.abc import Iterable, Sequence
from decimal import Context, Decimal, localcontext
from operator import mul

import attrs
import numpy as np

from polycv.solver import Floats, RankError, StackedSolver

# The normal equations square the condition number: 1e16 costs 32 digits, and 17 must remain.
ARITHMETIC = Context(prec=57)
# A pivot is a column's squared distance from those before it. Below this share of its squared
# length, the distance is less than one rounding of a float64.
NEGLIGIBLE = Decimal("1e-32")

Matrix = list[list[Decimal]]


@attrs.frozen
class Elimination(StackedSolver):
    """A Gram matrix needs no row exchanges, so one elimination serves every width."""

    def solve_stacked(self, a: Floats, b: Floats, widths: Sequence[int], /) -> Floats:
        w = np.zeros((len(a), len(widths), a.shape[2], b.shape[2]))
        with localcontext(ARITHMETIC):
            for i in range(len(a)):
                rows = _normal_equations(_columns(a[i]), _columns(b[i]))
                _eliminate(rows)
                for j, width in enumerate(widths):
                    w[i, j, :width] = _substitute(rows, width)
        return w


def _columns(matrix: Floats) -> Matrix:
    return [list(map(ARITHMETIC.create_decimal_from_float, column)) for column in matrix.T.tolist()]


def _dot(left: Iterable[Decimal], right: Iterable[Decimal]) -> Decimal:
    return sum(map(mul, left, right), Decimal(0))


def _normal_equations(a: Matrix, b: Matrix) -> Matrix:
    """Return [aᵀa | aᵀb]. It is symmetric, so each row starts at the diagonal."""
    return [[_dot(column, other) for other in a[i:] + b] for i, column in enumerate(a)]


def _eliminate(rows: Matrix) -> None:
    lengths = [row[0] for row in rows]
    for i, length in enumerate(lengths):
        pivot = rows[i]
        if pivot[0] <= length * NEGLIGIBLE:
            raise RankError
        for step in range(1, len(rows) - i):
            ratio = pivot[step] / pivot[0]
            pairs = zip(rows[i + step], pivot[step:], strict=True)
            rows[i + step] = [own - ratio * above for own, above in pairs]


def _substitute(rows: Matrix, width: int) -> list[list[float]]:
    """Solve the first `width` equations from the bottom up, for every right-hand side."""
    sides: Matrix = [[] for _ in rows[-1][1:]]
    for i in reversed(range(width)):
        row = rows[i]
        for known, target in zip(sides, row[len(rows) - i :], strict=True):
            known.insert(0, (target - _dot(row[1 : width - i], known)) / row[0])
    return [list(map(float, row)) for row in zip(*sides, strict=True)]


solver = Elimination()
