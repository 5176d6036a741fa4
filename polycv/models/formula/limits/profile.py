"""Profile limits: how far quantities can move before the least squares rise by a given cut.

A quantity is moved by one more row of data, which pulls it towards a target. Whatever that row's
weight, the minimum has the least squares of the real rows for the value that it reaches.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.distance.nearest import Feet, Projector
from polycv.core.noise.counts import Counts
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula
from polycv.models.formula.limits.quantity import Quantity
from polycv.models.formula.limits.walk import Request, Station, Walk, walk_to_limit
from polycv.models.formula.search.batch import Batch
from polycv.models.formula.search.descent import descend_all
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.formula.search.separable import separate

# To miss the target by one step costs this number squared of cuts, so the miss is 0.1% of a step.
PULL = 30.0
# A descent stops when a step gains less than this share of the cut.
LEAST_GAIN = 1e-5
# It makes at most this many steps, as the next descent goes on from its end.
MAX_ITERATIONS = 15
# On more rows than this, descents are too dear to make from any but the first start.
MANY_ROWS = 1000

# The place of a quantity, and 0 for its lower limit or 1 for its upper.
Key: TypeAlias = tuple[int, int]


class Profiled(NamedTuple):
    """A `quantity` within `bounds`, whose limits are where the squares have risen by `reach**2`."""

    quantity: Quantity
    gradient: Floats
    reach: float
    bounds: Sequence[float]


class Profiles:
    """The profiles of some quantities of a `fit` to `data`, walked side by side.

    With `counts`, the squares are those of the deviance residuals. Where x has errors too,
    they are those of the distances, and the points find their feet again on every curve.
    """

    def __init__(
        self, fit: Estimate, data: Dataset, counts: Counts | None, wanted: Sequence[Profiled]
    ) -> None:
        self.fit, self.counts, self.wanted = fit, counts, wanted
        if counts is not None:
            data = attrs.evolve(data, sigma=None)
        self.problem = Problem(fit.formula, data, fit.ranges, Budget())
        self.projector = None if fit.feet is None else Projector(fit.feet.data)
        self.least_sse = self._sse(fit.point)
        self.separable, self.batch = separate(self._pulled(), fit.point[self.problem.is_free])

    def limits(self) -> Floats:
        """Return a row (lower, upper) for each quantity."""
        limits = np.array([each.bounds for each in self.wanted], dtype=float)
        # A fit that ran away lies on a plateau, which no descent leaves. So the quantities that ran
        # away go first, and the points at their limits are further starts for the others.
        landmarks: list[Floats] = []
        for is_lost in (True, False):
            walks = {
                (i, side): self._walk(each, side)
                for i, each in enumerate(self.wanted)
                for side in (0, 1)
                if self._is_lost(each) == is_lost
            }
            for key, (limit, point) in self._follow(walks, tuple(landmarks)).items():
                if limit != limits[key]:
                    landmarks.append(point)
                limits[key] = limit
        return limits

    def _is_lost(self, wanted: Profiled) -> bool:
        return bool(np.isinf(self.fit.errors[wanted.gradient != 0]).any())

    def _walk(self, wanted: Profiled, side: int) -> Walk:
        fit = self.fit
        best = Station(float(wanted.quantity(fit.point)), 0.0, fit.point)
        parts = wanted.gradient @ fit.root
        error = float(np.hypot.reduce(parts, initial=0.0))
        if error and not self._is_lost(wanted):
            step = wanted.reach * error
        else:
            step = abs(best.value) / 2 or 1.0
        tangent = np.nan_to_num(fit.root @ (parts / error) / error)
        return walk_to_limit(best, tangent, step, wanted.bounds[side])

    def _follow(
        self, walks: dict[Key, Walk], landmarks: tuple[Floats, ...]
    ) -> dict[Key, tuple[float, Floats]]:
        """Return the limit of each walk that leaves the estimate, and its last point."""
        requests, ends = {}, {}
        for key, walk in walks.items():
            with suppress(StopIteration):  # the estimate is on its bound
                requests[key] = next(walk)
        while requests:
            for key, station in self._descend(requests, landmarks).items():
                try:
                    requests[key] = walks[key].send(station)
                except StopIteration as end:
                    ends[key] = end.value, station.point
                    del requests[key]
        return ends

    def _pulled(self) -> Problem:
        """Return the problem with one more row for each quantity."""
        fit, data = self.fit, self.problem.data
        # For the test of linearity, the new rows are weighted to be as large as the others.
        sizes = np.array([abs(each.quantity(fit.point)) or 1.0 for each in self.wanted])
        sigma = np.ones(len(data)) if data.sigma is None else data.sigma
        sigma = np.append(sigma, sizes / self.problem.unit)
        y = np.append(data.y, np.zeros(len(sizes)))
        rows = Dataset(np.resize(data.x, len(y)), y, sigma)
        return Problem(Formula(self._rows, fit.formula.names), rows, fit.ranges, Budget())

    def _rows(self, rows: Floats, *point: Any) -> Floats:
        """Return the formula's values followed by the quantities, at one point or at many."""
        formula, x = self.fit.formula, self.problem.data.x
        count = x.shape[-1]
        values = np.empty(np.broadcast(rows, *point).shape)
        by_row = values[:, None] if rows.ndim == 1 else values
        fitted = by_row[..., :count, :]
        if self.projector is not None:
            parameters = np.broadcast_arrays(*point, fitted[..., :1, :])[:-1]
            for *first, _, last in np.ndindex(parameters[0].shape):
                one = np.array([each[*first, 0, last] for each in parameters])
                fitted[*first, :, last] = self._values_by_distance(one)
        elif rows.ndim == 1:
            fitted[:, 0] = formula(x, np.array(point))
        else:
            fitted[...] = formula.broadcast(x[..., None], list(point))
        if self.counts is not None:
            fitted[...] = self.counts.observed[:, None] - self.counts.deviance_residuals(fitted)
        for row, each in enumerate(self.wanted, count):
            by_row[..., row : row + 1, :] = each.quantity(point)
        return values

    def _feet(self, point: Floats) -> Feet:
        assert self.projector is not None
        assert self.fit.feet is not None
        return self.projector.feet(attrs.evolve(self.fit, point=point), self.fit.feet.x)

    def _values_by_distance(self, point: Floats) -> Floats:
        """Return values whose residuals over sigma are the distances to the curve of `point`."""
        data = self.problem.data
        assert data.sigma is not None
        values: Floats = data.y[0] - self._feet(point).distances * data.sigma
        return values

    def _sse(self, point: Floats) -> float:
        """Return the squares of the real rows, in the problem's units, or else infinity."""
        problem = self.problem
        if self.projector is not None:
            return self._feet(point).squares(problem.unit)
        if self.counts is None:
            return problem.sse(point[problem.is_free])
        deviance = self.counts.deviances(problem.formula(problem.data.x, point)).sum()
        return float(np.fmin(deviance / problem.unit**2, np.inf))

    def _aimed(self, requests: dict[Key, Request]) -> Batch:
        """Return a member for each request, in which only the row of its own quantity pulls."""
        problem, count = self.problem, len(self.problem.y)
        y, weights = np.zeros((2, len(self.batch.y), len(requests)))
        y[:count] = problem.y[:, None]
        weights[:count] = np.reshape(problem.weights, (-1, 1))
        for member, ((i, _), request) in enumerate(requests.items()):
            pull = np.divide(PULL * self.wanted[i].reach / problem.unit, request.step)
            weights[count + i, member] = pull
            y[count + i, member] = pull * request.target
        return attrs.evolve(self.batch, y=y, weights=weights)

    def _descend(
        self, requests: dict[Key, Request], landmarks: tuple[Floats, ...]
    ) -> dict[Key, Station]:
        """Answer each request with the lowest descent from its own starts and the `landmarks`."""
        problem = self.problem
        starts = np.array([request.starts + landmarks for request in requests.values()])
        if len(problem.y) > MANY_ROWS:
            starts = starts[:, :1]
        count, tries, _ = starts.shape
        owners, turns = np.divmod(np.arange(count * tries), tries)
        searched = problem.clip(starts[owners, turns][:, problem.is_free]).T[~self.separable.linear]
        # The first start of each request follows power laws, and so descends in logarithms.
        geometric = np.tile(turns == 0, (len(searched), 1))
        cut = (min(self.wanted[i].reach for i, _ in requests) / problem.unit) ** 2
        tolerance = LEAST_GAIN * cut / (cut + self.least_sse)
        batch = self._aimed(requests).take(owners)
        ends = descend_all(self.separable, batch, searched, MAX_ITERATIONS, tolerance, geometric)
        winners = ends.sse.reshape(count, tries).argmin(axis=1)
        lowest = ends.points.T.reshape(count, tries, -1)[np.arange(count), winners]
        return {
            key: self._station(self.wanted[key[0]], request, problem.whole(point))
            for (key, request), point in zip(requests.items(), lowest, strict=True)
        }

    def _station(self, wanted: Profiled, request: Request, point: Floats) -> Station:
        value = float(wanted.quantity(point))
        if not abs(value - request.target) < request.step / 2:
            return Station(value, math.inf, point)  # the target is out of the quantity's reach
        rise = max(self._sse(point) - self.least_sse, 0.0)
        return Station(value, math.sqrt(rise) * self.problem.unit / wanted.reach, point)
