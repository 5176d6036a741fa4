"""From readings back to x: monotone branches, the solution on each, and its interval."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal, Protocol, TypeAlias, get_args

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, ROUNDING, Flags, Floats, Indexes, blocks, subdivide
from polycv.core.lstsq.uncertainty import Linearised

# From so narrow a bracket, Newton's method nearly always settles in this many steps.
NEWTON_STEPS = 3
# It has settled once a step is this share of the bracket, since the next would square that.
SETTLED = 1e-8
# This many bisections use up the 53 bits of a float.
BISECTIONS = 60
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
Status: TypeAlias = Literal["ok", "below", "above", "ambiguous", "none", "missing"]
STATUSES: tuple[Status, ...] = get_args(Status)
OK, BELOW, ABOVE, AMBIGUOUS, NONE, MISSING = range(len(STATUSES))
# Maps distances from some solutions, and their positions, to how far out of bounds those x are.
Misfit: TypeAlias = Callable[[Floats, Indexes | slice], Floats]

# The secant method gets this many steps to find the end of an interval.
SECANT_STEPS = 12
# It has found it once a step is below this share of the distance, as the next would be far less.
SECANT_SETTLED = 1e-6
# The misfit must then be this close to 1, or the method has only stalled.
MAX_EDGE_MISFIT = 1e-3
# An end further than this factor from the first guess may not be the nearest one.
MAX_SECANT_STRAY = 2.0
# A scan for the nearest end starts at this share of the first guess.
SCAN_START = 2.0**-3
# It goes out by this factor at a time.
SCAN_FACTOR = 2.0**0.25
# An interval with no end in this many steps, or 1e15 times the guess, is unbounded.
SCAN_STEPS = 212
# This many bisections then place the end to nine digits.
SCAN_BISECTIONS = 28


class Invertible(Linearised, Protocol):
    """A curve of one x that can be read backwards."""

    @property
    def span(self) -> tuple[float, float]:
        """The fitted range of x."""

    def with_slope(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the values and the derivatives at the 1-D `x`."""

    def branches(self, low: float, high: float, readings: Floats) -> list["Branch"]:
        """Cut `low..high`, whose ends may be infinite, into branches in order of x."""


@attrs.frozen(eq=False)
class Branch:
    """A table of a monotone stretch, in order of rising `y`. It answers from `least` to `most`."""

    x: Floats
    y: Floats
    least: float
    most: float

    @property
    def rises(self) -> bool:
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
    table_x = subdivide(points, steps)
    table_y = curve(table_x)
    rises = np.diff(table_y[::steps])
    (moving,) = (np.abs(rises) > np.maximum(slack[1:], slack[:-1])).nonzero()
    reversals = moving[1:][np.diff(np.sign(rises[moving])) != 0]
    branches = []
    for first, last in pairwise([0, *reversals, len(points) - 1]):
        own = slice(first * steps, last * steps + 1)
        x, y = table_x[own], table_y[own]
        sign = 1 if y[-1] >= y[0] else -1
        # A reading at a turning point has one solution, which belongs to the branch before.
        start = y[0] + sign * slack[first] * (1 if first else -1)
        stop = y[-1] + sign * slack[last]
        rising = np.maximum.accumulate(y[::sign])
        branches.append(Branch(x[::sign], rising, *(start, stop)[::sign]))
    return branches


def solve_branch(curve: Invertible, branch: Branch, readings: Floats) -> Floats:
    """Return the x in `branch` for each of `readings`, all of which it covers.

    Interpolate in the table and take Newton steps. Bisect wherever they have not settled.
    """
    readings = readings.clip(branch.y[0], branch.y[-1])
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
        readings, below, above = readings[rest], below[rest], above[rest]
        # A table's own point may be the answer, as at a turning point, where bisection is blind.
        above = np.where(curve(below) >= readings, below, above)
        below = np.where(curve(above) <= readings, above, below)
        x[rest] = _bisect(lambda middle: curve(middle) < readings, below, above, BISECTIONS)
    inside: Floats = x.clip(*sorted(branch.x[[0, -1]]))
    return inside


def _bisect(holds: Callable[[Floats], Flags], inner: Floats, outer: Floats, steps: int) -> Floats:
    """Return where a test that `holds` at `inner` first fails, on the way to `outer`."""
    for _ in range(steps if (inner != outer).any() else 0):
        middle = inner / 2 + outer / 2
        is_inside = holds(middle)
        inner, outer = np.where(is_inside, middle, inner), np.where(is_inside, outer, middle)
    return outer


