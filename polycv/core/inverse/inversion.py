"""From readings back to x: each reading's one solution, and the interval around it."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeAlias, get_args

import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.inverse.branches import Branch, Sloped, solve_branch

Status: TypeAlias = Literal["ok", "below", "above", "ambiguous", "none", "missing"]
STATUSES: tuple[Status, ...] = get_args(Status)
OK, BELOW, ABOVE, AMBIGUOUS, NONE, MISSING = range(len(STATUSES))
# Maps distances from some solutions, and their positions, to how far out of bounds those x are.
Misfit: TypeAlias = Callable[[Floats, Indexes | slice], Floats]

# A branch at an end of the range is calibrated if it spans this share of the widest one's y.
MAIN_BRANCH_SHARE = 0.5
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


class Invertible(Sloped, Protocol):
    """A curve of one x that can be read backwards."""

    @property
    def span(self) -> tuple[float, float]:
        """The fitted range of x."""

    def branches(self, low: float, high: float, readings: Floats) -> list[Branch]:
        """Cut `low..high`, whose ends may be infinite, into branches in order of x."""


def solve_readings(
    curve: Sloped, branches: Sequence[Branch], readings: Floats
) -> tuple[Floats, Indexes]:
    """Return each reading's one solution, or else NaN, and its place in `STATUSES`."""
    covered = [branch.covers(readings) for branch in branches]
    solutions = np.add.reduce(covered, dtype=np.int16) if covered else np.zeros(len(readings), int)
    x, is_single = np.full(len(readings), np.nan), solutions == 1
    for branch, rows in zip(branches, covered, strict=True):
        rows &= is_single
        x[rows] = solve_branch(curve, branch, readings[rows])
    status = np.array([NONE, OK, AMBIGUOUS], dtype=np.int8).take(solutions, mode="clip")
    status[np.isnan(readings)] = MISSING
    return x, status


def extrapolate(
    curve: Invertible,
    branches: Sequence[Branch],
    ends: tuple[float, float],
    domain: tuple[float, float],
    readings: Floats,
) -> tuple[Floats, Indexes]:
    """Solve finite `readings` where the calibrated `branches` go on beyond their `ends`."""
    onward = []
    widest = max((np.ptp(branch.y) for branch in branches), default=0.0)
    for side, low, high in ((0, domain[0], ends[0]), (-1, ends[1], domain[1])):
        if branches and low < high and np.ptp(branches[side].y) >= MAIN_BRANCH_SHARE * widest:
            beyond = curve.branches(low, high, readings)
            adjoining = beyond[-1:] if side == 0 else beyond[:1]
            onward += [branch for branch in adjoining if branch.rises == branches[side].rises]
    x, status = solve_readings(curve, onward, readings)
    status[status == OK] = np.where(x[status == OK] <= ends[0], BELOW, ABOVE)
    return x, status


@np.errstate(all="ignore")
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
    for _ in range(SECANT_STEPS):
        now_misfit = misfit(now, block if len(rows) == block.stop - block.start else rows)
        step = (1 - now_misfit) * (now - near) / (now_misfit - near_misfit)
        step[now_misfit == near_misfit] = 0.0
        near, near_misfit, now = now, now_misfit, now + step
        is_moving = np.abs(step) > SECANT_SETTLED * now
        # Picking out the rows that still move pays only once most have settled.
        if 2 * np.count_nonzero(is_moving) <= len(rows):
            is_found = ~is_moving & (np.abs(now_misfit - 1) < MAX_EDGE_MISFIT)
            out[rows] = np.where(is_found, now, np.nan)
            if not len(rows := rows[is_moving]):
                return
            near, near_misfit, now = near[is_moving], near_misfit[is_moving], now[is_moving]


@np.errstate(all="ignore")
def scan_to_edge(misfit: Misfit, guess: Floats, rows: Indexes) -> Floats:
    """Return the distance at which `misfit` reaches 1 for `rows`, by bracketing and bisection."""
    inner, outer = np.zeros(len(rows)), np.full(len(rows), np.inf)
    distance, pending = guess * SCAN_START, np.arange(len(rows))
    for _ in range(SCAN_STEPS):
        is_inside = misfit(distance[pending], rows[pending]) < 1
        outer[pending[~is_inside]] = distance[pending[~is_inside]]
        if not len(pending := pending[is_inside]):
            break
        inner[pending] = distance[pending]
        distance *= SCAN_FACTOR
    (ended,) = np.isfinite(outer).nonzero()
    for _ in range(SCAN_BISECTIONS if len(ended) else 0):
        middle = inner[ended] / 2 + outer[ended] / 2
        is_inside = misfit(middle, rows[ended]) < 1
        inner[ended[is_inside]], outer[ended[~is_inside]] = middle[is_inside], middle[~is_inside]
    return outer
