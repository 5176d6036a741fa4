"""A descent by Levenberg-Marquardt, and the test of whether it ended at a local minimum."""

import math

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats
from polycv.models.formula.linearisation import Linearisation
from polycv.models.formula.search.problem import Problem

# MINPACK stops when a step changes the parameters or their squares by less than this share.
# The test of the minimum then takes a Newton step of its own.
TOLERANCE = 1e-7
# A descent is given this many iterations. A slower one is better left to the other methods.
MAX_ITERATIONS = 100
# Where the model is not finite, its residuals are given this size, which no step will accept.
WORST_RESIDUAL = 1e100
# A point is a minimum if a Newton step would lower the sum of squares by less than this share.
MAX_GAIN = 1e-7
# After a gain below this share, the step is too small to be worth taking.
NEGLIGIBLE_GAIN = 1e-15
# The test takes at most this many Newton steps of its own, each with fresh derivatives.
MAX_NEWTON_STEPS = 8
# A fit is exact if its residuals are typically below this share of the largest y.
EXACT_RESIDUAL = 1e-10
# A step within this many roundings of the parameters cannot move them.
STEP_ROUNDINGS = 8


@attrs.frozen(eq=False)
class LocalMinimum:
    """Where a descent ended. `linearisation` is None if the model is not finite there."""

    point: Floats
    residuals: Floats
    sse: float
    linearisation: Linearisation | None
    is_minimum: bool

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are little more than rounding."""
        return self.sse <= len(self.residuals) * EXACT_RESIDUAL**2


def descend(problem: Problem, start: Floats) -> LocalMinimum:
    """Descend from `start` by MINPACK, and test the lowest point that it tried.

    MINPACK knows no bounds. Beyond one a parameter acts as if on it, so the others go on alone.
    """
    from scipy.optimize import leastsq  # slow to import, and not needed until now

    lowest, key, (last, lowest_sse) = start, start.tobytes(), problem.residuals(start)
    # An idle parameter keeps SciPy repeatable where others are redundant. Its column of zeros is
    # pivoted to the end, which is where the update of a column's norm reads past the array.
    idle = min(len(last) - len(start), 1)

    def function(trial: Floats) -> Floats:
        nonlocal lowest, lowest_sse, key, last
        point = trial[idle:]
        if (asked := point.tobytes()) != key:  # SciPy asks for the start three times
            key, (last, sse) = asked, problem.residuals(point := problem.clip(point))
            if sse < lowest_sse:
                lowest, lowest_sse = point.copy(), sse
            elif not sse < WORST_RESIDUAL:
                last = np.full(len(last), WORST_RESIDUAL)
        return last

    if idle >= 0 and lowest_sse < math.inf:
        first, most = np.concatenate(([0.0] * idle, start)), MAX_ITERATIONS * (len(start) + 2)
        leastsq(function, first, full_output=True, ftol=TOLERANCE, xtol=TOLERANCE, maxfev=most)
    return examine(problem, lowest)


def examine(problem: Problem, point: Floats, like: Linearisation | None = None) -> LocalMinimum:
    """Take Newton steps from `point` while they gain, until one shows that it is a minimum."""
    residuals, sse = problem.residuals(point)
    if sse == math.inf or not len(point):
        return LocalMinimum(point, residuals, sse, None, sse < math.inf)
    for _ in range(MAX_NEWTON_STEPS):
        linearisation = Linearisation.at(problem, point, residuals, like=like)
        step, gain = linearisation.newton_step(point, problem.bounds)
        here = LocalMinimum(point, residuals, sse, linearisation, gain <= MAX_GAIN * sse)
        if gain <= NEGLIGIBLE_GAIN * sse:
            return here
        point = problem.clip(point + step)
        residuals, sse = problem.residuals(point)
        if not sse < here.sse:
            is_stuck = (np.abs(step) <= STEP_ROUNDINGS * EPSILON * np.abs(point)).all()
            return attrs.evolve(here, is_minimum=bool(here.is_minimum or here.is_exact or is_stuck))
        if here.is_minimum:
            return LocalMinimum(point, residuals, sse, linearisation, True)
    further = LocalMinimum(point, residuals, sse, linearisation, False)
    return attrs.evolve(further, is_minimum=further.is_exact)
