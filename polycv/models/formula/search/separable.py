"""Variable projection: parameters that a model is linear in are solved for, and not searched."""

import sys
from collections.abc import Iterator
from typing import NamedTuple, Self

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Flags, Floats
from polycv.models.formula.search.batch import Batch, column_dots
from polycv.models.formula.search.guesses import Guesser, of_any_size
from polycv.models.formula.search.problem import Problem

# The test of linearity needs points where the model is finite. This many guesses are tried for
# them, before values of any size.
TRIALS = 40
# A parameter is moved by these multiples of a step, to see whether the model moves in proportion.
TEST_MOVES = np.array([0.0, 0.7, -1.6])
# The test of linearity steps by these multiples of a parameter in turn, until the model responds.
TEST_REACHES = 1.0, 1e8, 1e16, 1e32
# A model is linear in a parameter if its second difference is below this share of its size.
MAX_BEND = 1e-10
# The test of linearity is conclusive only if the model moves by more than this share of its size.
MIN_MOVE = 1e-4
# One point can hide a bend, as where an exponential has died away, so this many are tested.
TEST_POINTS = 3
# A column is dependent if projecting out the earlier ones leaves at most this share of its norm.
DEPENDENT = 16 * EPSILON
# To detect aliasing, the model's slope is measured over this share of each gap in x.
NUDGE = 0.01
# The squares of a column beyond this size, or its inverse, could overflow or underflow.
EXTREME_SIZE = 1e100


class Orthogonalised(NamedTuple):
    """Each member's columns, made orthogonal: `given = columns @ triangle`, with a unit diagonal.

    `inverse_squares` are one over their squared lengths, or 0 for a dependent column.
    """

    columns: Floats
    inverse_squares: Floats
    triangle: Floats

    @classmethod
    def of(cls, columns: Floats, floors: Floats) -> Self:
        """Use up `columns` in modified Gram-Schmidt. Squares below `floors` count as 0."""
        count, _, members = columns.shape
        basis = cls(columns, np.zeros((count, members)), np.zeros((count, count, members)))
        for j, column in enumerate(columns):
            squares = column_dots(column, column)
            np.divide(1.0, squares, out=basis.inverse_squares[j], where=squares > floors[j])
            if j + 1 < count:
                basis.triangle[j, j + 1 :] = basis._remove_one(j, columns[j + 1 :])
        return basis

    def remove(self, vectors: Floats) -> None:
        """Project the columns out of `vectors`, in place."""
        for j in range(len(self.columns)):
            self._remove_one(j, vectors)

    def solve(self, vector: Floats) -> Floats:
        """Project the columns out of `vector`, in place, and return the given ones' multiples."""
        multiples = np.zeros(self.inverse_squares.shape)
        for j in range(len(multiples)):
            multiples[j] = self._remove_one(j, vector)
        return self._back_substitute(multiples)

    def _back_substitute(self, multiples: Floats) -> Floats:
        """Turn multiples of the orthogonal columns into those of the given ones, in place."""
        for j in reversed(range(len(multiples) - 1)):
            multiples[j] -= column_dots(self.triangle[j], multiples)
        return multiples

    def _remove_one(self, j: int, vectors: Floats) -> Floats:
        multiples: Floats = column_dots(self.columns[j], vectors) * self.inverse_squares[j]
        vectors -= multiples[..., None, :] * self.columns[j]
        return multiples


