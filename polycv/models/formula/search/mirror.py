"""Mirror images: other parameters that give the very same curve, such as a width of either sign."""

import math
import sys
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from polycv.core.arrays import Floats
from polycv.models.formula.search.local import LocalMinimum
from polycv.models.formula.search.problem import Problem

# Two points give the same curve if their residuals differ by less than this share of the largest y.
SAME_CURVE = 1e-9
# With more parameters than this, only single ones are tried, as the pairs would be too many.
MAX_PAIRED = 12


def plainest(problem: Problem, minimum: LocalMinimum, start: Floats | None) -> Floats:
    """Return the image of a minimum that is nearest `start`, or else positive and small."""

    def oddness(point: Floats) -> tuple[float, ...]:
        if start is not None:
            sizes = np.abs(start) + np.abs(point) + sys.float_info.min
            return (float(np.sum(np.abs(point - start) / sizes)),)
        # A negative phase is as good as a positive one, so signs count from the first parameter.
        return *np.where(point < 0, 1, 0).tolist(), float(np.log(np.abs(point) + 1).sum())

    def is_image(point: Floats) -> bool:
        if (problem.clip(point) != point).any():
            return False
        return bool(np.abs(problem.residuals(point)[0] - minimum.residuals).max() <= SAME_CURVE)

    point = minimum.point
    phases = [i for i in range(len(point)) if is_image(_with(point, {i: point[i] + 2 * math.pi}))]
    point = _with(point, {i: math.remainder(point[i], 2 * math.pi) for i in phases})
    point = point if phases and is_image(point) else minimum.point
    while True:
        plainer = (image for image in _images(point, phases) if oddness(image) < oddness(point))
        if (image := next(filter(is_image, plainer), None)) is None:
            return point
        point = image


def _images(point: Floats, phases: list[int]) -> Iterator[Floats]:
    """Yield `point` with one or two signs changed, alone or with a phase turned to match."""
    places = [i for i in range(len(point)) if i not in phases]
    pairs = combinations(places, 2) if len(point) <= MAX_PAIRED else ()
    for flipped in (*((i,) for i in places), *pairs):
        signs = {i: -point[i] for i in flipped}
        yield _with(point, signs)
        for i in phases:
            for turned in (point[i] + math.pi, -point[i], math.pi - point[i]):
                yield _with(point, signs | {i: math.remainder(turned, 2 * math.pi)})


def _with(point: Floats, changes: Mapping[int, float]) -> Floats:
    changed = point.copy()
    changed[list(changes)] = list(changes.values())
    return changed
