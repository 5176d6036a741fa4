"""A descent by Levenberg-Marquardt, and the test of whether it ended at a local minimum."""

import math
from functools import lru_cache

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, EXACT_RESIDUAL, Floats
from polycv.models.formula.search.jacobian import MIN_QUICK_STRENGTH, Linearisation
from polycv.models.formula.search.problem import Problem
from polycv.models.formula.search.rounding import is_jagged

# MINPACK stops when a step changes the parameters or their squares by less than this share.
# The test of the minimum then takes a Newton step of its own.
TOLERANCE = 1e-7
# A descent is given this many iterations. A slower one is better left to the other methods.
MAX_ITERATIONS = 100
# Where the model is not finite, its residuals are given this size, which no step will accept.
WORST_RESIDUAL = 1e100
# A point is a minimum if a Newton step would lower the sum of squares by less than this share.
MAX_GAIN = 1e-7
# A Newton step is not taken if it would lower the sum of squares by less than this share.
NEGLIGIBLE_GAIN = 1e-15
# The test of a minimum takes at most this many Newton steps, each with fresh derivatives.
MAX_NEWTON_STEPS = 8
# Derivatives are taken again after the last step if a singular value is below this. A band is then
# a small difference of large terms, so the covariance must belong to the very same point.
MIN_KEPT_STRENGTH = 1e-2
# A step below `STEP_ROUNDINGS * ε * |parameter|` is lost in rounding, so the descent has ended.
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

    count, lowest, lowest_sse = len(start), start, math.inf

    @lru_cache(count + 1)  # SciPy asks for some points again
    def residuals_at(key: bytes) -> Floats:
        nonlocal lowest, lowest_sse
        residuals, sse = problem.residuals(point := problem.clip(np.frombuffer(key)))
        if sse < lowest_sse:
            lowest, lowest_sse = point, sse
        elif not sse < WORST_RESIDUAL:
            return np.full(len(residuals), WORST_RESIDUAL)
        return residuals

    if len(residuals_at(start.tobytes())) >= count and lowest_sse < math.inf:
        # Where parameters are redundant, SciPy's QR reads past its last column, so its answer
        # varies between runs. An idle last parameter, whose column is zero, prevents that.
        first = np.append(start, 0.0) if len(problem.y) > count else start
        leastsq(
            lambda trial: residuals_at(trial.tobytes()[: start.nbytes]),
            first,
            full_output=True,
            ftol=TOLERANCE,
            xtol=TOLERANCE,
            maxfev=MAX_ITERATIONS * (len(first) + 1),
        )
    end = examine(problem, lowest)
    if _fits_rounding(problem, end.point, end.sse, end.linearisation):
        return examine(problem, problem.clip(start))
    return end


def _fits_rounding(problem: Problem, point: Floats, sse: float, near: Linearisation | None) -> bool:
    """Whether the curve is jagged. That takes terms that cancel, and so a weak Jacobian."""
    is_weak = near is not None and near.weakest < MIN_QUICK_STRENGTH
    return is_weak and is_jagged(problem, point, sse)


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
        if not sse < here.sse or _fits_rounding(problem, point, sse, linearisation):
            is_stuck = (np.abs(step) <= STEP_ROUNDINGS * EPSILON * np.abs(point)).all()
            return attrs.evolve(here, is_minimum=bool(here.is_minimum or here.is_exact or is_stuck))
        if here.is_minimum:
            if linearisation.weakest < MIN_KEPT_STRENGTH:
                linearisation = Linearisation.at(problem, point, residuals)
            return LocalMinimum(point, residuals, sse, linearisation, True)
    further = LocalMinimum(point, residuals, sse, linearisation, False)
    return attrs.evolve(further, is_minimum=further.is_exact)
