"""A ready-made formula starts itself: the best of its grid, and then one descent."""

import numpy as np

from polycv.core.arrays import Floats, Indexes, thinned
from polycv.core.dataset import Dataset
from polycv.models.formula.ready.grids import Outline
from polycv.models.formula.ready.library import BY_TEXT, ReadyMade, Values
from polycv.models.formula.search.batch import Batch, column_dots
from polycv.models.formula.search.descent import descend_all
from polycv.models.formula.search.doubts import Best
from polycv.models.formula.search.local import LocalMinimum, descend, examine
from polycv.models.formula.search.problem import Problem
from polycv.models.formula.search.separable import Separable

# A grid is scored on at most this many rows, which are enough to tell its members apart.
GRID_ROWS = 80
# x is measured from its lowest value if that is more than this many ranges from zero. Otherwise
# differences in a centre are too coarse, and a rate is tied to its amplitude.
FAR_RANGES = 2
# A quick fit takes at most this many steps, so its time is bounded if the formula does not suit.
QUICK_ITERATIONS = 8
# By default it stops when a step lowers the sum of squares by less than this share.
QUICK_TOLERANCE = 1e-4
# A fit that leaves more than this share of y's variance may have a rival in another basin.
MAX_UNEXPLAINED = 0.1
# With fewer spare points than this, the residuals cannot show that a fit is in the wrong basin.
MIN_SPARE_POINTS = 4
# If a standard error is above this share of the distance over which the model is near linear in
# its parameter, the sum of squares is far from quadratic and may have other minima.
MAX_ERROR_REACHES = 0.5


def ready_made(problem: Problem) -> ReadyMade | None:
    """Return the problem's formula if it is ready-made, and can start itself on this data."""
    x, formula = problem.data.x, problem.formula
    ready = BY_TEXT.get(formula.text)
    can_start = ready and formula.scale.is_linear and x.ndim == 1 and x.min() < x.max()
    return ready if can_start and len(problem.bounds) else None


def start_itself(problem: Problem, ready: ReadyMade) -> LocalMinimum:
    """Descend from the best of the grid, and test whether the end is a minimum."""
    near, origin = _near_zero(problem, ready)
    end = descend(near, _best_of_grid(near, ready))
    point = conventional(problem, ready, _from_origin(problem, ready, end.point, origin))
    return end if near is problem and point is end.point else examine(problem, point)


@np.errstate(all="ignore")
def quick_fit(
    problem: Problem, ready: ReadyMade, tolerance: float = QUICK_TOLERANCE
) -> tuple[Floats, float]:
    """Return the free parameters after a few steps from the grid, and the problem's SSE there.

    They need not be a minimum. The SSE is infinite if the formula has no value on the data.
    """
    near, origin = _near_zero(problem, ready)
    separable = declared(near, ready)
    start = _best_of_grid(near, ready)[~separable.linear, None]
    geometric = np.zeros(start.shape, dtype=bool)
    ends = descend_all(separable, _batch(near), start, QUICK_ITERATIONS, tolerance, geometric)
    point = conventional(problem, ready, _from_origin(problem, ready, ends.points[:, 0], origin))
    return point, problem.sse(point)


def is_beyond_doubt(best: Best, ready: ReadyMade) -> bool:
    """Whether one descent is enough: it is sound, close to many points, and has no likely rival."""
    problem, minimum = best.problem, best.minimum
    if minimum is None or not best.is_sound:
        return False
    is_close = minimum.sse <= MAX_UNEXPLAINED * problem.sse_of_mean
    has_spare_points = len(problem.marks) >= len(minimum.point) + MIN_SPARE_POINTS
    is_inside = not (minimum.point[:, None] == problem.bounds).any()
    is_pinned = is_close and has_spare_points and is_inside
    return minimum.is_exact or (is_pinned and not _may_have_rival(problem, ready, minimum))


