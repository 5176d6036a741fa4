"""Finding how long a simplex's edges should be, since a parameter's size is a poor guide."""

import math
from collections.abc import Callable

from polycv.core.arrays import EPSILON, Floats
from polycv.search.simplex import Point

# A step that changes the objective by less than this share is too short.
NOTICEABLE = 1e-4
# A parameter is sharp, like the time of a peak, if even this share of its step overshoots.
SHARP = 1e-4
# A step overshoots if it raises the objective by more than this share in both directions.
OVERSHOOT = 1e-2
# Past this size a point or a value is running off to infinity.
RUNAWAY = 1e300


def probe_simplex(
    f: Callable[[Point], float], centre: Point, value: float, steps: Floats, bounds: Floats
) -> tuple[list[Point], list[float]]:
    """Return a vertex along each axis from `centre`, and their values."""
    found = [
        _probe_axis(f, centre, value, axis, step, *limits)
        for axis, (step, limits) in enumerate(zip(steps.tolist(), bounds.tolist(), strict=True))
    ]
    return [vertex for _, vertex in found], [value for value, _ in found]


def _probe_axis(
    f: Callable[[Point], float],
    centre: Point,
    value: float,
    axis: int,
    step: float,
    low: float,
    high: float,
) -> tuple[float, Point]:
    here = centre[axis]
    shortest = max(1000 * EPSILON * abs(here), EPSILON * step)

    def better_side(step: float) -> tuple[float, Point]:
        ends = [end for end in (min(here + step, high), max(here - step, low)) if end != here]
        vertices = [[*centre[:axis], end, *centre[axis + 1 :]] for end in ends]
        return min([(f(vertex), vertex) for vertex in vertices], key=lambda pair: pair[0])

    def overshoots(other: float) -> bool:
        return other > value + OVERSHOOT * abs(value)

    def unnoticed(other: float) -> bool:
        return other == value or abs(other - value) <= NOTICEABLE * abs(value) < math.inf

    best = better_side(step := max(step, shortest))
    blind = best[0] > value and step * SHARP > shortest
    if blind and overshoots((near := better_side(step * SHARP))[0]):
        best, step = near, step * SHARP
        while overshoots(best[0]) and step > shortest:
            best = better_side(step := step / 10)
        return best
    while unnoticed(best[0]) and step < min(high - low, RUNAWAY):
        # Beyond unit size only a slope justifies going on, since wild values can break a model.
        if not (best[0] < value or step < max(abs(here), 1.0)):
            break
        best = better_side(step := step * 10)
    return best
