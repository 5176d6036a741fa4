"""The search for the highest point of a polynomial in a box of numbers and categories."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats

# Gives the heights of rows that are laid out (columns, points).
Height: TypeAlias = Callable[[Floats], Floats]

# The search starts from the middle, and from this many random points and as many random corners.
RANDOM_STARTS = 128
# Up to this many corners, with every mix of categories, are all tried.
MAX_CORNERS = 20_000
# A sweep tries this many values of each number, which resolves the turns of the default degrees.
GRID_STEPS = 33
# Sweeps stop at this count even if they still creep along a ridge, which the polish then follows.
MAX_SWEEPS = 10
# This many of the swept points are polished.
POLISHED = 16
# Slopes are central differences over this share of a range, which balances rounding and truncation.
SLOPE_STEP = 1e-5


@attrs.frozen(eq=False)
class Side:
    """The `values` that a sweep tries in one column. One that `is_continuous` has those between."""

    values: Floats
    is_continuous: bool = False

    @classmethod
    def between(cls, low: float, high: float) -> "Side":
        return cls(np.linspace(low, high, GRID_STEPS), True) if low < high else cls(np.array([low]))

    @property
    def ends(self) -> Floats:
        return self.values[[0, -1]] if self.is_continuous else self.values

    @property
    def middle(self) -> float:
        """The middle of a range, or else the first value."""
        return self.values.item(len(self.values) // 2 if self.is_continuous else 0)


def highest_point(height: Height, sides: Sequence[Side]) -> Floats:
    """Sweep many starts along each column in turn, and polish the best with L-BFGS-B."""
    starts = _starts(height, sides)
    spread = float(np.ptp(height(starts))) or 1.0

    def scaled(rows: Floats) -> Floats:
        return height(rows) / spread

    points = _sweep(scaled, sides, starts)
    # A polished point may favour other categories, so there is a second round.
    for count in POLISHED, 1:
        best = points.T[np.argsort(-scaled(points), kind="stable")[:count]]
        points = np.array([_polish(scaled, sides, point) for point in best]).T
        points = _sweep(scaled, sides, points)
    point: Floats = points[:, scaled(points).argmax()]
    for column, side in enumerate(sides):  # a column that makes no difference goes to its middle
        moved = point.copy()
        moved[column] = side.middle
        before, after = scaled(np.column_stack((point, moved)))
        point = moved if after >= before - ROUNDING else point
    return point


def _starts(height: Height, sides: Sequence[Side]) -> Floats:
    random = np.random.default_rng(0)
    middle = np.array([[side.middle] for side in sides])
    inner = np.array([random.choice(side.values, RANDOM_STARTS) for side in sides])
    corners = np.array([random.choice(side.ends, RANDOM_STARTS) for side in sides])
    if math.prod(len(side.ends) for side in sides) <= MAX_CORNERS:
        corners = np.array(list(product(*(side.ends for side in sides)))).T
        corners = corners[:, np.argsort(-height(corners))[:RANDOM_STARTS]]
    return np.hstack((middle, inner, corners))


def _sweep(height: Height, sides: Sequence[Side], points: Floats) -> Floats:
    """Move each point to its best value of each column in turn, until none moves."""
    for _ in range(MAX_SWEEPS):
        has_moved = False
        for column, side in enumerate(sides):
            points = np.unique(points, axis=1)
            trials = points.repeat(len(side.values), axis=1)
            trials[column] = np.tile(side.values, points.shape[1])
            heights = height(trials).reshape(points.shape[1], -1)
            gains = heights.max(axis=1) > height(points) + ROUNDING
            points[column, gains] = side.values[heights.argmax(axis=1)[gains]]
            has_moved |= bool(gains.any())
        if not has_moved:
            break
    return np.unique(points, axis=1)


def _polish(height: Height, sides: Sequence[Side], point: Floats) -> Floats:
    """Climb from `point` along the continuous columns, each as a share of its range."""
    from scipy.optimize import minimize  # slow to import, and not needed until now

    free = [column for column, side in enumerate(sides) if side.is_continuous]
    if not free:
        return point
    low, high = np.array([sides[column].ends for column in free]).T[..., None]
    steps = SLOPE_STEP * np.eye(len(free))
    offsets = np.hstack((np.zeros((len(free), 1)), steps, -steps))

    def rows_at(shares: Floats) -> Floats:
        rows = point[:, None].repeat(shares.shape[1], axis=1)
        rows[free] = np.where(shares == 1, high, low + shares * (high - low))
        return rows

    def depth_and_slopes(shares: Floats) -> tuple[float, Floats]:
        depths = -height(rows_at(shares[:, None] + offsets))
        ahead, behind = depths[1:].reshape(2, -1)
        return depths[0], (ahead - behind) / (2 * SLOPE_STEP)

    start = ((point[free, None] - low) / (high - low)).ravel()
    found = minimize(
        depth_and_slopes,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, 1)] * len(free),
        tol=ROUNDING,
    )
    return rows_at(found.x[:, None]).ravel()
