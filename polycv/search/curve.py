"""Fitting a formula by its squared error: sweep a grid, then polish by Nelder-Mead."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.record import Record
from polycv.search.grid import Grid, sweep
from polycv.search.minimum import Minimum, Objective
from polycv.search.model import Formula, Sample
from polycv.search.restarts import EVALUATIONS_PER_PARAMETER, minimise
from polycv.search.sensitivity import sensitivity

# This many of the grid's best points are examined, and at most that many are polished.
SHORTLIST = 256
POLISHED = 4
# A parameter is undetermined if its standard error is this many times its linear range.
LOST = 100
# Where a fit strands on a plateau, first steps of these shares of the start are tried in turn.
DETOURS = (-0.5, 1.0, 0.01)


@attrs.frozen(eq=False)
class Recipe(Record):
    """A formula and where to look: from `start`, from the best of `grid`, or both."""

    formula: Formula
    start: Floats | None
    bounds: Floats
    grid: Grid | None
    limit: int | None = None


@attrs.frozen(eq=False)
class Estimate(Record):
    """A search's end. `norm` is that of the residuals over sigma; `errors` are for unit noise."""

    point: Floats
    norm: float
    errors: Floats
    undetermined: Flags
    on_edge: tuple[bool, ...]
    evaluations: int
    converged: bool
    reason: str


@np.errstate(all="ignore")
def estimate(recipe: Recipe, sample: Sample) -> Estimate:
    """Fit `recipe` to `sample`. The evaluations include the grid's, but not the derivatives'."""
    objective, bounds = sample.squared_error(recipe.formula), recipe.bounds
    spent = 0 if recipe.grid is None else recipe.grid.size
    runs: list[Minimum] = []

    def polish(start: Floats, steps: Floats | None) -> bool:
        """Search if the budget allows, and say whether that gave a new best."""
        nonlocal spent
        limit = (
            EVALUATIONS_PER_PARAMETER * len(start) if recipe.limit is None else recipe.limit - spent
        )
        if limit < 1:
            return False
        run = minimise(objective, start, bounds, steps, limit=limit)
        spent += run.evaluations
        runs.append(run)
        return _best(runs) is run

    starts = list(_starts(objective, recipe))
    for start in starts:
        polish(start, None)
    found = _assess(_best(runs), recipe, sample)
    for share in DETOURS if recipe.grid is None else ():
        if found.converged and not found.undetermined.any():
            break
        if polish(
            starts[0], _inward(share * np.where(starts[0], starts[0], 1.0), starts[0], bounds)
        ):
            found = _assess(runs[-1], recipe, sample)
    return attrs.evolve(found, evaluations=spent)


def _best(runs: list[Minimum]) -> Minimum:
    """The lowest run, unless one that converged is as low to six digits."""
    return min(runs, key=lambda run: run.value * (1 if run.converged else 1 + 1e-6))


def _inward(steps: Floats, start: Floats, bounds: Floats) -> Floats:
    return np.where((start + steps).clip(*bounds.T) == start, -steps, steps)


def _starts(objective: Objective, recipe: Recipe) -> Iterator[Floats]:
    """Yield the caller's start and the grid's best points, from separate valleys first."""
    if recipe.start is not None:
        yield recipe.start
    if (grid := recipe.grid) is not None:
        numbers, _ = sweep(objective, grid, SHORTLIST)
        places = np.transpose(grid.places(numbers))
        adjacent = np.abs(places[:, None] - places).max(axis=2) <= 1
        outdone = np.tril(adjacent, -1).any(axis=1)
        chosen = numbers[outdone.argsort(kind="stable")[:POLISHED]]
        # If the model is NaN on the whole grid, a search from its middle says so.
        yield from grid.points(chosen if len(chosen) else np.array([grid.size // 2])).T


def _assess(run: Minimum, recipe: Recipe, sample: Sample) -> Estimate:
    count, weights = len(sample.data), sample.weights
    found = sensitivity(
        lambda point: recipe.formula(sample.x, point, count) * weights, run.point, recipe.bounds
    )
    noise = math.sqrt(run.value / max(count - len(run.point), 1))
    return Estimate(
        run.point,
        math.sqrt(run.value) * sample.unit,
        found.errors / sample.unit,
        ~(found.errors * noise <= LOST * found.linear_range) | np.isinf(found.errors),
        run.on_edge,
        run.evaluations,
        run.converged,
        run.reason,
    )