@attrs.frozen(eq=False)
class Separable:
    """How a formula's `linear` parameters are solved for, at any values of the searched ones.

    The model is `offset + Σ multiple · column`, where each column is the model's change as one
    linear parameter goes from its `origin` by its step. Both are within its `linear_bounds`.
    A model that is known not to have an offset is spared its evaluation.
    """

    linear: Flags
    bounds: Floats
    linear_bounds: Floats
    origin: Floats
    steps: Floats
    has_offset: bool = True

    @classmethod
    def of(cls, batch: Batch, points: Floats) -> Self:
        """Find which parameters are linear together, by tests at `points`."""
        problem = batch.problem
        linear = np.zeros(len(points), dtype=bool)
        for i in range(len(points) if points.size else 0):
            linear[i] = _is_linear(batch, points, linear, i)
        return cls.given(problem, linear)

    @classmethod
    def given(cls, problem: Problem, linear: Flags) -> Self:
        """Prepare to solve for the free parameters that are known to be `linear` together."""
        low, high = problem.bounds[linear].T[..., None]
        origin, size = np.clip(0.0, low, high), problem.data.extent.unit.item()
        steps = np.where(high - origin >= origin - low, high - origin, low - origin)
        bounds = problem.bounds[~linear], problem.bounds[linear]
        return cls(linear, *bounds, origin, steps.clip(-size, size))

    def join(self, searched: Floats, solved: Floats) -> list[Floats]:
        """Return all the free parameters in order, given those of the two kinds."""
        kinds = {False: iter(searched), True: iter(solved)}
        return [next(kinds[is_linear]) for is_linear in self.linear.tolist()]

    def complete(self, batch: Batch, searched: Floats) -> Floats:
        """Return all the free parameters, with the best linear ones for the `searched` values."""
        chunks = batch.chunks(searched.shape[1])
        solved = [self.solve(batch.take(chunk), searched[:, chunk])[0] for chunk in chunks]
        return np.array(self.join(searched, np.hstack(solved)))

    def steps_in(self, batch: Batch) -> Floats:
        """Return the linear parameters' steps, shortened to suit each member's size of y."""
        return self.steps if batch.units is None else self.steps.clip(-batch.units, batch.units)

    def terms(self, batch: Batch, searched: Floats) -> tuple[Floats, Floats]:
        """Return the offset and the columns at the `searched` values."""
        count = len(self.steps)
        moves = self.steps_in(batch)[:, None] * np.eye(count, count + 1)[..., None]
        corners = self.origin[:, None] + moves
        if not self.has_offset:
            columns = batch.values(self.join(searched, corners[:, :-1, None]))
            return np.zeros((1, searched.shape[1])), columns
        values = batch.values(self.join(searched, corners[:, :, None]))
        return values[-1], values[:-1] - values[-1]

    def solve(self, batch: Batch, searched: Floats) -> tuple[Floats, Floats, Orthogonalised]:
        """Return the best linear parameters, y less the model, and the basis of the columns.

        A parameter that would pass a bound is held on it, and the others are solved for again.
        """
        offset, columns = self.terms(batch, searched)
        residuals, steps = batch.y - offset, self.steps_in(batch)
        squares = column_dots(columns, columns)
        if not ((squares < EXTREME_SIZE**2) & (squares > EXTREME_SIZE**-2)).all():
            sizes = np.abs(columns).max(axis=1, initial=sys.float_info.min)
            columns, steps = columns / sizes[:, None], steps / sizes
            squares = column_dots(columns, columns)
        if not np.isfinite(self.linear_bounds).any():
            basis = Orthogonalised.of(columns, DEPENDENT**2 * squares)
            return self.origin + basis.solve(residuals) * steps, residuals, basis
        solved, is_held = np.zeros(squares.shape), np.zeros(squares.shape, dtype=bool)
        while True:
            held = np.where(is_held, (solved - self.origin) / steps, 0.0)
            rest = residuals - np.einsum("km,knm->nm", held, columns)
            basis = Orthogonalised.of(
                columns.copy(), np.where(is_held, np.inf, DEPENDENT**2 * squares)
            )
            free = self.origin + basis.solve(rest) * steps
            solved = np.where(is_held, solved, free.clip(*self.linear_bounds.T[..., None]))
            if not (is_clipped := ~is_held & (np.abs(solved - free) > 0)).any():
                return solved, rest, basis
            is_held |= is_clipped

    def solve_stably(self, batch: Batch) -> Floats:
        """Return the least squares of a model that has only linear parameters, within its bounds.

        Gram-Schmidt cannot reveal the rank of many nearly parallel columns, and its multiples then
        cancel to rounding error. A ridge of n·ε on unit columns damps just those directions.
        """
        from scipy.optimize import lsq_linear  # slow to import, and not needed until now

        offset, columns = (term[..., 0] for term in self.terms(batch, np.zeros((0, 1))))
        lengths = np.hypot.reduce(columns, axis=1)
        lengths[lengths == 0] = 1.0
        origin = self.origin[:, 0]
        steps = self.steps[:, 0] / lengths
        ridge = len(offset) * EPSILON * np.eye(len(columns))
        matrix = np.vstack((columns.T / lengths, ridge))
        target = np.append(batch.y[:, 0] - offset, np.zeros(len(columns)))
        low, high = np.sort((self.linear_bounds.T - origin) / steps, axis=0)
        multiples = lsq_linear(matrix, target, (low, high), method="bvls").x
        return batch.problem.clip(origin + multiples * steps)

    def sse(self, batch: Batch, searched: Floats) -> Floats:
        """Return the least sum of squares at each member, or else infinity."""
        sse = np.empty(searched.shape[1])
        for chunk in batch.chunks(len(sse)):
            residuals = self.solve(batch.take(chunk), searched[:, chunk])[1]
            sse[chunk] = column_dots(residuals, residuals)
        return np.fmin(sse, np.inf)

    def is_aliased(self, batch: Batch, searched: Floats) -> Flags:
        """Mark the members that turn by more than π between neighbouring x.

        On evenly spaced x, such a wave fits exactly as well as a slower one.
        """
        beside = attrs.evolve(batch, x=batch.x + NUDGE * _gaps_above(batch.x))
        term = 1 if len(self.steps) else 0
        here, there = (np.array(self.terms(b, searched)[term], ndmin=3) for b in (batch, beside))
        there -= here
        is_fast = column_dots(there, there) > (np.pi * NUDGE) ** 2 * column_dots(here, here)
        return np.asarray(is_fast.any(axis=0))


