"""Levenberg-Marquardt on many starts at once, with variable projection.

The Jacobian is Kaufman's: the model's slopes in the searched parameters, with the columns of the
linear parameters projected out.
"""

from typing import NamedTuple, Self

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, EXACT_RESIDUAL, Flags, Floats, Indexes
from polycv.models.formula.search.batch import Batch, column_dots
from polycv.models.formula.search.rounding import are_jagged
from polycv.models.formula.search.separable import Separable

# A forward difference aims to move the model by `DIFFERENCE * ‖y‖`, which is near the root of ε.
DIFFERENCE = 1e-7
# A forward difference's step grows to no more than `MAX_DIFFERENCE * |parameter|`.
MAX_DIFFERENCE = 1e-4
# A difference that moves the model by more than this share of y may show the model's own rounding,
# so the point is checked against `MAX_ROUNDING`.
SUSPECT_MOVE = 1e-5
# A point is refused if its parameters' last bits move the model by `MAX_ROUNDING * ‖residuals‖`.
MAX_ROUNDING = 1e-4
# Linear parameters above this multiple of y may cancel, so the curve is checked for jaggedness.
SUSPECT_MULTIPLE = 1e4
# A linear parameter that runs away stops at this multiple of y, before its error would overflow.
MAX_LINEAR = 1e280
# Among many curves, that check is spared while they are below this multiple of a typical residual.
# Their rounding error is then thousands of times too small to count.
HARMLESS_MULTIPLE = 1e8
# A projected difference below this share of y is rounding, and its parameter is not moved.
NO_EFFECT = 30 * EPSILON
# A parameter is not moved if projecting out the linear columns leaves less than this share of its
# difference, as the linear parameters can then make up for it.
REDUNDANT = 1e-7
# The first damping λ in `(JᵀJ + λI)·step = Jᵀr`, where the Jacobian J has unit columns.
FIRST_DAMPING = 1e-3
# The floor on the damping, so that the error of the differences cannot steer a step.
LEAST_DAMPING = 1e-13
# The damping is lowered after a step whose (actual gain / predicted gain) is above this.
GOOD_GAIN = 0.6
# The damping is raised after a step whose (actual gain / predicted gain) is below this.
POOR_GAIN = 0.25
# A parameter is running away if `|step| > RUNAWAY_STEP * |parameter|`.
RUNAWAY_STEP = 20.0
# A parameter that is running away moves by `RUNAWAY_MOVE * |parameter|`, in the direction of its
# step. The linearisation is too far off to say more.
RUNAWAY_MOVE = 2.5
# Above this many members, elimination across them all is faster than LAPACK on each.
MANY_MEMBERS = 200


def solve_each(matrices: Floats, vectors: Floats) -> Floats:
    """Solve each member's positive definite system. The `matrices` may be used up."""
    if vectors.shape[1] <= MANY_MEMBERS:
        return np.asarray(np.linalg.solve(matrices.T, vectors.T[..., None]), float)[..., 0].T
    solution = vectors.copy()
    for i in range(len(solution) - 1):
        multiples = matrices[i + 1 :, i] / matrices[i, i]
        matrices[i + 1 :] -= multiples[:, None] * matrices[i]
        solution[i + 1 :] -= multiples * solution[i]
    for i in reversed(range(len(solution))):
        solution[i] /= matrices[i, i]
        solution[:i] -= matrices[:i, i] * solution[i]
    return solution


