"""Nelder-Mead that can be believed: it restarts until a fresh simplex gains nothing."""

import math
from collections.abc import Sequence
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.search.minimum import Minimum, Move, Objective, Step, as_value
from polycv.search.simplex import Point, descend, ranked

TOLERANCE = 1e-10
EVALUATIONS_PER_PARAMETER = 20_000
# A fresh simplex first tries steps of this share of each parameter.
STEP = 0.2
# A step that changes the objective by less than this share is too short for its parameter.
NOTICEABLE = 1e-4
# A restart has gained if the value fell by more than this share, which is well above rounding, and
# the point moved by more than this many tolerances.
GAIN = 1e-12
MOVED = 10
# A parameter that heads for zero is resolved down to this share of its earlier scale.
SMALLEST_SCALE = 1e-8
# Past this size a point or a value is running off to infinity.
RUNAWAY = 1e300


class _Stop(Exception):
    """The search must end, for the given reason."""


@attrs.define
class _Tally:
    """The objective in units of `scales`, which are powers of two. It remembers its best point."""

    f: Objective
    limit: int
    point: Floats
    scales: Floats
    value: float = math.inf
    count: int = 0

    def evaluate(self, scaled: Point) -> float:
        if self.count == self.limit:
            raise _Stop(f"the limit of {self.limit:,} evaluations was reached")
        self.count += 1
        value = as_value(self.f(self.scales * scaled))
        if value < self.value:
            self.value, self.point = value, self.scales * scaled
            if value < -RUNAWAY or math.hypot(*scaled) > RUNAWAY**0.5:
                raise _Stop("the objective keeps falling without limit; add bounds")
        return value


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
    tally = _Tally(f, limit or EVALUATIONS_PER_PARAMETER * len(start), start, np.ones(len(start)))
    trace: list[Step] | None = [] if tracing else None
    try:
        _run_until_settled(tally, bounds, steps, tolerance, trace)
        converged, reason = True, "a restart from the best point gained nothing"
    except _Stop as stop:
        converged, reason = False, str(stop)
    edges = _settle_on_bounds(tally, bounds, MOVED * tolerance)
    seen = np.vstack((start, tally.point, *(step.simplex for step in trace or ())))
    margin = (np.ptp(seen, axis=0) / 8 + tally.scales / 8)[:, None] * [-1, 1]
    box = (np.transpose((seen.min(axis=0), seen.max(axis=0))) + margin).clip(*bounds.T[..., None])
    found = tally.point, tally.value, tally.count
    return Minimum(*found, converged, reason, edges, tuple(trace or ()), box, f)


def _settle_on_bounds(tally: _Tally, bounds: Floats, reach: float) -> tuple[bool, ...]:
    """Mark the parameters within `reach` of a bound, and put them on it if that is free."""
    near = np.abs(bounds - tally.point[:, None]) <= reach * tally.scales[:, None]
    snapped = np.select(near.T, bounds.T, tally.point)
    if (snapped != tally.point).any():
        with suppress(_Stop):
            if tally.evaluate((snapped / tally.scales).tolist()) == tally.value:
                tally.point = snapped
    return tuple(map(any, near))


def _run_until_settled(
    tally: _Tally, bounds: Floats, steps: Floats | None, tolerance: float, trace: list[Step] | None
) -> None:
    def record(move: Move) -> None:
        if trace is not None:
            trace.append(Step(move, tally.scales * vertices, np.array(values)))

    tally.evaluate(tally.point.tolist())
    low, high = bounds.T
    sizes = np.where(tally.point, np.abs(tally.point), np.minimum(high - low, 1.0))
    smallest = sizes * SMALLEST_SCALE
    first: Move = "start"
    while True:
        before, value = tally.point, tally.value
        tally.scales = np.ones(len(before))
        if steps is None:
            vertices, values = _feel_around(tally, bounds, sizes * STEP)
        else:
            vertices = (before + np.diag(steps)).clip(low, high).tolist()
            values = [tally.evaluate(vertex) for vertex in vertices]
        if first == "start" and all(other == value for other in values):
            state = "NaN or infinite" if value == math.inf else "flat"
            raise _Stop(f"the objective is {state} all around the start; start elsewhere")

        sizes = np.maximum(np.abs(before), np.abs(np.diag(vertices) - before))
        scales = tally.scales = np.ldexp(0.5, np.frexp(sizes)[1])
        vertices, values = ranked(
            (np.vstack((before, vertices)) / scales).tolist(), [value, *values]
        )
        box = (
            ((low / scales).tolist(), (high / scales).tolist())
            if np.isfinite(bounds).any()
            else None
        )
        record(first)
        descend(tally.evaluate, vertices, values, box, tolerance, record)

        moved = (np.abs(tally.point - before) > MOVED * tolerance * scales).any()
        if first == "restart" and not (moved and tally.value < value - GAIN * abs(value)):
            return
        sizes = np.where(tally.point, np.maximum(np.abs(tally.point), smallest), sizes)
        first, steps = "restart", None


def _feel_around(tally: _Tally, bounds: Floats, steps: Floats) -> tuple[list[Point], list[float]]:
    """Return a vertex along each axis from the best point, far enough to change the objective."""
    centre, value = tally.point.tolist(), tally.value
    found = [
        _feel_along(tally, centre, value, axis, step, limits)
        for axis, (step, limits) in enumerate(zip(steps.tolist(), bounds.tolist(), strict=True))
    ]
    return [vertex for _, vertex in found], [value for value, _ in found]


def _feel_along(
    tally: _Tally, centre: Point, value: float, axis: int, step: float, limits: Sequence[float]
) -> tuple[float, Point]:
    """A parameter's size is no guide to its scale if it starts near zero, so the step may grow."""
    here, (low, high) = centre[axis], limits
    while True:
        ends = [end for end in (min(here + step, high), max(here - step, low)) if end != here]
        vertices = [[*centre[:axis], end, *centre[axis + 1 :]] for end in ends]
        values = [tally.evaluate(vertex) for vertex in vertices]
        noticed = any(
            v != value and not abs(v - value) <= NOTICEABLE * abs(value) < math.inf for v in values
        )
        # Beyond unit size only a slope justifies going on, since wild values can break a model.
        room = step < high - low and (min(values) < value or step < max(abs(here), 1.0))
        if noticed or not room or step > RUNAWAY:
            return min(zip(values, vertices, strict=True), key=lambda pair: pair[0])
        step *= 10
