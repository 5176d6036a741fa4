"""The best minimum so far, and reasons to think that a lower one has been missed."""

import math

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Flags, Floats, Indexes, dot, subdivide
from polycv.core.lstsq.uncertainty import f_test
from polycv.models.formula.formula import SERVES_OWN_ROWS
from polycv.models.formula.search.local import LocalMinimum
from polycv.models.formula.search.problem import Problem

# With unit columns, a singular value below this means a plateau or a curve that is running away.
MIN_STRENGTH = 1e-6
# A parameter is undetermined if its standard error is this many times its linear range.
MAX_ERROR_REACHES = 100
# Where the Jacobian is all but singular too, an error beyond the linear range is enough.
MAX_VALLEY_REACHES = 1
# The noise is taken to be at least this share of the largest y, so an exact fit is judged too.
LEAST_NOISE = 1e-13
# Residuals whose lag-1 correlation is larger than this follow a pattern that the fit has missed.
MAX_CORRELATION = 0.3
# Chance correlates few residuals more, so on n rows the limit is at least `MAX_CORRELATION_Z / √n`.
MAX_CORRELATION_Z = 2.4
# A fit that leaves more than this share of y's variance may have missed the signal altogether.
MAX_UNEXPLAINED = 0.5
# A fit is no better than the mean of y if the p-value of their F test is above this.
FLAT_LEVEL = 0.05
# On very few points even a close fit fails the F test, so a fit counts as flat only if it also
# leaves more than this share of y's variance.
MIN_FLAT_SHARE = 0.1
# Turns are counted in this many steps between the marks of x.
TURN_STEPS = 256
# Poles are sought in this many steps between the marks of x.
POLE_STEPS = 16
# Each closer look cuts the stretch around a suspected pole into this many steps.
ZOOM_STEPS = 64
# A pole is suspected where `|model - middle of y| > SUSPECT_EXCURSION * range of y`.
SUSPECT_EXCURSION = 1.0
# A pole is confirmed if, after three closer looks, the model is this many ranges from y's middle.
POLE_EXCURSION = 1e3
# Two descents have found the same minimum if their sums of squares agree to this share.
SAME_SSE = 1e-7
# A descent that was cut short has found the best minimum if their sums of squares agree this well.
NEAR_SSE = 1e-4
# A sum of squares that exceeds another by this factor belongs to a plainly worse curve.
RIVAL_SSE = 1.1


def undetermined(minimum: LocalMinimum, is_final: bool = False) -> Flags:
    """Mark the parameters that have next to no effect, or that others can make up for.

    If the minimum `is_final`, also mark those that were left partway along a flat valley.
    """
    if (linearisation := minimum.linearisation) is None:
        return np.zeros(len(minimum.point), dtype=bool)
    dof = max(len(minimum.residuals) - len(minimum.point), 1)
    errors = linearisation.errors * max(math.sqrt(minimum.sse / dof), LEAST_NOISE)
    is_in_valley = is_final and linearisation.weakest < MIN_STRENGTH
    most = MAX_VALLEY_REACHES if is_in_valley else MAX_ERROR_REACHES
    return linearisation.is_lost | ~(errors <= most * linearisation.reaches)


@np.errstate(all="ignore")
def is_flat(
    norm: Floats | float,
    total_norm: Floats | float,
    dof: Indexes | int,
    width: int,
    looks: Floats | float = 1.0,
) -> Flags:
    """Mark the fits that are no better than the mean of y, by an F test of the residuals' `norm`.

    A search that chose among `looks` unrelated curves had as many chances to fit noise, so the
    p-value is multiplied by that number (Bonferroni).
    """
    share = np.fmin(np.divide(norm, total_norm), 1.0) ** 2
    p_value = f_test(1 - share, max(width - 1, 1), share, np.maximum(dof, 1))[1]
    is_loose = (share > MIN_FLAT_SHARE) & np.greater(total_norm, 0)
    return np.asarray(is_loose & (p_value * looks > FLAT_LEVEL))


