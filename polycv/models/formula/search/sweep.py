"""The search of the whole space: rounds of guesses, of which the best few are followed down."""

import itertools
import math

import numpy as np

from polycv.core.arrays import Floats
from polycv.models.formula.search.best import NEAR_SSE, Best
from polycv.models.formula.search.guesses import Guesser
from polycv.models.formula.search.local import LocalMinimum, descend, examine
from polycv.models.formula.search.separable import Separable

# A round scores this many guesses for each parameter that must be searched.
GUESSES_PER_PARAMETER = 28
# It scores no more than this many.
MAX_GUESSES = 128
# How many of a round's lowest guesses start a descent.
FOLLOWED = 4
# Each is followed for this many iterations, which shows whether its minimum is a better one.
SHORT_DESCENT = 12
# Such a descent may stop this far from its minimum.
ROUGH_TOLERANCE = 1e-5
# Guesses tie where a parameter has no effect. Closer than this share, one of them will do.
TIED = 1e-9
# This share of redrawn values is the x of the largest residual, where a missed peak would be.
PEAK_SHARE = 0.12
# This share is the residuals' strongest frequency.
WAVE_SHARE = 0.12
# However many parameters there are, no round begins after the sweep has made so many evaluations.
MAX_EVALUATIONS = 60_000
# If it only doubts a plausible fit from the caller's own start, it has this many per parameter.
DOUBTING_EVALUATIONS = 1000


def sweep(best: Best, separable: Separable, start: Floats | None) -> None:
    """Offer `best` the minima that guesses lead to, until it has been found often enough."""
    problem, count = best.problem, len(separable.bounds)
    guesser, began = Guesser(problem, separable.bounds), problem.budget.spent
    size = min(GUESSES_PER_PARAMETER * count, MAX_GUESSES)
    for rounds in itertools.count():
        spent = problem.budget.spent - began
        is_doubting = start is not None and best.is_plausible and rounds > 1
        limit = DOUBTING_EVALUATIONS * count if is_doubting else MAX_EVALUATIONS
        if spent > limit or _is_settled(best, count, rounds):
            return
        if rounds % 2 and best.minimum is not None and best.sse < math.inf and count > 1:
            guesses = _redrawn(guesser, best.minimum, best.minimum.point[~separable.linear], size)
        else:
            guesses = guesser.draw(size, problem.y)
            if start is not None:
                guesses[::2] = guesser.near(start[~separable.linear], len(guesses[::2]))
        for guess in _most_promising(separable, guesses):
            _follow(best, separable, guess)


def _is_settled(best: Best, count: int, rounds: int) -> bool:
    """Whether to stop, where `count` parameters are searched. More doubt needs more evidence."""
    if best.is_sound and best.minimum is not None and best.minimum.is_exact:
        return True
    if best.is_sound:
        return rounds > count and best.hits >= max(2, 2 * count - 2)
    if best.is_plausible and rounds > count + 1 and best.hits >= 6 * count:
        return True
    return rounds >= 8 * count + 4


def _redrawn(guesser: Guesser, minimum: LocalMinimum, searched: Floats, size: int) -> Floats:
    """Return copies of the best point, each with one or two of its values drawn afresh."""
    random, shape = guesser.random, (size, len(searched))
    x = guesser.problem.first_column
    fresh, kind = guesser.draw(size, minimum.residuals), random.random(shape)
    fresh[kind < PEAK_SHARE] = x[np.abs(minimum.residuals).argmax()]
    fresh = np.where(kind > 1 - WAVE_SHARE, guesser.frequencies(minimum.residuals, shape), fresh)
    is_redrawn = random.random(shape).argsort(axis=1) < random.integers(1, 3, (size, 1))
    return np.where(is_redrawn, guesser.within_bounds(fresh), searched)


def _most_promising(separable: Separable, guesses: Floats) -> Floats:
    scores = np.array([separable.residuals(guess)[1] for guess in guesses])
    order = scores.argsort()
    is_new = np.diff(scores[order], prepend=-1.0) > TIED * scores[order]
    promising: Floats = guesses[order[is_new][:FOLLOWED]]
    return promising


def _follow(best: Best, separable: Separable, guess: Floats) -> None:
    rough = {"iterations": SHORT_DESCENT, "ftol": ROUGH_TOLERANCE, "xtol": ROUGH_TOLERANCE}
    searched, sse = separable.descend(guess, **rough)
    if sse < best.sse * (1 - NEAR_SSE):
        best.offer(settle(separable, searched))
    else:
        best.count(sse)


def settle(separable: Separable, searched: Floats) -> LocalMinimum:
    """Descend with the linear parameters solved for, and then in them all if that is not enough."""
    point = separable.solve(separable.descend(searched)[0])[0]
    minimum = examine(separable.problem, point)
    return minimum if minimum.is_minimum else descend(separable.problem, minimum.point)