class Members(NamedTuple):
    """Points of the free parameters, each with its sum of squares and its linearisation.

    `steps` suit forward differences in the searched parameters. The `gradient` and the `curvature`
    are for a Jacobian with unit columns, so a solution times `scales` is a step of the parameters.
    """

    points: Floats
    sse: Floats
    steps: Floats
    scales: Floats
    gradient: Floats
    curvature: Floats

    def take(self, members: Indexes) -> Self:
        """Return some of the members."""
        return type(self)(*(array.take(members, axis=-1) for array in self))

    def put(self, members: Indexes, others: Self) -> None:
        """Replace some of the members."""
        for array, other in zip(self, others, strict=True):
            array[..., members] = other

    def step(self, damping: Floats) -> tuple[Floats, Floats]:
        """Return the damped Gauss-Newton step, and the gain that it predicts."""
        damped = self.curvature + np.eye(len(self.steps))[..., None] * damping
        step = solve_each(damped, self.gradient)
        return step * self.scales, column_dots(step, self.gradient + damping * step)

    def limited_step(self, damping: Floats, searched: Floats) -> tuple[Floats, Floats]:
        """Return `step`, but cap the parameters that run away, and solve for the rest apart."""
        step, gain = self.step(damping)
        if not (is_far := (np.abs(step / searched) > RUNAWAY_STEP) & (searched != 0)).any():
            return step, gain
        gradient = np.where(is_far, 0.0, self.gradient)
        curvature = np.where(is_far | is_far[:, None], 0.0, self.curvature)
        rest, gain = self._replace(gradient=gradient, curvature=curvature).step(damping)
        moves = np.where(is_far, np.copysign(RUNAWAY_MOVE * searched, step), 0.0)
        return rest + moves, gain + np.abs(self.gradient * moves / self.scales).sum(0, where=is_far)


def descend_all(
    separable: Separable,
    batch: Batch,
    starts: Floats,
    iterations: int,
    tolerance: float,
    geometric: Flags,
) -> Members:
    """Descend from each start, until a step gains less than a share `tolerance`.

    Parameters that are marked `geometric` step in their logarithms. That straightens valleys such
    as that of `a * exp(b * x)`, and reaches any size in a few steps.
    """
    low, high = separable.bounds.T[..., None]
    steps = DIFFERENCE * np.minimum(np.where(starts, np.abs(starts), 1.0), high - low)
    ends = now = _linearise(separable, batch, starts, steps)
    live = np.arange(starts.shape[1])
    damping = np.full(len(live), FIRST_DAMPING)
    gain = np.full(len(live), np.inf)
    exact = len(batch.y) * EXACT_RESIDUAL**2 * DIFFERENCE
    for _ in range(iterations):
        step, predicted = now.limited_step(damping, now.points[~separable.linear])
        is_gaining = np.fmin(predicted, gain) > tolerance * now.sse + exact
        going = (is_gaining & (now.sse < np.inf)).nonzero()[0]
        if len(going) < len(live):
            ends.put(live, now)
            now, step, live = now.take(going), step[:, going], live[going]
            predicted, damping = predicted[going], damping[going]
            batch = batch.take(going)
        if not len(live):
            break
        here = now.points[~separable.linear]
        step = np.where(geometric[:, live] & (here != 0), here * np.expm1(step / here), step)
        tried = _linearise(separable, batch, (here + step).clip(low, high), now.steps)
        is_kept = tried.sse < now.sse
        damping = _next_damping(damping, (now.sse - tried.sse) / predicted)
        gain = np.where(is_kept, now.sse - tried.sse, np.inf)
        now = Members._make(map(np.where, [is_kept] * len(now), tried, now))
    ends.put(live, now)
    return ends


def _next_damping(damping: Floats, ratio: Floats) -> Floats:
    lowered = np.maximum(damping / 10, LEAST_DAMPING)
    raised = np.where(ratio > 0, 2 * damping, np.maximum(8 * damping, np.sqrt(damping) / 3))
    return np.where(ratio > GOOD_GAIN, lowered, np.where(ratio > POOR_GAIN, damping, raised))


def _hangs_on_rounding(batch: Batch, nudged: list[Floats], residuals: Floats, sse: Floats) -> Flags:
    """Mark the members whose fit changes when their parameters are `nudged` by one last bit.

    Rounding can fit noise, as in `1 - 1 / (1 + 1e-15 * x)` or `sin(x + 1e16)`.
    """
    [values] = batch.values(nudged)
    gaps = values + residuals - batch.y
    allowed = MAX_ROUNDING**2 * sse + len(batch.y) * EXACT_RESIDUAL**2
    return ~(column_dots(gaps, gaps) <= allowed)


