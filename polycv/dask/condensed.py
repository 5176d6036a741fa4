"""Rows pooled at every distinct x. A few rows stand for each pool in any fit or fold."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.default import SINGLY, default_split
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import Levels, join_clusters, pool
from polycv.core.lstsq.design import Design, FoldFactors, Terms
from polycv.core.lstsq.rows import FoldedRows
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.residuals import Residuals

# Where x has few values, about this many pairs of rows are held out singly in place of them all.
HELD_PAIRS = 100


@attrs.frozen(eq=False)
class Condensed:
    """A source whose rows each stand for several original rows. `extent` is the originals'.

    In the mean error of a fold, row `i` counts as `tested[i]` rows.
    """

    rows: FoldedRows
    tested: Floats
    extent: Extent
    # The test factors are rescaled, so they cannot complete the factor of all the rows.
    complete: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def terms(self) -> Terms:
        return self.rows.terms

    def folded(self, split: Split) -> list[Self]:
        return [attrs.evolve(self, rows=rows) for rows in self.rows.folded(split)]

    def designs(self, degree: int) -> Iterator[Design]:
        yield self.terms.design(self.rows.data, self.extent, degree)

    def factor(self, design: Design) -> Floats:
        return self.rows.factor(design)

    def training_design(self, degree: int, fold: int) -> Design:
        trained = self.rows.data.take(self.rows.folds.train(fold))
        return self.terms.design(trained, self.extent, degree, fold)

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        mean_tested = self.rows.folds.fold_means(self.tested)
        for batch in self.rows.fold_factors(design, folds):
            test = batch.test / np.sqrt(mean_tested[batch.folds, None, None])
            yield attrs.evolve(batch, test=test)


@attrs.frozen(eq=False)
class Pooled:
    """The rows at every `distinct` x, with the weighted `squares` about each mean."""

    distinct: Levels
    squares: Floats
    extent: Extent
    terms: Terms

    @cached_property
    def levels(self) -> Levels:
        """The levels as in memory, where a cluster of x counts as one."""
        return join_clusters(self.distinct)[0]

    def weighted(self, sigma: Floats, extent: Extent) -> "Pooled":
        """Give rows of equal weight a `sigma` for each x, under which they have this `extent`."""
        weights = np.square(extent.least_sigma / sigma)
        squares = self.squares * weights * np.square(self.extent.unit / extent.unit)
        distinct = attrs.evolve(
            self.distinct,
            weights=self.distinct.sizes * weights,
            within=squares.sum(keepdims=True),
            unit=extent.unit,
        )
        return Pooled(distinct, squares, extent, self.terms)

    @np.errstate(all="ignore")
    def residuals(self, fit: LeastSquares) -> Residuals:
        """Return what `Residuals.of` gives for the original rows."""
        distinct = attrs.evolve(self.distinct, means=self.distinct.means - fit(self.distinct.x))
        levels, starts = join_clusters(distinct)
        between = pool(distinct.means[0] / distinct.unit, distinct.weights, starts)[2]
        scatter = np.add.reduceat(self.squares + between, starts)
        return Residuals(levels, scatter, fit(levels.x), self.extent.least_sigma)

    @cached_property
    def condensed(self) -> tuple[Condensed, Split]:
        """Rows with the same means and squares, and the default folds of those rows."""
        if self.levels.by_rows:
            return self._held_singly()
        sizes = self.distinct.sizes
        repeats = np.minimum(sizes, 2)
        counts = (sizes / repeats).repeat(repeats)
        levels, starts = join_clusters(self.distinct)
        stand_ins = attrs.evolve(levels, sizes=np.add.reduceat(repeats, starts), rows=len(counts))
        split = default_split(stand_ins)
        rows = FoldedRows(self._rows(repeats, counts), self.terms, split.parts[0])
        return Condensed(rows, counts, self.extent), split

    def _held_singly(self) -> tuple[Condensed, Split]:
        """Return rows whose mean score is that of leaving out each replicate in turn.

        A level has pairs of single rows to hold out, and then one pair for all its other rows.
        """
        sizes = self.distinct.sizes
        shares = np.where(sizes > 1, sizes, 0) / sizes[sizes > 1].sum()
        singles = 2 * np.minimum(np.ceil(HELD_PAIRS * shares).astype(np.intp), sizes // 2)
        others = np.where(sizes == 1, 1, np.where(sizes > singles, 2, 0))
        repeats = singles + others
        level = np.arange(len(sizes)).repeat(repeats)
        is_single = np.concatenate(
            [np.arange(n) < k for n, k in zip(repeats, singles, strict=True)]
        )
        counts = np.where(is_single, 1.0, ((sizes - singles) / np.maximum(others, 1))[level])
        # A fold's error is divided by `tested`. With (the level's share of the folds) / (its share
        # of the replicates), the mean over the folds is that over all the replicates.
        tested = np.ones(len(level))
        tested[is_single] = (singles / singles.sum())[level[is_single]] / shares[level[is_single]]
        folds = Folds((~is_single).argsort(kind="stable"), np.arange(singles.sum() + 1))
        rows = FoldedRows(self._rows(repeats, counts), self.terms, folds)
        source = Condensed(rows, tested, self.extent)
        return source, Split((folds,), SINGLY, is_default=True)

    def _rows(self, repeats: Indexes, counts: Floats) -> Dataset:
        """Return `repeats` rows for each x, alternately one SD below and above its mean."""
        distinct = self.distinct
        sd = np.sqrt(self.squares / distinct.weights) * distinct.unit
        sides = np.resize([-1.0, 1.0], len(counts))
        y = distinct.means[0].repeat(repeats) + sides * sd.repeat(repeats)
        weights = counts * (distinct.weights / distinct.sizes).repeat(repeats)
        return Dataset(distinct.x.repeat(repeats), y, self.extent.least_sigma / np.sqrt(weights))
