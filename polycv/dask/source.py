"""The source for rows in Dask partitions: each pass maps over them and reduces in a tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, Self, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.default import stretch_edges
from polycv.core.folds.folds import Split
from polycv.core.lstsq.design import Design, FoldFactors, Terms, TooFewDistinctX
from polycv.core.lstsq.factors import merge, merge_outside
from polycv.dask.labelling import ByStretch, Labelling, is_held
from polycv.dask.partitions import Reader, Survey
from polycv.dask.totals import Totals, merge_totals, total_partition
from polycv.errors import InputError, needs_extra
from polycv.models.polynomial.candidates import Powers

with needs_extra("dask"):
    import dask

Result = TypeVar("Result")
delayed: Any = dask.delayed  # type: ignore[attr-defined]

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
    """Surveyed partitions, and how their rows are labelled with folds.

    `sample` has the rows that could serve as nodes. Each design costs a pass, which is remembered.
    """

    partitions: Sequence[Sequence[Any]]
    starts: Sequence[int]
    reader: Reader
    sample: Dataset
    extent: Extent
    labelling: Labelling
    complete: bool = attrs.field(default=True, init=False)
    _designs: dict[int, Design] = attrs.field(factory=dict, init=False)
    _passes: dict[Design, Totals] = attrs.field(factory=dict, init=False)

    @property
    def terms(self) -> Terms:
        """What is fitted."""
        return Powers(self.reader.through_origin)

    @cached_property
    def top_design(self) -> Design:
        """The design of the highest degree to be tried, or that the rows support."""
        try:
            return next(self.designs(self.reader.degree))
        except TooFewDistinctX as shortage:
            if shortage.highest < self.terms.lowest_degree:
                raise self.terms.refusal(shortage, self.terms.lowest_degree) from None
            return next(self.designs(shortage.highest))

    @property
    def totals(self) -> Totals:
        """The totals in that design."""
        return self._totals_in(self.top_design)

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
        x = np.sort(self.totals.levels.x)
        stretched = attrs.evolve(self, labelling=ByStretch(x[stretch_edges(len(x))]))
        stretched._designs.update(self._designs)
        return [stretched]

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield the one design, whose nodes were picked from all the rows."""
        if degree not in self._designs:
            # The first survey kept only enough rows for the degrees that are always tried.
            sample = self.sample if degree <= self.reader.degree else self._surveyed(degree)
            self._designs[degree] = self.terms.design(sample, self.extent, degree)
        yield self._designs[degree]

    def factor(self, design: Design) -> Floats:
        """Return the factor of all the rows."""
        return merge(self._totals_in(design).factors)

    def training_design(self, degree: int, fold: int) -> Design:
        """Return a design made for the training rows of `fold`."""
        held = partial(is_held, self.labelling, self.labels[fold])
        return self.terms.design(self._surveyed(degree, held), self.extent, degree, fold)

    def _surveyed(self, degree: int, held: Any = None) -> Dataset:
        """Make a pass for the rows that could serve as nodes of `degree`, less any `held` out."""
        reader = attrs.evolve(self.reader, degree=degree)
        task = partial(reader.survey, held=held)
        found = map_reduce(task, reader.merge, self.starts, self.partitions)
        return next(reader.read(0, reader.columns(found.rows)))[1].data

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of `folds`, from one pass."""
        totals, labels = self._totals_in(design), self.labels[folds]
        train = merge_outside(totals.factors, labels, labels + 1)
        yield FoldFactors(folds, train, totals.factors[labels], totals.sizes[labels])

    def _totals_in(self, design: Design) -> Totals:
        if design not in self._passes:
            task = partial(
                total_partition, reader=self.reader, design=design, labelling=self.labelling
            )
            totals = map_reduce(task, merge_totals, self.starts, self.partitions)
            if totals is None or totals.sizes.sum() != self.extent.count:
                raise InputError(
                    "the data changed between passes; persist it, or stop writing to it"
                )
            self._passes[design] = totals
        return self._passes[design]