def _may_have_rival(problem: Problem, ready: ReadyMade, minimum: LocalMinimum) -> bool:
    """Whether another basin could lie between the members of the grid."""
    low, high = problem.marks[[0, -1]]
    if ready.has_rival and ready.has_rival(_named(problem, minimum.point), low, high):
        return True
    searched = len(problem.formula.names) - len(ready.linear)
    if searched == 1 or (linearisation := minimum.linearisation) is None:
        return False  # a grid of one parameter is fine enough
    noise = np.sqrt(minimum.sse / (len(problem.y) - len(minimum.point)))
    return bool((noise * linearisation.errors > MAX_ERROR_REACHES * linearisation.reaches).any())


def declared(problem: Problem, ready: ReadyMade) -> Separable:
    """Return how the free linear parameters are solved for, with no need to detect them."""
    linear = np.array([name in ready.linear for name in problem.formula.names])
    return Separable.given(problem, linear[problem.is_free])


def grid_members(problem: Problem, ready: ReadyMade, outline: Outline) -> Floats:
    """Return the grid within the bounds, with shape (free searched parameters, members)."""
    grid = ready.grid(outline)
    names = problem.formula.names
    searched = [i for i, name in enumerate(names) if name in grid and problem.is_free[i]]
    if not searched:
        return np.zeros((0, 1))
    members = np.array(np.broadcast_arrays(*(grid[names[i]] for i in searched)))
    low, high = problem.ranges[searched].T[..., None]
    return members.reshape(len(searched), -1).clip(low, high)


def conventional(problem: Problem, ready: ReadyMade, point: Floats) -> Floats:
    """Return the usual way to state the curve of `point`, or `point` if the ranges forbid that."""
    if ready.conventional is None or not np.isfinite(point).all():
        return point
    values = _named(problem, point)
    usual = values | ready.conventional(values)
    whole = np.array(list(usual.values()))
    low, high = problem.ranges.T
    is_allowed = ((low <= whole) & (whole <= high)).all()
    return whole[problem.is_free] if is_allowed and usual != values else point


def _best_of_grid(problem: Problem, ready: ReadyMade) -> Floats:
    x, y = problem.data.x, problem.data.y[0]
    order = np.lexsort((y, x))  # ties go by y, so the order of the rows does not matter
    members = grid_members(problem, ready, Outline(x[order], y[order]))
    separable = declared(problem, ready)
    batch = _batch(problem, order[thinned(len(order), GRID_ROWS)])
    solved, residuals, _ = separable.solve(batch, members)
    sse = np.fmin(column_dots(residuals, residuals), np.inf)
    lowest = np.where(np.isfinite(solved).all(axis=0), sse, np.inf).argmin()
    return np.array(separable.join(members[:, lowest], solved[:, lowest]))


def _batch(problem: Problem, rows: Indexes | slice = slice(None)) -> Batch:
    """Text always broadcasts, but under a limit evaluations are made one at a time."""
    weights = np.broadcast_to(problem.weights, problem.y.shape)
    columns = problem.y[rows, None], weights[rows, None]
    return Batch(problem, problem.data.x[rows], *columns, problem.budget.limit is None)


def _near_zero(problem: Problem, ready: ReadyMade) -> tuple[Problem, float]:
    """Return the problem with an origin taken from x, if that helps, and the origin."""
    data, names = problem.data, problem.formula.names
    low, high = data.x.min(), data.x.max()
    if ready.from_origin is None or min(abs(low), abs(high)) <= FAR_RANGES * (high - low):
        return problem, 0.0
    changed = [names.index(name) for name in ready.from_origin(dict.fromkeys(names, 0.0), low)]
    if np.isfinite(problem.ranges[changed]).any():  # such a range is for x itself
        return problem, 0.0
    return problem.on(Dataset(data.x - low, data.y, data.sigma)), low


def _from_origin(problem: Problem, ready: ReadyMade, point: Floats, origin: float) -> Floats:
    if not origin or ready.from_origin is None:
        return point
    values = _named(problem, point)
    values |= ready.from_origin(values, origin)
    return np.array(list(values.values()))[problem.is_free]


def _named(problem: Problem, point: Floats) -> Values:
    return dict(zip(problem.formula.names, problem.whole(point).tolist(), strict=True))
