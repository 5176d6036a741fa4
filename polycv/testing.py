"""The conformance check for solver plugins."""

from collections.abc import Iterator

import numpy as np

from polycv.api.solvers import SolverLike, find_solver
from polycv.errors import SolverError
from polycv.solver import Floats

__all__ = ["check_solver"]

# The relative accuracy that polycv promises for its scores.
MAX_ERROR = 1e-6


def check_solver(solver: SolverLike) -> None:
    """Check that `solver` finds known solutions to a relative 1e-6.

    The problems are square and tall, with one and several right-hand sides, with columns of very
    different sizes, and as ill conditioned as the pipeline's can be.

    Parameters
    ----------
    solver : str, Solver or StackedSolver
        A name from `available_solvers`, or the solver itself.

    Raises
    ------
    SolverError
        On the first problem that the solver fails. The message names the problem.

    Examples
    --------
    >>> check_solver("scipy-qr")
    """
    solve = find_solver(solver)
    for name, a, b, widths, expected in _problems():
        try:
            found = solve(a.copy(), b.copy(), widths)
        except SolverError as error:
            raise SolverError(f"on {name}, {error}") from error
        # Each coefficient counts by the size of its column.
        sizes = np.abs(a).max(axis=1)[:, None, :, None]
        misses = np.abs((found - expected) * sizes).max(axis=2)
        miss = (misses / np.abs(expected * sizes).max(axis=2)).max()
        if miss > MAX_ERROR:
            raise SolverError(
                f"on {name}, solver {solve.name!r} is off by a relative {miss:.1e}, "
                f"and the limit is {MAX_ERROR:g}"
            )


def _problems() -> Iterator[tuple[str, Floats, Floats, list[int], Floats]]:
    """Yield problems built as a = QR and b = Qc + residual, so that R·w = c gives each solution."""
    random = np.random.default_rng(0)
    for name, rows, columns, sides, condition, spread in (
        ("a single number", 1, 1, 1, 1.0, 0),
        ("a square problem", 6, 6, 1, 10.0, 0),
        ("a tall problem", 40, 5, 1, 10.0, 0),
        ("several right-hand sides", 20, 4, 7, 10.0, 0),
        ("columns of very different sizes", 12, 5, 2, 10.0, 60),
        ("an ill-conditioned problem", 10, 10, 1, 1e7, 0),
    ):
        stack = 3
        q = np.linalg.qr(random.normal(size=(stack, rows, rows)))[0]
        turn = np.linalg.qr(random.normal(size=(stack, columns, columns)))[0]
        r = np.linalg.qr(np.geomspace(1, 1 / condition, columns)[:, None] * turn)[1]
        c = random.normal(size=(stack, rows, sides))
        scales = 2.0 ** random.integers(-spread, spread + 1, size=(stack, 1, columns))
        widths = sorted({1, columns // 2 + 1, columns})
        expected = np.zeros((stack, len(widths), columns, sides))
        for j, width in enumerate(widths):
            expected[:, j, :width] = np.linalg.solve(r[:, :width, :width], c[:, :width])
        yield name, q[:, :, :columns] @ r * scales, q @ c, widths, expected / scales[..., None]
