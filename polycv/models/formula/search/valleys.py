"""The best valley that a search has found so far, and whether it can be believed."""

import math

import attrs

from polycv.models.formula.search.doubts import find_pole, has_pattern, is_determined
from polycv.models.formula.search.local import Valley
from polycv.models.formula.search.problem import Problem

# Two descents have found the same valley if their sums of squares agree to this share.
SAME_SSE = 1e-7
# A descent that was cut short has found the best valley if it came within this share of it.
NEAR_SSE = 1e-4


@attrs.define
class Best:
    """`hits` counts the descents that ended in `valley`. `pole` is where its curve has one."""

    problem: Problem
    valley: Valley | None = None
    hits: int = 0
    pole: float | None = None
    is_sound: bool = False
    is_plausible: bool = False

    @property
    def sse(self) -> float:
        """The lowest sum of squares so far."""
        return math.inf if self.valley is None else self.valley.sse

    def offer(self, valley: Valley) -> None:
        """Keep `valley` if it is lower, or as low and a surer minimum."""
        is_lower = self.valley is None or valley.sse < self.sse * (1 - SAME_SSE)
        is_level = not is_lower and valley.sse <= self.sse * (1 + SAME_SSE)
        is_surer = valley.is_minimum and self.valley is not None and not self.valley.is_minimum
        if is_lower or (is_level and is_surer):
            self.hits = self.hits + 1 if valley.sse > self.sse * (1 - NEAR_SSE) else 1
            self.keep(valley)
        else:
            self.count(valley.sse)

    def count(self, sse: float) -> None:
        """Note a descent that found nothing lower."""
        if sse <= self.sse * (1 + NEAR_SSE) < math.inf:
            self.hits += 1

    def keep(self, valley: Valley) -> None:
        """Make `valley` the best, and judge it.

        It is plausible if it is a well-defined minimum, and sound if it also leaves only noise.
        """
        self.valley, self.pole, self.is_sound, self.is_plausible = valley, None, False, False
        if valley.is_minimum:
            self.pole = find_pole(self.problem, valley.point)
            self.is_plausible = valley.is_exact or (is_determined(valley) and self.pole is None)
            self.is_sound = self.is_plausible and (
                valley.is_exact or not has_pattern(self.problem, valley)
            )
