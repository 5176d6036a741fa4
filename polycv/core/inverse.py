"""From readings back to x: monotone branches, the solution on each, and its interval."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, EPSILON, ROUNDING, Flags, Floats, Indexes, blocks, subdivide
from polycv.core.lstsq.uncertainty import Linearised

# A solution has settled once a step is this share of its bracket, as the next would be rounding.
SETTLED = 1e-8
# Long arrays of readings get a table with this many even steps of y.
EVEN_STEPS = 4096
# This many bisections narrow a bracket by more than the 53 bits of a float.
BISECTIONS = 60
# A slope's difference steps by `SLOPE_STEP * |x|`, with |x| kept between the least gap and the
# range.
SLOPE_STEP = 1e-5
# Each stretch between marks is tabulated in this many steps, to bracket a reading narrowly.
TABLE_STEPS = 64
# An open end is followed out to this many doublings of the fitted range.
DOUBLINGS = 60
# Each closer look at a turning point cuts the stretch around it into this many steps.
ZOOM_STEPS = 32
# This many refinements locate a turning point to the rounding of x.
ZOOMS = 10
STATUSES = "ok", "below", "above", "ambiguous", "none", "missing", "<LOD", "<LOQ"
OK, BELOW, ABOVE, AMBIGUOUS, NONE, MISSING, UNDETECTED, UNQUANTIFIED = range(len(STATUSES))
# A separate function for each row. It takes a value for each of some rows, and their positions.
Misfit: TypeAlias = Callable[[Floats, Indexes | slice], Floats]

# The most steps of the secant method. Bisection takes over the rows that have not settled.
SECANT_STEPS = 12
# Tiny secant steps can be a stall, so a zero also needs |f| to be below this share of its start.
MAX_STALLED_SHARE = 1e-3
# An interval's end has settled once a secant step is below this share of the guessed distance.
EDGE_SETTLED = 1e-6
# An interval's end may not be the nearest one if its distance differs from the guess by this
# factor.
MAX_SECANT_STRAY = 2.0
# A scan for an interval's nearest end tries the distances `guess * SCAN_START * SCAN_FACTOR ** i`.
SCAN_START = 2.0**-3
# The ratio of one distance in the scan for an end to the one before: four to each doubling.
SCAN_FACTOR = 2.0**0.25
# An interval is unbounded if this many steps of the scan, out to 1e15 times the guess, find no end.
SCAN_STEPS = 212
# This many bisections place an interval's end to nine digits, between two distances of the scan.
SCAN_BISECTIONS = 28


class Invertible(Linearised, Protocol):
    """A curve of one x that can be read backwards."""

    @property
    def span(self) -> tuple[float, float]:
        """The fitted range of x."""

    def slope(self, x: Floats) -> Floats:
        """Return the derivatives at the 1-D `x`."""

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
    """Return the x in `branch` for each of `readings`, all of which it covers."""
    solve = _by_even_table if len(readings) > BLOCK else _by_own_table
    low, high = sorted((branch.x.item(0), branch.x.item(-1)))
    return solve(curve, branch, readings.clip(branch.y[0], branch.y[-1])).clip(low, high)


def _by_own_table(curve: Invertible, branch: Branch, readings: Floats) -> Floats:
    """Bracket each reading in the branch's table, and bisect wherever secants do not settle."""
    lower = np.maximum(branch.y.searchsorted(readings) - 1, 0)
    x = _refine(curve, (branch.x, branch.y), lower, readings)
    if len(rest := np.isnan(x).nonzero()[0]):
        readings, below, above = readings[rest], branch.x[lower[rest]], branch.x[lower[rest] + 1]
        # A table's own point may be the answer, as at a turning point, where bisection is blind.
        above = np.where(curve(below) >= readings, below, above)
        below = np.where(curve(above) <= readings, above, below)
        x[rest] = _bisect(lambda middle: curve(middle) < readings, below, above, BISECTIONS)
    return x


def _by_even_table(curve: Invertible, branch: Branch, readings: Floats) -> Floats:
    """Solve for evenly spaced y first. Dividing by their step is ten times as quick as a search."""
    levels, step = np.linspace(readings.min(), readings.max(), EVEN_STEPS + 1, retstep=True)
    table, x = (solve_branch(curve, branch, levels), levels), np.empty(len(readings))
    for block in blocks(len(x)):
        lower = ((readings[block] - levels[0]) / step).astype(np.intp).clip(0, EVEN_STEPS - 1)
        x[block] = _refine(curve, table, lower, readings[block])
    if len(rest := np.isnan(x).nonzero()[0]):
        x[rest] = _by_own_table(curve, branch, readings[rest])
    return x


