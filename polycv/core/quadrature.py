"""A rule of adaptive Gauss-Legendre panels that integrates a curve.

SciPy's integrators give only a value. The rule itself is needed, to integrate the curve's gradient
and its neighbours at the same nodes.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from polycv.core.arrays import EPSILON, Floats

Curve: TypeAlias = Callable[[Floats], Floats]

# The nodes in a panel, which is then exact up to degree 15.
ORDER = 8
# A panel is halved until that changes it by less than this share of the area under |curve|.
TOLERANCE = 1e-12
# Rounding or a singularity may stop that sooner. At most this share may be left in doubt.
MAX_DOUBT = 1e-5
# Panels are halved, and those towards infinity doubled, at most this often: a factor of 1e90.
MAX_OCTAVES = 300
# Halving stops when this many panels still change, as they then show the curve's rounding.
MAX_PANELS = 20_000
# A panel is not halved below this share of its distance from zero, or its nodes would merge.
MIN_WIDTH = 1000 * EPSILON
# A tail is followed for this many doublings after it has died, for curves that die more slowly.
SPARE_OCTAVES = 20
# Panels close in on a place by these shares of the range, so that nodes meet any peak there.
APPROACH = 32.0 ** -np.arange(1, 9)


class Rule(NamedTuple):
    """The integral of a curve is `weights @ curve(nodes)`."""

    nodes: Floats
    weights: Floats


@np.errstate(all="ignore")
def find_rule(curve: Curve, low: float, high: float, marks: Floats) -> Rule | None:
    """Return a rule from `low` up to `high`, or None if the integral does not converge.

    The ends may be infinite. `marks` are rising values of x among which the curve has its detail.
    """
    panels = _first_panels(curve, low, high, marks)
    refined = None if panels is None else _refine(curve, panels)
    return None if refined is None else Rule(*(part.ravel() for part in _rules(refined)))


@np.errstate(all="ignore")
def dies_away(curve: Curve, low: float, high: float, marks: Floats) -> bool:
    """Whether the curve has a finite area towards each end that is infinite."""
    return _first_panels(curve, low, high, marks) is not None


def closing_in(marks: Floats, places: Floats) -> Floats:
    """Return the `marks`, with more on and around those `places` that lie among them."""
    steps = np.ptp(marks) * np.concatenate((-APPROACH, [0.0], APPROACH))
    added = np.add.outer(places, steps).ravel()
    return np.union1d(marks, added[(marks[0] < added) & (added < marks[-1])])


def _first_panels(curve: Curve, low: float, high: float, marks: Floats) -> Floats | None:
    """Return panels between the marks and doubling beyond them, or None if a tail never dies."""
    outwards = (np.ptp(marks) or 1.0) * 2.0 ** np.arange(-4, MAX_OCTAVES)
    edges = np.concatenate((marks[0] - outwards, marks, marks[-1] + outwards, [low, high]))
    edges = np.unique(edges[(low <= edges) & (edges <= high) & np.isfinite(edges)])
    panels = np.column_stack((edges[:-1], edges[1:]))
    is_kept = np.ones(len(panels), dtype=bool)
    if np.isinf([low, high]).any():
        sizes = _areas(lambda x: np.abs(curve(x)), panels)
        middle = min(int(edges.searchsorted(np.median(marks))), len(panels) - 1)
        for end, tail in ((high, slice(middle, None)), (low, slice(middle, None, -1))):
            if np.isinf(end):
                if (length := _tail_length(sizes[tail])) is None:
                    return None
                is_kept[tail][length:] = False
    return panels[is_kept]


def _tail_length(sizes: Floats) -> int | None:
    """Return how many of the panels towards infinity are needed, or None if they never die away.

    Far out a formula may overflow to NaN, which does no harm once it has died.
    """
    finite = sizes[np.logical_and.accumulate(np.isfinite(sizes))]
    if not len(finite) or not finite[-1] <= MAX_DOUBT**2 * finite.sum() < np.inf:
        return None
    last_alive = np.flatnonzero(finite > EPSILON * finite.sum()).max(initial=0)
    return min(int(last_alive) + SPARE_OCTAVES, len(finite))


def _refine(curve: Curve, panels: Floats) -> Floats | None:
    """Halve the panels, each a row (start, end), until their areas settle."""
    finished = [panels[:0]]
    finished_size = doubt = 0.0
    for octave in range(MAX_OCTAVES):
        if not len(panels):
            break
        starts, ends = panels.T
        middles = starts / 2 + ends / 2
        halves = np.array([[starts, middles], [middles, ends]]).transpose(2, 0, 1)
        areas = _areas(curve, halves)
        changes = np.abs(areas.sum(axis=1) - _areas(curve, panels))
        if not np.isfinite(changes).all():
            return None
        is_done = changes <= TOLERANCE * (finished_size + np.abs(areas).sum())
        is_done |= ends - starts < MIN_WIDTH * np.abs(middles)
        is_done |= len(panels) > MAX_PANELS or octave == MAX_OCTAVES - 1
        finished.append(halves[is_done].reshape(-1, 2))
        finished_size += np.abs(areas[is_done]).sum()
        doubt += changes[is_done].sum()
        panels = halves[~is_done].reshape(-1, 2)
    return np.concatenate(finished) if doubt <= MAX_DOUBT * finished_size else None


def _rules(panels: Floats) -> Rule:
    """Return each panel's nodes and weights, along a last axis."""
    nodes, weights = np.polynomial.legendre.leggauss(ORDER)
    radii = np.diff(panels) / 2
    return Rule(panels[..., :1] + radii * (1 + nodes), radii * weights)


def _areas(curve: Curve, panels: Floats) -> Floats:
    nodes, weights = _rules(panels)
    areas: Floats = (curve(nodes.ravel()).reshape(nodes.shape) * weights).sum(axis=-1)
    return areas
