"""Mirror images: other parameters that give the very same curve, such as a width of either sign."""

import math
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain, combinations, product
from typing import NamedTuple

import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.models.formula.search.batch import Batch

# Two points give the same curve if their values differ by less than this share of the largest y.
SAME_CURVE = 1e-9
# With more parameters than this, only single signs are changed, as the pairs would be too many.
MAX_PAIRED = 12
# A phase φ may have to become φ + π, −φ or π − φ.
PHASE_TURNS = (1.0, math.pi), (-1.0, 0.0), (-1.0, math.pi)


class Symmetry(NamedTuple):
    """A map of the parameters that may leave the curve as it is."""

    order: Indexes
    signs: Floats
    turns: Floats

    def __call__(self, points: Floats) -> Floats:
        return points[self.order] * self.signs[:, None] + self.turns[:, None]


def plainest(
    batch: Batch, points: Floats, linear: Flags, start: Floats | None, typical: int = 0
) -> Floats:
    """Return the image of each curve's point that is nearest `start`.

    With no start, signs are positive where possible, phases are within ±π, and of like terms the
    one with the larger rate or centre comes first. The symmetries are found on a `typical` curve.
    """
    points = points.copy()

    def holding(symmetries: list[Symmetry]) -> Flags:
        images = np.hstack([symmetry(points[:, [typical]]) for symmetry in symmetries])
        return _are_images(batch, images, points, np.full(len(symmetries), typical))

    def adopt(images: Floats, is_wanted: Flags) -> bool:
        curves = is_wanted.nonzero()[0]
        curves = curves[_are_images(batch, images[:, curves], points, curves)]
        points[:, curves] = images[:, curves]
        return bool(len(curves))

    def oddness(points: Floats) -> Floats:
        """Return keys to compare in turn, of which lower ones are plainer."""
        if start is None:
            by_priority = np.lexsort((linear, is_phase))
            return np.vstack((points[by_priority] < 0, -np.abs(points[~linear])))
        sizes = np.abs(start[:, None]) + np.abs(points) + sys.float_info.min
        distances: Floats = (np.abs(points - start[:, None]) / sizes).sum(axis=0, keepdims=True)
        return distances

    same = np.arange(len(points)), np.ones(len(points))
    is_phase = holding([Symmetry(*same, turn) for turn in math.tau * np.eye(len(points))])
    wrap = partial(_wrapped, is_phase)
    adopt(wrap(points), (wrap(points) != points).any(axis=0))
    candidates = list(_symmetries(is_phase, linear))
    symmetries = [candidates[i] for i in holding(candidates).nonzero()[0]] if candidates else []
    is_changing = True
    while is_changing:
        is_changing = False
        for symmetry in symmetries:
            images = wrap(symmetry(points))
            change = oddness(images) - oddness(points)
            deciding = np.take_along_axis(change, (change != 0).argmax(axis=0)[None], axis=0)[0]
            is_changing |= adopt(images, deciding < 0)
    return points


def _symmetries(is_phase: Flags, linear: Flags) -> Iterator[Symmetry]:
    """Yield changes of one or two signs, with a phase turned or two plateaus swapped to match.

    Also yield swaps of two runs of parameters, which may be those of like terms.
    """
    every, places = np.arange(len(linear)), (~is_phase).nonzero()[0].tolist()
    count = len(every) if len(every) <= MAX_PAIRED else 0

    def swap(i: int, j: int, size: int) -> Indexes:
        order = every.copy()
        order[i : i + size], order[j : j + size] = every[j : j + size], every[i : i + size]
        return order

    for flipped in chain(combinations(places, 1), combinations(places[:count], 2)):
        signs = np.ones(len(every))
        signs[list(flipped)] = -1.0
        yield Symmetry(every, signs, 0 * signs)
        for i, (sign, turn) in product(is_phase.nonzero()[0].tolist(), PHASE_TURNS):
            yield Symmetry(every, np.where(every == i, sign, signs), np.where(every == i, turn, 0))
        if len(flipped) == 1 and not linear[flipped]:
            for i, j in combinations(linear[:count].nonzero()[0].tolist(), 2):
                yield Symmetry(swap(i, j, 1), signs, 0 * signs)
    for i, j in combinations(range(count), 2):
        for size in range(2, min(j - i, count - j) + 1):
            yield Symmetry(swap(i, j, size), np.ones(count), np.zeros(count))


def _wrapped(is_phase: Flags, points: Floats) -> Floats:
    return np.where(is_phase[:, None], points - math.tau * np.round(points / math.tau), points)


def _are_images(batch: Batch, images: Floats, points: Floats, curves: Indexes) -> Flags:
    """Whether each image is within the bounds, and gives the same curve as its point."""
    inside = images.clip(*batch.problem.bounds.T[..., None])
    is_same: Flags = (inside == images).all(axis=0)
    for chunk, part in batch.chunks(curves):
        gaps = np.abs(part.values(inside[:, chunk]) - part.values(points[:, curves[chunk]]))
        is_same[chunk] &= gaps.max(axis=(0, 1)) <= SAME_CURVE
    return is_same
