"""The least-squares step: condition each system, hand it to the solver, check the answer."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.linalg.lapack import dtrtri

from polycv.core.arrays import Flags, Floats, all_finite
from polycv.errors import SolverError
from polycv.solver import Solver, StackedSolver

# Limits on ‖R⁻¹‖_F with unit columns. Up to the first, ten digits survive, and a system is solved
# in the basis it has. Past the second, even a basis made for it has failed.
MAX_SHARED_CONDITION = 1e6
MAX_CONDITION = 1e12


@attrs.frozen
class PlainSolver(StackedSolver):
    """The stacked form of a plain solver: one call for each problem and width."""

    solve: Solver

    def solve_stacked(self, a: Floats, b: Floats, widths: Sequence[int], /) -> Floats:
        w = np.zeros((len(a), len(widths), a.shape[2], b.shape[2]))
        for i in range(len(a)):
            for j, width in enumerate(widths):
                # Copies, since a solver may overwrite its arguments and the next width needs them.
                answer = self.solve(a[i, :, :width].copy(), b[i].copy())
                w[i, j, :width] = _checked(answer, (width, b.shape[2]))
        return w


@attrs.frozen
class CheckedSolver:
    """A solver whose failures become errors that name it."""

    name: str
    solver: StackedSolver

    def __call__(self, a: Floats, b: Floats, widths: Sequence[int]) -> Floats:
        """Return the stacked form's answer, finite and of the right shape."""
        shape = len(a), len(widths), a.shape[2], b.shape[2]
        try:
            return _checked(self.solver.solve_stacked(a, b, tuple(widths)), shape)
        except Exception as error:
            cause = error if isinstance(error, SolverError) else f"it raised {error!r}"
            raise SolverError(
                f"solver {self.name!r} failed: {cause}; use another solver, "
                "or test this one with polycv.testing.check_solver"
            ) from error


def _checked(answer: object, shape: tuple[int, ...]) -> Floats:
    if isinstance(answer, tuple) and any(
        isinstance(part, np.ndarray) and part.ndim == len(shape) for part in answer
    ):
        raise SolverError("it returned a tuple, where only the solution is wanted")
    w = np.asarray(answer)
    if w.dtype.kind not in "fiu":
        raise SolverError(f"it returned {type(answer).__name__} of {w.dtype}, not real numbers")
    if w.shape != shape:
        raise SolverError(f"it returned shape {w.shape} in place of {shape}")
    if not all_finite(w):
        raise SolverError("it returned NaN or infinity")
    return w


@attrs.frozen(eq=False)
class FactorStack:
    """A stack of factors, with what it takes to judge and solve them.

    `lengths` are the lengths of the columns, `inverse` is R⁻¹, and `condition` is ‖R⁻¹‖_F after
    the columns are scaled to unit length, or NaN if R is singular.
    """

    factors: Floats
    lengths: Floats
    inverse: Floats
    condition: Floats

    @classmethod
    def of(cls, factors: Floats) -> Self:
        """Measure each of `factors`."""
        width = factors.shape[1] - 1
        lengths = np.sqrt(np.vecdot(factors.mT, factors.mT))
        inverse = factors[:, :width, :width].copy()
        for r in inverse:
            # Seen in column-major order R is lower triangular, and is inverted in place.
            if dtrtri(r.T, lower=True, overwrite_c=True)[1]:
                r.fill(np.nan)
        unit = (inverse * lengths[:, :width, None]).reshape(len(factors), -1)
        condition = np.sqrt(np.vecdot(unit, unit))
        # A column so small that its square underflows has lost its digits.
        if np.count_nonzero(lengths) < lengths.size:
            condition[lengths[:, :width].min(axis=1) == 0] = np.nan
        return cls(factors, lengths, inverse, condition)

    def only(self, kept: Flags) -> Self:
        """Return the systems marked in `kept`."""
        return type(self)(*(field[kept] for field in attrs.astuple(self, recurse=False)))

    def solve(
        self, solver: CheckedSolver, widths: Sequence[int], b: Floats | None = None
    ) -> Floats:
        """Return coefficients of shape (systems, width, widths, curves). `b` stands in for Qᵀy."""
        width = self.inverse.shape[1]
        lengths = self.lengths[:, :width]
        a = self.factors[:, :width, :width] / lengths[:, None, :]
        b = self.factors[:, :width, width:].copy() if b is None else b
        return solver(a, b, widths).swapaxes(1, 2) / lengths[:, :, None, None]
