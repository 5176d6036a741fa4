"""One run of Nelder-Mead, and the probing that sizes its first simplex."""

import math
from bisect import bisect_right
from collections.abc import Callable
from itertools import combinations, starmap
from typing import TypeAlias

from polycv.core.arrays import EPSILON, Floats
from polycv.search.minimum import Move

# A first step is lengthened while it changes the objective by less than this share.
NOTICEABLE = 1e-4
# A parameter is sharp, like the time of a peak, if even `SHARP * step` overshoots.
SHARP = 1e-4
# A step overshoots if it raises the objective by more than this share in both directions.
OVERSHOOT = 1e-2
# Past this size a point or a value is running off to infinity.
RUNAWAY = 1e300
Point: TypeAlias = list[float]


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


def run_simplex(
    f: Callable[[Point], float],
    vertices: list[Point],
    values: list[float],
    bounds: tuple[Point, Point] | None,
    tolerance: float,
    record: Callable[[Move], None],
) -> None:
    """Move the simplex in place, recording each move, until its shortest edge is below `tolerance`.

    `vertices` and `values` come sorted, best first, and stay so.
    """
    k = len(vertices) - 1
    # Gao and Han's coefficients, which in two dimensions are the classic 2, 1/2 and 1/2.
    n = max(k, 2)
    expansion, contraction, shrinkage = 1 + 2 / n, 0.75 - 0.5 / n, 1 - 1 / n

    def trial(reach: float) -> tuple[float, Point]:
        """Try the point `reach` times as far beyond the centroid as the worst vertex is before."""
        point = [c + reach * (c - w) for c, w in zip(centroid, worst, strict=False)]
        inside = list(map(min, map(max, point, bounds[0]), bounds[1])) if bounds else point
        if inside == point:
            return f(point), point
        # A point pushed back to a bound flattens the simplex, so it counts only as a new best.
        value = f(inside)
        return (value if value < values[0] else math.inf), inside

    shortest = math.inf
    while shortest >= tolerance:
        worst, worst_value = vertices.pop(), values.pop()
        centroid = [sum(column) / k for column in zip(*vertices, strict=False)]
        value, point = trial(1.0)
        move: Move = "reflect"
        if value < values[0]:
            if (further := trial(expansion))[0] < value:
                (value, point), move = further, "expand"
        elif value >= values[-1]:
            if value < worst_value:
                reflected, (value, point) = value, trial(contraction)
                move = "contract-outside" if value <= reflected else "shrink"
            else:
                value, point = trial(-contraction)
                move = "contract-inside" if value < worst_value else "shrink"
        if move == "shrink":
            vertices.append(worst)
            _shrink(f, vertices, values, shrinkage)
            shortest = min(starmap(math.dist, combinations(vertices, 2)))
        else:
            shortest = min(map(math.dist, vertices, [point] * k))
            place = bisect_right(values, value)
            values.insert(place, value)
            vertices.insert(place, point)
        record(move)


def _shrink(
    f: Callable[[Point], float], vertices: list[Point], values: list[float], share: float
) -> None:
    best, *others = vertices
    moved = [[b + share * (v - b) for b, v in zip(best, other, strict=True)] for other in others]
    vertices[:], values[:] = ranked([best, *moved], [values[0], *[f(vertex) for vertex in moved]])


def ranked(vertices: list[Point], values: list[float]) -> tuple[list[Point], list[float]]:
    """Sort a simplex, best first."""
    order = sorted(range(len(values)), key=values.__getitem__)
    return [vertices[i] for i in order], [values[i] for i in order]
