"""The least-squares step: judge each factor's conditioning, scale it, and hand it to a solver."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, all_finite
from polycv.core.lstsq.wide import invert_triangle
from polycv.errors import SolverError
from polycv.solver import Solver, StackedSolver

# Up to this condition ten digits survive, so a fold is solved in the design that all folds share.
MAX_SHARED_CONDITION = 1e6
# The fit is refused if even a design made for its own rows has a higher condition number.
MAX_CONDITION = 1e12
# More curves than this share one solution for each column of the identity.
# A solver on SciPy's BLAS would start threads, which compete with those of NumPy's.
MAX_SOLVED_CURVES = 128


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
    parts = answer if isinstance(answer, tuple) else ()
    if any(isinstance(part, np.ndarray) and part.ndim == len(shape) for part in parts):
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
    """A stack of triangular factors [R | Qᵀy], with what it takes to judge and solve them.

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
        width, columns = factors.shape[1] - 1, factors.mT
        lengths = np.sqrt(np.vecdot(columns, columns))
        inverse = columns[:, :width, :width].copy().mT
        for factor in inverse:
            invert_triangle(factor)
        scaled = (inverse.mT * lengths[:, None, :width]).reshape(len(factors), -1)
        condition = np.sqrt(np.vecdot(scaled, scaled))
        # A column so small that its square underflows has lost its digits.
        if np.count_nonzero(lengths) < lengths.size:
            condition[lengths[:, :width].min(axis=1) == 0] = np.nan
        return cls(factors, lengths, inverse, condition)

    def only(self, kept: Flags | Indexes | slice) -> Self:
        """Return some of the factors."""
        return type(self)(
            self.factors[kept], self.lengths[kept], self.inverse[kept], self.condition[kept]
        )

    def solve(
        self, solver: CheckedSolver, widths: Sequence[int], b: Floats | None = None
    ) -> Floats:
        """Return coefficients as (factors, widths, curves, columns). `b` stands in for Qᵀy."""
        width = self.inverse.shape[1]
        lengths = self.lengths[:, None, :width]
        a = self.factors[:, :width, :width] / lengths
        b = self.factors[:, :width, width:].copy() if b is None else b
        if b.shape[2] <= max(MAX_SOLVED_CURVES, width):
            return solver(a, b, widths).mT / lengths[:, None]
        return b.mT[:, None] @ self.solve(solver, widths, self.identity)

    @property
    def identity(self) -> Floats:
        """The `b` whose solutions are the linear maps from any Qᵀy to its coefficients."""
        return np.tile(np.eye(self.inverse.shape[1]), (len(self.factors), 1, 1))