def _gaps_above(x: Floats) -> Floats:
    """Return the distance from each row's x to the next higher one, or 0 from the highest."""
    order = x.argsort(axis=0)
    ascending = np.take_along_axis(x, order, axis=0)
    following = np.concatenate((ascending[1:], ascending[-1:]))
    following[(following == ascending) & (ascending < ascending[-1])] = np.inf
    gaps = np.empty(x.shape)
    np.put_along_axis(gaps, order, np.minimum.accumulate(following[::-1])[::-1] - ascending, axis=0)
    return gaps


def separate(problem: Problem, known: Floats | None = None) -> tuple[Separable, Batch]:
    """Find out which parameters are linear, and whether the function broadcasts.

    The tests are made at a `known` point, if one is given, and at guesses.
    """
    points, norms = [], []
    for point in _trials(problem, known):
        if 0 < (norm := np.linalg.norm(problem.values(point))) < EXTREME_SIZE:
            points.append(point)
            norms.append(norm)
        if len(points) == TEST_POINTS:
            break
    usable = np.reshape(points, (len(points), len(problem.bounds))).T.copy()
    columns = problem.y[:, None], np.reshape(problem.weights, (-1, 1))
    batch = Batch(problem, problem.data.x, *columns).tested(usable, np.array(norms))
    return Separable.of(batch, usable), batch


def _trials(problem: Problem, known: Floats | None) -> Iterator[Floats]:
    if known is not None:
        yield known
    guesser = Guesser(problem, problem.bounds)
    yield from guesser.draw(TRIALS, problem.y)
    yield from guesser.within_bounds(of_any_size(np.ones(len(problem.bounds))))


def _is_linear(batch: Batch, points: Floats, linear: Flags, i: int) -> bool:
    """Whether the model is linear in parameter `i`, alone and along with the `linear` ones."""
    low, high = batch.problem.bounds.T[..., None]
    room, is_tested = np.minimum(points - low, high - points) / 2, np.arange(len(points)) == i
    # Unequal shares, so that two parameters cannot cancel each other's bend.
    sizes = np.where(points, np.abs(points), 1.0) * np.linspace(1, 0.7, len(points))[:, None]

    def move_and_bend(is_moved: Flags, reach: float) -> tuple[Floats, Floats]:
        steps = np.where(is_moved[:, None], np.minimum(reach * sizes, room), 0.0)
        moves = TEST_MOVES[:, None, None] * steps[:, None, None]
        values = batch.values(points[:, None, None] + moves)
        up, down = (values[1:] - values[0]) / TEST_MOVES[1:, None, None]
        size = np.abs(values).max(axis=(0, 1))
        return np.abs(up).max(axis=0) / size, np.abs(up - down).max(axis=0) / size

    for reach in TEST_REACHES:
        move, bend = move_and_bend(is_tested, reach)
        if not bend.max() <= MAX_BEND:
            return False
        if move.max() > MIN_MOVE:
            return not linear.any() or move_and_bend(is_tested | linear, reach)[1].max() <= MAX_BEND
    return False
