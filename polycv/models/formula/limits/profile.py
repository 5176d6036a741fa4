"""Profile limits: how far quantities can move before the least squares rise by a given cut.

A quantity is moved by one more row of data, which pulls it towards a target. Whatever that row's
weight, the minimum has the least squares of the real rows for the value that it reaches.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.models.formula.derived import Quantity
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula
from polycv.models.formula.limits.walk import Request, Station, Walk, walk
from polycv.models.formula.search.batch import Batch, column_dots
from polycv.models.formula.search.descent import descend_all
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.formula.search.separable import separate

# The place of a quantity, and 0 for its lower limit or 1 for its upper.
Key: TypeAlias = tuple[int, int]

# To miss the target by one step costs this number squared of cuts, so the miss is 0.1% of a step.
PULL = 30.0
# A descent stops when a step gains less than this share of the cut.
LEAST_GAIN = 1e-5
# It makes at most this many steps, as the next descent goes on from its end.
MAX_ITERATIONS = 15
# On more rows than this, descents are too dear to make from any but the best start.
MANY_ROWS = 1000


class Profiled(NamedTuple):
    """A `quantity` within `bounds`, whose limits are where the squares have risen by `reach**2`."""

    quantity: Quantity
    gradient: Floats
    reach: float
    bounds: Sequence[float]


class Profiles:
    """The profiles of some quantities of a `fit` to `data`, walked side by side."""

    def __init__(self, fit: Estimate, data: Dataset, wanted: Sequence[Profiled]) -> None:
        self.fit, self.wanted = fit, wanted
        self.problem = problem = Problem(fit.formula, data, fit.ranges, Budget())
        self.least_sse = problem.sse(best := fit.point[problem.is_free])
        # For the test of linearity, the new rows are weighted to be as large as the others.
        sizes = np.array([abs(each.quantity(fit.point)) or 1.0 for each in wanted]) / problem.unit
        sigma = np.append(np.ones(len(data)) if data.sigma is None else data.sigma, sizes)
        rows = Dataset(np.resize(data.x, len(sigma)), np.append(data.y, 0 * sizes), sigma)
        pulled = Problem(Formula(self._rows, fit.formula.names), rows, fit.ranges, Budget())
        self.separable, self.batch, _ = separate(pulled, best[None])

    def limits(self) -> Floats:
        """Return a row (lower, upper) for each quantity."""
        limits = np.empty((len(self.wanted), 2))
        is_lost = [np.isinf(self.fit.errors[each.gradient != 0]).any() for each in self.wanted]
        # A fit that ran away lies on a plateau, which no descent leaves. So the quantities that ran
        # away go first, and the points at their limits are further starts for the others.
        landmarks: list[Floats] = []
        for lost in (True, False):
            keys = [(i, side) for i in range(len(limits)) for side in (0, 1) if is_lost[i] == lost]
            walks, starts = {key: self._walk(key, lost) for key in keys}, tuple(landmarks)
            stations: dict[Key, Any] = dict.fromkeys(keys)
            while stations:
                requests = {}
                for (i, side), station in stations.items():
                    try:
                        requests[i, side] = walks[i, side].send(station)
                    except StopIteration as end:
                        limits[i, side] = end.value
                        if end.value != self.wanted[i].bounds[side]:
                            landmarks.append(station.point)
                stations = self._descend(requests, starts) if requests else {}
        return limits

    def _walk(self, key: Key, is_lost: bool) -> Walk:
        fit, (quantity, gradient, reach, bounds) = self.fit, self.wanted[key[0]]
        best, parts = Station(float(quantity(fit.point)), 0.0, fit.point), gradient @ fit.root
        error = float(np.hypot.reduce(parts, initial=0.0))
        step = abs(best.value) / 2 or 1.0 if is_lost or not error else reach * error
        return walk(best, np.nan_to_num(fit.root @ (parts / error) / error), step, bounds[key[1]])

    def _rows(self, rows: Floats, *point: Any) -> Floats:
        """Return the formula's values followed by the quantities, at one point or at many."""
        formula, x = self.fit.formula, self.problem.data.x
        values = np.empty(np.broadcast(rows, *point).shape)
        by_row = values[:, None] if rows.ndim == 1 else values
        if rows.ndim == 1:
            values[: x.shape[-1]] = formula(x, np.array(point))
        else:
            values[..., : x.shape[-1], :] = formula.broadcast(x[..., None], list(point))
        for row, each in enumerate(self.wanted, x.shape[-1]):
            by_row[..., row : row + 1, :] = each.quantity(point)
        return values

    def _descend(
        self, requests: dict[Key, Request], more: tuple[Floats, ...]
    ) -> dict[Key, Station]:
        """Answer each request with the lowest descent from its own starts and `more`."""
        problem, count, lanes = self.problem, len(self.problem.y), np.arange(len(requests))
        which = np.array([i for i, _ in requests])
        targets, steps = np.transpose([request[:2] for request in requests.values()])
        reaches = np.array([self.wanted[i].reach for i in which]) / problem.unit
        y, weights = np.zeros((2, len(self.batch.y), len(lanes)))
        y[:count], weights[:count] = problem.y[:, None], np.reshape(problem.weights, (-1, 1))
        weights[count + which, lanes] = pulls = PULL * reaches / steps
        y[count + which, lanes] = pulls * targets
        batch = attrs.evolve(self.batch, y=y, weights=weights)
        starts = np.array([own + more for *_, own in requests.values()])
        lowest = self._lowest(batch, problem.clip(starts[..., problem.is_free]), reaches.min() ** 2)

        stations = {}
        for lane, key in enumerate(requests):
            point, rise = problem.whole(lowest[lane]), problem.sse(lowest[lane]) - self.least_sse
            value = float(self.wanted[key[0]].quantity(point))
            is_reached = abs(value - targets[lane]) < steps[lane] / 2
            height = math.sqrt(max(rise, 0.0)) / reaches[lane] if is_reached else math.inf
            stations[key] = Station(value, height, point)
        return stations

    def _lowest(self, batch: Batch, starts: Floats, cut: float) -> Floats:
        """Return each curve's lowest point, from `starts` of shape (curves, tries, parameters)."""
        separable, (count, tries, _) = self.separable, starts.shape
        searched, members = np.vstack(list(starts)).T[~separable.linear], np.arange(count * tries)

        if len(batch.y) > MANY_ROWS:
            chunks = batch.chunks(members // tries)
            residuals = (separable.solve(part, searched[:, chunk])[1] for chunk, part in chunks)
            members = _best_of(count, np.hstack([column_dots(r, r) for r in residuals]))
        # The first start of each request follows power laws, and so descends in logarithms.
        geometric = np.tile(members % tries == 0, (len(searched), 1))
        stop = MAX_ITERATIONS, LEAST_GAIN * cut / (cut + self.least_sse)
        ends = descend_all(
            separable, batch, searched[:, members], members // tries, *stop, geometric
        )
        return ends.points.T[_best_of(count, ends.sse)]


def _best_of(groups: int, sse: Floats) -> Indexes:
    """Return the place of the lowest `sse` in each of some equal, consecutive groups."""
    table = np.fmin(sse, np.inf).reshape(groups, -1)
    return np.ravel_multi_index((np.arange(groups), table.argmin(axis=1)), table.shape)
