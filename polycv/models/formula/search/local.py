"""A descent by Levenberg-Marquardt, and the test of whether it ended at a local minimum."""

import math
from collections.abc import Callable
from typing import Any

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


def levenberg_marquardt(
    residuals_at: Callable[[Floats], tuple[Floats, float]],
    start: Floats,
    bounds: Floats,
    iterations: int = MAX_ITERATIONS,
    **options: Any,
) -> tuple[Floats, float]:
    """Descend by MINPACK, and return the lowest point that it tried and its sum of squares.

    MINPACK knows no bounds. Beyond one a parameter acts as if on it, so the others go on alone.
    """
    from scipy.optimize import leastsq  # slow to import, and not needed until now

    is_bounded = np.isfinite(bounds).any()
    lowest, lowest_sse, key, last = start, math.inf, b"", start

    def function(trial: Floats) -> Floats:
        nonlocal lowest, lowest_sse, key, last
        if (asked := trial.tobytes()) == key:  # SciPy asks for the start three times
            return last
        point = trial.clip(bounds[:, 0], bounds[:, 1]) if is_bounded else trial
        last, sse = residuals_at(point)
        if sse < lowest_sse:
            lowest, lowest_sse = point.copy(), sse
        elif not sse < WORST_RESIDUAL:
            last = np.full(len(last), WORST_RESIDUAL)
        key = asked
        return last

    if len(function(start)) >= len(start) > 0 and lowest_sse < math.inf:
        options = {"ftol": TOLERANCE, "xtol": TOLERANCE} | options
        leastsq(function, start, maxfev=iterations * (len(start) + 1), full_output=True, **options)
    return lowest, lowest_sse


def descend(problem: Problem, start: Floats, **options: Any) -> LocalMinimum:
    """Descend from `start` in all the parameters, and test where that ends."""
    point, _ = levenberg_marquardt(problem.residuals, start, problem.bounds, **options)
    return examine(problem, point)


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
