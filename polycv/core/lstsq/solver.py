"""Any solver in the one form that the pipeline calls, with its answers checked."""

from collections.abc import Sequence

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite
from polycv.errors import SolverError
from polycv.solver import Solver, StackedSolver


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
