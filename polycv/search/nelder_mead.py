"""Nelder-Mead with restarts, which go on until a fresh simplex gains nothing."""

import math
from collections import deque
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats
from polycv.search.minimum import Minimum, Move, Objective, SearchView, Step, as_value
from polycv.search.simplex import RUNAWAY, Point, probe_simplex, ranked, run_simplex

# A run ends when an edge of the simplex is this short, in scales. A smooth minimum can be located
# only to about 1e-8, so nothing is lost.
TOLERANCE = 1e-10
# The default limit on evaluations, per parameter. The hardest of NIST's problems needs a few
# thousand.
EVALUATIONS_PER_PARAMETER = 20_000
# A fresh simplex first tries steps of this share of each parameter.
STEP = 0.2
# A parameter's scale is its size, but at most this many steps, as a timestamp's size means nothing.
SCALE_STEPS = 100
# A restart has gained only if the value fell by more than this share, well above rounding.
GAIN = 1e-12
# A restart has gained only if it also moved a parameter by over `MOVED * tolerance * scale`.
MOVED = 10
# A simplex that stalls beside a region of NaN restarts with steps of these shares of each
# parameter.
BACK_OFF = (0.3, 0.1, 0.03, 0.01, 0.003)
# A restart that backs off is centred this share of a step from the stall along each axis. From a
# whole step away, its first reflection would land on the stall again.
CORNER = 0.85
# A parameter that heads for zero is resolved down to this share of its first size.
SMALLEST_SCALE = 1e-8
# A parameter within this share of its size from a bound or a wall may be resting on it.
NEAR = 1e-6
# A simplex at random angles has edges of these shares of the scales, in turn.
ASKEW_STEPS = (0.1, 0.01, 1.0)
# A rotated restart counts only if it lowers the value by this share, since along a ridge each one
# would gain a little for ever.
ASKEW_GAIN = 1e-7
# On a ridge, the search ends after this many fruitless rotated restarts for each parameter.
RIDGE_TRIES = 3
# The shape of a valley is taken from this many of the latest best points.
MAX_PATH = 200
# A simplex shaped like a valley gets this share of a random simplex added, so that it is not flat.
TRAIL_BLUR = 0.01
# The sharpness of a minimum is measured between these distances from it, in scales.
RISE_DISTANCES = 1e-6, 1e-3
# A rise below this share of the value is rounding.
NOTICED_RISE = 1e-13
# Near a minimum the objective rises as `distance ** order`. A smooth one has order 2, and an order
# below this marks a ridge.
MAX_RIDGE_ORDER = 1.5
# A rise as `distance ** order`, with an order below this, marks a singularity such as log(x) at 0.
MAX_PIT_ORDER = 0.15
# An objective is unbounded if a move toward zero still gains this share of its whole descent.
BOTTOMLESS_GAIN = 1e-3


class _Stop(Exception):
    """The search must end, for the given reason."""


