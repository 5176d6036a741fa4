"""Many curves: from a wide table whose columns share x, or from the groups of a long table."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, get_args

import attrs
import numpy as np

from polycv.core.arrays import (
    NO_ROWS,
    Flags,
    Floats,
    Indexes,
    Record,
    alike,
    read_only,
    similar_sizes,
)
from polycv.core.dataset import Dataset
from polycv.errors import InputError
from polycv.inputs.arrays import (
    EXACT_INTEGERS,
    RawArray,
    read_array,
    read_series,
    refuse_dataset,
    refuse_lazy,
)
from polycv.inputs.axis import Axis
from polycv.inputs.dataframes import Frame, read_native
from polycv.inputs.labels import read_by
from polycv.inputs.metadata import dims_of, row_labels, shared_index
from polycv.inputs.options import check_choice, read_integer
from polycv.inputs.points import (
    Missing,
    Points,
    RowMap,
    assemble,
    complete_rows,
    exact_floats,
    read_column,
    read_x,
    unequal,
)

# Curves are evaluated about this many points at a time, which keeps their columns in the cache.
MAX_EVALUATED_CELLS = 16_384


@attrs.frozen(eq=False)
class Curves(Record):
    """The caller's rows, with NaN in the gaps. `shared` has those that lack no x, sigma or label.

    A wide table has a row of `y` for each curve. The caller's array had the points along its axis
    `along`, and `shape` in the others. A long table has one row of `y`, and the points of curve `i`
    are at `order[edges[i]:edges[i + 1]]`.
    """

    names: Sequence[Hashable]
    x: Floats
    y: Floats
    shared: Points
    shape: tuple[int, ...]
    along: int = 0
    order: Indexes | None = None
    edges: Indexes = NO_ROWS

    def describe(self, curve: int) -> str:
        """Name a curve for an error."""
        name = self.names[curve]
        return f"curve {name!r} of Y" if self.order is None else f"group {name!r}"

    @cached_property
    def counts(self) -> Indexes:
        """The number of each curve's rows that are complete."""
        if self.order is None:
            return np.asarray(np.count_nonzero(self._is_complete, axis=1))
        return np.add.reduceat(self._is_complete[0, self.order], self.edges[:-1], dtype=np.intp)

    @property
    def dropped(self) -> Indexes:
        """The number of each curve's rows that are not complete."""
        return (len(self.x) if self.order is None else np.diff(self.edges)) - self.counts

    def sharing_rows(self) -> list[Indexes]:
        """Return the sets of curves that have the same complete rows."""
        if self.order is not None:
            return list(np.arange(len(self.names))[:, None])
        return alike(map(bytes, np.packbits(self._is_complete, axis=1)))

    def row_map(self, curve: int) -> RowMap:
        """Return which of one curve's rows are complete."""
        kept = self._is_complete[self._cells(curve)]
        index = self.shared.rows.index if self.order is None else None
        return RowMap(len(kept), None if kept.all() else kept, index)

    def points(self, curves: Indexes) -> Points:
        """Return the points of one curve, or of several that have the same complete rows."""
        first, (x_name, y_name) = curves.item(0), self.shared.names
        row_map, rows = self.row_map(first), self._cells(first)[1]
        if self.order is not None:
            y = self.y[:, rows]
        else:
            are_adjacent = curves[-1] - first < len(curves)  # then a view saves their memory
            y = self.y[first : first + len(curves)] if are_adjacent else read_only(self.y[curves])
        data = Dataset(self.x[rows], y, None if self._sigma is None else self._sigma[rows])
        if self.order is None:
            y_name = name if isinstance(name := self.names[first], str) and name else "y"
        data = data if row_map.kept is None else data.take(row_map.kept.nonzero()[0])
        return Points(data, self.shared.axis, row_map, (x_name, y_name))

    def padded(self, curves: Indexes) -> Dataset:
        """Return the complete rows of `curves` as a padded batch."""
        lines, rows = self._padded_cells(curves)
        counts, is_complete = self.counts[curves], self._is_complete[lines, rows] & (rows >= 0)
        complete_first = (~is_complete).argsort(kind="stable")
        places = np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        rows = np.take_along_axis(rows, np.take_along_axis(complete_first, places, 1), 1)
        sigma = None if self._sigma is None else self._sigma[rows]
        return Dataset(self.x[rows], self.y[lines, rows], sigma, counts)

    def at_rows(self, evaluate: Callable[[Indexes, Floats], Floats]) -> Floats:
        """Return `evaluate(curves, x)` at every row, laid out as `y` is. x has a row per curve."""
        values, sizes = np.full(self.y.shape, np.nan), self.counts + self.dropped
        for curves in similar_sizes(np.arange(len(sizes)), sizes, MAX_EVALUATED_CELLS):
            lines, rows = np.broadcast_arrays(*self._padded_cells(curves))
            is_real = rows >= 0
            values[lines[is_real], rows[is_real]] = evaluate(curves, self.x[rows])[is_real]
        return values

    def as_given(self, values: Floats) -> Floats:
        """Return `values`, which are laid out as `y` is, in the shape of the caller's y."""
        if self.order is not None:
            return values.ravel()
        return np.moveaxis(values.reshape(*self.shape, -1), -1, self.along)

    @cached_property
    def _sigma(self) -> Floats | None:
        sigma = self.shared.data.sigma
        return None if sigma is None else read_only(self.shared.rows.spread(sigma))

    @cached_property
    def _is_complete(self) -> Flags:
        is_present: Flags = ~np.isnan(self.y)
        return is_present if (kept := self.shared.rows.kept) is None else is_present & kept

    def _cells(self, curve: int) -> tuple[int, Indexes | slice]:
        """Return where one curve lies in `y`."""
        if self.order is None:
            return curve, slice(None)
        return 0, self.order[self.edges[curve] : self.edges[curve + 1]]

    def _padded_cells(self, curves: Indexes) -> tuple[Indexes, Indexes]:
        """Return where several curves lie in `y`. A short curve's rows are padded with -1."""
        if self.order is None:
            return curves[:, None], np.broadcast_to(
                np.arange(len(self.x)), (len(curves), len(self.x))
            )
        starts, stops = self.edges[curves, None], self.edges[curves + 1, None]
        places = starts + np.arange((stops - starts).max())
        return np.zeros_like(starts), np.where(
            places < stops, self.order.take(places, mode="clip"), -1
        )


