"""The search on many curves: a ladder that each curve climbs only while its fit is in doubt.

The rungs are one descent from a pool of guesses, several from it, guesses from the curve's own
points, and last the whole search of that curve alone.
"""

from collections.abc import Callable
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, blocks, ceil_div
from polycv.core.dataset import Dataset
from polycv.models.formula.estimate import fit_formula
from polycv.models.formula.formula import SERVES_OWN_ROWS
from polycv.models.formula.many.estimates import Estimates
from polycv.models.formula.many.images import make_plainest
from polycv.models.formula.many.lowest import DESCENT_CELLS, MAX_PINNED_ERROR, Lowest
from polycv.models.formula.many.own import MAX_DENSE, are_aliased, search_own
from polycv.models.formula.many.pool import Pool
from polycv.models.formula.many.stack import Stack
from polycv.models.formula.many.values import CHECKED, sample_to_check
from polycv.models.formula.search.batch import SAME_NORM
from polycv.models.formula.search.doubts import MIN_STRENGTH, Best
from polycv.models.formula.search.guesses import Guesser
from polycv.models.formula.search.kinks import find_breaks
from polycv.models.formula.search.ladder import FAR_RANGES, SEARCH_ROWS, CurveSpec
from polycv.models.formula.search.separable import TRIALS, Separable
from polycv.models.formula.search.sweep import SHORT_DESCENT, Sweep

# A pool does not repay its making on this many curves or fewer.
FEW_CURVES = 24
# A curve in doubt gets this many more starts from the pool for each searched parameter.
TRIES_PER_PARAMETER = 5
# From a dense pool, this many iterations of each show which is best. That one is then settled.
DENSE_DESCENT = 10
# One descent is trusted only if the squares that it explains are this many times the variance.
MIN_SIGNAL = 100
# Residuals whose lag-1 correlation exceeds this many standard errors surely hold a curve.
SURE_PATTERN_Z = 4.0


@np.errstate(all="ignore")
def fit_together(
    spec: CurveSpec,
    data: Dataset,
    *,
    near: Floats | None = None,
    advance: Callable[[int], object] = lambda _: None,
    are_folds: bool = False,
) -> Estimates | None:
    """Find each curve's least squares, or return None if the curves cannot form a batch.

    Given a point `near` each minimum, only descend from there. `advance` is told how many more
    curves are done. If the curves `are_folds`, each is searched with its own points only.
    """
    if spec.limit is not None or not (spec.ranges[:, 0] < spec.ranges[:, 1]).any():
        return None
    count, evaluations = len(data.y), 0
    point, converged = np.empty((count, len(spec.ranges))), np.empty(count, dtype=bool)
    residual_norm, total_norm = np.empty((2, count))
    for part in blocks(count, ceil_div(count, ceil_div(data.y.size, DESCENT_CELLS))):
        stack = Stack.of(spec, data, part)
        problem = stack.batch.problem
        sweep = Sweep(Best(problem))
        if (near is None and not sweep.batch.broadcasts) or not _broadcasts(stack, near):
            return None
        lowest = Lowest(stack, _sparing_offset(sweep))
        if near is None:
            converged[part] = _search(lowest, are_folds)
        else:
            converged[part] = _descend_from(lowest, near[part].T[problem.is_free])
        point[part] = spec.ranges[:, 0]
        point[part, problem.is_free] = lowest.points.T
        residual_norm[part] = np.sqrt(lowest.sse) * stack.units
        total_norm[part] = np.sqrt(stack.sse_of_mean) * stack.units
        evaluations += problem.budget.spent
        advance(len(stack))
    mean = ceil_div(evaluations, count)
    return Estimates(spec, data, point, converged, residual_norm, total_norm, mean)


