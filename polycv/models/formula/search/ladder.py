"""The search for a formula's least squares: a ladder of methods, climbed only while in doubt."""

from contextlib import suppress
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Floats, dot
from polycv.core.dataset import Dataset
from polycv.core.record import Record
from polycv.core.scales import Scale
from polycv.models.formula.formula import SERVES_OWN_ROWS, Formula
from polycv.models.formula.ready.library import ReadyMade
from polycv.models.formula.ready.start import (
    conventional,
    is_beyond_doubt,
    ready_made,
    start_itself,
)
from polycv.models.formula.search.doubts import NEAR_SSE, RIVAL_SSE, SAME_SSE, Best, undetermined
from polycv.models.formula.search.guesses import of_any_size
from polycv.models.formula.search.kinks import scan_breaks, walk_to_minimum
from polycv.models.formula.search.local import LocalMinimum, descend, examine
from polycv.models.formula.search.mirror import plainest
from polycv.models.formula.search.problem import Problem
from polycv.models.formula.search.rounding import is_jagged
from polycv.models.formula.search.sweep import VARIANTS, Sweep
from polycv.search.grid import Grid, lowest_points
from polycv.search.nelder_mead import minimise

# How many of a grid's lowest points are guesses for the descents.
GRID_KEPT = 512
# Nelder-Mead gets this many evaluations for each parameter.
SIMPLEX_EVALUATIONS = 2000
# A valley is followed for at most this many long descents.
VALLEY_DESCENTS = 30
# A minimum in doubt is polished by at most this many long descents. Most need one.
POLISHING_DESCENTS = 4
# A well-defined minimum needs no polish if a Newton step would gain less than this share of its
# squares. On 100 rows it is then within a ten-thousandth of a standard error.
POLISHED_GAIN = 1e-10
# Data longer than twice this is searched on a random sample of this many rows.
SEARCH_ROWS = 2000
# x is far from zero if its distance from zero is more than this many times its range.
FAR_RANGES = 5
# A formula is fitted from a second origin, this share of x's range below the first.
SECOND_ORIGIN = 0.25
# Two fits are one curve if their squared differences sum to less than this share of the SSE.
SAME_CURVE = 1e-3

# On fewer rows than this, even smooth residuals may pass for noise.
MIN_PATTERN_ROWS = 30


@attrs.frozen(eq=False)
class CurveSpec(Record):
    """A formula and where to look: within `ranges`, and perhaps from `start` or on a `grid`."""

    formula: Formula
    start: Floats | None
    ranges: Floats
    grid: Grid | None
    limit: int | None = None

    @property
    def free(self) -> int:
        """How many parameters are not held."""
        return sum(low < high for low, high in self.ranges.tolist())

    def on(self, y_scale: Scale) -> "CurveSpec":
        """Return this spec with the formula's values put on a scale."""
        if y_scale.is_linear:
            return self
        return attrs.evolve(self, formula=attrs.evolve(self.formula, scale=y_scale))


def search(best: Best, spec: CurveSpec, thorough: bool = True) -> None:
    """Leave the lowest minimum that can be found in `best`, or else the one nearest the start."""
    problem = best.problem
    start = None if spec.start is None else spec.start[problem.is_free]
    if not len(problem.bounds):
        best.offer(examine(problem, np.zeros(0)))
        return
    if thorough and len(problem.data) > 2 * SEARCH_ROWS and _search_sample(best, spec):
        return
    if start is None and (ready := ready_made(problem)):
        _search_ready_made(best, spec, ready, thorough)
    else:
        _climb(best, spec, start, thorough)


def _search_ready_made(best: Best, spec: CurveSpec, ready: ReadyMade, thorough: bool) -> None:
    """Let the formula start itself. If that is in doubt, the general search has its own try."""
    problem = best.problem
    best.offer(own := start_itself(problem, ready))
    if is_beyond_doubt(best, ready):
        return
    general = Best(problem)
    _climb(general, spec, None, thorough)
    if not own.is_minimum and own.sse < general.sse:
        best.offer(Sweep(best).settle(own.point))
    is_lower = best.sse * (1 + SAME_SSE) < general.sse
    is_better = is_lower and (best.has_converged or not general.has_converged)
    if general.minimum is not None and not is_better:
        best.keep(general.minimum)
    best.attainable_sse = general.attainable_sse
    best.origin = general.origin if best.needs_origin or not best.is_plausible else None
    if (found := best.minimum) is None:
        return
    if (usual := conventional(problem, ready, found.point)) is not found.point:
        best.keep(attrs.evolve(examine(problem, usual), is_minimum=found.is_minimum))