@attrs.define
class _Search:
    """A search's best point so far. Runs work in units of `scales`, which are powers of two."""

    f: Objective
    bounds: Floats
    tolerance: float
    limit: int
    trace: list[Step] | None
    point: Floats
    scales: Floats
    value: float = math.inf
    count: int = 0
    at_wall: bool = False
    first_value: float = math.inf
    path: deque[Floats] = attrs.field(factory=lambda: deque(maxlen=MAX_PATH))

    def evaluate(self, scaled: Point) -> float:
        if self.count == self.limit:
            raise _Stop(f"the limit of {self.limit:,} evaluations was reached")
        self.count += 1
        value = as_value(self.f(self.scales * scaled))
        if value < self.value:
            if self.value == math.inf:
                self.first_value = value
            if value < self.value - ASKEW_GAIN * abs(value):
                self.path.append(self.point)
            self.value, self.point = value, self.scales * scaled
            if value < -RUNAWAY or math.hypot(*scaled) > RUNAWAY**0.5:
                raise _Stop("the objective keeps falling without limit; add bounds")
        elif value == math.inf:
            gaps = np.abs(self.scales * scaled - self.point)
            self.at_wall |= bool((gaps <= NEAR * self.scales).all())
        return value

    def begin(self, sizes: Floats, steps: Floats | None) -> None:
        """Make the first run, from the given `steps` or from probed ones."""
        start = self.point
        value = self.evaluate(start.tolist())
        if steps is None:
            vertices, values = self._probe_simplex(sizes * STEP)
        else:
            vertices = (start + np.diag(steps)).clip(*self.bounds.T).tolist()
            values = [self.evaluate(vertex) for vertex in vertices]
        if any(other != value for other in values):
            self._run("start", start, value, vertices, values)
        # A product of parameters that start at zero changes only if they all move.
        elif not self.evaluate(np.diag(vertices).tolist()) < value:
            state = "NaN or infinite" if value == math.inf else "flat"
            raise _Stop(f"the objective is {state} all around the start; start elsewhere")

    def restart(self, steps: Floats, back_off: bool = False) -> bool:
        """Run again from the best point, or from a step away, and say whether that gained."""
        before, value = self.point, self.value
        vertices, values = self._probe_simplex(steps)
        if back_off:
            corner = before + CORNER * (np.diag(vertices) - before)
            self._run("restart", corner, self.evaluate(corner.tolist()), vertices, values)
        else:
            self._run("restart", before, value, vertices, values)
        moved = (np.abs(self.point - before) > MOVED * self.tolerance * self.scales).any()
        return bool(moved) and self.value < value - GAIN * abs(value)

    def restart_askew(self, turn: int) -> bool:
        """Run again on a simplex at random angles, and say whether that gained much.

        A simplex stalls on a ridge that none of its edges runs along. Each `turn` gives it another
        size, and every other one the shape of the valley that the best points have followed.
        """
        before, value, count = self.point, self.value, len(self.point)
        random = np.random.default_rng(self.count)
        edges = np.linalg.qr(random.normal(size=(count, count)))[0] * self.scales
        edges *= ASKEW_STEPS[turn // 2 % len(ASKEW_STEPS)]
        if turn % 2 and len(self.path) > 2 * count:
            trail = np.array(self.path)[random.choice(len(self.path), count, replace=False)]
            edges = TRAIL_BLUR * edges + (trail - before)
        self.scales = np.ones(count)
        vertices = (before + edges).clip(*self.bounds.T).tolist()
        self._run("restart", before, value, vertices, list(map(self.evaluate, vertices)))
        return self.value < value - ASKEW_GAIN * abs(value) - GAIN * self.descent

    @property
    def descent(self) -> float:
        """How far the value has fallen since it was first finite."""
        return self.first_value - self.value

    def rise_order(self, near: float, far: float) -> float:
        """Return the power by which the value rises from the best point, along its sharpest axis.

        That is 2 in a smooth valley, 1 on a ridge, and 0 in a pit without a bottom. `near` and
        `far` are the two distances that it is measured at, in scales.
        """
        centre, value, orders = self.point / self.scales, self.value, [2.0]
        with np.errstate(over="ignore"):
            low, high = self.bounds.T / self.scales
        for axis in np.eye(len(centre)):
            rises = []
            for distance in (near, far):
                sides = [(centre + side * axis).clip(low, high) for side in (distance, -distance)]
                values = [self.evaluate(side.tolist()) for side in sides if (side != centre).any()]
                rises.append(sum(other - value for other in values if other < math.inf))
            if rises[0] > NOTICED_RISE * abs(value) and rises[1] > 0:
                orders.append(math.log(rises[1] / rises[0]) / math.log(far / near))
        return min(orders)

    def check_bottom(self, first_sizes: Floats) -> None:
        """Refuse a point that has only followed the objective down to a singularity."""
        value, noticed = self.value, BOTTOMLESS_GAIN * (abs(self.value) + self.descent)
        is_collapsed = np.abs(self.point) < SMALLEST_SCALE * first_sizes
        nearer = np.where(is_collapsed, self.point * SMALLEST_SCALE, self.point)
        scaled = nearer.clip(*self.bounds.T) / self.scales
        is_falling = is_collapsed.any() and self.evaluate(scaled.tolist()) < value - noticed
        if is_falling or (self.at_wall and self.rise_order(*RISE_DISTANCES) < MAX_PIT_ORDER):
            raise _Stop("the objective keeps falling toward a point where it is not finite")

    def settle_on_bounds(self, sizes: Floats) -> tuple[bool, ...]:
        """Put parameters on their bounds where that costs only rounding, and mark them."""
        reach, self.scales = MOVED * self.tolerance * self.scales, np.ones(len(sizes))
        gaps = np.abs(self.bounds - self.point[:, None])
        with suppress(_Stop):
            for i, side in np.argwhere((gaps > 0) & (gaps < NEAR * sizes[:, None])):
                point = self.point.copy()
                point[i] = self.bounds[i, side]
                if (value := self.evaluate(point.tolist())) <= self.value + GAIN * abs(self.value):
                    self.point, self.value = point, value
        return tuple(map(any, np.abs(self.bounds - self.point[:, None]) <= reach[:, None]))

    def _probe_simplex(self, steps: Floats) -> tuple[list[Point], list[float]]:
        self.scales = np.ones(len(steps))
        return probe_simplex(self.evaluate, self.point.tolist(), self.value, steps, self.bounds)

    def _run(
        self, first: Move, centre: Floats, value: float, vertices: list[Point], values: list[float]
    ) -> None:
        recorded: dict[int, tuple[Point, tuple[float, ...]]] = {}

        def record(move: Move) -> None:
            if self.trace is not None:
                for vertex in vertices:
                    if id(vertex) not in recorded:
                        recorded[id(vertex)] = vertex, tuple((self.scales * vertex).tolist())
                shared = tuple(recorded[id(vertex)][1] for vertex in vertices)
                for gone in recorded.keys() - set(map(id, vertices)):
                    del recorded[gone]
                self.trace.append(Step(move, shared, np.array(values)))

        with np.errstate(all="ignore"):
            steps = np.abs(vertices - centre).max(axis=0)
            sizes = np.abs(centre).clip(steps, SCALE_STEPS * steps)
            # The tolerance must span a few floats, or a shrinking simplex could stall above it.
            sizes = np.maximum(sizes, 2 * len(centre) * EPSILON / self.tolerance * np.abs(centre))
            self.scales = np.ldexp(0.5, np.frexp(sizes)[1])
            low, high = (self.bounds.T / self.scales).tolist()
            simplex = (np.vstack((centre, vertices)) / self.scales).tolist()
        vertices, values = ranked(simplex, [value, *values])
        record(first)
        box = (low, high) if np.isfinite(self.bounds).any() else None
        run_simplex(self.evaluate, vertices, values, box, self.tolerance, record)


def _restart(search: _Search, first_sizes: Floats, widths: Floats) -> bool:
    """Run again along the axes, backing off from any wall, and say whether that gained."""
    sizes = np.maximum(np.abs(search.point), SMALLEST_SCALE * first_sizes)
    sizes = np.minimum(np.where(search.point, sizes, first_sizes), widths)
    search.at_wall = False
    if search.restart(sizes * STEP):
        return True
    return search.at_wall and any(search.restart(sizes * step, True) for step in BACK_OFF)


def _restart_askew(search: _Search) -> bool:
    """Run again in new directions, many times on a ridge, and say whether that gained."""
    count, scales = len(search.point), search.scales
    if count == 1:
        return False
    is_ridge = search.rise_order(*RISE_DISTANCES) < MAX_RIDGE_ORDER
    for turn in range(RIDGE_TRIES * count if is_ridge else 1):
        search.scales = scales
        if search.restart_askew(turn):
            return True
    search.scales = scales
    return False


def minimise(
    f: Objective,
    start: Floats,
    bounds: Floats,
    steps: Floats | None = None,
    tolerance: float = TOLERANCE,
    limit: int | None = None,
    tracing: bool = False,
) -> Minimum:
    """Search from `start`. `bounds` has a row (low, high) for each parameter.

    The first simplex is `start` and one of `steps` along each axis, if they are given.
    """
    if (bounds[:, 0] == bounds[:, 1]).any():
        return _minimise_free(f, start, bounds, steps, tolerance, limit, tracing)
    limit = limit or EVALUATIONS_PER_PARAMETER * len(start)
    steps_taken: list[Step] | None = [] if tracing else None
    search = _Search(f, bounds, tolerance, limit, steps_taken, start, np.ones(len(start)))
    widths = np.array([high - low for low, high in bounds.tolist()])
    first_sizes = np.minimum(np.where(start, np.abs(start), 1.0), widths)
    try:
        search.begin(first_sizes, steps)
        while _restart(search, first_sizes, widths) or _restart_askew(search):
            pass
        search.check_bottom(first_sizes)
        converged, reason = True, "a restart from the best point gained nothing"
    except _Stop as stop:
        converged, reason = False, str(stop)
    margin, trace = search.scales / 8, tuple(search.trace or ())
    edges = search.settle_on_bounds(np.maximum(first_sizes, search.scales))
    # Only a search of two parameters is ever drawn with its path.
    path = [step.simplex for step in trace] if len(start) == 2 else []
    seen = np.vstack((start, search.point, *path))
    margin += np.ptp(seen, axis=0) / 8
    box = np.clip((seen.min(axis=0) - margin, seen.max(axis=0) + margin), *bounds.T).T
    view = SearchView(f, box, (False,) * len(start))
    found = search.point, search.value, search.count
    return Minimum(*found, converged, reason, edges, trace, view=view)


def _minimise_free(
    f: Objective, start: Floats, bounds: Floats, steps: Floats | None, *options: Any
) -> Minimum:
    """Hold each parameter whose bounds are one value, and search the others."""
    is_free, edges = bounds[:, 0] < bounds[:, 1], np.zeros(len(start), dtype=bool)
    if not is_free.any():
        value = as_value(f(start.copy()))
        reason = "every parameter is held"
        return Minimum(start, value, 1, value < math.inf, reason, (False,) * len(start))

    def whole(free: Floats) -> Floats:
        point = start.copy()
        point[is_free] = free
        return point

    search = start[is_free], bounds[is_free], None if steps is None else steps[is_free]
    found = minimise(lambda free: f(whole(free)), *search, *options)
    edges[is_free] = found.on_edge
    trace = tuple(
        Step(step.move, tuple(tuple(whole(vertex)) for vertex in step.simplex), step.values)
        for step in found.trace
    )
    point, on_edge = whole(found.point), tuple(edges.tolist())
    return attrs.evolve(found, point=point, on_edge=on_edge, trace=trace, view=None)
