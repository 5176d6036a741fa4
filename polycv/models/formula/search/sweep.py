"""The global search on one curve: rounds of guesses, of which the best few start descents."""

from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.models.formula.formula import SERVES_OWN_ROWS
from polycv.models.formula.search.descent import Members, descend_all
from polycv.models.formula.search.doubts import NEAR_SSE, SAME_SSE, Best, undetermined
from polycv.models.formula.search.guesses import Guesser, of_any_size
from polycv.models.formula.search.local import LocalMinimum, descend, examine
from polycv.models.formula.search.separable import separate

# A round scores this many guesses for each parameter that must be searched.
GUESSES_PER_PARAMETER = 64
# The most guesses that a round scores, however many parameters are searched.
MAX_GUESSES = 256
# For each searched parameter, this many of a round's lowest guesses start a descent.
FOLLOWED_PER_PARAMETER = 4
# The fewest descents that a round starts, if it has that many distinct guesses.
MIN_FOLLOWED = 10
# To start n descents, the lowest `SHORTLIST * n` guesses are kept, since aliases will be dropped.
SHORTLIST = 2
# The iterations of a descent from a guess, which are enough to show whether its basin is better.
SHORT_DESCENT = 15
# The further iterations for a round's lowest descent, if it has not reached a minimum.
LONG_DESCENT = 150
# That long descent is made in this many variants, which differ in the parameters that take
# geometric steps. A parameter that runs away can stall any one of them.
VARIANTS = 4
# A descent stops when a step lowers the sum of squares by less than this share.
TOLERANCE = 1e-10
# Of guesses whose sums of squares agree to this share, only one is followed. Such ties arise where
# a parameter has no effect.
TIED = 1e-9
# No search has more rounds than this.
MAX_ROUNDS = 24
# A plausible fit from the caller's own start is doubted for this many rounds.
DOUBTING_ROUNDS = 2
# Draws of a frequency for each parameter, enough to meet all four ways of stating one.
FREQUENCY_DRAWS = 24


class Sweep:
    """Offers `best` the minima that guesses lead to. Guesses are of the searched parameters."""

    def __init__(self, best: Best) -> None:
        self.best = best
        self.separable, self.batch = separate(best.problem)
        self.is_searched = ~self.separable.linear
        self.guesser = Guesser(best.problem, self.separable.bounds)

    def run(self, start: Floats | None) -> None:
        """Go on with rounds of guesses until the best minimum has been found often enough."""
        best, guesser, count = self.best, self.guesser, len(self.separable.bounds)
        size = min(GUESSES_PER_PARAMETER * count, MAX_GUESSES)
        for rounds in range(min(3 * count + 2, MAX_ROUNDS)):
            is_trusted = start is not None and best.is_plausible and rounds >= DOUBTING_ROUNDS
            if is_trusted or best.is_confirmed(count, rounds):
                return
            if rounds % 2 and (found := best.minimum) and found.sse < np.inf and count > 1:
                guesses = guesser.redraw(found.point[self.is_searched], found.residuals, size)
            else:
                guesses = guesser.draw(size, best.problem.y)
                if start is not None:
                    guesses[::2] = guesser.near(start[self.is_searched], len(guesses[::2]))
            self.follow(guesses)
            if rounds == 0 and not best.is_plausible:
                self.follow(guesser.within_bounds(of_any_size(np.ones(count))))

    def follow(self, guesses: Floats) -> None:
        """Descend from the most promising of `guesses`, and offer the lowest end."""
        best, scores = self.best, self.separable.sse(self.batch, guesses.T.copy())
        followed = max(FOLLOWED_PER_PARAMETER * guesses.shape[1], MIN_FOLLOWED)
        order = scores.argsort(kind="stable")
        is_new = np.diff(scores[order], prepend=-1.0) > TIED * scores[order]
        if not len(starts := guesses[order[is_new][: SHORTLIST * followed]]):
            return
        is_aliased = self._are_aliased(starts.T.copy())
        starts = starts if is_aliased.all() else starts[~is_aliased]
        ends = self._descend(starts[:followed], SHORT_DESCENT)
        lowest, others = _first_lowest(ends), np.sort(ends.sse).tolist()
        if others[0] < best.sse * (1 - NEAR_SSE):
            minimum = examine(best.problem, lowest)
            best.offer(minimum if minimum.is_minimum else self.settle(lowest, VARIANTS))
            del others[0]
        for sse in others:
            best.count(sse)

    def unalias(self) -> None:
        """If the best curve is a wave too fast for x, take a slower one that fits as well."""
        best, count = self.best, len(self.separable.bounds)
        if best.minimum is None or not count:
            return
        searched = best.minimum.point[self.is_searched]
        if not self._are_aliased(searched[:, None]).any():
            return
        is_redrawn = np.tile(np.eye(count, dtype=bool), (FREQUENCY_DRAWS, 1))
        frequencies = self.guesser.frequencies(best.problem.y, is_redrawn.shape)
        starts = self.guesser.within_bounds(np.where(is_redrawn, frequencies, searched))
        ends = self._descend(starts, SHORT_DESCENT)
        is_slow = ~self._are_aliased(ends.points[self.is_searched])
        if len(rivals := np.flatnonzero(is_slow & (ends.sse <= best.sse * (1 + NEAR_SSE)))):
            best.keep(self.settle(_first_lowest(ends.take(rivals))))

    def _are_aliased(self, searched: Floats) -> Flags:
        if self.batch.x.ndim == 1:
            with suppress(*SERVES_OWN_ROWS):
                return self.separable.is_aliased(self.batch, searched)
        return np.zeros(searched.shape[1], dtype=bool)

    def settle(self, point: Floats, variants: int = 1) -> LocalMinimum:
        """Descend as far as may be. If a parameter runs away, its limit counts as a minimum."""
        starts = np.tile(point[self.is_searched], (variants, 1))
        ends = self._descend(starts, LONG_DESCENT)
        end = examine(self.best.problem, _first_lowest(ends))
        if end.is_minimum or undetermined(end).any():
            return attrs.evolve(end, is_minimum=True)
        return descend(self.best.problem, end.point)

    def _descend(self, starts: Floats, iterations: int) -> Members:
        """The first start takes no geometric steps, the second only those, and the others a mix."""
        geometric = self.guesser.random.random(starts.T.shape) < 0.5
        geometric[:, 0], geometric[:, 1:2] = False, True
        stop = iterations, TOLERANCE
        return descend_all(self.separable, self.batch, starts.T.copy(), *stop, geometric)


def _first_lowest(ends: Members) -> Floats:
    """Of the ends that tie, the first has come the least far from a good guess."""
    return ends.points[:, (ends.sse <= ends.sse.min() * (1 + SAME_SSE)).argmax()]