def read_groups(
    x: object, y: object, by: Any, sigma: object, missing: Missing, needs_zero: bool
) -> Curves:
    """Read a long table."""
    (values, axis), readings = read_x(x, "x", needs_zero), read_column(y, "y")
    shared_index({"x": x, "y": y, "by": by})
    codes, names = read_by(by)
    if len(codes) != len(values):
        raise unequal("x", len(values), "by", len(codes))
    blank = codes < 0
    shared = assemble(
        values, readings, axis, (x, y, sigma), missing, blank if blank.any() else None
    )
    order = codes.argsort(kind="stable")[np.count_nonzero(blank) :]
    edges = np.append(0, np.bincount(codes[order]).cumsum())
    return Curves(names, values, readings[None], shared, (len(names),), 0, order, edges)


def read_curves(
    x: object,
    table: Any,
    along: int | str | None,
    sigma: object,
    missing: Missing,
    needs_zero: bool,
    blank: Flags | None,
) -> Curves:
    """Read the curves that run `along` an axis of `table`."""
    check_choice(missing, "missing", get_args(Missing))
    refuse_lazy(table, "Y")
    values, axis = read_x(x, "x", needs_zero)
    refuse_dataset(table, "Y")
    dims = dims_of(table)
    names, y, shape, along = _read_table(table, _find_axis(along, x, dims))
    if y.shape[1] != len(values):
        raise InputError(
            f"Y has shape {(*shape[:along], y.shape[1], *shape[along:])}, but x has {len(values)} "
            f"values; pass one value of Y per point along axis {along}, or name another axis"
        )
    if missing == "drop" and (blank is None or len(blank) == len(values)):
        dead: Flags = np.logical_and.reduce(np.isnan(y), axis=0)
        if dead.any() and not dead.all():
            blank = dead if blank is None else dead | blank
    # Only the labels along the axis of the points must agree with those of x.
    labelled = table.transpose(dims[along], ...) if dims else None if along else table
    shared = assemble(values, np.zeros(len(values)), axis, (x, labelled, sigma), missing, blank)
    kept = shared.rows.kept
    usable = np.isfinite(y) if missing == "raise" else ~np.isinf(y)
    if len(faulty := np.flatnonzero(~usable.all(axis=1, where=True if kept is None else kept))):
        column = {f"curve {names[faulty[0]]!r} of Y": y[faulty[0]]}
        complete_rows(column, missing, None if kept is None else ~kept)
    return Curves(names, read_only(values), read_only(y), shared, shape, along)


