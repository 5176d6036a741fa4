"""A model's derivatives by differences, and the linear problem that it becomes near a point."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import attrs
import numpy as np
from scipy.linalg.blas import dnrm2
from scipy.linalg.lapack import dgesdd

from polycv.core.arrays import EPSILON, Flags, Floats, all_finite, dot
from polycv.core.lstsq.factors import reduce
from polycv.models.formula.search.problem import Problem

# A quick central difference steps by `QUICK_STEP * |parameter|`, which is near the cube root of ε.
QUICK_STEP = 2e-5
# A quick difference needs `bend <= MAX_QUICK_BEND * move`, where `move` and `bend` are the norms of
# the model's first and second differences. Its relative error is then near (bend / move)² / 6.
MAX_QUICK_BEND = 1e-3
# A quick difference also needs `move > MIN_QUICK_MOVE * ‖model‖`, as rounding errs by ε·‖model‖.
MIN_QUICK_MOVE = 1e-8
# The relative error that an accepted quick difference is taken to have.
QUICK_ERROR = 1e-7
# A one-sided difference has a relative error near step / reach, so its step is at most
# `ONE_SIDED_REACH * reach`. The reach is the distance over which the model is near linear.
ONE_SIDED_REACH = 1e-7
# A careful difference starts from this share of the parameter.
FIRST_STEP = 0.03
# A careful difference widens its first step while a straight model moves by less than `CLEAR_CHANGE
# * ‖model‖`.
CLEAR_CHANGE = 1e-4
# The limit on widening a careful difference's step. A parameter near zero has no known units.
WIDEST_STEP = 1e20
# A careful difference divides its step by ten at most this many times.
MAX_REDUCTIONS = 14
# A change below this share of the model is rounding.
NO_CHANGE = 1e-13
# A careful difference stops once two successive quotients agree to this relative error.
AGREED = 1e-8
# It also stops if they have agreed to this error, and then part again. Shorter steps would find
# only rounding, or the side of a point on which rounding has left a break.
NEARLY_AGREED = 1e-3
# A derivative is taken to be zero if no two successive quotients agree to this relative error.
USELESS = 0.1
# A singular value of the Jacobian counts only above `blur = MARGIN * error * σ_max`, where `error`
# is the largest relative error of a derivative.
MARGIN = 10
# With unit columns, a singular value below this needs derivatives that are made with care.
MIN_QUICK_STRENGTH = 1e-4
# One-sided differences serve only if every singular value is above this.
MIN_ONE_SIDED_STRENGTH = 1e-2
# One-sided differences serve only if the `blur`, the error of the singular values, is below this.
MAX_ONE_SIDED_BLUR = 1e-5
# A parameter whose null-space component exceeds this is unidentifiable, however rough the Jacobian.
MAX_TILT = 0.1


class Derivative(NamedTuple):
    """One column of the Jacobian, its relative `error`, and the `step` that gave it.

    `reach` is the distance over which the model is near linear in this parameter.
    """

    slope: Floats
    error: float
    step: float
    reach: float


def difference(
    model: Callable[[Floats], Floats],
    point: Floats,
    values: Floats,
    i: int,
    step: float,
    bounds: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Return a model's slope in parameter `i`, with its move and its bend over one step.

    `values` are the model's at `point`. Next to a bound, both other points lie on the open side.
    """
    here, (low, high) = point[i], bounds[i]
    step = (here + step) - here

    def at(steps: int) -> Floats:
        trial = point.copy()
        trial[i] += steps * step
        return model(trial) if steps else values

    side = 1 if here - step < low else -1 if here + step > high else 0
    before, middle, after = at(side - 1), at(side), at(side + 1)
    move, bend = (after - before) / 2, (after - middle) + (before - middle)
    return (move - side * bend if side else move) / step, move, bend


def differentiate_in(
    problem: Problem, point: Floats, values: Floats, i: int, careful: bool
) -> Derivative:
    """Return the derivative in parameter `i`. Unless `careful`, a quick one is tried first."""
    size, here = math.sqrt(dot(values, values)), abs(point.item(i))
    room = (problem.bounds.item(i, 1) - problem.bounds.item(i, 0)) / 4

    def quotient(step: float) -> tuple[Floats, float, float]:
        slope, move, bend = difference(problem.values, point, values, i, step, problem.bounds)
        return slope, math.sqrt(dot(move, move)), math.sqrt(dot(bend, bend))

    if here and not careful:
        slope, move, bend = quotient(step := min(QUICK_STEP * here, room))
        if bend <= MAX_QUICK_BEND * move and move > MIN_QUICK_MOVE * size:
            return Derivative(slope, QUICK_ERROR, step, step * move / max(bend, EPSILON * move))
    widest = min(max(here, WIDEST_STEP), room)
    slope, move, bend = quotient(step := min(FIRST_STEP * here or FIRST_STEP, widest))
    while move < CLEAR_CHANGE * size and bend <= NO_CHANGE * size and step < widest:
        slope, move, bend = quotient(step := min(step * 30, widest))
    if bend <= NO_CHANGE * move and 0 < move < math.inf:  # the model is linear in this parameter
        return Derivative(slope, max(bend / move, EPSILON), step, math.inf)

    # Shorten the step until two quotients agree, and return the one that agreed best. A long step
    # errs by the model's bend, and a short one by its rounding, or by the noise of an integrator.
    best, least, best_step, reach = np.zeros(len(slope)), USELESS, step, 0.0
    for _ in range(MAX_REDUCTIONS):
        if not reach and bend < move:
            reach = step * move / bend if bend else math.inf
        coarse = slope
        slope, move, bend = quotient(step := step / 10)
        if move + bend <= NO_CHANGE * size:
            break
        if (error := np.abs(slope - coarse).max() / np.abs(slope).max()) < least:
            best, least, best_step = slope, error, step
        elif least < NEARLY_AGREED:
            break
        if least < AGREED:
            break
    return Derivative(best, least if best.any() else 0.0, best_step, reach)


