"""Breaks: parameters that put a kink in the sum of squares wherever they pass a point's x.

Each gap in x then has a minimum of its own, and one that lies on a point has no derivatives.
"""

from itertools import combinations

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, thinned
from polycv.models.formula.search.doubts import SAME_SSE
from polycv.models.formula.search.local import examine
from polycv.models.formula.search.problem import Problem
from polycv.models.formula.search.sweep import Sweep

# A parameter is moved across a point by this share of the least gap between the marks of x.
CROSSING = 1e-4
# It is a break if the model's second difference there is above this share of its first.
MIN_KINK = 0.01
# A scan tries a break at no more than this many places.
MAX_PLACES = 200
# A scan of two breaks together tries each at no more than this many places.
MAX_PAIRED_PLACES = 32
# The scans are repeated while they gain, at most this many times.
MAX_SCANS = 6
# The small steps that must all fail to gain, as shares of each parameter's size.
SMALL_STEPS = 0.25 ** np.arange(2, 19)
# A walk by small steps is given up after this many of them.
MAX_WALK = 100
# A small step gains if it lowers the sum of squares by this share.
LEAST_GAIN = 1e-11


def find_breaks(problem: Problem, is_searched: Flags, point: Floats) -> Flags:
    """Mark the searched parameters in which the model has a kink where they equal some x."""
    places = is_searched.nonzero()[0]
    marks, is_break = problem.marks, np.zeros(len(places), dtype=bool)
    if len(marks) < 3:
        return is_break
    step = CROSSING * np.diff(marks).min()
    for i, place in enumerate(places):
        if not marks[0] <= point[place] <= marks[-1]:
            continue
        trials = np.tile(point, (3, 1))
        nearest = marks[1 + np.abs(marks[1:-1] - point[place]).argmin()]
        trials[:, place] = nearest + step * np.array([-1, 0, 1])
        if (problem.clip(trials) == trials).all():
            before, on, after = map(problem.values, trials)
            bend, move = np.abs(before - 2 * on + after).max(), np.abs(after - before).max()
            is_break[i] = bend > MIN_KINK * move > 0
    return is_break


def scan_breaks(sweep: Sweep) -> None:
    """Try each break, and each pair of them, all along x with the other parameters held."""
    best = sweep.best
    if best.minimum is None or best.minimum.is_exact:
        return
    breaks = find_breaks(best.problem, sweep.is_searched, best.minimum.point).nonzero()[0].tolist()
    if not breaks:
        return
    x = np.unique(best.problem.first_column)
    gaps = x[:-1] / 2 + x[1:] / 2
    fine, coarse = (gaps[thinned(len(gaps), most)] for most in (MAX_PLACES, MAX_PAIRED_PLACES))
    scans = [([i], fine[:, None]) for i in breaks]
    pairs = np.array(np.meshgrid(coarse, coarse)).reshape(2, -1).T
    scans += [(list(pair), pairs) for pair in combinations(breaks, 2)]
    for _ in range(MAX_SCANS):
        before = best.sse
        for moved, places in scans:
            guesses = np.tile(best.minimum.point[sweep.is_searched], (len(places), 1))
            guesses[:, moved] = places
            sweep.follow(sweep.guesser.within_bounds(guesses))
        if not best.has_converged:
            walk_to_minimum(sweep)
        if not best.sse < before * (1 - SAME_SSE):
            return


def walk_to_minimum(sweep: Sweep) -> None:
    """Step from the best point while a small step gains. Where none does, it is a minimum.

    The linear parameters are solved for at each step, and the others move alone and in pairs, so
    the steps also run along a kink.
    """
    best, separable = sweep.best, sweep.separable
    if best.minimum is None or not sweep.is_searched.any() or best.sse == np.inf:
        return
    here = best.minimum.point[sweep.is_searched]
    axes = np.eye(len(here))
    diagonals = [a + sign * b for a, b in combinations(axes, 2) for sign in (1, -1)]
    steps = np.multiply.outer([*SMALL_STEPS, *-SMALL_STEPS], [*axes, *diagonals])
    steps = np.vstack((np.zeros(len(here)), *steps))
    for _ in range(MAX_WALK):
        trials = (here + steps * np.where(here, np.abs(here), 1.0)).clip(*separable.bounds.T)
        sse = separable.sse(sweep.batch, trials.T.copy())
        if not sse.min() < sse[0] * (1 - LEAST_GAIN):
            end = examine(best.problem, separable.complete(sweep.batch, here[:, None])[:, 0])
            best.offer(attrs.evolve(end, is_minimum=True))
            return
        here = trials[sse.argmin()]
