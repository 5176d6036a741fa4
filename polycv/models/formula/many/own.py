"""Rounds of guesses that each curve draws from its own points, followed in one batch.

Nothing passes from one curve to another, so the curves may be the training sets of folds.
"""

import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, blocks
from polycv.models.formula.many.lowest import DESCENT_CELLS, Lowest
from polycv.models.formula.ready.grids import Outline
from polycv.models.formula.ready.start import grid_members, ready_made
from polycv.models.formula.search.guesses import Guesser
from polycv.models.formula.search.problem import Problem
from polycv.models.formula.search.separable import Separable
from polycv.models.formula.search.sweep import (
    FOLLOWED_PER_PARAMETER,
    GUESSES_PER_PARAMETER,
    MAX_GUESSES,
    MIN_FOLLOWED,
    SHORT_DESCENT,
    SHORTLIST,
    TIED,
)

# With more searched parameters than this, guesses are too sparse for one round to be trusted.
MAX_DENSE = 2
# With no more, a sound fit needs no second round if this many of the first's descents agree.
MAJORITY = MIN_FOLLOWED // 2


def grid_guesses(problem: Problem, separable: Separable) -> Floats:
    """Return a ready-made formula's own guesses, one to a row. Other formulas have none."""
    none = np.zeros((0, len(separable.bounds)))
    if (ready := ready_made(problem)) is None:
        return none
    x, y = problem.data.x, problem.data.y[0]
    order = np.lexsort((y, x))
    members = grid_members(problem, ready, Outline(x[order], y[order]))
    return members.T if len(members) == len(separable.bounds) else none


def search_own(lowest: Lowest, curves: Indexes) -> Flags:
    """Search until enough descents agree on each of `curves`, and mark those where they do."""
    count = lowest.count
    is_confirmed = np.zeros(len(curves), dtype=bool)
    size = min(GUESSES_PER_PARAMETER * count, MAX_GUESSES)
    for part in blocks(len(curves), DESCENT_CELLS // (size * len(lowest.stack.batch.y)) + 1):
        live = np.arange(part.start, part.stop)
        bounds = lowest.separable.bounds
        guessers = {i: Guesser(lowest.stack.problem(curves[i]), bounds) for i in live.tolist()}
        for rounds in range(1, count // 2 + 3):
            drawn = [_draw(lowest, curves[i], guessers[i], size, rounds) for i in live.tolist()]
            _follow(lowest, curves[live], drawn)
            is_confirmed[live] = _are_confirmed(lowest, curves[live], rounds)
            if not len(live := live[~is_confirmed[live]]):
                break
    lowest.settle(curves)
    return is_confirmed


def are_aliased(lowest: Lowest, curves: Indexes, searched: Floats) -> Flags:
    """Mark the members that are waves too fast for their curve's x."""
    batch, is_aliased = lowest.stack.batch, np.zeros(len(curves), dtype=bool)
    for chunk in batch.chunks(len(curves) if batch.has_one_column else 0):
        part = batch.take(curves[chunk])
        is_aliased[chunk] = lowest.separable.is_aliased(part, searched[:, chunk])
    return is_aliased


def _draw(lowest: Lowest, curve: int, guesser: Guesser, size: int, rounds: int) -> Floats:
    """Return fresh guesses, or in every other round variations of the best point so far."""
    problem, is_searched = guesser.problem, ~lowest.separable.linear
    if rounds % 2 == 0 and lowest.count > 1 and lowest.sse[curve] < np.inf:
        point = lowest.points[:, curve]
        return guesser.redraw(point[is_searched], problem.residuals(point)[0], size)
    guesses = guesser.draw(size, problem.y)
    if (start := lowest.stack.spec.start) is not None:
        guesses[::2] = guesser.near(start[problem.is_free][is_searched], len(guesses[::2]))
    return np.vstack((grid_guesses(problem, lowest.separable), guesses)) if rounds == 1 else guesses


def _follow(lowest: Lowest, curves: Indexes, drawn: list[Floats]) -> None:
    """Descend from each curve's best guesses, apart from ties and aliases."""
    count, size = lowest.count, max(map(len, drawn))
    guesses = np.array([np.resize(each, (size, count)) for each in drawn]).transpose(2, 0, 1)
    batch = lowest.stack.batch.take(curves.repeat(size))
    scores = lowest.separable.sse(batch, guesses.reshape(count, -1)).reshape(-1, size)
    order = scores.argsort(axis=1, kind="stable")
    scores = np.take_along_axis(scores, order, axis=1)
    is_tied = ~(np.diff(scores, prepend=-1.0) > TIED * scores)
    followed = max(FOLLOWED_PER_PARAMETER * count, MIN_FOLLOWED)
    guesses = np.take_along_axis(guesses, order[None], axis=2)
    shortlist = _first_without(guesses, is_tied, SHORTLIST * followed)
    owners = curves.repeat(shortlist.shape[2])
    is_aliased = are_aliased(lowest, owners, shortlist.reshape(count, -1)).reshape(len(curves), -1)
    lowest.descend(curves, _first_without(shortlist, is_aliased, followed), SHORT_DESCENT)


def _first_without(guesses: Floats, is_faulty: Flags, count: int) -> Floats:
    """Return each curve's first `count` guesses, taking faulty ones only if it runs short."""
    return np.take_along_axis(guesses, is_faulty.argsort(kind="stable")[None, :, :count], axis=2)


def _are_confirmed(lowest: Lowest, curves: Indexes, rounds: int) -> Flags:
    """More parameters and more doubt need more evidence, as in the search of one curve."""
    count, hits = lowest.count, lowest.hits[curves]
    is_sound = lowest.is_sound(curves)
    is_sure = is_sound & (hits >= max(2, 2 * count - 2)) & (2 * rounds > count)
    is_likely = lowest.is_plausible(curves) & (hits >= 2 * count**2 + 4) & (2 * rounds > count + 1)
    if count <= MAX_DENSE:
        is_sure |= is_sound & (hits >= MAJORITY)
        is_likely |= lowest.is_plausible(curves) & (hits >= MIN_FOLLOWED - 1)
    return is_sure | is_likely | lowest.is_exact(curves)
