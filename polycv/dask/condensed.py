"""Rows with few distinct x, condensed to a few rows for each that give the very same fits.

Two rows at mean ± standard deviation, each with half the weight, have the same total weight, mean
and sum of squares as all the replicates at that x (a level).
"""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.default import default_split
from polycv.core.folds.folds import Folds, Split
from polycv.core.lstsq.design import Design, FoldFactors, Terms
from polycv.core.lstsq.rows import FoldedRows, Rows
from polycv.dask.totals import LevelTotals

# A level has up to five kinds of row: a single one below and above its mean, half the rest below
# and above, and the only row of a level that has no replicates.
SIDES = np.array([-1, 1, -1, 1, 0])
IS_SINGLE = np.array([True, True, False, False, False])


@attrs.frozen(eq=False)
class Condensed:
    """A source whose row `i` stands for `counts[i]` original rows. `extent` is the originals'."""

    data: Dataset
    counts: Floats
    extent: Extent
    terms: Terms
    folds: Folds | None = None
    complete: bool = attrs.field(default=True, init=False)

    def __len__(self) -> int:
        return len(self._folded)

    def folded(self, split: Split) -> list[Self]:
        return [attrs.evolve(self, folds=folds) for folds in split.parts]

    def designs(self, degree: int) -> Iterator[Design]:
        yield self.terms.design(self.data, self.extent, degree)

    def factor(self, design: Design) -> Floats:
        return Rows(self.data, self.terms).factor(design)

    def training_design(self, degree: int, fold: int) -> Design:
        trained = self.data.take(self._folded.folds.train(fold))
        return self.terms.design(trained, self.extent, degree, fold)

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of `folds`, with the numbers of rows that they stand for."""
        rows = self._folded
        sizes = np.rint(rows.folds.fold_means(self.counts) * np.diff(rows.folds.edges))
        for batch in rows.fold_factors(design, folds):
            yield attrs.evolve(batch, sizes=sizes.astype(np.intp)[batch.folds])

    @property
    def _folded(self) -> FoldedRows:
        assert self.folds is not None
        return FoldedRows(self.data, self.terms, self.folds)


def condense(totals: LevelTotals, extent: Extent, terms: Terms) -> tuple[Condensed, Split]:
    """Return rows that stand for all the levels, and their default folds."""
    levels, order = totals.levels(extent), totals.x.argsort()
    scatter = np.sqrt(totals.squares / totals.weights)[order] * extent.unit
    # With few levels single rows are held out, so each level also gets a pair of those.
    singles = np.where(levels.by_rows & (levels.sizes > 1), 1, 0)
    halves = np.where(levels.sizes > 1, levels.sizes / 2 - singles, 0)
    lone = np.where(levels.sizes == 1, 1, 0)
    shares = np.column_stack((singles, singles, halves, halves, lone))
    level, kind = shares.nonzero()
    counts = shares[level, kind]
    y = levels.means[0, level] + SIDES[kind] * scatter[level]
    sigma = extent.least_sigma / np.sqrt(counts * (levels.weights / levels.sizes)[level])
    source = Condensed(Dataset(levels.x[level], y, sigma), counts, extent, terms)
    if not levels.by_rows:
        return source, default_split(attrs.evolve(levels, sizes=np.bincount(level), rows=len(y)))
    # Held out in turn, the pair of single rows scores as leaving out each replicate would.
    folds = Folds((~IS_SINGLE[kind]).argsort(kind="stable"), np.arange(2 * singles.sum() + 1))
    return source, Split((folds,), "each replicate held out in turn, as x has few values")