def _are_jagged(batch: Batch, points: list[Floats], sse: Floats) -> Flags:
    if not batch.has_one_column:
        return np.zeros(len(sse), dtype=bool)
    return are_jagged(batch.x, lambda x: attrs.evolve(batch, x=x).values(points)[0], sse)


def _linearise(separable: Separable, batch: Batch, searched: Floats, steps: Floats) -> Members:
    count, members = searched.shape
    low, high = separable.bounds.T[..., None]
    sizes = np.abs(searched)
    size = np.sqrt(len(batch.y))  # about ‖y‖, since y is in units of its peak
    steps = np.maximum(steps, 2 * EPSILON * sizes)
    moved = np.where(searched + steps <= high, searched + steps, searched - steps)
    # In each layer one parameter has moved.
    is_moved = np.eye(count, dtype=bool)[..., None, None]
    layers = np.where(is_moved, moved[:, None, None], searched[:, None, None])
    solved = np.empty((len(separable.steps), members))
    moves = np.empty(searched.shape)
    gram = np.empty((count + 1, count + 1, members))
    squares = gram[-1, -1]
    for chunk in batch.chunks(members):
        part = batch.take(chunk)
        solved[:, chunk], residuals, basis = separable.solve(part, searched[:, chunk])
        squares[chunk] = column_dots(residuals, residuals)
        if count:
            slopes = part.values(separable.join(layers[..., chunk], solved[:, chunk]))
            slopes -= part.y - residuals
            moves[:, chunk] = column_dots(slopes, slopes)
            if (is_suspect := moves[:, chunk] > (SUSPECT_MOVE * size) ** 2).any():
                some = np.flatnonzero(is_suspect.any(axis=0))
                at = chunk.start + some
                nudged = separable.join(np.nextafter(searched[:, at], moved[:, at]), solved[:, at])
                hangs = _hangs_on_rounding(part.take(some), nudged, residuals[:, some], squares[at])
                squares[at[hangs]] = np.inf
            multiples = np.abs(solved[:, chunk] / separable.steps_in(part))
            if batch.units is not None:
                multiples[multiples < HARMLESS_MULTIPLE * np.sqrt(squares[chunk]) / size] = 0.0
            if (is_suspect := multiples > SUSPECT_MULTIPLE).any():
                some = np.flatnonzero(is_suspect.any(axis=0))
                at = chunk.start + some
                here = separable.join(searched[:, at], solved[:, at])
                squares[at[_are_jagged(part.take(some), here, squares[at])]] = np.inf
            basis.remove(slopes)
            gram[:-1, :-1, chunk] = column_dots(slopes[:, None], slopes)
            gram[:-1, -1, chunk] = column_dots(slopes, residuals)
    points = np.array(separable.join(searched, solved))
    largest = MAX_LINEAR * max(batch.problem.data.extent.unit.item(), 1.0)
    is_usable = np.isfinite(points).all(axis=0) & (np.abs(solved) <= largest).all(axis=0)
    sse = np.where(is_usable, np.fmin(squares, np.inf), np.inf)
    moves = np.sqrt(moves)
    lengths = np.sqrt(gram[:-1, :-1].diagonal().T)
    downhill = gram[:-1, -1] * (moved - searched)
    is_blocked = np.where(downhill > 0, searched >= high, searched <= low)
    is_free = (lengths > NO_EFFECT * size + REDUNDANT * moves) & (sse < np.inf) & ~is_blocked
    inverse = np.where(is_free, 1 / lengths, 0.0)
    curvature = np.where(is_free & is_free[:, None], gram[:-1, :-1] * inverse * inverse[:, None], 0)
    longest = np.maximum(steps, MAX_DIFFERENCE * np.minimum(sizes, high - low))
    return Members(
        points,
        sse,
        np.fmin(steps * DIFFERENCE * size / np.fmin(moves, size), longest),
        (moved - searched) * inverse,
        np.where(is_free, gram[:-1, -1] * inverse, 0.0),
        curvature,
    )
