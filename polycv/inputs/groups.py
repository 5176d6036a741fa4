"""A long table, in which each group of rows is a curve with its own x."""

from collections.abc import Hashable, Sequence
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.core.record import Record, read_only
from polycv.errors import InputError
from polycv.inputs.axis import Axis
from polycv.inputs.dataframes import Frame, Series, read_native
from polycv.inputs.labels import in_category_order, label_values, read_labels
from polycv.inputs.metadata import shared_index
from polycv.inputs.objects import is_blank
from polycv.inputs.points import Missing, Points, RowMap, assemble, read_column, read_x, unequal


@attrs.frozen(eq=False)
class Groups(Record):
    """The caller's rows, with NaN in the gaps, of which those marked `kept` are complete.

    A group's row numbers are `order[edges[i]:edges[i + 1]]`.
    """

    names: Sequence[Hashable]
    x: Floats
    y: Floats
    sigma: Floats | None
    kept: Flags
    order: Indexes
    edges: Indexes
    axis: Axis
    column_names: tuple[str, str]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a result with an entry for each group."""
        return (len(self.names),)

    def describe(self, curve: int) -> str:
        """Name a group for an error."""
        return f"group {self.names[curve]!r}"

    def counts(self) -> tuple[Indexes, Indexes]:
        """Return how many of each group's rows are complete, and how many are not."""
        complete = np.add.reduceat(self.kept[self.order], self.edges[:-1], dtype=np.intp)
        return complete, np.diff(self.edges) - complete

    def sharing_rows(self) -> list[Indexes]:
        """Return no sets, since each group has rows of its own."""
        return []

    def points(self, curves: Indexes) -> Points:
        """Return the points of a single group."""
        [rows] = self._rows(curves)
        kept = self.kept[rows]
        own = RowMap(len(rows), None if kept.all() else kept)
        return Points(self._take(rows[kept]), self.axis, own, self.column_names)

    def stack(self, curves: Indexes) -> tuple[Dataset, Indexes]:
        """Return groups that have as many rows as a stack, and the numbers of those within them."""
        rows = self._rows(curves)
        kept = self.kept[rows] & (rows >= 0)
        numbers = kept.nonzero()[1].reshape(len(curves), -1)
        return self._take(rows[kept].reshape(numbers.shape)), numbers

    def every_x(self, curves: Indexes) -> Floats:
        """Return a row for each group, with x at all its rows and then NaN."""
        rows = self._rows(curves)
        return np.where(rows >= 0, self.x[rows], np.nan)

    def place(self, out: Floats, curves: Indexes, values: Floats) -> None:
        """Put the `values` at `every_x` into `out`, which is like `y`."""
        rows = self._rows(curves)
        out[rows[rows >= 0]] = values[rows >= 0]

    def as_given(self, values: Floats) -> Floats:
        """Return `values`, which are in the caller's order already."""
        return values

    def _rows(self, curves: Indexes) -> Indexes:
        """Return each group's row numbers, padded with -1."""
        starts, stops = self.edges[curves, None], self.edges[curves + 1, None]
        places = starts + np.arange((stops - starts).max())
        return np.where(places < stops, self.order.take(places, mode="clip"), -1)

    def _take(self, rows: Indexes) -> Dataset:
        sigma = None if self.sigma is None else self.sigma[rows]
        return Dataset(self.x[rows], self.y[rows], sigma, own_x=rows.ndim > 1)


def read_groups(
    x: object, y: object, by: Any, sigma: object, missing: Missing, needs_zero: bool
) -> Groups:
    """Read a long table."""
    (values, axis), readings = read_x(x, "x", needs_zero), read_column(y, "y")
    shared_index({"x": x, "y": y, "by": by})
    if isinstance(by, str):
        raise InputError(f"by must hold a label for each row; pass table[{by!r}]")
    if isinstance(frame := read_native(by, "by"), Frame) and len(frame.names) > 1:
        keys = zip(*map(label_values, frame.columns()), strict=True)
        by = [None if any(map(is_blank, key)) else key for key in keys]
    codes = read_labels(by)
    if len(codes) != len(values):
        raise unequal("x", len(values), "by", len(codes))
    blank = codes < 0 if (codes < 0).any() else None
    points = assemble(values, readings, axis, (x, y, sigma), missing, blank)
    if isinstance(frame, Series) and frame.is_categorical:
        codes = in_category_order(codes, frame)
    order = codes.argsort(kind="stable")[np.count_nonzero(codes < 0) :]
    edges = np.append(np.diff(codes[order], prepend=-1).nonzero()[0], len(order))
    kept, spread = points.rows.kept, points.data.sigma
    return Groups(
        tuple(label_values(by, order[edges[:-1]])),
        read_only(values),
        read_only(readings),
        None if spread is None else points.rows.spread(spread),
        np.ones(len(values), dtype=bool) if kept is None else kept,
        order,
        edges,
        axis,
        points.names,
    )
