"""Where a curve takes given values: its range is cut into monotone branches, and each is solved."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Flags, Floats, blocks, subdivide

# From so narrow a bracket, Newton's method nearly always settles in this many steps.
NEWTON_STEPS = 3
# It has settled once a step is this share of the bracket, since the next would square that.
SETTLED = 1e-8
# This many bisections use up the 53 bits of a float.
BISECTIONS = 60


class Sloped(Protocol):
    """A curve of one x."""

    def __call__(self, x: Floats) -> Floats:
        """Return the values."""

    def with_slope(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the values and the derivatives."""


@attrs.frozen(eq=False)
class Branch:
    """A table of a monotone stretch, in order of rising `y`. It answers from `least` to `most`."""

    x: Floats
    y: Floats
    least: float
    most: float

    @property
    def rises(self) -> bool:
        """Whether y rises with x."""
        return bool(self.x[-1] >= self.x[0])

    def covers(self, readings: Floats) -> Flags:
        """Mark the readings that have a solution here."""
        return (self.least <= readings) & (readings <= self.most)


def branches_through(
    curve: Callable[[Floats], Floats], points: Floats, slack: Floats, steps: int
) -> list[Branch]:
    """Return the branches of a curve that turns only at some of the ascending `points`.

    Its values there are known only to their `slack`, so smaller rises are flat, and readings get
    that much room. Each branch's table has `steps` entries from each point to the next.
    """
    slack = slack + math.ulp(0.0)
    rises = np.diff(curve(points))
    (moving,) = (np.abs(rises) > np.maximum(slack[1:], slack[:-1])).nonzero()
    reversals = moving[1:][np.diff(np.sign(rises[moving])) != 0]
    branches = []
    for first, last in pairwise([0, *reversals, len(points) - 1]):
        x = subdivide(points[first : last + 1], steps)
        y = curve(x)
        sign = 1 if y[-1] >= y[0] else -1
        # A reading at a turning point has one solution, which belongs to the branch before.
        start = y[0] + sign * slack[first] * (1 if first else -1)
        stop = y[-1] + sign * slack[last]
        rising = np.maximum.accumulate(y[::sign])
        branches.append(Branch(x[::sign], rising, *(start, stop)[::sign]))
    return branches


@np.errstate(all="ignore")
def solve_branch(curve: Sloped, branch: Branch, readings: Floats) -> Floats:
    """Return the x in `branch` for each of `readings`, all of which it covers."""
    x = np.empty(len(readings))
    for block in blocks(len(x)):
        x[block] = _solve_block(curve, branch, readings[block].clip(branch.y[0], branch.y[-1]))
    return x


def _solve_block(curve: Sloped, branch: Branch, readings: Floats) -> Floats:
    """Interpolate in the table and take Newton steps. Bisect wherever they have not settled."""
    upper = np.maximum(branch.y.searchsorted(readings), 1)
    below, above, floor = branch.x.take(upper - 1), branch.x.take(upper), branch.y.take(upper - 1)
    width = above - below
    x = below + (readings - floor) / (branch.y.take(upper) - floor) * width
    tolerance = EPSILON * (np.abs(x) + np.abs(width))
    for _ in range(NEWTON_STEPS):
        values, slopes = curve.with_slope(x)
        x -= (step := (values - readings) / slopes)
    # Each step squares the error, so after one this short only rounding is left.
    settled = np.abs(step) <= SETTLED * np.abs(width) + tolerance
    settled &= np.abs(x - (below + above) / 2) <= np.abs(width) / 2 + tolerance
    if len(rest := (~settled).nonzero()[0]):
        x[rest] = _bisect(curve, readings[rest], below[rest], above[rest])
    inside: Floats = x.clip(*sorted(branch.x[[0, -1]]))
    return inside


def _bisect(curve: Sloped, readings: Floats, below: Floats, above: Floats) -> Floats:
    # A table's own point may be the answer, as at a turning point, where bisection is blind.
    above = np.where(curve(below) >= readings, below, above)
    below = np.where(curve(above) <= readings, above, below)
    for _ in range(BISECTIONS if (below != above).any() else 0):
        middle = below / 2 + above / 2
        short = curve(middle) < readings
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    return above