def _refine(
    curve: Invertible, table: tuple[Floats, Floats], lower: Indexes, readings: Floats
) -> Floats:
    """Solve for `readings` between the entries `lower` and the next of a table (x, y), or NaN."""
    below, floor = (column.take(lower) for column in table)
    above, ceiling = (column[1:].take(lower) for column in table)
    shortfall, width = floor - readings, above - below
    guess = below + shortfall / (floor - ceiling) * width
    half, rounding = np.abs(width) / 2, EPSILON * np.abs(below)
    tolerance = SETTLED * np.minimum(half, curve.span[1] - curve.span[0]) + rounding
    # Where one end is vastly further in y, steps are tiny however wrong x is. The miss shows that.
    miss = MAX_STALLED_SHARE * np.minimum(-shortfall, ceiling - readings)
    points = below, shortfall, guess
    x = _by_secants(lambda x, rows: curve(x) - readings[rows], points, tolerance, miss)
    return np.where(np.abs(x - below - width / 2) <= half + rounding, x, np.nan)


def _by_secants(f: Misfit, points: Sequence[Floats], tolerance: Floats, miss: Floats) -> Floats:
    """Return the zeros of `f`, or NaN unless a step is within `tolerance` and `f` within `miss`.

    `points` are a first x, the value of `f` there, and a second x.
    """
    (near, near_value, now), zeros = points, np.empty(len(miss))
    rows: Indexes | slice = slice(None)
    for steps_left in reversed(range(SECANT_STEPS)):
        value = f(now, rows)
        step = value / (near_value - value) * (now - near)
        step[value == near_value] = 0.0
        near, near_value, now = now, value, now + step
        moving = np.count_nonzero(is_moving := np.abs(step) > tolerance[rows])
        # Picking out the rows that still move pays only once most have settled.
        if 2 * moving <= len(now) or not steps_left:
            zeros[rows] = np.where(~is_moving & (np.abs(value) <= miss[rows]), now, np.nan)
            if not moving:
                break
            rows = np.arange(len(zeros))[rows][is_moving]
            near, near_value, now = near[is_moving], near_value[is_moving], now[is_moving]
    return zeros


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

    def slope(self, x: Floats) -> Floats:
        return self.derivatives(x)[1]

    @np.errstate(all="ignore")
    def derivatives(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the values and the slopes, and a rough second derivative."""
        gaps = np.diff(self.marks)
        sizes = np.abs(x).clip(gaps.min(initial=1.0), gaps.sum() or 1.0)
        step = np.maximum(SLOPE_STEP * sizes, 4 * np.spacing(np.abs(x)))
        values, left, right = self(x), x - step, x + step
        before, after = (values - self(left)) / (x - left), (self(right) - values) / (right - x)
        # At the edge of the model's domain, one side must do.
        one_sided: Floats = np.where(np.isfinite(before), before, after)
        is_inside = np.isfinite(before + after)
        slopes = np.where(is_inside, (before + after) / 2, one_sided)
        return values, slopes, np.where(is_inside, (after - before) / step, 0.0)

    @np.errstate(all="ignore")
    def branches(self, low: float, high: float, readings: Floats) -> list[Branch]:
        first, last = self.span
        reaches = (last - first or 1.0) * 2.0 ** np.arange(-4, DOUBLINGS)
        marks = np.concatenate((self.marks, first - reaches, last + reaches, [low, high, 0.0]))
        x = subdivide(np.unique(marks[np.isfinite(marks)].clip(low, high)), TABLE_STEPS)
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
        if (rows := is_covered & is_single).any():
            x[rows] = solve_branch(curve, branch, readings[rows])
    status = np.array([NONE, OK, AMBIGUOUS], dtype=np.int8).take(solutions, mode="clip")
    status[np.isnan(readings)] = MISSING
    return x, status


def distance_to_edge(misfit: Misfit, guess: Floats) -> Floats:
    """Return the least positive distance at which each `misfit` reaches 1, or infinity.

    A misfit is 0 at distance 0, and would reach 1 at `guess` if the curve were straight.
    """
    zeros = np.zeros(len(guess))
    accuracy = EDGE_SETTLED * guess, zeros + MAX_STALLED_SHARE
    far = _by_secants(lambda d, rows: misfit(d, rows) - 1, (zeros, zeros - 1, guess), *accuracy)
    is_found = (far < MAX_SECANT_STRAY * guess) & (guess < MAX_SECANT_STRAY * far)
    if len(rest := np.flatnonzero(~is_found & (guess > 0))):
        far[rest] = scan_to_edge(misfit, guess[rest], rest)
    return np.where(guess > 0, far, guess)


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