class Sampled:
    """Makes a function of one x invertible. `marks` span its data, and crowd where that does."""

    __slots__ = ()
    marks: Floats

    def __call__(self, x: Floats) -> Floats:
        raise NotImplementedError

    @property
    def span(self) -> tuple[float, float]:
        return self.marks.item(0), self.marks.item(-1)

    @np.errstate(all="ignore")
    def with_slope(self, x: Floats) -> tuple[Floats, Floats]:
        gaps = np.diff(self.marks)
        sizes = np.abs(x).clip(gaps.min(initial=1.0), gaps.sum() or 1.0)
        step = np.maximum(SLOPE_STEP * sizes, 4 * np.spacing(np.abs(x)))
        values, left, right = self(x), x - step, x + step
        before, after = (values - self(left)) / (x - left), (self(right) - values) / (right - x)
        # At the edge of the model's domain, one side must do.
        one_sided = np.where(np.isfinite(before), before, after)
        return values, np.where(np.isfinite(before + after), (before + after) / 2, one_sided)

    @np.errstate(all="ignore")
    def branches(self, low: float, high: float, readings: Floats) -> list[Branch]:
        first, last = self.span
        reaches = (last - first or 1.0) * 2.0 ** np.arange(-4, DOUBLINGS)
        marks = np.concatenate((self.marks, first - reaches, last + reaches, [low, high, 0.0]))
        x = subdivide(np.unique(marks[np.isfinite(marks)].clip(low, high)), STEPS)
        x = x[np.isfinite(self(x))]
        if len(x) < 2:
            return []
        x = np.union1d(x, self._turning_points(x))
        x = x[np.isfinite(self(x))]
        branches = branches_through(self, x, ROUNDING * np.abs(self(x)), steps=1)
        # What lies between the two sides of a pole is no part of the curve.
        wide = [b for b in branches if np.ptp(b.x) > math.sqrt(EPSILON) * np.abs(b.x).max()]
        return wide if len(branches) > 1 else branches

    def _turning_points(self, x: Floats) -> Floats:
        """Zoom in on each peak and trough that the ascending samples `x` show."""
        y = self(x)
        rises = np.diff(y)
        (moving,) = (np.abs(rises) > ROUNDING * np.abs(y[1:])).nonzero()
        signs = np.sign(rises[moving])
        (turns,) = np.diff(signs).nonzero()
        low, high = x[moving[turns]], x[moving[turns + 1] + 1]
        best = low
        for _ in range(ZOOMS if len(turns) else 0):
            grid = np.linspace(low, high, ZOOM_STEPS + 1)
            heights = signs[turns] * self(grid.ravel()).reshape(grid.shape)
            peaks = np.where(np.isfinite(heights), heights, -np.inf).argmax(axis=0)
            around = np.clip([peaks - 1, peaks, peaks + 1], 0, ZOOM_STEPS)
            low, best, high = np.take_along_axis(grid, around, axis=0)
        return best


def solve_readings(
    curve: Invertible, branches: Sequence[Branch], readings: Floats
) -> tuple[Floats, Indexes]:
    """Return each reading's one solution, or else NaN, and its place in `STATUSES`."""
    covered = [branch.covers(readings) for branch in branches]
    solutions = sum(covered, np.zeros(len(readings), np.int16))
    x, is_single = np.full(len(readings), np.nan), solutions == 1
    for branch, is_covered in zip(branches, covered, strict=True):
        rows = np.flatnonzero(is_covered & is_single)
        for block in blocks(len(rows)):
            x[rows[block]] = solve_branch(curve, branch, readings[rows[block]])
    status = np.array([NONE, OK, AMBIGUOUS], dtype=np.int8).take(solutions, mode="clip")
    status[np.isnan(readings)] = MISSING
    return x, status


def distance_to_edge(misfit: Misfit, guess: Floats) -> Floats:
    """Return the least positive distance at which each `misfit` reaches 1, or infinity.

    A misfit is 0 at distance 0, and would reach 1 at `guess` if the curve were straight.
    """
    far = np.full(len(guess), np.nan)
    for block in blocks(len(guess)):
        _by_secants(misfit, guess, block, far)
    is_found = (far < MAX_SECANT_STRAY * guess) & (guess < MAX_SECANT_STRAY * far)
    rest = np.flatnonzero(~is_found & (guess > 0))
    for block in blocks(len(rest)):
        far[rest[block]] = scan_to_edge(misfit, guess[rest[block]], rest[block])
    return np.where(guess > 0, far, guess)


def _by_secants(misfit: Misfit, guess: Floats, block: slice, out: Floats) -> None:
    """Write to `out` the distances in `block` for which the secant method converges."""
    rows, now = np.arange(block.start, block.stop), guess[block]
    near, near_misfit = np.zeros((2, len(rows)))
    for steps_left in reversed(range(SECANT_STEPS)):
        now_misfit = misfit(now, block if len(rows) == block.stop - block.start else rows)
        step = (1 - now_misfit) * (now - near) / (now_misfit - near_misfit)
        step[now_misfit == near_misfit] = 0.0
        near, near_misfit, now = now, now_misfit, now + step
        is_moving = np.abs(step) > SECANT_SETTLED * now
        # Picking out the rows that still move pays only once most have settled.
        if 2 * np.count_nonzero(is_moving) <= len(rows) or not steps_left:
            is_found = ~is_moving & (np.abs(now_misfit - 1) < MAX_EDGE_MISFIT)
            out[rows] = np.where(is_found, now, np.nan)
            if not len(rows := rows[is_moving]):
                return
            near, near_misfit, now = near[is_moving], near_misfit[is_moving], now[is_moving]


def scan_to_edge(misfit: Misfit, guess: Floats, rows: Indexes) -> Floats:
    """Return the distance at which `misfit` reaches 1 for `rows`, by bracketing and bisection."""
    inner, outer = np.zeros(len(rows)), guess * SCAN_START
    pending = np.arange(len(rows))
    for _ in range(SCAN_STEPS):
        pending = pending[misfit(outer[pending], rows[pending]) < 1]
        if not len(pending):
            break
        inner[pending] = outer[pending]
        outer[pending] *= SCAN_FACTOR
    edge = _bisect(lambda middle: misfit(middle, rows) < 1, inner, outer, SCAN_BISECTIONS)
    edge[pending] = np.inf
    return edge
