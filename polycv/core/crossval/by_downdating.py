"""Scores of small folds from the one fit to all the rows, by taking each fold back out of it.

With Q the fold's rows of the orthonormal basis and r its residuals, the held-out residuals are
`(I - QQᵀ)⁻¹ r`. For a single row that is `residual / (1 - leverage)`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, ROUNDING, Floats, Indexes, blocks, leading
from polycv.core.crossval.by_factors import FoldErrors, score_by_factors
from polycv.core.crossval.scores import Sample, Scores
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.fit import FullFactor, factor_all
from polycv.core.lstsq.rows import FoldedRows, block_length
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.wide import combine

# Dividing by 1 - leverage magnifies rounding, so a row of higher leverage is refitted as an
# ordinary fold. The others lose at most two of the ten digits that survive the conditioning.
MAX_ROW_LEVERAGE = 0.99
# A row whose leverage is this close to 1 alone determines a term, so no other rows can predict it.
MIN_SLACK = 1e-6
# Above this leverage, as at the centre of a design, a level's replicates are held out one by one.
MAX_LEVEL_LEVERAGE = 0.9
# Leave-one-out keeps at most this many scores. On longer data, row i adds to score `i %
# MAX_KEPT_FOLDS`.
MAX_KEPT_FOLDS = 4096
# For a fold of several rows `(I - QQᵀ)⁻¹` is summed as `Σ (QQᵀ)ⁱ`, which converges quickly if the
# leverages of the fold's rows add up to no more than this.
MAX_FOLD_LEVERAGE = 0.1
# The series `Σ (QQᵀ)ⁱ` is summed to this relative error, well inside the 1e-6 that scores promise.
SERIES_ACCURACY = 1e-10
# With this many folds for each column, the typical fold has a fifth of `MAX_FOLD_LEVERAGE`.
MIN_FOLDS_PER_COLUMN = 50
# Folds that are longer than this on average are scored faster from their factors.
MAX_MEAN_FOLD_ROWS = 256
# A longer fold than this would fill the cache by itself, and is scored from its factor.
MAX_FOLD_ROWS = 1024
# A matrix product for each fold of up to this many rows would be mostly overhead, so those folds
# lie along the fastest axis in memory and are multiplied elementwise.
MAX_ELEMENTWISE_ROWS = 6


def suits_downdating(source: FoldedRows, width: int) -> bool:
    """Whether the folds are single rows, or so many that each hardly sways the fit."""
    many = len(source) >= min(len(source.data), MIN_FOLDS_PER_COLUMN * width)
    return many and source.complete and len(source.data) <= len(source) * MAX_MEAN_FOLD_ROWS


def score_by_downdating(
    source: FoldedRows, shared: Design, degrees: Sequence[int], solver: CheckedSolver
) -> Iterator[FoldErrors]:
    """Score folds that each train on all the other rows. Those that sway the fit are refitted."""
    full = factor_all(source, degrees[-1], FullFactor.of(shared, source.factor(shared)))
    fit = _WholeFit.of(source.data, full, degrees, solver)
    pending = np.ones(len(source), dtype=bool)
    batches = fit.single_rows if len(source) == len(source.data) else fit.small_folds
    for folds, errors, growth in batches(source.folds):
        pending[folds] = False
        yield FoldErrors(folds, errors, fit.rounding * growth.sum(axis=1), full)
    yield from score_by_factors(source, full.design, pending.nonzero()[0], degrees, solver)


def score_by_leverages(
    sample: Sample, full: FullFactor, solver: CheckedSolver
) -> tuple[Scores, Floats]:
    """Score every degree of `full` on one curve, by leaving out each level, or else each row.

    Also return each degree's mean leverage at a held-out row.
    """
    ordered, design = sample.ordered, full.design
    assert ordered is not None
    data, degrees = ordered.data, tuple(range(design.basis.degree + 1))
    fit, k = _WholeFit.of(data, full, degrees, solver), min(len(data), MAX_KEPT_FOLDS)
    edges, weights = np.append(ordered.starts, len(data)), data.weights
    wanted = np.append(np.arange(0, len(data), block_length(design.width)), len(data))
    squares, counts = np.zeros((2, len(degrees), k))
    growth, squared_growth = np.zeros((2, len(degrees)))
    for first, last in pairwise(np.unique(edges.searchsorted(wanted))):  # blocks of whole levels
        rows = slice(edges[first], edges[last])
        q, [residuals] = fit.residuals(rows)
        leverage = fit.nested @ np.square(q, out=q)
        factor = np.where(is_scored := leverage < 1 - MIN_SLACK, 1 / (1 - leverage), 0.0)
        held_out = residuals * factor
        if sample.levels.units < len(data):
            own_edges = edges[first : last + 1]
            total, moved = _without_level(residuals, leverage, weights[rows], own_edges)
            held_out = np.where(total <= MAX_LEVEL_LEVERAGE, moved, held_out)
        folds = ordered.order[0, rows] % k
        squares += [np.bincount(folds, values, k) for values in np.square(held_out)]
        counts += [np.bincount(folds, values, k) for values in is_scored]
        growth += factor.sum(axis=1)
        squared_growth += np.vecdot(factor, factor)
    count = counts.sum(axis=1)
    mean = np.fmin(squares.sum(axis=1) / count, np.inf)[None]
    by_fold = np.where(counts, squares / counts, mean.T)[None]
    widths, unit = tuple(design.widths(degrees)), data.extent.residual_unit
    scores = Scores(degrees, widths, mean, fit.rounding * squared_growth / count, by_fold, unit)
    return scores, growth / count - 1


def _without_level(
    residuals: Floats, leverage: Floats, weights: Floats, edges: Indexes
) -> tuple[Floats, Floats]:
    """Return the total leverage H of each row's level, and the row's residual without that level.

    The fit there moves by the level's mean residual times H/(1 − H).
    """
    roots = np.sqrt(weights)
    total, sums, weight = (
        np.add.reduceat(values, edges[:-1] - edges[0], axis=-1).repeat(np.diff(edges), axis=-1)
        for values in (leverage, residuals * roots, weights)
    )
    return total, residuals + roots * sums / weight * total / (1 - total)


@attrs.frozen(eq=False)
class _WholeFit:
    """`w` has a row for each curve and degree, and `nested` marks the columns of each degree.

    Its methods yield folds, their errors, and how much each degree magnifies noise in each.
    """

    data: Dataset
    design: Design
    w: Floats
    inverse: Floats
    nested: Floats

    @classmethod
    def of(
        cls, data: Dataset, full: FullFactor, degrees: Sequence[int], solver: CheckedSolver
    ) -> Self:
        design, widths = full.design, full.design.widths(degrees)
        w = full.stack.solve(solver, widths)[0].swapaxes(0, 1).reshape(-1, design.width)
        return cls(data, design, w, full.stack.inverse[0], leading(design.width, tuple(widths)))

    @property
    def rounding(self) -> Floats:
        return np.square(ROUNDING * self.design.extent.peak / self.design.extent.unit)[:, None]

    def single_rows(self, split: Folds) -> Iterator[tuple[Indexes | slice, Floats, Floats]]:
        for block in blocks(len(split), self._length):
            q, errors = self.residuals(split.order[block])
            leverage = self.nested @ np.square(q, out=q)
            low = leverage[-1] <= MAX_ROW_LEVERAGE
            growth = np.reciprocal(np.subtract(1, leverage, out=leverage), out=leverage)
            errors *= growth
            errors *= errors
            if low.all():
                yield block, errors, growth
            else:
                yield block.start + low.nonzero()[0], errors[:, :, low], growth[:, low]

    def small_folds(self, split: Folds) -> Iterator[tuple[Indexes | slice, Floats, Floats]]:
        edges = split.edges
        sizes = np.diff(edges)
        # Folds of one size go together, so that they stack without padding.
        by_size = sizes.argsort(kind="stable")
        for alike in np.split(by_size, np.diff(sizes[by_size]).nonzero()[0] + 1):
            if (size := int(sizes[alike[0]])) > MAX_FOLD_ROWS:
                return
            for block in blocks(len(alike), self._length // size + 1):
                folds = alike[block]
                q, r = self._by_fold(split.order[edges[folds, None] + np.arange(size)])
                leverage = _dot(q, q) @ self.nested.T
                if not (low := leverage[:, -1] <= MAX_FOLD_LEVERAGE).all():
                    folds, q, r, leverage = folds[low], q[low], r[low], leverage[low]
                if len(folds):
                    errors = self._held_out_squares(q, r, leverage.max()).T / size
                    growth = 1 + leverage.T / size
                    yield folds, errors.reshape(-1, len(self.nested), len(folds)), growth

    def _held_out_squares(self, q: Floats, r: Floats, leverage: float) -> Floats:
        """Return ‖(I - QQᵀ)⁻¹r‖² = Σ (i + 1)·rᵀ(QQᵀ)ⁱr = r·r + Σ (i + 2)·bᵀ(QᵀQ)ⁱb, for b = Qᵀr."""
        used = np.tile(self.nested, (len(self.data.y), 1))
        # The term with weight i is at most leverage ** (i - 1) of the first, times that weight.
        last = int(math.log(SERIES_ACCURACY) / math.log(max(leverage, SERIES_ACCURACY))) + 1
        if (size := q.shape[2]) <= MAX_ELEMENTWISE_ROWS:
            q = q.transpose(1, 2, 0)
            hats = used @ (q[:, None] * q[:, :, None]).reshape(len(q), -1)
            hats = hats.reshape(len(used), size, size, -1)
            return _series(r, partial(np.einsum, "drts,sdt->sdr", hats), 1, last)
        # Copied, because NumPy multiplies by a transpose through a slower route.
        columns = np.ascontiguousarray(q.mT)
        gram = q @ columns
        return _dot(r, r) + _series(r @ columns * used, lambda b: b @ gram * used, 2, last)

    def _by_fold(self, rows: Indexes) -> list[Floats]:
        """Return `residuals` for folds of one size, each shaped (folds, columns or fits, size)."""
        count, size = rows.shape
        if size <= MAX_ELEMENTWISE_ROWS:
            parts = self.residuals(rows.T.ravel())
            return [part.reshape(-1, size, count).transpose(2, 0, 1) for part in parts]
        parts = self.residuals(rows.ravel())
        return [part.reshape(-1, count, size).swapaxes(0, 1) for part in parts]

    @property
    def _length(self) -> int:
        return max(16, BLOCK // 4 // len(self.data.y))

    def residuals(self, rows: Indexes | slice) -> tuple[Floats, Floats]:
        """Return the orthonormal columns at `rows`, and residuals by curve, degree and row."""
        matrix = self.design.matrix(self.data, rows)
        basis, y = matrix[: self.design.width], matrix[self.design.width :, None]
        residuals = (self.w @ basis).reshape(len(y), len(self.nested), -1)
        residuals -= y
        return combine(self.inverse, basis), residuals


def _series(v: Floats, times: Callable[[Floats], Floats], first: int, last: int) -> Floats:
    """Sum (first + i)·vᵀMⁱv up to the weight `last`, where `times` applies M. Nothing cancels."""
    total = first * _dot(v, v)
    for weight in range(first + 1, last + 1, 2):
        before, v = v, times(v)
        total += weight * _dot(before, v) + (weight + 1) * _dot(v, v)
    return total


def _dot(a: Floats, b: Floats) -> Floats:
    dots: Floats = np.einsum("sdr,sdr->sd", a, b)
    return dots
