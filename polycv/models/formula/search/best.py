"""The best minimum that a search has found so far, and whether it can be believed."""

import math

import attrs

from polycv.models.formula.search.doubts import find_pole, has_pattern, is_determined
from polycv.models.formula.search.local import LocalMinimum
from polycv.models.formula.search.problem import Problem

# Two descents have found the same minimum if their sums of squares agree to this share.
SAME_SSE = 1e-7
# A descent that was cut short has found the best minimum if it came within this share of it.
NEAR_SSE = 1e-4


@attrs.define
class Best:
    """`hits` counts the descents that ended in `minimum`. `pole` is where its curve has one."""

    problem: Problem
    minimum: LocalMinimum | None = None
    hits: int = 0
    pole: float | None = None
    is_sound: bool = False
    is_plausible: bool = False

    @property
    def sse(self) -> float:
        """The lowest sum of squares so far."""
        return math.inf if self.minimum is None else self.minimum.sse

    def offer(self, minimum: LocalMinimum) -> None:
        """Keep `minimum` if it is lower, or as low and a surer minimum."""
        is_lower = self.minimum is None or minimum.sse < self.sse * (1 - SAME_SSE)
        is_level = not is_lower and minimum.sse <= self.sse * (1 + SAME_SSE)
        is_surer = minimum.is_minimum and self.minimum is not None and not self.minimum.is_minimum
        if is_lower or (is_level and is_surer):
            self.hits = self.hits + 1 if minimum.sse > self.sse * (1 - NEAR_SSE) else 1
            self.keep(minimum)
        else:
            self.count(minimum.sse)

    def count(self, sse: float) -> None:
        """Note a descent that found nothing lower."""
        if sse <= self.sse * (1 + NEAR_SSE) < math.inf:
            self.hits += 1

    def keep(self, minimum: LocalMinimum) -> None:
        """Make `minimum` the best, and judge it.

        It is plausible if it is a well-defined minimum, and sound if it also leaves only noise.
        """
        self.minimum, self.pole, self.is_sound, self.is_plausible = minimum, None, False, False
        if minimum.is_minimum:
            self.pole = find_pole(self.problem, minimum.point)
            self.is_plausible = minimum.is_exact or (is_determined(minimum) and self.pole is None)
            self.is_sound = self.is_plausible and (
                minimum.is_exact or not has_pattern(self.problem, minimum)
            )