def _broadcasts(stack: Stack, near: Floats | None) -> bool:
    """Whether the batch gives some curves the values that the function gives each alone."""
    members = sample_to_check(stack.counts)
    problem = stack.batch.problem
    if near is None:
        guesses = Guesser(problem, problem.bounds).draw(TRIALS, problem.y)
        points = np.resize(guesses, (CHECKED * len(members), len(problem.bounds)))
        members = members.repeat(CHECKED)
    else:
        points = near[stack.curves[members]][:, problem.is_free]
    problems = {member: stack.problem(member) for member in set(members.tolist())}
    alone = [np.linalg.norm(problems[m].values(p)) for m, p in zip(members, points, strict=True)]
    with suppress(Exception):  # a function written for single numbers can fail in any way
        norms = np.linalg.norm(stack.batch.take(members).values(points.T.copy())[0], axis=0)
        return bool(np.isclose(norms, alone, SAME_NORM, 0)[np.isfinite(alone)].all())
    return False


def _sparing_offset(sweep: Sweep) -> Separable:
    """Note whether the model is zero when its linear parameters are, as most are."""
    separable = sweep.separable
    if not (separable.linear.any() and len(separable.bounds) and sweep.batch.broadcasts):
        return separable
    guesses = sweep.guesser.draw(TRIALS, sweep.best.problem.y)
    offset = separable.terms(sweep.batch, guesses.T.copy())[0]
    is_zero = offset[np.isfinite(offset)] == 0
    return attrs.evolve(separable, has_offset=not (is_zero.any() and is_zero.all()))


def _descend_from(lowest: Lowest, points: Floats) -> Flags:
    curves = np.arange(len(lowest.stack))
    lowest.descend(curves, points[~lowest.separable.linear, :, None], SHORT_DESCENT)
    lowest.settle(curves)
    # A descent leaves a break in the gap where it started, and only a search tries the others.
    return _has_ended(lowest, curves) & (not _has_breaks(lowest))


def _search(lowest: Lowest, are_folds: bool) -> Flags:
    """Leave each curve's lowest minimum in `lowest`, and mark those that have converged."""
    stack, every = lowest.stack, np.arange(len(lowest.stack))
    is_few = len(stack.data.y) <= FEW_CURVES and not are_folds
    doubted: Indexes = every
    if not lowest.count:
        lowest.descend(every, np.zeros((0, len(every), 1)), 0)
        doubted = every[_may_be_singular(lowest)]
    elif len(stack.batch.y) <= 2 * SEARCH_ROWS or not (is_few or are_folds):
        doubted = _climb(lowest, is_few, are_folds)
        if not are_folds:  # which only predict
            make_plainest(lowest, np.setdiff1d(every, doubted, assume_unique=True))
    converged = np.ones(len(stack), dtype=bool)
    for curve in doubted.tolist():
        converged[curve] = _search_alone(lowest, curve)
    return converged


def _climb(lowest: Lowest, is_few: bool, are_folds: bool) -> Indexes:
    """Search in batches, and return the curves that are still in doubt."""
    stack = lowest.stack
    doubted: Indexes = np.arange(len(stack))
    if (start := stack.spec.start) is not None:
        searched = start[stack.batch.problem.is_free][~lowest.separable.linear]
        starts = np.broadcast_to(searched[:, None, None], (lowest.count, len(stack), 1))
        lowest.descend(doubted, starts.copy(), 2 * SHORT_DESCENT)
        doubted = doubted[~lowest.is_sound(doubted)]
    if len(doubted) and not (is_few or are_folds):
        with suppress(*SERVES_OWN_ROWS):
            doubted = _search_pool(lowest, doubted)
    if len(doubted):
        is_settled = search_own(lowest, doubted)
        if not is_few:
            is_settled |= _is_good_enough(lowest, doubted)
        if start is None:
            is_settled &= ~are_aliased(lowest, doubted, lowest.searched(doubted))
        doubted = doubted[~(is_settled & _has_ended(lowest, doubted))]
    return np.arange(len(stack)) if _has_breaks(lowest) else doubted


