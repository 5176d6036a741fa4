"""The solver contract: the only part of polycv that a plugin imports."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polycv.errors import SolverError

__all__ = ["Floats", "RankError", "Solver", "StackedSolver"]

Floats: TypeAlias = NDArray[np.float64]


class Solver(Protocol):
    """A function that solves one linear least-squares problem."""

    def __call__(self, a: Floats, b: Floats, /) -> Floats:
        """Return the `w` of shape (p, t) that minimises `‖a @ w - b‖`.

        `a` has shape (m, p) and full column rank, and `b` has shape (m, t).
        """


class StackedSolver(Protocol):
    """A solver that serves many folds and all nested degrees in one call.

    A subclass writes `solve_stacked` and inherits the plain call.
    """

    @abstractmethod
    def solve_stacked(self, a: Floats, b: Floats, widths: Sequence[int], /) -> Floats:
        """Solve each of `s` problems on its first `width` columns, for each of `d` widths.

        `a` has shape (s, m, p) and `b` (s, m, t). The result has shape (s, d, p, t). Its entry
        `[i, j]` is the solution for `a[i, :, :widths[j]]` and `b[i]`, followed by rows of zeros.
        """

    def __call__(self, a: Floats, b: Floats, /) -> Floats:
        """Solve one problem on all its columns."""
        w: Floats = self.solve_stacked(a[None], b[None], [a.shape[1]])[0, 0]
        return w


class RankError(SolverError):
    """For a solver to raise in place of dropping a column."""

    def __init__(self, message: str = "the columns are linearly dependent in float64") -> None:
        super().__init__(message)
