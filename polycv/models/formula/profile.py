"""Profile limits: how far quantities can move before the least squares rise by a given cut.

A quantity is moved by one more row of data, which pulls it towards a target. Whatever that row's
weight, the minimum has the least squares of the real rows for the value that it reaches.
"""

import math
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.models.formula.derived import Quantity
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula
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
# A limit is found once the next step is below this share of its size and of its distance.
TOLERANCE = 1e-3
# A walk asks for at most this many stations.
MAX_STATIONS = 60
# Heights closer than this are alike to the descents, so a profile below it is flat.
FLAT = 1e-2
# A step changes the distance or the value by at most this factor, or by its cube if flat.
GROWTH = 10.0
# A flat profile may rise later, as after a run towards zero, so is followed this many times as far.
FARTHEST = 1e24


class Station(NamedTuple):
    """The best `point` at a `value` of the quantity. Its squares have risen by `height**2` cuts."""

    value: float
    height: float
    point: Floats


# A walk asks for the station at a target, to a small share of a step, by descents from some starts.
Request: TypeAlias = tuple[float, float, tuple[Floats, ...]]
Walk: TypeAlias = Generator[Request, Station, float]
# The place of a quantity, and 0 for its lower limit or 1 for its upper.
Key: TypeAlias = tuple[int, int]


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
        self.separable, self.batch = separate(pulled, best[None])

    def limits(self) -> Floats:
        """Return a row (lower, upper) for each quantity."""
        limits = np.empty((len(self.wanted), 2))
        is_lost = [np.isinf(self.fit.errors[each.gradient != 0]).any() for each in self.wanted]
        # A fit that ran away lies on a plateau, which no descent leaves. So the quantities that ran
        # away go first, and the points at their limits are further starts for the others.
        landmarks: list[Floats] = []
        for lost in (True, False):
            keys = [(i, side) for i in range(len(limits)) for side in (0, 1) if is_lost[i] == lost]
            walks, starts = {key: self._start(key, lost) for key in keys}, tuple(landmarks)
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

    def _start(self, key: Key, is_lost: bool) -> Walk:
        fit, (quantity, gradient, reach, bounds) = self.fit, self.wanted[key[0]]
        best, parts = Station(float(quantity(fit.point)), 0.0, fit.point), gradient @ fit.root
        error = float(np.hypot.reduce(parts, initial=0.0))
        step = abs(best.value) / 2 or 1.0 if is_lost or not error else reach * error
        return _walk(best, np.nan_to_num(fit.root @ (parts / error) / error), step, bounds[key[1]])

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

        tried = slice(1 if count > MANY_ROWS else None)
        starts = np.array([start for *_, own in requests.values() for start in (own + more)[tried]])
        searched = problem.clip(starts[:, problem.is_free]).T[~self.separable.linear]
        tries, cut = len(starts) // len(lanes), reaches.min() ** 2
        # The first start of each request follows power laws, and so descends in logarithms.
        geometric = np.tile(np.arange(len(starts)) % tries == 0, (len(searched), 1))
        stop = MAX_ITERATIONS, LEAST_GAIN * cut / (cut + self.least_sse)
        ends = descend_all(
            self.separable, batch.take(lanes.repeat(tries)), searched, *stop, geometric
        )
        lowest = ends.points.T[lanes * tries + ends.sse.reshape(-1, tries).argmin(axis=1)]

        stations = {}
        for lane, key in enumerate(requests):
            point, rise = problem.whole(lowest[lane]), problem.sse(lowest[lane]) - self.least_sse
            value = float(self.wanted[key[0]].quantity(point))
            is_reached = abs(value - targets[lane]) < steps[lane] / 2
            height = math.sqrt(max(rise, 0.0)) / reaches[lane] if is_reached else math.inf
            stations[key] = Station(value, height, point)
        return stations