def _search_pool(lowest: Lowest, doubted: Indexes) -> Indexes:
    """Descend from the pool's guesses, and return the curves that are still in doubt."""
    stack = lowest.stack
    if (pool := Pool.of(stack, lowest.separable.linear)) is None:
        return doubted
    is_suited = pool.suits(stack)[doubted]
    curves, unsuited = doubted[is_suited], doubted[~is_suited]
    if lowest.count <= MAX_DENSE:
        lowest.descend(curves, pool.starts(stack, curves, 1), SHORT_DESCENT)
        sse = lowest.sse[curves]
        is_clear = (stack.sse_of_mean[curves] - sse) * stack.dof[curves] >= MIN_SIGNAL * sse
        curves = curves[~(is_clear & lowest.is_sound(curves) & ~lowest.is_on_bound(curves))]
    tries = TRIES_PER_PARAMETER * lowest.count
    iterations = DENSE_DESCENT if lowest.count <= MAX_DENSE else SHORT_DESCENT
    lowest.descend(curves, pool.starts(stack, curves, tries), iterations)
    lowest.settle(curves)
    is_settled = lowest.is_sound(curves) & (lowest.hits[curves] >= max(2, lowest.count - 1))
    if lowest.count <= MAX_DENSE and not pool.has_waves:
        # The pool's scores ignore bounds, so a fit that a bound holds needs a second witness.
        is_free = ~lowest.is_on_bound(curves) | (lowest.hits[curves] > 2) & ~lowest.is_flat(curves)
        is_settled |= is_free & _is_good_enough(lowest, curves)
    return np.union1d(curves[~(is_settled & _has_ended(lowest, curves))], unsuited)


def _is_good_enough(lowest: Lowest, curves: Indexes) -> Flags:
    """Mark the fits that are not sound, but on which a longer search would be wasted."""
    x = lowest.stack.take(curves).first_column
    is_far = np.abs(x).min(axis=0) > FAR_RANGES * np.ptp(x, axis=0)  # rounding may hide a minimum
    is_noise = ~lowest.has_pattern(curves, SURE_PATTERN_Z)
    if is_far.any():
        is_noise &= ~(is_far & lowest.has_pattern(curves))
    is_flat = lowest.is_flat(curves)
    if lowest.count > MAX_DENSE:
        return is_noise & is_flat
    is_agreed = (lowest.hits[curves] >= 2) & ~is_flat
    is_trusted: Flags = lowest.is_plausible(curves) | ~is_far
    return (is_noise & is_flat) | ((is_noise | is_agreed) & is_trusted)


def _has_ended(lowest: Lowest, curves: Indexes) -> Flags:
    """Mark the minima. A flat curve counts as one, and so does a parameter's running away."""
    is_loose = ~(lowest.looseness[curves] <= MAX_PINNED_ERROR)
    has_ended = lowest.is_minimum[curves] | is_loose | lowest.is_flat(curves)
    return has_ended & (lowest.sse[curves] < np.inf)


def _may_be_singular(lowest: Lowest) -> Flags:
    """Mark the linear fits whose columns may be dependent, which need a more stable solution."""
    stack, none = lowest.stack, np.zeros((0, len(lowest.stack)))
    is_weak: Flags = lowest.sse == np.inf
    for chunk, part in stack.chunks():
        columns = lowest.separable.terms(part.batch, none[:, chunk])[1]
        left = lowest.separable.solve(part.batch, none[:, chunk])[2].columns
        shares = np.abs(left).max(axis=1) / np.abs(columns).max(axis=1)
        is_weak[chunk] |= ~(shares > MIN_STRENGTH).all(axis=0)
    return is_weak


def _has_breaks(lowest: Lowest) -> bool:
    """Whether the formula has a kink or a jump to place. Each gap in x is then its own basin."""
    curve = int(np.where(lowest.sse < np.inf, lowest.looseness, np.inf).argmin())
    if lowest.sse[curve] == np.inf:
        return False
    problem = lowest.stack.problem(curve)
    return bool(
        find_breaks(problem, ~lowest.separable.linear, lowest.points[:, curve].copy()).any()
    )


def _search_alone(lowest: Lowest, curve: int) -> bool:
    """Give a curve the whole search. One with findings that arrays cannot hold is left open."""
    problem = lowest.stack.problem(curve)
    estimate = fit_formula(lowest.stack.spec, problem.data)
    lowest.points[:, curve] = estimate.point[problem.is_free]
    lowest.sse[curve] = (estimate.residual_norm / problem.unit) ** 2
    findings = estimate.findings
    assert findings is not None
    lowest.stack.batch.problem.count(findings.evaluations)
    return findings.converged and findings.origin is None and not findings.obstacle
