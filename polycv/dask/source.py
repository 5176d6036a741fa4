"""The source for rows in Dask partitions: each pass maps over them and reduces in a tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, ClassVar, Self, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.default import SINGLY, default_split, stretch_edges
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.design import Design, FoldFactors, Source, Terms, TooFewDistinctX
from polycv.core.lstsq.factors import merge, merge_outside
from polycv.core.lstsq.rows import FoldedRows
from polycv.dask.partitions import Reader, Survey
from polycv.dask.totals import Tasks, Totals, merge_totals
from polycv.errors import InputError, needs_extra

with needs_extra("dask"):
    import dask

Result = TypeVar("Result")
delayed: Any = dask.delayed  # type: ignore[attr-defined]

# How many results one task merges.
FAN_IN = 8
# A level has up to five kinds of row: a single one below and above its mean, half the rest below
# and above, and the only row of a level that has no replicates.
SIDES = np.array([-1, 1, -1, 1, 0])
IS_SINGLE = np.array([True, True, False, False, False])


def map_reduce(
    task: Callable[[int, Sequence[Any]], Result],
    join: Callable[[Sequence[Result]], Result],
    numbers: Sequence[int],
    partitions: Sequence[Sequence[Any]],
) -> Result:
    """Compute `task(number, columns)` for every partition, and join the results in order."""
    level = [delayed(task)(*each) for each in zip(numbers, partitions, strict=True)]
    while True:
        level = [delayed(join)(level[block]) for block in blocks(len(level), FAN_IN)]
        if len(level) == 1:
            result: Result = level[0].compute()
            return result


def survey(reader: Reader, partitions: Sequence[Sequence[Any]]) -> tuple[Survey, list[int]]:
    """Make the first pass. Return what it found, and each partition's first row number."""
    found = map_reduce(reader.first_look, reader.merge, range(len(partitions)), partitions)
    starts = list(accumulate(found.lengths[:-1], initial=0))
    if found.faulty is not None:
        # Read it again, to raise its error with the right row number.
        delayed(reader.survey)(starts[found.faulty], partitions[found.faulty]).compute()
    return found, starts


@attrs.frozen(eq=False)
class Partitioned:
    """Surveyed partitions, of which `sample` has the rows that could serve as nodes.

    Each design costs a pass, which is remembered.
    """

    partitions: Sequence[Sequence[Any]]
    starts: Sequence[int]
    tasks: Tasks
    sample: Dataset
    complete: ClassVar[bool] = True
    _designs: dict[int, Design] = attrs.Factory(dict)
    _passes: dict[Design, Totals] = attrs.field(factory=dict, init=False)

    @property
    def terms(self) -> Terms:
        return self.tasks.reader.terms

    @property
    def extent(self) -> Extent:
        return self.tasks.extent

    @cached_property
    def totals(self) -> Totals:
        """The totals at the highest degree to be tried, or that the rows support."""
        try:
            [design] = self.designs(self.tasks.reader.degree)
        except TooFewDistinctX as shortage:
            if shortage.highest < self.terms.lowest_degree:
                raise self.terms.refusal(shortage, self.terms.lowest_degree) from None
            [design] = self.designs(shortage.highest)
        return self._totals_in(design)

    @cached_property
    def labels(self) -> Indexes:
        """The labels of the folds that have rows."""
        return self.totals.sizes[:-1].nonzero()[0]

    def __len__(self) -> int:
        return len(self.labels)

    def folded(self, split: Split) -> list[Self]:
        """Return the partitions with their own folds, or with stretches if `split` is serial."""
        if not split.serial:
            return [self]
        x = np.sort(self.totals.by_level.x)
        return [attrs.evolve(self, tasks=attrs.evolve(self.tasks, edges=x[stretch_edges(len(x))]))]

    def designs(self, degree: int) -> Iterator[Design]:
        if degree not in self._designs:
            # The survey kept only enough rows for the degrees that are always tried.
            sample = self.sample if degree <= self.tasks.reader.degree else self._shortlist(degree)
            self._designs[degree] = self.terms.design(sample, self.extent, degree)
        yield self._designs[degree]

    def factor(self, design: Design) -> Floats:
        return merge(self._totals_in(design).factors)

    def training_design(self, degree: int, fold: int) -> Design:
        sample = self._shortlist(degree, held=self.labels.item(fold))
        return self.terms.design(sample, self.extent, degree, fold)

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        totals, labels = self._totals_in(design), self.labels[folds]
        train = merge_outside(totals.factors, labels, labels + 1)
        yield FoldFactors(folds, train, totals.factors[labels], totals.sizes[labels])

    def _shortlist(self, degree: int, held: int | None = None) -> Dataset:
        task = partial(self.tasks.shortlist, degree, held)
        return Dataset(*map_reduce(task, np.hstack, self.starts, self.partitions))

    def _totals_in(self, design: Design) -> Totals:
        if design not in self._passes:
            task = partial(self.tasks.totals, design)
            totals = map_reduce(task, merge_totals, self.starts, self.partitions)
            if totals is None or totals.sizes.sum() != self.extent.count:
                raise InputError(
                    "the data changed between passes; persist it, or stop writing to it"
                )
            self._passes[design] = totals
        return self._passes[design]


@attrs.frozen(eq=False)
class Condensed:
    """A source whose row `i` stands for `counts[i]` original rows. `extent` is the originals'."""

    rows: FoldedRows
    counts: Floats
    extent: Extent
    terms: Terms
    complete: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.rows)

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
        sizes = np.rint(self.rows.folds.fold_means(self.counts) * np.diff(self.rows.folds.edges))
        for batch in self.rows.fold_factors(design, folds):
            yield attrs.evolve(batch, sizes=sizes.astype(np.intp)[batch.folds])


def condense(levels: Levels, squares: Floats, original: Source) -> tuple[Condensed, Split]:
    """Return rows with the same means and `squares` as all the levels, and their default folds."""
    extent, scatter = original.extent, np.sqrt(squares / levels.weights) * levels.unit
    # With few levels single rows are held out, so each level also gets a pair of those.
    singles = np.where(levels.by_rows & (levels.sizes > 1), 1, 0)
    halves = np.where(levels.sizes > 1, levels.sizes / 2 - singles, 0)
    lone = np.where(levels.sizes == 1, 1, 0)
    shares = np.column_stack((singles, singles, halves, halves, lone))
    level, kind = shares.nonzero()
    counts = shares[level, kind]
    y = levels.means[0, level] + SIDES[kind] * scatter[level]
    sigma = extent.least_sigma / np.sqrt(counts * (levels.weights / levels.sizes)[level])
    if levels.by_rows:
        # Held out in turn, the pair of single rows scores as leaving out each replicate would.
        folds = Folds((~IS_SINGLE[kind]).argsort(kind="stable"), np.arange(2 * singles.sum() + 1))
        split = Split((folds,), SINGLY)
    else:
        split = default_split(attrs.evolve(levels, sizes=np.bincount(level), rows=len(y)))
    rows = FoldedRows(Dataset(levels.x[level], y, sigma), original.terms, split.parts[0])
    return Condensed(rows, counts, extent, original.terms), split
