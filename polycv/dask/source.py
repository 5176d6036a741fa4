"""The source for rows in Dask partitions: each pass maps over them and reduces in a tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, ClassVar, Self, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.default import stretch_edges
from polycv.core.folds.folds import Split
from polycv.core.lstsq.design import Design, FoldFactors, Terms, TooFewDistinctX
from polycv.core.lstsq.factors import merge, merge_outside
from polycv.dask.partitions import Reader, Survey
from polycv.dask.totals import Tasks, Totals, merge_totals
from polycv.errors import InputError, needs_extra
from polycv.inputs.points import Points, assemble

with needs_extra("dask"):
    from dask.delayed import delayed

Result = TypeVar("Result")

# How many results one task merges.
FAN_IN = 8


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
    def design(self) -> Design:
        """The design of the highest degree to be tried, or that the rows support."""
        try:
            [design] = self.designs(self.tasks.reader.degree)
        except TooFewDistinctX as shortage:
            if shortage.highest < self.terms.lowest_degree:
                raise self.terms.refusal(shortage, self.terms.lowest_degree) from None
            [design] = self.designs(shortage.highest)
        return design

    @property
    def totals(self) -> Totals:
        """The totals in that design."""
        return self._totals_in(self.design)

    def fetch(self) -> Points:
        """Return all the rows as points in memory, at the cost of a pass."""
        reader = self.tasks.reader
        assert reader.axis is not None
        x, y, sigma = map_reduce(reader.fetch, np.hstack, self.starts, self.partitions)
        self._check_count(int(np.count_nonzero(~np.isnan(x))))
        return assemble(x, y, reader.axis, (x, y, sigma if reader.weighted else None), "drop", None)

    def weighted(self, sigma_at: Callable[[Floats], Floats], x: Floats) -> "Partitioned":
        """Return the rows with a sigma that is a function of x, and is least at one of `x`."""
        sample = Dataset(self.sample.x, self.sample.y, sigma_at(self.sample.x))
        least = min(sample.extent.least_sigma, float(sigma_at(x).min()))
        peak = sample.extent.peak * (least / sample.extent.least_sigma)
        extent = attrs.evolve(self.extent, peak=peak, least_sigma=least)
        reader = attrs.evolve(self.tasks.reader, sigma_at=sigma_at)
        tasks = attrs.evolve(self.tasks, reader=reader, extent=extent)
        return Partitioned(self.partitions, self.starts, tasks, sample)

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
            self._check_count(0 if totals is None else int(totals.sizes.sum()))
            assert totals is not None
            self._passes[design] = totals
        return self._passes[design]

    def _check_count(self, count: int) -> None:
        if count != self.extent.count:
            raise InputError("the data changed between passes; persist it, or stop writing to it")
