"""One pool of guesses for many curves. It is scored on them all by products of matrices."""

from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, blocks, thinned
from polycv.core.dataset import Dataset
from polycv.models.formula.many.own import grid_guesses
from polycv.models.formula.many.stack import Stack
from polycv.models.formula.search.batch import Batch, column_dots
from polycv.models.formula.search.guesses import Guesser
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.formula.search.separable import Orthogonalised, Separable

# The guesses drawn for one searched parameter, and for more.
DRAWS = 400, 6000
# The pool holds no more guesses than this, so that scoring costs about as much as descending.
MAX_POOL = 1200
# Rows times guesses that are evaluated to make a pool.
POOL_CELLS = 1_000_000
# Curves that share x are scored at no more than this many values of it.
MAX_SHARED_LEVELS = 256
# Curves with their own x are scored at no more than this many values of it.
MAX_OWN_LEVELS = 64
# Two guesses are alike if the squared sines of the angles between their columns sum to less.
# The first limit is for one searched parameter, where a fine pool is still a small one.
ALIKE = 0.001, 0.01
# Guesses are compared with those already kept in blocks of this many.
COMPARED = 128
# A guess is dropped if less than this share of a column's squares is left by the earlier ones.
MIN_INDEPENDENT = 1e-14
# On a curve's own weights, a column counts only if this share of the squared weights is left in it.
MIN_COVERED = 1e-10
# Curves times guesses that are scored at once, to stay in the cache.
SCORE_CELLS = 60_000
# OpenBLAS wakes its threads for a product of more multiplications than this, at a loss here.
SMALL_PRODUCT = 250_000
# A larger product is made in tiles of at most this many columns.
TILE_COLUMNS = 64
# Several starts are taken at ranks that widen up to this share of the pool, to reach other basins.
RANKED_SHARE = 0.25
# A formula is a wave if the curve of some guess turns more often than this.
MAX_TURNS = 8
# A turn counts if the steps on both sides exceed this, in a column of unit length.
LEAST_STEP = 1e-4


