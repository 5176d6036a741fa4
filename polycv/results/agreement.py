"""How closely the installed solvers agree."""

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.record import Record
from polycv.models.report import Report, Reported


@attrs.frozen(eq=False)
class SolverComparison(Record, Reported):
    """One cross-validation by each solver.

    Attributes
    ----------
    solvers : tuple of str
        The solvers that gave an answer.
    scores : ndarray, shape (solvers, degrees)
    best : tuple of int
        Each solver's best degree.
    differences : ndarray, shape (solvers,)
        Each solver's largest relative difference in a score from any other solver. Scores that are
        only rounding count as equal.
    failures : tuple of (str, str)
        Each solver that gave no answer, with the reason.
    """

    solvers: tuple[str, ...]
    scores: Floats
    best: tuple[int, ...]
    differences: Floats
    failures: tuple[tuple[str, str], ...]

    @property
    def largest_difference(self) -> float:
        """The largest relative difference between any two solvers."""
        return float(np.max(self.differences, initial=0.0))

    def _report(self) -> Report:
        table = [("solver", "best degree", "largest relative difference")]
        for name, best, difference in zip(self.solvers, self.best, self.differences, strict=True):
            table.append((name, str(best), f"{difference:.1e}"))
        remarks = [f"Failed: {reason}" for _, reason in self.failures]
        return Report("Agreement of the solvers", table, remarks)
