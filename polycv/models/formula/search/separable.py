"""Variable projection: parameters that a model is linear in are solved for, and not searched."""

import math
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Flags, Floats, all_finite, dot
from polycv.models.formula.search.local import levenberg_marquardt
from polycv.models.formula.search.problem import Problem

# A parameter is moved by these multiples of a step, to see whether the model moves in proportion.
TEST_MOVES = 0.7, -1.6
# The model is linear if it does so to this share of its size.
MAX_BEND = 1e-11
# The test shows something only if the model moves by this share of its size.
MIN_MOVE = 1e-6
# One point can hide a bend, as where an exponential has died away, so this many are tested.
TEST_POINTS = 3


@attrs.frozen(eq=False)
class Separable:
    """A problem whose `linear` parameters are solved for at each value of the others.

    They are measured from `origin`, in `steps` that stay within their bounds. If `is_zero` there,
    the model need not be evaluated at the origin.
    """

    problem: Problem
    linear: Flags
    origin: Floats
    steps: Floats
    is_zero: bool

    @classmethod
    def of(cls, problem: Problem, trials: Iterable[Floats]) -> Self:
        """Find which parameters are linear together, at the first of `trials` that are finite."""
        finite = ((point, problem.values(point)) for point in trials)
        tests = list(islice((test for test in finite if _is_usable(test[1])), TEST_POINTS))
        linear = np.zeros(len(problem.bounds), dtype=bool)
        before = [values for _, values in tests]
        for i in range(len(linear)):
            linear[i] = True
            moved = _moved_if_linear(problem, tests, linear)
            if moved is None or not any(map(_differ, moved, before)):
                linear[i] = False
            else:
                before = moved
        low, high = problem.bounds[linear].T
        origin, size = np.clip(0.0, low, high), problem.data.extent.unit.item()
        steps = np.where(high - origin >= origin - low, high - origin, low - origin).clip(
            -size, size
        )
        whole = cls(problem, linear, origin, steps, False)
        at_origin = (problem.values(whole.join(point[~linear], origin)) for point, _ in tests)
        return attrs.evolve(
            whole, is_zero=bool(linear.any()) and not any(v.any() for v in at_origin)
        )

    @property
    def bounds(self) -> Floats:
        """The bounds of the parameters that must be searched."""
        return self.problem.bounds[~self.linear]

    def join(self, searched: Floats, solved: Floats) -> Floats:
        """Return the point that has these values of the two kinds of parameter."""
        point = np.empty(len(self.linear))
        point[~self.linear], point[self.linear] = searched, solved
        return point

    def solve(self, searched: Floats) -> tuple[Floats, Floats]:
        """Return the best point that has the `searched` values, and its residuals."""
        problem, point = self.problem, self.join(searched, self.origin)
        base = np.zeros(len(problem.y)) if self.is_zero else problem.values(point)
        columns = np.empty((len(self.steps), len(base)))
        for column, i, step in zip(columns, self.linear.nonzero()[0], self.steps, strict=True):
            moved = point.copy()
            moved[i] += step
            np.subtract(problem.values(moved), base, out=column)
        target = problem.y - base
        sizes = np.abs(columns).max(axis=1, initial=sys.float_info.min)
        if not (all_finite(sizes) and all_finite(target)):
            return point, np.full(len(base), np.nan)
        if not len(columns):
            return point, -target
        multiples = np.linalg.lstsq(columns.T / sizes, target, rcond=EPSILON)[0] / sizes
        point[self.linear] += multiples * self.steps
        if problem.is_bounded:
            point = problem.clip(point)
            multiples = (point[self.linear] - self.origin) / self.steps
        return point, multiples @ columns - target

    def residuals(self, searched: Floats) -> tuple[Floats, float]:
        """Return the least residuals at the `searched` values, and their sum of squares."""
        point, residuals = self.solve(searched)
        sse = dot(residuals, residuals)
        return residuals, sse if sse < math.inf and all_finite(point) else math.inf

    def descend(self, searched: Floats, **options: Any) -> tuple[Floats, float]:
        """Descend in the searched parameters alone."""
        return levenberg_marquardt(self.residuals, searched, self.bounds, **options)


def _is_usable(values: Floats) -> bool:
    return 0 < dot(values, values) < math.inf


def _differ(a: Floats, b: Floats) -> bool:
    return bool(np.abs(a - b).max() > MIN_MOVE * np.abs(b).max())


def _moved_if_linear(
    problem: Problem, tests: Sequence[tuple[Floats, Floats]], linear: Flags
) -> list[Floats] | None:
    """Move the `linear` parameters together. Return the model's new values, unless it bent."""
    moved = []
    for point, values in tests:
        room = np.minimum(point - problem.bounds[:, 0], problem.bounds[:, 1] - point) / 2
        # Unequal shares, so that two parameters cannot cancel each other's bend.
        steps = np.minimum(np.where(point, np.abs(point), 1.0), room)
        steps *= np.where(linear, np.linspace(1, 0.7, len(point)), 0.0)
        up, down = (problem.values(point + move * steps) for move in TEST_MOVES)
        bend = (up - values) / TEST_MOVES[0] - (down - values) / TEST_MOVES[1]
        if not np.abs(bend).max() <= MAX_BEND * max(np.abs(up).max(), np.abs(values).max()):
            return None
        moved.append(up)
    return moved
