"""A formula and its data, as residuals that are counted each time they are evaluated."""

import math
from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, ceil_div, dot, read_only, thinned
from polycv.core.dataset import Dataset
from polycv.models.formula.formula import Formula

# The residuals' autocorrelation and periodogram are taken from at most this many rows.
MAX_ORDERED_ROWS = 4000
# The range of x is marked at this many of its quantiles.
MARKS = 17


class OutOfEvaluations(Exception):
    """The caller's limit on evaluations has been reached."""


@attrs.define
class Budget:
    """How many evaluations may be made, and how many have been."""

    limit: int | None = None
    spent: int = 0


class Problem:
    """The search for the free parameters. One whose range is a single value is held at it.

    Values and residuals are over sigma and in `unit`s, where their squares cannot overflow.
    `lowest` is the best point that has been evaluated, and `lowest_sse` its sum of squares.
    """

    def __init__(self, formula: Formula, data: Dataset, ranges: Floats, budget: Budget) -> None:
        extent = data.extent
        self.formula, self.data, self.ranges, self.budget = formula, data, ranges, budget
        self.is_free: Flags = ranges[:, 0] < ranges[:, 1]
        self.bounds: Floats = ranges[self.is_free]
        self.is_bounded = bool(np.isfinite(self.bounds).any())
        self.unit = extent.unit.item() / extent.least_sigma
        self.weights = 1 / (extent.unit.item() if data.sigma is None else data.sigma * self.unit)
        self.y: Floats = data.y[0] * self.weights
        self.lowest: Floats | None = None
        self.lowest_sse = math.inf
        self.first_column: Floats = data.x if data.x.ndim == 1 else data.x[0]
        self._x = formula.layout.lay_out(data.x)
        self._holds_any = len(self.bounds) < len(ranges)

    def on(self, data: Dataset) -> "Problem":
        """Return the same problem on other rows, with the same budget."""
        return Problem(self.formula, data, self.ranges, self.budget)

    def whole(self, point: Floats) -> Floats:
        """Return all the parameters, given the free ones."""
        if not self._holds_any:
            return point
        whole = self.ranges[:, 0].copy()
        whole[self.is_free] = point
        return whole

    def clip(self, point: Floats) -> Floats:
        """Return the nearest point within the bounds."""
        return point.clip(self.bounds[:, 0], self.bounds[:, 1]) if self.is_bounded else point

    def count(self, evaluations: int = 1) -> None:
        """Count evaluations, or refuse one. Under a limit they are made one at a time."""
        if self.budget.spent == self.budget.limit:
            raise OutOfEvaluations
        self.budget.spent += evaluations

    def values(self, point: Floats) -> Floats:
        """Return the model's values at the rows."""
        self.count()
        return self.formula.at(self._x, self.whole(point), len(self.y)) * self.weights

    def residuals(self, point: Floats) -> tuple[Floats, float]:
        """Return the model less y, and its sum of squares. If that is NaN, it is made infinite."""
        residuals = self.values(point)
        residuals -= self.y
        sse = dot(residuals, residuals)
        if sse < self.lowest_sse:
            self.lowest, self.lowest_sse = point.copy(), sse
        return residuals, sse if sse < math.inf else math.inf

    def sse(self, point: Floats) -> float:
        """Return the sum of squared residuals."""
        return self.residuals(point)[1]

    @cached_property
    def order(self) -> Indexes:
        """The rows, or evenly spaced ones of long data, in order of x or of its first column."""
        stride = ceil_div(len(self.y), MAX_ORDERED_ROWS)
        return self.first_column[::stride].argsort(kind="stable") * stride

    @cached_property
    def marks(self) -> Floats:
        """Distinct quantiles of x or of its first column, from the lowest to the highest."""
        x = self.first_column
        ends = x.item(x.argmin()), x.item(x.argmax())
        quantiles = x[self.order[thinned(len(self.order), MARKS)]]
        return read_only(np.array(sorted({*quantiles.tolist(), *ends})))

    @cached_property
    def sse_of_mean(self) -> float:
        """The sum of squared residuals about the weighted mean."""
        if self.data.sigma is None:
            residuals = self.y - self.y.sum() / len(self.y)
        else:
            weights = self.data.extent.least_sigma / self.data.sigma
            residuals = self.y - weights * (dot(weights, self.y) / dot(weights, weights))
        return dot(residuals, residuals)
