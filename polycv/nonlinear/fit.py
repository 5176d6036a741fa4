"""Fitting a formula by its squared error: sweep a grid, then polish by Nelder-Mead."""

import math
from collections.abc import Iterator
from itertools import islice

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.record import Record
from polycv.nonlinear.formula import Formula, Sample
from polycv.nonlinear.jacobian import sensitivity
from polycv.search.grid import Grid, sweep
from polycv.search.minimum import Minimum, Objective
from polycv.search.nelder_mead import EVALUATIONS_PER_PARAMETER, minimise

# Of the grid's `KEPT` best points, this many that do not tie are examined. A few of those are
# always polished, and more while the answer is in doubt.
KEPT = 4096
SHORTLIST = 256
TIED = 1e-12
POLISHED = 4
MOST_POLISHED = 16
# Two runs have found the same minimum if their values agree to this share.
SAME = 1e-6
# A value this low, in units of the largest y squared, leaves nothing to gain.
EXACT = 1e-16
# A parameter is undetermined if its standard error is this many times its linear range.
LOST = 100
# Where a fit strands on a plateau, first steps of these shares of the start are tried in turn.
DETOURS = (-0.5, 1.0, 0.01)


@attrs.frozen(eq=False)
class CurveSpec(Record):
    """A formula and where to look: from `start`, from the best of `grid`, or both."""

    formula: Formula
    start: Floats | None
    bounds: Floats
    grid: Grid | None
    limit: int | None = None


@attrs.frozen(eq=False)
class Estimate(Record):
    """A search's end. `norm` is that of the residuals over sigma; `errors` are for unit noise.

    `obstacle` names a point of the data at which the model is not finite there or close by.
    """

    point: Floats
    residual_norm: float
    count: int
    errors: Floats
    undetermined: Flags
    on_edge: tuple[bool, ...]
    evaluations: int
    converged: bool
    reason: str
    obstacle: str

    @property
    def dof(self) -> int:
        """The residual degrees of freedom."""
        return self.count - len(self.point)


@np.errstate(all="ignore")
def estimate(spec: CurveSpec, sample: Sample) -> Estimate:
    """Fit `spec` to `sample`. The evaluations include the grid's, but not the derivatives'."""
    objective, bounds = sample.squared_error(spec.formula), spec.bounds
    spent = 0 if spec.grid is None else spec.grid.size
    swept = spec.grid is not None
    runs: list[Minimum] = []

    def polish(start: Floats, steps: Floats | None) -> bool:
        """Search if the budget allows, and say whether that gave a new best."""
        nonlocal spent
        limit = EVALUATIONS_PER_PARAMETER * len(start) if spec.limit is None else spec.limit - spent
        if limit < 1:
            return False
        run = minimise(objective, start, bounds, steps, limit=limit)
        spent += run.evaluations
        runs.append(run)
        return _best(runs) is run

    attempts = _attempts(objective, spec)
    for attempt in islice(attempts, (spec.start is not None) + POLISHED * swept):
        polish(*attempt)
    found = _assess(_best(runs), spec, sample)
    for attempt in attempts:
        if found.converged and not found.undetermined.any() and (not swept or _confirmed(runs)):
            break
        if polish(*attempt):
            found = _assess(runs[-1], spec, sample)
    return attrs.evolve(found, evaluations=spent)


def _best(runs: list[Minimum]) -> Minimum:
    """The lowest run, unless one that converged is as low to six digits."""
    return min(runs, key=lambda run: run.value * (1 if run.converged else 1 + SAME))


def _confirmed(runs: list[Minimum]) -> bool:
    """Whether the best run fits exactly, or ends inside the bounds where another run does."""
    lowest, second, *_ = sorted([math.inf, *(run.value for run in runs)])
    return lowest < EXACT or (second <= lowest * (1 + SAME) and not any(_best(runs).on_edge))


def _inward(steps: Floats, start: Floats, bounds: Floats) -> Floats:
    return np.where((start + steps).clip(*bounds.T) == start, -steps, steps)


def _attempts(objective: Objective, spec: CurveSpec) -> Iterator[tuple[Floats, Floats | None]]:
    """Yield where to start and with what steps, the most promising first."""
    if (start := spec.start) is not None:
        yield start, None
    if spec.grid is not None:
        yield from ((point, None) for point in _valleys(objective, spec.grid))
    elif start is not None:
        for share in DETOURS:
            yield start, _inward(share * np.where(start, start, 1.0), start, spec.bounds)


def _valleys(objective: Objective, grid: Grid) -> Floats:
    """Return the grid's best points, from separate valleys first."""
    numbers, values = sweep(objective, grid, KEPT)
    # Points tie where a parameter has no effect, as at an amplitude of zero. One of them will do.
    numbers = numbers[np.diff(values, prepend=-1) > TIED * values][:SHORTLIST]
    places = np.transpose(grid.places(numbers))
    adjacent = np.abs(places[:, None] - places).max(axis=2) <= 1
    outdone = np.tril(adjacent, -1).any(axis=1)
    chosen = numbers[outdone.argsort(kind="stable")[:MOST_POLISHED]]
    # If the model is NaN on the whole grid, a search from its middle says so.
    return grid.points(chosen if len(chosen) else np.array([grid.size // 2])).T


def _assess(run: Minimum, spec: CurveSpec, sample: Sample) -> Estimate:
    count, weights = len(sample.data), sample.weights
    finite = np.ones(count, dtype=bool)

    def model(point: Floats) -> Floats:
        values = spec.formula(sample.x, point, count)
        np.logical_and(finite, np.isfinite(values), out=finite)
        return values * weights

    found = sensitivity(model, run.point, spec.bounds)
    obstacle = ""
    if finite.any() and not finite.all():
        x = ", ".join(f"{x:g}" for x in sample.x.take([finite.argmin()], sample.axis).flat)
        obstacle = f"the model is not finite at x = {x}"
    noise = math.sqrt(run.value / max(count - len(run.point), 1))
    return Estimate(
        run.point,
        math.sqrt(run.value) * sample.unit,
        count,
        found.errors / sample.unit,
        ~(found.errors * noise <= LOST * found.linear_range) | np.isinf(found.errors),
        run.on_edge,
        run.evaluations,
        run.converged,
        run.reason + f" ({obstacle})" * bool(obstacle),
        obstacle,
    )
