"""The source for rows in Dask partitions: each pass maps over them and reduces in a tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, Self, TypeVar

import attrs

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.folds import Split
from polycv.core.lstsq.design import Design, Terms
from polycv.core.lstsq.factors import merge, merge_outside
from polycv.core.lstsq.source import FoldFactors
from polycv.core.polynomial.terms import Powers
from polycv.dask.partitions import FoldTotals, Reader, Survey
from polycv.errors import InputError, needs_extra
from polycv.inputs.axis import Axis
from polycv.plans.plans import Hashed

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
    """Surveyed partitions and their folds. `labels` lists those of the plan that have rows."""

    partitions: Sequence[Sequence[Any]]
    starts: Sequence[int]
    reader: Reader
    axis: Axis
    sample: Dataset
    extent: Extent
    plan: Hashed
    labels: Indexes
    complete: bool = True

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def terms(self) -> Terms:
        """What is fitted."""
        return Powers(self.reader.through_origin)

    def folded(self, split: Split) -> list[Self]:
        """Return the partitions, which know their own folds."""
        return [self]

    def without_empty_folds(self) -> Self:
        """Return the source less any fold whose rows were all dropped, at the cost of a pass."""
        design = next(self.designs(self.terms.lowest_degree))
        return attrs.evolve(self, labels=self._tally(design).sizes.nonzero()[0])

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield the one design, whose nodes were picked from all the rows."""
        yield self.terms.design(self.sample, self.extent, degree)

    def factor(self, design: Design) -> Floats:
        """Return the factor of all the rows."""
        return merge(self._tally(design).factors)

    def training_design(self, degree: int, fold: int) -> Design:
        """Return a design made for the training rows of `fold`."""
        reader = self.reader
        task = partial(reader.survey, without=(self.plan, int(self.labels[fold])))
        found = map_reduce(task, reader.merge, self.starts, self.partitions)
        _, points = next(reader.read(0, reader.columns(found.rows), self.axis))
        return self.terms.design(points.data, self.extent, degree, fold)

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of `folds`, from one pass."""
        tally = self._tally(design)
        cells, sizes = tally.factors[self.labels], tally.sizes[self.labels]
        yield FoldFactors(folds, merge_outside(cells, folds, folds + 1), cells[folds], sizes[folds])

    def _tally(self, design: Design) -> FoldTotals:
        task = partial(self.reader.tally, axis=self.axis, design=design, plan=self.plan)
        tally = map_reduce(task, FoldTotals.merge, self.starts, self.partitions)
        if tally.sizes.sum() != self.extent.count:
            raise InputError("the data changed between passes; persist it, or stop writing to it")
        return tally
