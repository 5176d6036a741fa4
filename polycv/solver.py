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
        """Minimise `‖a @ w - b‖` over `w`.

        Parameters
        ----------
        a : ndarray, shape (m, p)
            A matrix of full column rank.
        b : ndarray, shape (m, t)
            The right-hand sides.

        Returns
        -------
        ndarray, shape (p, t)
        """


class StackedSolver(Solver, Protocol):
    """A solver that serves many folds and all nested degrees in one call.

    A subclass writes `solve_stacked` and inherits the plain call.
    """

    @abstractmethod
    def solve_stacked(self, a: Floats, b: Floats, widths: Sequence[int], /) -> Floats:
        """Solve each of `s` problems on its first `width` columns, for each of `d` widths.

        Parameters
        ----------
        a : ndarray, shape (s, m, p)
            The matrices.
        b : ndarray, shape (s, m, t)
            The right-hand sides.
        widths : sequence of int, length d
            The numbers of leading columns to use.

        Returns
        -------
        ndarray, shape (s, d, p, t)
            `[i, j]` is the solution for `a[i, :, :widths[j]]` and `b[i]`, then rows of zeros.
        """

    def __call__(self, a: Floats, b: Floats, /) -> Floats:
        """Minimise `‖a @ w - b‖` over `w`, as a stack of one problem.

        Parameters
        ----------
        a : ndarray, shape (m, p)
            A matrix of full column rank.
        b : ndarray, shape (m, t)
            The right-hand sides.

        Returns
        -------
        ndarray, shape (p, t)
        """
        w: Floats = self.solve_stacked(a[None], b[None], [a.shape[1]])[0, 0]
        return w


class RankError(SolverError):
    """What a solver raises if the columns are linearly dependent, in place of dropping one."""

    def __init__(self, message: str = "the columns are linearly dependent in float64") -> None:
        super().__init__(message)
