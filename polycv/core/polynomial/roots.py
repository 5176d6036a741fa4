"""Where a polynomial takes given values: cut its range into monotone branches, and solve."""

import math
from itertools import pairwise

import attrs
import numpy as np
from numpy.polynomial import chebyshev

from polycv.core.arrays import EPSILON, Flags, Floats, blocks
from polycv.core.polynomial.basis import subdivide
from polycv.core.polynomial.newton import NewtonForm

# One Chebyshev series resolves a slope whose size varies by up to this factor.
DYNAMIC_RANGE = 1e4
# A branch is tabulated in this many steps between landmarks, to bracket each reading narrowly.
TABLE_STEPS = 64
# From so narrow a bracket, Newton's method nearly always settles in this many steps.
NEWTON_STEPS = 3
# It has settled once a step is this share of the bracket, since the next would square that.
SETTLED = 1e-8
# So many halvings use up the 53 bits of a float.
BISECTIONS = 60
# Stands in for infinity, with room to subtract.
FARTHEST = 1e307


@attrs.frozen(eq=False)
class Branch:
    """A table of a monotone stretch, in order of rising `y`. It answers from `least` to `most`."""

    x: Floats
    y: Floats
    least: float
    most: float

    def covers(self, readings: Floats) -> Flags:
        """Mark the readings that have a solution here."""
        return (self.least <= readings) & (readings <= self.most)


@np.errstate(all="ignore")
def monotone_branches(form: NewtonForm, low: float, high: float) -> list[Branch]:
    """Cut `low..high` where the slope changes sign. Each point belongs to exactly one branch."""
    marks = form.basis.landmarks(low, high)
    turns = np.unique(np.concatenate((marks, *_turning_points(form, marks))))
    # Values are known only to this, so smaller steps are flat, and readings get that much slack.
    slack = 4 * EPSILON * np.abs(form.coefficients) @ np.abs(form.basis.columns(turns))
    slack += math.ulp(0.0)
    steps = np.diff(form(turns))
    (moving,) = (np.abs(steps) > np.maximum(slack[1:], slack[:-1])).nonzero()
    reversals = moving[1:][np.diff(np.sign(steps[moving])) != 0]
    branches = []
    for first, last in pairwise([0, *reversals, len(turns) - 1]):
        x = subdivide(turns[first : last + 1], TABLE_STEPS)
        y = form(x)
        sign = 1 if y[-1] >= y[0] else -1
        # A reading at a turning point has one solution, which belongs to the branch before.
        start = y[0] + sign * slack[first] * (1 if first else -1)
        stop = y[-1] + sign * slack[last]
        branches.append(Branch(x[::sign], np.maximum.accumulate(y[::sign]), *(start, stop)[::sign]))
    return branches


def _turning_points(form: NewtonForm, marks: Floats) -> list[Floats]:
    """Return points among which are all the zeros of the slope. Others do no harm."""
    if (degree := form.basis.degree) < 2:
        return []
    t = chebyshev.chebpts2(degree)
    to_series = np.linalg.inv(chebyshev.chebvander(t, degree - 1))
    shape = form.coefficients[1:] / (form.variation or 1.0)
    found, pending = [], list(pairwise(marks.tolist()))
    while pending:
        a, b = pending.pop()
        middle, half = a / 2 + b / 2, b / 2 - a / 2
        slopes = form.basis.slopes(middle + half * t)[1:]
        sizes = (np.abs(shape) + EPSILON) @ np.abs(slopes)
        if not np.isfinite(sizes).any():
            continue
        if not sizes.max() <= DYNAMIC_RANGE * sizes.min():
            pending += [(a, middle), (middle, b)] if a < middle < b else []
            found.append(np.array([middle]))
            continue
        series = to_series @ (shape @ slopes / sizes.max())
        if 2 * abs(series[0]) <= np.abs(series).sum() * (1 + DYNAMIC_RANGE * EPSILON):
            zeros = chebyshev.chebroots(chebyshev.chebtrim(series, EPSILON)).real
            found.append(middle + half * zeros[np.abs(zeros) < 1])
    return found


@np.errstate(all="ignore")
def narrow(form: NewtonForm, readings: Floats, low: float, high: float) -> tuple[float, float]:
    """Pull in ends that lie beyond every possible solution, by Fujiwara's bound."""
    sizes = np.abs(form.coefficients)
    sizes[0] += np.abs(readings).max(initial=0.0)
    logs = np.log2(sizes) + np.append(0, np.log2(form.basis.scales).cumsum())
    top = sizes.nonzero()[0][-1]
    reach = 2 ** (2 + np.max((logs[:top] - logs[top]) / (top - np.arange(top))))
    reach = min(max(reach, 1 / form.basis.scales[0]), FARTHEST)
    nodes = form.basis.nodes
    first, last = max(low, nodes.min() - reach), min(high, nodes.max() + reach)
    return (first, last) if first < last else (max(low, -FARTHEST), min(high, FARTHEST))


@np.errstate(all="ignore")
def solve_branch(form: NewtonForm, branch: Branch, readings: Floats) -> Floats:
    """Return the x in `branch` for each of `readings`, all of which it covers."""
    x = np.empty(len(readings))
    for block in blocks(len(x)):
        x[block] = _solve_block(form, branch, readings[block].clip(branch.y[0], branch.y[-1]))
    return x


def _solve_block(form: NewtonForm, branch: Branch, readings: Floats) -> Floats:
    """Interpolate in the table and take Newton steps. Bisect wherever they have not settled."""
    upper = np.maximum(branch.y.searchsorted(readings), 1)
    below, above, floor = branch.x.take(upper - 1), branch.x.take(upper), branch.y.take(upper - 1)
    width = above - below
    x = below + (readings - floor) / (branch.y.take(upper) - floor) * width
    tolerance = EPSILON * (np.abs(x) + np.abs(width))
    for _ in range(NEWTON_STEPS):
        values, slopes = form.with_slope(x)
        x -= (step := (values - readings) / slopes)
    # Each step squares the error, so after one this short only rounding is left.
    settled = np.abs(step) <= SETTLED * np.abs(width) + tolerance
    settled &= np.abs(x - (below + above) / 2) <= np.abs(width) / 2 + tolerance
    if len(rest := (~settled).nonzero()[0]):
        x[rest] = _bisect(form, readings[rest], below[rest], above[rest])
    inside: Floats = x.clip(*sorted(branch.x[[0, -1]]))
    return inside


def _bisect(form: NewtonForm, readings: Floats, below: Floats, above: Floats) -> Floats:
    # A table's own point may be the answer, as at a turning point, where bisection is blind.
    above = np.where(form(below) >= readings, below, above)
    below = np.where(form(above) <= readings, above, below)
    for _ in range(BISECTIONS if (below != above).any() else 0):
        middle = below / 2 + above / 2
        short = form(middle) < readings
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    return above