def _climb(best: Best, spec: CurveSpec, start: Floats | None, thorough: bool) -> None:
    problem = best.problem
    if start is not None:
        best.offer(nearest := descend(problem, start))
        if best.is_sound or (not thorough and best.has_converged):
            return
    sweep, first = Sweep(best), best.minimum
    if start is not None:
        best.offer(sweep.settle(start))
        if not thorough and undetermined(nearest).any():
            return
    if thorough or start is None:
        _search_globally(sweep, start, spec.grid)
        scan_breaks(sweep)
    if start is None:
        sweep.unalias()
    if best.minimum is not None and not best.has_converged:
        _polish_by_simplex(best, best.minimum)
    if not best.has_converged:
        _follow_valley(sweep)
    if not best.has_converged:
        walk_to_minimum(sweep)
    if thorough and not best.is_sound:
        _polish(sweep)
    if best.minimum is not None and best.has_converged:
        _rest_redundant(sweep, best.minimum, start)
    if best.minimum is not None and best.minimum is not first and best.has_converged:
        point = best.minimum.point
        image = plainest(sweep.batch, point, sweep.separable, start)
        if (image != point).any():
            best.keep(attrs.evolve(examine(problem, image), is_minimum=True))


def _search_globally(sweep: Sweep, start: Floats | None, grid: Grid | None) -> None:
    best = sweep.best
    if not sweep.is_searched.any():
        _solve_linear(sweep)
    elif not best.is_sound:
        if grid is not None:
            grid = Grid([grid.spans[i] for i in sweep.is_searched.nonzero()[0].tolist()])
            score = partial(sweep.separable.sse, sweep.batch)
            sweep.follow(grid.points(lowest_points(score, grid, GRID_KEPT, True)[0]).T)
        sweep.run(start)
    if best.problem.data.x.ndim == 1 and (not best.is_sound or _is_short(best)):
        _search_from_origin(sweep)


def _is_short(best: Best) -> bool:
    """Whether the rows are too few for a pattern in the residuals to betray a wrong minimum."""
    return len(best.problem.y) < MIN_PATTERN_ROWS


def _solve_linear(sweep: Sweep) -> None:
    """Offer the least squares of a formula that is linear in all its parameters."""
    best = sweep.best
    best.offer(sweep.settle(np.zeros(len(sweep.is_searched))))
    if best.sse < np.inf and not best.is_plausible:
        # The problem is convex, so its solution needs no test of a minimum.
        solved = examine(best.problem, sweep.separable.solve_stably(sweep.batch))
        best.offer(attrs.evolve(solved, is_minimum=True))


def _search_from_origin(sweep: Sweep) -> None:
    """If x is far from zero, search with an origin subtracted, and carry the answer back.

    Moving the origin leaves most parameters alone. The others shift with x, or change in size.
    """
    best = sweep.best
    low, high = best.problem.marks[[0, -1]].tolist()
    if not is_far_from_zero(low, high):
        return
    moved = _best_from(best.problem, low)
    if moved.minimum is None or best.minimum is None or moved.sse > RIVAL_SSE * best.sse:
        return  # the shift has changed the model
    if len(searched := moved.minimum.point[sweep.is_searched]):
        shifted = searched + low * np.eye(len(searched))
        for guesses in (np.vstack((searched, shifted)), of_any_size(searched)):
            sweep.follow(sweep.guesser.within_bounds(guesses))
    is_hidden = undetermined(best.minimum).any() or moved.sse < best.sse * (1 - NEAR_SSE)
    if moved.is_plausible and not best.is_plausible and is_hidden:
        best.origin = low
    is_held_back = (best.minimum.point[:, None] == best.problem.bounds).any()
    if best.sse > RIVAL_SSE * moved.sse and not (best.minimum.is_exact or is_held_back):
        # If a second origin gives the same curve, then the formula has that curve from any.
        again = _best_from(best.problem, low - SECOND_ORIGIN * (high - low))
        if again.minimum is not None and _is_same_curve(moved.minimum, again.minimum):
            best.origin, best.attainable_sse = low, moved.sse