def _walk(best: Station, tangent: Floats, step: float, bound: float) -> Walk:
    """Return the limit between `best` and `bound`: go outwards, and then close in by secants.

    The first `step` is Wald's. `tangent` is the parameters' slope in the quantity.
    """
    if best.value == bound:
        return bound
    side, size = math.copysign(1.0, bound - best.value), abs(best.value) or step
    nearer, back = min if side > 0 else max, -side * TOLERANCE * min(step, size)
    behind, inside = Station(best.value + back, 0.0, best.point + back * tangent), best
    latest, target, outside = best, best.value + side * step, None
    for _ in range(MAX_STATIONS):
        if nearer(target, bound) == bound:  # aim just past it, so as to land on it
            target = bound + (bound - inside.value) * TOLERANCE
        scale, gap = min(abs(target - best.value), abs(target)), abs(target - inside.value)
        # Only stations within the limit lead the way, as those beyond may lie in another basin.
        starts, last = (*_extrapolations(behind, inside, target), latest.point), latest
        latest = yield target, max(gap, FLAT * scale), starts
        secant = _crossing(last, latest)
        if abs(latest.height - 1) < FLAT and abs(secant - latest.value) < TOLERANCE * scale:
            return nearer(secant, bound)
        if latest.height < 1:
            behind, inside, outside = inside, latest, None if target == outside else outside
        elif gap < TOLERANCE * scale:
            break
        else:
            outside = nearer(target, bound)
        if abs(inside.value - bound) <= size / FARTHEST or _has_no_end(best, behind, inside, size):
            return bound

        growth = GROWTH**3 if inside.height < FLAT and inside is not best else GROWTH
        end = best.value + growth * (inside.value - best.value) if outside is None else outside
        # If the path so far leads past a near `outside`, the descent to there may have strayed.
        is_doubted = inside is latest and abs(end - inside.value) < scale / GROWTH
        if side * inside.value < side * secant < side * end:
            target = secant
        else:
            target = end if outside is None or is_doubted else _between(inside.value, outside)
        # A profile that rises as a power of the value may do so for many decades before zero.
        is_power = inside.height < FLAT or 2 * behind.height < inside.height < 1 / 2
        if is_power and target * inside.value <= 0 and abs(inside.value) > size / FARTHEST:
            target = inside.value / growth
    # The profile jumps. Far out, that is where the formula's arithmetic fails, and no limit.
    return bound if outside is None or abs(target) > GROWTH * size else nearer(target, bound)


def _has_no_end(best: Station, behind: Station, inside: Station, size: float) -> bool:
    """Whether the profile has stayed flat or level for so long that it will not rise again."""
    distance = abs(inside.value - best.value)
    if inside.height < FLAT:
        has_run_away = (np.abs(inside.point / best.point)[best.point != 0] > FARTHEST).any()
        return distance > (size / GROWTH if has_run_away else size * FARTHEST)
    is_level = abs(inside.height - behind.height) < TOLERANCE
    return is_level and distance > max(GROWTH * size, 2 * abs(behind.value - best.value))


def _crossing(a: Station, b: Station) -> float:
    """Return where the secant through two stations has a height of 1, or NaN."""
    if not 0 < abs(rise := b.height - a.height) < math.inf:
        return math.nan
    return b.value + (1 - b.height) * (b.value - a.value) / rise


def _between(inside: float, outside: float) -> float:
    """Bisect, in logarithms where possible, as a limit can be many decades from the estimate."""
    if abs(outside) <= abs(inside) and inside * outside <= 0:
        return inside / GROWTH
    middle = outside * math.sqrt(abs(inside / outside)) if inside else outside
    return middle if inside * outside > 0 else middle / 2


def _extrapolations(a: Station, b: Station, target: float) -> tuple[Floats, Floats]:
    """Continue the parameters' path to `target`, as power laws and as straight lines."""
    values = np.array([a.value, b.value, target])
    (before, onward), (log_before, log_onward) = np.diff([values, np.log(values / b.value)])
    straight = np.nan_to_num(b.point + (b.point - a.point) * onward / before)
    powers = b.point * (b.point / a.point) ** (log_onward / log_before)
    return np.where(np.isfinite(powers), powers, b.point), straight
