"""A degree for each of many curves."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import SupportsIndex

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.crossval.method import Method
from polycv.core.record import Record, read_only
from polycv.inputs.options import read_integer
from polycv.inputs.points import Points, RowMap
from polycv.inputs.tables import Curves
from polycv.pipeline.run import Run
from polycv.report.report import Report, Reported
from polycv.results.info import DataInfo
from polycv.results.polynomial import Polynomial
from polycv.results.selection import Selection

# The summary names this many curves of each degree.
EXAMPLES = 3


@attrs.frozen(eq=False)
class Batch:
    """Some curves that share their rows, and what the driver found for them."""

    members: Indexes
    rows: RowMap
    run: Run[Polynomial]


@attrs.frozen(eq=False, repr=False)
class Selections(Record, Reported):
    """The result of `select_each`. Index it by position or column name for a full `Selection`.

    `degree` and `dropped` have an entry per curve. `scores` and `standard_errors` are (curves,
    candidates), and infinite where a curve's rows cannot support a default degree. `fitted` has
    the shape of Y, and fills its gaps; it is NaN only where x is missing.
    """

    degree: Indexes
    candidates: tuple[int, ...]
    scores: Floats
    standard_errors: Floats
    dropped: Indexes
    _curves: Curves
    _batches: tuple[Batch, ...] = attrs.field(eq=False)
    _batch_of: Indexes
    _method: Method
    _info: DataInfo

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, in the shape of Y."""
        fitted = np.empty(self._curves.y.shape[::-1])
        for batch in self._batches:
            fitted[:, batch.members] = batch.run.outcome.selected.fitted(self._curves.x).T
        fitted[np.isnan(self._curves.x)] = np.nan
        return read_only(fitted)

    @property
    def names(self) -> Sequence[Hashable]:
        """The columns' names, or their numbers if Y was an array."""
        return self._curves.names

    def __len__(self) -> int:
        return len(self.degree)

    def __iter__(self) -> Iterator[Selection]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, name: Hashable) -> bool:
        return name in self.names

    def __getitem__(self, key: SupportsIndex | str) -> Selection:
        """Return the result of the curve with this position or name."""
        if isinstance(key, str):
            return self.named(key)
        position = read_integer(key, "a curve's position")
        if not -len(self) <= position < len(self):
            raise IndexError(
                f"there is no position {position} among {len(self)} curves; for a column that is "
                f"named by a number, use .named({position})"
            )
        return self._select(position % len(self))

    def named(self, name: Hashable) -> Selection:
        """Return the result of the curve with this name, which may be a number."""
        if (count := self.names.count(name)) != 1:
            raise KeyError(f"{count} curves are named {name!r}")
        return self._select(self.names.index(name))

    def _select(self, curve: int) -> Selection:
        batch, name = self._batches[self._batch_of[curve]], self.names[curve]
        data = self._curves.dataset(np.array([curve]), batch.rows.kept)
        names = self._info.names[0], name if isinstance(name, str) and name else "y"
        info = attrs.evolve(self._info, names=names, dropped=int(self.dropped[curve]))
        place = int(batch.members.searchsorted(curve))
        points = Points(data, info.axis, batch.rows, names)
        result: Selection = batch.run.selection(batch.run.model(info, place), info, points, place)
        return result

    def __repr__(self) -> str:
        return f"<Selections for {len(self):,} curves>"

    def _report(self) -> Report:
        table = [("degree", "curves", "such as")]
        for degree in np.unique(self.degree):
            (members,) = (self.degree == degree).nonzero()
            examples = ", ".join(str(self.names[curve]) for curve in members[:EXAMPLES])
            table.append((str(degree), f"{len(members):,}", examples))
        highest = np.where(np.isfinite(self.scores), self.candidates, -1).max(axis=1)
        remarks = []
        if len(self.candidates) > 1 and (count := np.count_nonzero(self.degree == highest)):
            remarks.append(f"{count:,} chose the highest degree tried; a higher one may do better.")
        if count := np.count_nonzero(self.dropped):
            remarks.append(f"{count:,} had incomplete rows, {self.dropped.sum():,} in all.")
        title = f"Degrees of {len(self):,} curves of {len(self.fitted):,} points"
        return Report(f'{title}, by the rule "{self._method.rule}"', table, remarks)