def count_looks(problem: Problem, point: Floats) -> int:
    """Return about how many unrelated curves a search for a nonlinear formula chose among.

    A peak can be put at any row, and a wave can have any number of turns up to the one that it
    has. A curve that never turns has no such freedom.
    """
    if problem.data.x.ndim > 1:
        return 1
    try:
        values = problem.formula(subdivide(problem.marks, TURN_STEPS), problem.whole(point))
    except SERVES_OWN_ROWS:
        return 1
    rises = np.diff(values)
    is_rising = rises[np.abs(rises) > LEAST_NOISE * np.abs(values).max()] > 0
    turns = int(np.count_nonzero(np.diff(is_rising)))
    return max(turns, len(problem.y)) if turns else 1


def _is_determined(minimum: LocalMinimum) -> bool:
    """Whether the data pins down every parameter."""
    is_weak = minimum.linearisation is not None and minimum.linearisation.weakest < MIN_STRENGTH
    return not (is_weak or undetermined(minimum).any())


def _has_pattern(problem: Problem, minimum: LocalMinimum) -> bool:
    """Whether the residuals still hold a curve, or most of y."""
    residuals = minimum.residuals[problem.order]
    limit = max(MAX_CORRELATION, MAX_CORRELATION_Z / math.sqrt(len(residuals)))
    is_correlated = abs(dot(residuals[1:], residuals[:-1])) > limit * dot(residuals, residuals)
    return is_correlated or minimum.sse > MAX_UNEXPLAINED * problem.sse_of_mean


def find_pole(problem: Problem, point: Floats) -> float | None:
    """Return an x between the points at which the model is infinite, if there seems to be one."""
    data = problem.data
    if data.x.ndim > 1:
        return None
    x = subdivide(problem.marks, POLE_STEPS)
    low, high = data.y.item(data.y.argmin()), data.y.item(data.y.argmax())
    middle = low / 2 + high / 2
    for limit in (SUSPECT_EXCURSION, SUSPECT_EXCURSION, SUSPECT_EXCURSION, POLE_EXCURSION):
        problem.count()
        try:
            values = problem.formula(x, problem.whole(point))
        except SERVES_OWN_ROWS:
            return None
        excursions = np.fmax(np.abs(values - middle), 0.0)
        worst = int(excursions.argmax())
        if not excursions[worst] > limit * max(high - low, EPSILON * abs(high)):
            return None
        pole = x.item(worst)
        x = np.linspace(x[max(worst - 1, 0)], x[min(worst + 1, len(x) - 1)], ZOOM_STEPS + 1)
    return pole


@attrs.define
class Best:
    """`hits` counts the descents that ended in `minimum`. `pole` is where its curve has one.

    `origin` is an x from which the formula would be better determined than it is from zero, and
    `attainable_sse` is what it reaches from there, if the origin does not change its shapes.
    """

    problem: Problem
    minimum: LocalMinimum | None = None
    hits: int = 0
    pole: float | None = None
    origin: float | None = None
    attainable_sse: float = math.inf
    is_sound: bool = False
    is_plausible: bool = False

    @property
    def sse(self) -> float:
        """The lowest sum of squares so far."""
        return math.inf if self.minimum is None else self.minimum.sse

    @property
    def has_converged(self) -> bool:
        """Whether the lowest point so far has passed the test of a minimum."""
        return self.minimum is not None and self.minimum.is_minimum

    @property
    def needs_origin(self) -> bool:
        """Whether the formula has a plainly better curve, which float64 cannot reach from zero."""
        return self.sse > RIVAL_SSE * self.attainable_sse

    def is_confirmed(self, searched: int, rounds: int) -> bool:
        """Whether enough descents agree. More parameters and more doubt need more evidence."""
        if self.is_sound and self.minimum is not None and self.minimum.is_exact:
            return True
        if self.is_sound:
            return 2 * rounds > searched and self.hits >= max(2, 2 * searched - 2)
        return self.is_plausible and 2 * rounds > searched + 2 and self.hits >= 2 * searched**2 + 4

    def offer(self, minimum: LocalMinimum) -> None:
        """Keep `minimum` if it is lower, or as low and a surer minimum."""
        is_lower = self.minimum is None or minimum.sse < self.sse * (1 - SAME_SSE)
        is_level = not is_lower and minimum.sse <= self.sse * (1 + SAME_SSE)
        is_surer = minimum.is_minimum and not self.has_converged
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
            self.is_plausible = minimum.is_exact or (_is_determined(minimum) and self.pole is None)
            self.is_sound = self.is_plausible and (
                minimum.is_exact or not _has_pattern(self.problem, minimum)
            )
