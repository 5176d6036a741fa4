"""The slope and the monotone branches of any function, found by sampling it."""

import math
from collections.abc import Callable

import numpy as np

from polycv.core.arrays import EPSILON, ROUNDING, Floats, subdivide
from polycv.core.inverse.branches import Branch, branches_through

# The slope is a difference over this share of x, or of its range if that is less.
SLOPE_STEP = 1e-5
# Each stretch between marks is sampled in this many steps.
STEPS = 64
# An open end is followed out to this many doublings of the fitted range.
DOUBLINGS = 60
# Each closer look at a turning point cuts the stretch around it into this many steps.
ZOOM_STEPS = 32
# This many refinements locate a turning point to the rounding of x.
ZOOMS = 10


class Sampled:
    """Makes a function of one x invertible. `marks` span its data, and crowd where that does."""

    __slots__ = ()
    marks: Floats

    def __call__(self, x: Floats) -> Floats:
        raise NotImplementedError

    @property
    def span(self) -> tuple[float, float]:
        """The fitted range of x."""
        return self.marks.item(0), self.marks.item(-1)

    @np.errstate(all="ignore")
    def with_slope(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the values and the derivatives at the 1-D `x`."""
        gaps = np.diff(self.marks)
        sizes = np.abs(x).clip(gaps.min(initial=1.0), gaps.sum() or 1.0)
        step = np.maximum(SLOPE_STEP * sizes, 4 * np.spacing(np.abs(x)))
        values, left, right = self(x), x - step, x + step
        before, after = (values - self(left)) / (x - left), (self(right) - values) / (right - x)
        # At the edge of the model's domain, one side must do.
        one_sided = np.where(np.isfinite(before), before, after)
        return values, np.where(np.isfinite(before + after), (before + after) / 2, one_sided)

    def branches(self, low: float, high: float, readings: Floats) -> list[Branch]:
        """Cut `low..high`, whose ends may be infinite, where the model's slope changes sign."""
        return _sampled_branches(self, self.marks, low, high)


@np.errstate(all="ignore")
def _sampled_branches(
    f: Callable[[Floats], Floats], marks: Floats, low: float, high: float
) -> list[Branch]:
    """Cut `low..high` where `f` turns."""
    reaches = (np.ptp(marks) or 1.0) * 2.0 ** np.arange(-4, DOUBLINGS)
    marks = np.concatenate((marks, marks[0] - reaches, marks[-1] + reaches, [low, high, 0.0]))
    x = subdivide(np.unique(marks[np.isfinite(marks)].clip(low, high)), STEPS)
    x = x[np.isfinite(f(x))]
    if len(x) < 2:
        return []
    rises = np.sign(np.diff(y := f(x)))
    (moving,) = (np.abs(np.diff(y)) > _rounding(y[1:])).nonzero()
    reversals = np.flatnonzero(np.diff(rises[moving]))
    turns = [
        _turning_point(f, x[moving[i]], x[moving[i + 1] + 1], rises[moving[i]]) for i in reversals
    ]
    x = np.union1d(x, turns)
    x = x[np.isfinite(f(x))]
    branches = branches_through(f, x, _rounding(f(x)), steps=1)
    # What lies between the two sides of a pole is no part of the curve.
    return [
        b
        for b in branches
        if np.ptp(b.x) > math.sqrt(EPSILON) * np.abs(b.x).max() or len(branches) == 1
    ]


def _rounding(y: Floats) -> Floats:
    return ROUNDING * np.abs(y)


def _turning_point(f: Callable[[Floats], Floats], low: float, high: float, sign: float) -> float:
    for _ in range(ZOOMS):
        x = np.linspace(low, high, ZOOM_STEPS + 1)
        peak = int(np.nan_to_num(sign * f(x), nan=-np.inf, posinf=-np.inf).argmax())
        low, high = x[max(peak - 1, 0)], x[min(peak + 1, ZOOM_STEPS)]
    return x.item(peak)
