"""Mirror images: other parameters that give the very same curve, such as a width of either sign."""

import math
import sys
from collections.abc import Iterator
from itertools import chain, combinations, product

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.models.formula.search.batch import Batch
from polycv.models.formula.search.doubts import NEAR_SSE
from polycv.models.formula.search.separable import Separable

# Two points give the same curve if their values differ by less than this share of the largest y.
SAME_CURVE = 1e-9
# With more parameters than this, only single signs are changed, as the pairs would be too many.
MAX_PAIRED = 12
# Every set of signs is changed among at most this many searched parameters, and else up to two.
MAX_ALL_SIGNS = 6
# Two solutions are the same one if their parameters agree to this share.
SAME_POINT = 1e-4
# A phase φ may have to become φ + π, −φ or π − φ.
PHASE_TURNS = (1.0, math.pi), (-1.0, 0.0), (-1.0, math.pi)


def plainest(batch: Batch, point: Floats, separable: Separable, start: Floats | None) -> Floats:
    """Return the image of `point` that is nearest `start`.

    With no start, the fewest signs are negative, phases are within ±π, and of like terms the
    one with the larger rate or centre comes first.
    """

    def oddness(point: Floats) -> list[float]:
        if start is None:
            negatives = _negatives(point, is_phase)
            return [
                negatives,
                *(point[np.lexsort((linear, is_phase))] < 0),
                *-np.abs(point[~linear]),
            ]
        sizes = np.abs(start) + np.abs(point) + sys.float_info.min
        return [np.sum(np.abs(point - start) / sizes)]

    linear, is_phase = separable.linear, _find_phases(batch, point)
    point = np.where(is_phase, np.fmod(point, math.tau), point)
    is_in_order = (point > 0).all() and (np.diff(point[~linear]) < 0).all()
    if start is None and is_in_order and not is_phase.any():
        return point
    for _ in point:  # each pass can mend one more term
        best = min(_equivalents(batch, point, separable, is_phase), key=oddness, default=point)
        if (best == point).all():
            break
        point = best
    return point


def other_solution(batch: Batch, point: Floats, separable: Separable) -> Floats | None:
    """Return another point with the same curve and no more negative parameters, if there is one."""
    is_phase = _find_phases(batch, point)
    images = _equivalents(batch, point, separable, is_phase)
    is_other = ~np.isclose(images, point, SAME_POINT, 0)[:, ~is_phase].all(axis=1)
    other = min(images[is_other], key=lambda image: _negatives(image, is_phase), default=None)
    if other is None or _negatives(other, is_phase) > _negatives(point, is_phase):
        return None
    return np.asarray(other)


def _negatives(point: Floats, is_phase: Flags) -> int:
    return int(np.count_nonzero(point[~is_phase] < 0))


def _equivalents(batch: Batch, point: Floats, separable: Separable, is_phase: Flags) -> Floats:
    """Return the images of `point` that give its curve, one to a row, starting with itself."""
    linear = separable.linear
    images = np.array([point, *_images(point, is_phase, linear)])
    if len(searched := np.array([*_signed_swaps(point[~linear])])):
        # A change in the others may rescale the linear parameters, so they are fitted to the curve.
        curve = attrs.evolve(batch, y=batch.values(point[:, None])[0])
        searched = searched[(searched.clip(*separable.bounds.T) == searched).all(axis=1)]
        if len(searched):
            images = np.vstack((images, separable.complete(curve, searched.T.copy()).T))
    images = np.where(is_phase, images - math.tau * np.round(images / math.tau), images)
    images = images[np.isfinite(images).all(axis=1)]
    return images[_are_same(batch, images, point)]


def _signed_swaps(values: Floats) -> Iterator[Floats]:
    """Yield `values` with any signs changed, and with any one pair swapped as well."""
    if len(values) > MAX_ALL_SIGNS:
        return
    orders = [values, *(_swapped(values, i, j, 1) for i, j in combinations(range(len(values)), 2))]
    for order, signs in product(orders, product((1, -1), repeat=len(values))):
        if ((image := order * signs) != values).any():
            yield image


def _find_phases(batch: Batch, point: Floats) -> Flags:
    """Mark the parameters in which the model has a period of 2π."""
    # A huge phase has lost digits, so each parameter is tested near zero.
    steps = np.eye(len(point))
    wrapped = np.where(steps, np.fmod(point, math.tau), point)
    # It is turned both ways, as a range may bar one.
    turned = np.vstack((wrapped - math.tau * steps, wrapped + math.tau * steps))
    is_same = _are_same(batch, turned, np.vstack((wrapped, wrapped)))
    is_phase: Flags = is_same[: len(point)] | is_same[len(point) :]
    problem = batch.problem
    for i in np.flatnonzero(is_phase).tolist():
        as_close = problem.sse(point) * (1 + NEAR_SSE) + len(batch.y) * SAME_CURVE**2
        is_phase[i] = problem.sse(problem.clip(wrapped[i])) <= as_close
    return is_phase


def _are_same(batch: Batch, images: Floats, others: Floats) -> Flags:
    """Mark the rows of `images` that are within bounds, and give the curves of `others`."""
    clip, others = batch.problem.clip, np.broadcast_to(others, images.shape)
    is_same: Flags = (clip(images) == images).all(axis=1)
    for chunk in batch.chunks(len(images)):
        ours, theirs = (batch.values(clip(each[chunk]).T.copy())[0] for each in (images, others))
        is_same[chunk] &= np.abs(ours - theirs).max(axis=0) <= SAME_CURVE
    return is_same


def _images(point: Floats, is_phase: Flags, linear: Flags) -> Iterator[Floats]:
    """Yield `point` with one or two signs changed, and a phase turned or a pair swapped to match.

    A rate's sign swaps two plateaus, and an amplitude's two rates. Also yield it with two runs
    of parameters swapped, which may be those of like terms.
    """
    places, count = (~is_phase).nonzero()[0].tolist(), len(point) if len(point) <= MAX_PAIRED else 0
    for flipped in chain(combinations(places, 1), combinations(places[:count], 2)):
        image = point.copy()
        image[list(flipped)] *= -1
        yield image
        for i, (sign, turn) in product(is_phase.nonzero()[0].tolist(), PHASE_TURNS):
            yield np.where(np.arange(len(point)) == i, sign * image + turn, image)
        if len(flipped) == 1:
            for i, j in combinations(np.flatnonzero(linear[:count] != linear[flipped]).tolist(), 2):
                yield _swapped(image, i, j, 1)
    for i, j in combinations(range(count), 2):
        for size in range(2, min(j - i, count - j) + 1):
            yield _swapped(point, i, j, size)


def _swapped(point: Floats, i: int, j: int, size: int) -> Floats:
    image = point.copy()
    image[i : i + size], image[j : j + size] = point[j : j + size], point[i : i + size]
    return image