def one_sided(
    problem: Problem, point: Floats, values: Floats, i: int, step: float, reach: float
) -> Derivative:
    """Return the derivative from one evaluation, given the `step` of a two-sided difference."""
    trial, short = point.copy(), min(step, ONE_SIDED_REACH * reach)
    trial[i] += short if point[i] + short <= problem.bounds[i, 1] else -short
    slope = problem.values(trial) - values
    slope /= trial[i] - point[i]
    if not all_finite(slope):
        return differentiate_in(problem, point, values, i, careful=False)
    return Derivative(slope, QUICK_ERROR, step, reach)


@attrs.frozen(eq=False)
class Linearisation:
    """The Jacobian at a point, as its triangular factor `[R | Qᵀr]` with unit columns.

    `lengths` are the columns' own lengths. `root @ root.T` is the parameters' covariance for unit
    noise, in the directions that the data determines, and `is_lost` marks those with a part in the
    others. `weakest` is the least singular value.
    """

    factor: Floats
    lengths: Floats
    steps: Floats
    reaches: Floats
    blur: float
    root: Floats
    is_lost: Flags
    weakest: float

    @classmethod
    def at(
        cls,
        problem: Problem,
        point: Floats,
        residuals: Floats,
        careful: bool = False,
        like: "Linearisation | None" = None,
    ) -> Self:
        """Linearise `problem`, whose `residuals` at `point` are known.

        The steps of a `like` one nearby allow one-sided differences, at half the evaluations.
        """
        values = residuals + problem.y
        count = len(point)
        matrix = np.zeros((count + 1, max(len(values), count + 1)))
        lengths, errors, steps, reaches = np.empty((4, count))
        for i in range(count):
            if like and like.weakest > MIN_ONE_SIDED_STRENGTH and like.blur < MAX_ONE_SIDED_BLUR:
                found = one_sided(problem, point, values, i, like.steps[i], like.reaches[i])
            else:
                found = differentiate_in(problem, point, values, i, careful)
            slope, errors[i], steps[i], reaches[i] = found
            lengths[i] = dnrm2(slope) or 1.0
            np.divide(slope, lengths[i], out=matrix[i, : len(values)])
        matrix[count, : len(values)] = residuals
        factor = reduce(matrix.T[None], count)[0, :count]

        _, strengths, directions, _ = dgesdd(factor[:, :count])
        if strengths[-1] < MIN_QUICK_STRENGTH and not careful:
            return cls.at(problem, point, residuals, careful=True)
        blur = min(MARGIN * max(errors.max(), EPSILON), 0.5) * strengths[0]
        firm = strengths > blur
        root = directions[firm].T / strengths[firm] / lengths[:, None]
        is_lost = np.zeros(count, dtype=bool)
        if not firm.all():
            # An error in the Jacobian rotates its singular vectors by about error / σ_min. A larger
            # null-space component marks a parameter as unidentifiable.
            tilt = min(MARGIN * blur / strengths[firm].min(initial=math.inf), MAX_TILT)
            is_lost = np.linalg.norm(directions[~firm], axis=0) > tilt
        return cls(factor, lengths, steps, reaches, blur, root, is_lost, strengths[-1])

    @cached_property
    def errors(self) -> Floats:
        """The parameters' standard errors for unit noise."""
        return np.where(self.is_lost, np.inf, np.hypot.reduce(self.root, axis=1, initial=0.0))

    def newton_step(self, point: Floats, bounds: Floats) -> tuple[Floats, float]:
        """Return the Gauss-Newton step, and how much it should lower the sum of squares.

        A parameter on a bound stays there if the descent would take it outside.
        """
        r, projected = self.factor[:, :-1], self.factor[:, -1]
        gradient = projected @ r
        is_held = np.where(gradient > 0, point <= bounds[:, 0], point >= bounds[:, 1])
        step = np.zeros(len(point))
        if not is_held.any():
            step = -self.root @ ((gradient * self.lengths) @ self.root)
        elif not is_held.all():
            solution = np.linalg.lstsq(r[:, ~is_held], -projected, rcond=self.blur)[0]
            step[~is_held] = solution / self.lengths[~is_held]
        change = r @ (step * self.lengths)
        return step, dot(change, change)
