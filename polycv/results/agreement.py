"""How closely solvers agree, and which of them is the odd one."""

from collections.abc import Sequence

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.crossval.scores import Scores
from polycv.core.record import Record
from polycv.models.report import Report, Reported

# Scores are promised to this relative accuracy, so solvers that differ by more disagree.
MAX_DIFFERENCE = 1e-6


@attrs.frozen(eq=False)
class SolverComparison(Record, Reported):
    """One cross-validation by each solver.

    Attributes
    ----------
    solvers : tuple of str
        The solvers that gave an answer. A function goes by its name, and an object by its class's.
    scores : ndarray, shape (solvers, degrees)
        Each solver's scores, as `cv_degree` gives them.
    best : tuple of int
        Each solver's best degree.
    differences : ndarray, shape (solvers,)
        Each solver's largest relative difference in a score from its nearest solvers, of which
        enough are taken to make a majority with it. Scores that are only rounding count as equal.
    failures : tuple of (str, str)
        Each solver that gave no answer, with the reason.
    largest_difference : float
        The largest relative difference between any two solvers.
    odd : tuple of str
        The solvers that no majority agrees with, to a relative 1e-6 or to the rounding of y. If
        there is no majority, as when just two solvers differ, these are all the solvers.
    """

    solvers: tuple[str, ...]
    scores: Floats
    best: tuple[int, ...]
    differences: Floats
    failures: tuple[tuple[str, str], ...]
    largest_difference: float
    odd: tuple[str, ...]

    def _report(self) -> Report:
        table = [("solver", "best degree", "relative difference from the majority")]
        for name, best, difference in zip(self.solvers, self.best, self.differences, strict=True):
            table.append((name, str(best), f"{difference:.1e}"))
        failures = [f"Failed: {reason}" for _, reason in self.failures]
        return Report("Agreement of the solvers", table, [self._verdict(), *failures])

    def _verdict(self) -> str:
        if len(self.solvers) == 1:
            return "Only one solver gave an answer, so nothing is compared."
        if not self.odd:
            return "The solvers agree."
        if self.odd == self.solvers:
            return "No majority agrees. Add solvers, or test each with polycv.testing.check_solver."
        return f"Disagreeing with the majority: {', '.join(self.odd)}."


@attrs.frozen(eq=False)
class Agreement:
    """Relative differences in score: each run's `from_majority`, and the `largest` of any pair."""

    from_majority: Floats
    largest: float
    is_odd: Flags


@np.errstate(all="ignore")
def measure_agreement(runs: Sequence[Scores]) -> Agreement:
    """Compare the scores that several solvers gave to one curve."""
    means = np.array([run.mean[0] for run in runs])
    exact = np.array([run.exact[0] for run in runs])
    # These arrays compare each pair of runs, as (runs, runs, degrees).
    lower = np.minimum(means[:, None], means)
    higher = np.maximum(means[:, None], means)
    is_equal = (lower == higher) | (exact[:, None] & exact)
    relative = np.where(is_equal, 0.0, 1 - lower / higher)
    # Rounding moves each residual, and so the root of a score, by up to the root of the floor.
    floor = np.min([run.rounding_floor[0] for run in runs], axis=0)
    is_rounding = np.sqrt(higher) - np.sqrt(lower) <= np.sqrt(floor)
    agrees = ((relative <= MAX_DIFFERENCE) | is_rounding).all(axis=2)

    majority = len(runs) // 2 + 1
    nearest_first = np.sort(relative.max(axis=2), axis=1)  # each run is its own nearest
    return Agreement(
        from_majority=nearest_first[:, majority - 1],
        largest=float(nearest_first.max()),
        is_odd=agrees.sum(axis=1) < majority,
    )
