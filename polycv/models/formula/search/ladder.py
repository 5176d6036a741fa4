"""The search for a formula's least squares: a ladder of methods, climbed only while in doubt."""

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.record import Record
from polycv.errors import InputError
from polycv.models.formula.formula import Formula
from polycv.models.formula.search.best import Best
from polycv.models.formula.search.guesses import Guesser
from polycv.models.formula.search.local import LocalMinimum, descend, examine
from polycv.models.formula.search.mirror import plainest
from polycv.models.formula.search.separable import Separable
from polycv.models.formula.search.sweep import settle, sweep
from polycv.search.grid import Grid, lowest_points
from polycv.search.nelder_mead import minimise

# How many of a grid's lowest points are kept.
GRID_KEPT = 4096
# How many of the kept points, ties aside, are grouped into basins.
GRID_SHORTLIST = 256
# Points tie where a parameter has no effect, as at an amplitude of zero, to within this share.
GRID_TIE = 1e-12
# How many grid points always start a descent, from separate basins where possible.
MIN_FOLLOWED = 4
# More follow while the answer is in doubt, up to this many.
MAX_FOLLOWED = 16
# This many guesses are tried in search of points where the model is finite.
LINEARITY_TRIALS = 40
# Nelder-Mead gets this many evaluations for each parameter.
SIMPLEX_EVALUATIONS = 2000
# Data longer than twice this is searched on a random sample of this many rows.
SEARCH_ROWS = 2000


@attrs.frozen(eq=False)
class CurveSpec(Record):
    """A formula and where to look: within `ranges`, and perhaps from `start` or on a `grid`."""

    formula: Formula
    start: Floats | None
    ranges: Floats
    grid: Grid | None
    limit: int | None = None


def search(best: Best, spec: CurveSpec) -> None:
    """Leave the lowest minimum that can be found in `best`."""
    problem = best.problem
    start = None if spec.start is None else spec.start[problem.is_free]
    if not len(problem.bounds):
        best.offer(examine(problem, np.zeros(0)))
        return
    if len(problem.data) > 2 * SEARCH_ROWS and _search_sample(best, spec):
        return
    if start is not None:
        best.offer(descend(problem, start))
    if not best.is_sound:
        _escalate(best, start, spec.grid)


def _escalate(best: Best, start: Floats | None, grid: Grid | None) -> None:
    problem, first = best.problem, best.minimum
    separable = Separable.of(
        problem, Guesser(problem, problem.bounds).draw(LINEARITY_TRIALS, problem.y)
    )
    if separable.linear.all():
        best.offer(settle(separable, np.zeros(0)))
        if best.minimum is not None and best.minimum.is_minimum:
            return
    if start is not None and separable.linear.any():
        best.offer(settle(separable, start[~separable.linear]))
    if start is not None and not best.is_plausible:
        # Scaled by the start and with a short first step, the descent stays in the start's basin.
        best.offer(
            descend(problem, start, diag=1 / np.where(start, np.abs(start), 1.0), factor=0.1)
        )
    if grid is not None and not best.is_sound:
        _follow_grid(best, grid)
    is_confirmed = best.is_sound and (start is not None or best.hits > 1)
    if not is_confirmed and len(separable.bounds):
        sweep(best, separable, start)
    if best.minimum is not None and not best.minimum.is_minimum:
        _polish_by_simplex(best, best.minimum)
    if best.minimum is not None and best.minimum is not first and best.is_plausible:
        image = plainest(problem, best.minimum, start)
        if (image != best.minimum.point).any():
            best.keep(examine(problem, image))


def _follow_grid(best: Best, grid: Grid) -> None:
    problem = best.problem
    numbers, values = lowest_points(problem.sse, grid, GRID_KEPT)
    numbers = numbers[np.diff(values, prepend=-1) > GRID_TIE * values][:GRID_SHORTLIST]
    if not len(numbers):
        return
    places = np.transpose(grid.places(numbers))
    is_adjacent = np.abs(places[:, None] - places).max(axis=2) <= 1
    is_outdone = np.tril(is_adjacent, -1).any(axis=1)
    chosen = numbers[is_outdone.argsort(kind="stable")[:MAX_FOLLOWED]]
    for followed, point in enumerate(grid.points(chosen).T):
        if followed >= MIN_FOLLOWED and best.is_sound and best.hits > 1:
            return
        best.offer(descend(problem, point.copy()))


def _polish_by_simplex(best: Best, minimum: LocalMinimum) -> None:
    """Derivatives cannot find or prove the minimum of a model that is not smooth."""
    problem, limit = best.problem, SIMPLEX_EVALUATIONS * len(minimum.point)
    found = minimise(problem.sse, minimum.point, problem.bounds, limit=limit)
    ended = examine(problem, found.point.copy())
    best.offer(attrs.evolve(ended, is_minimum=ended.is_minimum or found.converged))


def _search_sample(best: Best, spec: CurveSpec) -> bool:
    """Search some of the rows, finish on them all, and say whether that settled it."""
    problem = best.problem
    rows = np.random.default_rng(0).choice(
        len(problem.data), SEARCH_ROWS, replace=False, shuffle=False
    )
    sample = Best(problem.on(problem.data.take(np.sort(rows))))
    try:
        search(sample, spec)
    except (InputError, ValueError, IndexError):  # the model serves only its own rows
        return False
    if sample.minimum is None:
        return False
    minimum = examine(problem, sample.minimum.point, like=sample.minimum.linearisation)
    best.offer(minimum if minimum.is_minimum else descend(problem, minimum.point))
    if spec.start is not None and not best.is_sound:
        # The sample may have missed a narrow feature that the start points at.
        best.offer(descend(problem, spec.start[problem.is_free]))
    return best.minimum is not None and best.minimum.is_minimum