def _is_same_curve(one: LocalMinimum, other: LocalMinimum) -> bool:
    gaps = one.residuals - other.residuals
    return (one.is_exact and other.is_exact) or dot(gaps, gaps) <= SAME_CURVE * one.sse


def is_far_from_zero(low: float, high: float) -> bool:
    """Whether a range of x is narrow beside its distance from zero, as years and timestamps are."""
    return min(abs(low), abs(high)) > FAR_RANGES * (high - low) > 0


def _best_from(problem: Problem, origin: float) -> Best:
    data = problem.data
    moved = Best(problem.on(Dataset(data.x - origin, data.y, data.sigma)))
    with suppress(*SERVES_OWN_ROWS):
        _search_globally(Sweep(moved), None, None)
    return moved


def _rest_redundant(sweep: Sweep, minimum: LocalMinimum, start: Floats | None) -> None:
    """Put parameters that others can make up for back at their start, or else at 1."""
    if minimum.linearisation is None:
        return
    if (is_lost := minimum.linearisation.is_lost & sweep.is_searched).any():
        rested = np.where(is_lost, 1.0 if start is None else start, minimum.point)
        rested = sweep.best.problem.clip(rested)
        [sse] = sweep.separable.sse(sweep.batch, rested[sweep.is_searched, None])
        # A break that comes to rest on a point has no derivative, and would seem to be determined.
        if sse <= minimum.sse * (1 + SAME_SSE) and undetermined(end := sweep.settle(rested)).any():
            sweep.best.keep(end)


def _follow_valley(sweep: Sweep) -> None:
    """Parameters that run away together do so slowly, along a curved valley."""
    best = sweep.best
    for _ in range(VALLEY_DESCENTS):
        if best.minimum is None or best.has_converged:
            return
        before = best.sse
        best.offer(sweep.settle(best.minimum.point, VARIANTS))
        if not best.sse < before:
            return


def _polish(sweep: Sweep) -> None:
    """Large residuals or a flat valley slow a descent, so its end still depends on its path."""
    best = sweep.best
    for _ in range(POLISHING_DESCENTS):
        if best.minimum is None or not best.has_converged or not sweep.is_searched.any():
            return
        if best.is_plausible and (near := best.minimum.linearisation):
            _, gain = near.newton_step(best.minimum.point, best.problem.bounds)
            if gain <= POLISHED_GAIN * best.sse:
                return
        before, end = best.sse, sweep.settle(best.minimum.point, VARIANTS)
        if end.is_minimum and end.sse <= before * (1 + SAME_SSE):
            best.keep(end)
        if not best.sse < before * (1 - SAME_SSE):
            return


def _polish_by_simplex(best: Best, minimum: LocalMinimum) -> None:
    """Derivatives cannot find or prove the minimum of a model that is not smooth."""
    problem, limit = best.problem, SIMPLEX_EVALUATIONS * len(minimum.point)
    found = minimise(problem.sse, minimum.point, problem.bounds, limit=limit)
    ended = examine(problem, found.point.copy())
    if not is_jagged(problem, ended.point, ended.sse):
        best.offer(attrs.evolve(ended, is_minimum=ended.is_minimum or found.converged))


def _search_sample(best: Best, spec: CurveSpec) -> bool:
    """Search some of the rows, finish on them all, and say whether that settled it."""
    problem = best.problem
    random = np.random.default_rng(0)
    rows = random.choice(len(problem.data), SEARCH_ROWS, replace=False, shuffle=False)
    sample = Best(problem.on(problem.data.take(np.sort(rows))))
    with suppress(*SERVES_OWN_ROWS):
        search(sample, spec)
    if sample.minimum is None:
        return False
    minimum = examine(problem, sample.minimum.point, like=sample.minimum.linearisation)
    best.offer(minimum)
    if not best.has_converged and sample.is_plausible:
        best.offer(descend(problem, minimum.point))
    if not best.has_converged:
        best.offer(Sweep(best).settle(sample.minimum.point))
    if sample.needs_origin:
        best.attainable_sse = best.sse * sample.attainable_sse / sample.sse
    best.origin = sample.origin if best.needs_origin or not best.is_plausible else None
    if spec.start is not None and not best.is_sound:
        # The sample may have missed a narrow feature that the start points at.
        best.offer(descend(problem, spec.start[problem.is_free]))
    return best.has_converged