def _find_axis(along: int | str | None, x: object, dims: Sequence[Hashable] | None) -> int:
    """By default it is the dimension that x has too, or else the first."""
    if along is None:
        common = [dim for dim in dims_of(x) if dims and dim in dims]
        return dims.index(common[0]) if dims and common else 0
    if not isinstance(along, str):
        return read_integer(along, "axis")
    if not dims or along not in dims:
        known = f"has the dimensions {dims}" if dims else "is no xarray DataArray; pass a number"
        raise InputError(f"axis is {along!r}, but Y {known}")
    return dims.index(along)


def _read_table(table: Any, along: int) -> tuple[Sequence[Hashable], Floats, tuple[int, ...], int]:
    """Return the curves' names, values and shape, and the axis of the points counted from 0."""
    frame = read_native(table, "Y")
    columns = frame.names if isinstance(frame, Frame) else ()
    if isinstance(frame, Frame) and columns and not along and frame.floats() is None:
        y = np.empty((len(columns), len(frame)))
        for row, column in zip(y, frame.columns(), strict=True):
            row[:] = exact_floats(read_series(column, f"curve {column.name!r} of Y"))
        return columns, y, (len(y),), 0
    raw = read_array(table, "Y")
    shape = list(raw.values.shape)
    if len(shape) < 2 or not all(shape):
        raise InputError(
            f"Y has shape {raw.values.shape}, not (points, curves); "
            "for one curve, use select_degree"
        )
    if not -len(shape) <= along < len(shape):
        raise InputError(f"axis is {along}, but Y has shape {raw.values.shape}")
    count = shape.pop(along := along % len(shape))
    values = np.moveaxis(raw.values, along, -1)
    gaps = None if raw.gaps is None else np.moveaxis(raw.gaps, along, -1)
    y = RawArray("Y", values, raw.kind, gaps).floats().reshape(-1, count)
    if values.dtype.kind != "f":
        for curve in np.flatnonzero(np.fmax.reduce(np.abs(y), axis=1) > EXACT_INTEGERS):
            own = values[np.unravel_index(curve, shape)]
            Axis().check_resolves(RawArray(f"curve {curve} of Y", own, gaps=np.isnan(y[curve])))
    return columns if columns and not along else _names(table, shape, along), y, tuple(shape), along


def _names(table: Any, shape: list[int], along: int) -> Sequence[Hashable]:
    """Name the curves by their coordinates, by their pandas index or by their positions."""
    labels: list[Sequence[Hashable]] = list(map(range, shape))
    if dims := dims_of(table):
        others = (dim for place, dim in enumerate(dims) if place != along)
        labels = [tuple(table.get_index(dim).tolist()) for dim in others]
    elif (index := row_labels(table)) is not None:
        labels = [tuple(index.tolist())]
    return labels[0] if len(labels) == 1 else tuple(product(*labels))