@attrs.frozen(eq=False)
class Pool:
    """`guesses` of the searched parameters, with the model's terms at some `levels` of x.

    `columns` are orthonormal, with shape (linear, levels, guesses). Without `levels`, x has
    several columns and the terms are at its rows.
    """

    guesses: Floats
    levels: Floats | None
    columns: Floats
    offset: Floats | None

    @classmethod
    def of(cls, stack: Stack, linear: Flags) -> Self | None:
        """Draw guesses, and keep those whose curves differ. None if there are too few."""
        levels = _levels(stack) if stack.batch.has_one_column else None
        if levels is None and stack.batch.has_own_x:
            return None
        x = stack.batch.x if levels is None else levels
        rows = x.shape[-1]
        # If amplitudes are solved for, the pool does not depend on any curve's y.
        size = 1.0 if linear.any() else float(np.median(np.abs(stack.data.y[stack.curves, 0])))
        neutral = Dataset(x, np.linspace(0, size or 1.0, rows))
        problem = Problem(stack.spec.formula, neutral, stack.spec.ranges, Budget())
        separable = Separable.given(problem, linear)
        batch = Batch(problem, x, np.zeros((rows, 1)), np.ones((1, 1)), True)
        draws = min(DRAWS[len(separable.bounds) > 1], POOL_CELLS // rows + 1)
        drawn = Guesser(problem, separable.bounds).draw(draws, problem.y)
        guesses = np.vstack((grid_guesses(problem, separable), drawn)).T.copy()
        if levels is not None:
            guesses = guesses[:, ~separable.is_aliased(batch, guesses)]

        offset, columns = separable.terms(batch, guesses)
        columns /= np.abs(columns).max(axis=1, keepdims=True)
        basis = Orthogonalised.of(columns, MIN_INDEPENDENT * column_dots(columns, columns))
        is_usable = (basis.inverse_squares > 0).all(axis=0)
        kept = (is_usable & np.isfinite(column_dots(offset, offset))).nonzero()[0]
        columns *= np.sqrt(basis.inverse_squares)[:, None]
        if not len(kept):
            return None
        if offset[:, kept].any():
            kept = kept[:MAX_POOL]
            return cls(guesses[:, kept], levels, columns.take(kept, 2), offset.take(kept, 1))
        kept = kept[_unlike(columns.take(kept, 2), ALIKE[len(guesses) > 1])]
        return cls(guesses[:, kept], levels, columns.take(kept, 2), None)

    @property
    def has_waves(self) -> bool:
        """Whether the formula can oscillate, so that its basins are too narrow for a pool."""
        terms = self.columns if self.offset is None else [*self.columns, self.offset]
        steps = np.diff(terms, axis=1)
        turns = (steps[:, 1:] * steps[:, :-1] < -(LEAST_STEP**2)).sum(axis=1)
        return self.levels is None or bool(turns.max() > min(MAX_TURNS, steps.shape[1] / 2))

    def suits(self, stack: Stack) -> Flags:
        """Mark the curves whose x spans enough of the levels for their scores to mean much."""
        if self.levels is None or not stack.batch.has_own_x:
            return np.ones(len(stack), dtype=bool)
        x = stack.batch.x
        spanned = self.levels.searchsorted(x.max(axis=0)) - self.levels.searchsorted(x.min(axis=0))
        return np.asarray(spanned >= np.minimum(stack.counts, len(self.levels)) / 2)

    def starts(self, stack: Stack, curves: Indexes, tries: int) -> Floats:
        """Return good guesses for each of `curves`, with shape (searched, curves, tries)."""
        size = self.guesses.shape[1]
        ranks = np.geomspace(1, max(RANKED_SHARE * size, tries), tries).astype(np.intp) - 1
        ranks = np.maximum(ranks, np.arange(tries)).clip(max=size - 1)
        chosen = np.empty((len(curves), tries), dtype=np.intp)
        for chunk in blocks(len(curves), SCORE_CELLS // max(size, len(stack.batch.y)) + 1):
            gains = self._gains(stack.take(curves[chunk]))
            if tries == 1:
                chosen[chunk, 0] = gains.argmax(axis=1)
            else:
                chosen[chunk] = np.argsort(-gains, axis=1)[:, ranks]
        return self.guesses[:, chosen]

    def _gains(self, stack: Stack) -> Floats:
        """Return how far each guess lowers each curve's sum of squares, (curves, guesses).

        That is `bᵀ G⁻¹ b` for the normal equations `G c = b`, found by elimination.
        """
        batch, columns = stack.batch, self.columns
        largest = batch.weights.max(axis=0)
        weights = batch.weights / largest
        sums = self._by_level(stack, batch.y * weights / largest).T
        if (weights == weights[:, :1]).all() and not batch.has_own_x:
            weights = np.broadcast_to(weights[:, :1], (len(batch.y), 1))
        masses = self._by_level(stack, weights**2).T
        if self.offset is None:
            sums *= largest[:, None]  # in each curve's own units, which cannot overflow
        right = [_product(sums, column) for column in columns]
        gains = np.zeros((len(stack), self.guesses.shape[1]))
        if self.offset is not None:
            gains += 2 * _product(sums, self.offset) - _product(masses, self.offset**2)
            for b, column in zip(right, columns, strict=True):
                b -= _product(masses, self.offset * column)
        gram = [[_product(masses, a * b) for b in columns[: i + 1]] for i, a in enumerate(columns)]
        for i, b in enumerate(right):
            inverse = 1 / (gram[i][i] + MIN_COVERED)
            gains += b * b * inverse
            for j in range(i + 1, len(right)):
                multiple = gram[j][i] * inverse
                right[j] -= multiple * b
                for k in range(i + 1, j + 1):
                    gram[j][k] -= multiple * gram[k][i]
        return gains

    def _by_level(self, stack: Stack, values: Floats) -> Floats:
        """Sum the rows of `values` that are nearest each level."""
        if self.levels is None or np.array_equal(self.levels, stack.batch.x):
            return values
        nearest = (self.levels[1:] / 2 + self.levels[:-1] / 2).searchsorted(stack.first_column)
        members = values.shape[1]
        cells = (nearest * members + np.arange(members)).ravel()
        sums = np.bincount(cells, values.ravel(), len(self.levels) * members)
        return sums.reshape(-1, members).astype(float, copy=False)


def _product(a: Floats, b: Floats) -> Floats:
    """Return `a @ b`, from tiles that are small enough for one thread."""
    product = np.empty((len(a), b.shape[1]), dtype=a.dtype)
    for columns in blocks(b.shape[1], TILE_COLUMNS):
        tile = b[:, columns]
        for rows in blocks(len(a), max(SMALL_PRODUCT // tile.size, 1)):
            np.matmul(a[rows], tile, out=product[rows, columns])
    return product


def _levels(stack: Stack) -> Floats:
    """Return the distinct values of x, or evenly ranked ones if there are too many."""
    levels = np.unique(stack.batch.x)
    most = MAX_OWN_LEVELS if len(levels) > 2 * len(stack.batch.x) else MAX_SHARED_LEVELS
    return levels[thinned(len(levels), most)]


def _unlike(columns: Floats, alike: float) -> Indexes:
    """Return the guesses whose orthonormal `columns` are unlike those of every earlier one kept."""
    count, rows, size = columns.shape
    vectors = columns.transpose(2, 0, 1).copy()

    def are_alike(these: Indexes, those: Indexes) -> Flags:
        cosines = _product(vectors[these].reshape(-1, rows), vectors[those].reshape(-1, rows).T)
        np.square(cosines, out=cosines)
        shared = sum(cosines[i::count, j::count] for i, j in np.ndindex(count, count))
        return np.asarray(shared > count - alike)

    kept: list[int] = []
    for block in blocks(size, COMPARED):
        new = np.arange(block.start, block.stop)
        new = new[~are_alike(new, np.array(kept, dtype=np.intp)).any(axis=1)]
        is_alike = are_alike(new, new)
        is_covered = np.zeros(len(new), dtype=bool)
        for i, guess in enumerate(new.tolist()):
            if not is_covered[i]:
                kept.append(guess)
                is_covered |= is_alike[i]
        if len(kept) >= MAX_POOL:
            break
    return np.array(kept, dtype=np.intp)
