"""Many curves: from a wide table whose columns share x, or from the groups of a long table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, alike, read_only, similar_sizes
from polycv.core.dataset import Dataset
from polycv.core.record import Record
from polycv.errors import InputError
from polycv.inputs.arrays import EXACT_INTEGERS, RawArray, read_array
from polycv.inputs.axis import PLAIN_AXIS, Axis
from polycv.inputs.dataframes import column_names, columns_of, frame_floats
from polycv.inputs.labels import read_by
from polycv.inputs.metadata import dims_of, row_labels, shared_index
from polycv.inputs.options import read_integer
from polycv.inputs.points import (
    Missing,
    Points,
    RowMap,
    ThirdColumn,
    assemble,
    check_lengths,
    complete_rows,
    read_column,
)

# Curves are evaluated about this many points at a time, which keeps their columns in the cache.
MAX_EVALUATED_CELLS = 16_384


@attrs.frozen(eq=False)
class Curves(Record):
    """The caller's rows, with NaN in the gaps. `shared` has those that lack no x, sigma or label.

    A wide table has a row of `y` for each curve. The caller's array had the points along its axis
    `along`, and `shape` in the others, which xarray gives `dims` and `coordinates`. A long table
    has one row of `y`, which `order` sorts by curve. In the flattened and sorted `y`, curve `i` is
    at `edges[i]:edges[i + 1]`. `sigma` has a value for each row, or else one for each cell of `y`.
    """

    names: Sequence[Hashable]
    x: Floats
    y: Floats
    sigma: Floats | None
    shared: Points
    edges: Indexes
    shape: tuple[int, ...]
    along: int = 0
    order: Indexes | None = None
    dims: tuple[Hashable, ...] = ()
    coordinates: Mapping[Hashable, Any] = attrs.field(factory=dict, eq=False)

    @property
    def has_own_sigmas(self) -> bool:
        """Whether the curves of a wide table differ in their sigma."""
        return self.sigma is not None and self.sigma.ndim > 1

    def describe(self, curve: int) -> str:
        """Name a curve for an error."""
        name = self.names[curve]
        return f"curve {name!r} of Y" if self.order is None else f"group {name!r}"

    @cached_property
    def counts(self) -> Indexes:
        """The number of each curve's rows that are complete."""
        if self.order is None and self._is_complete.all():
            return np.diff(self.edges)
        return np.add.reduceat(self._is_complete, self.edges[:-1], dtype=np.intp)

    @property
    def dropped(self) -> Indexes:
        """The number of each curve's rows that are not complete."""
        return np.diff(self.edges) - self.counts

    def any_of(self, is_marked: Flags) -> Flags:
        """Mark the curves that have a marked cell, given marks that are laid out as `y` is."""
        marks = is_marked.ravel() if self.order is None else is_marked[0, self.order]
        return np.logical_or.reduceat(marks, self.edges[:-1])

    def sharing_rows(self) -> list[Indexes]:
        """Return the sets of curves that have the same complete rows."""
        if self.order is not None:
            return list(np.arange(len(self.names))[:, None])
        if self._is_complete.all():
            return [np.arange(len(self.y))]
        return alike(map(bytes, np.packbits(self._is_complete.reshape(self.y.shape), axis=1)))

    def row_map(self, curve: int) -> RowMap:
        """Return which of one curve's rows are complete."""
        kept = self._is_complete[self.edges[curve] : self.edges[curve + 1]]
        index = self.shared.rows.index if self.order is None else None
        return RowMap(len(kept), None if kept.all() else kept, index)

    def points(self, curves: Indexes) -> Points:
        """Return the points of one curve, or of several that have the same complete rows."""
        first, (x_name, y_name) = curves.item(0), self.shared.names
        if self.order is None:
            are_adjacent = curves[-1] - first < len(curves)  # then a view saves their memory
            y = self.y[first : first + len(curves)] if are_adjacent else read_only(self.y[curves])
            sigma = self.sigma
            if sigma is not None and self.has_own_sigmas:
                sigma = sigma[first] if len(curves) == 1 else read_only(sigma[curves])
            data = Dataset(self.x, y, sigma)
            y_name = name if isinstance(name := self.names[first], str) and name else "y"
        else:
            data = self._at(np.arange(self.edges[first], self.edges[first + 1]))
        rows = self.row_map(first)
        data = data if rows.kept is None else data.take(rows.kept.nonzero()[0])
        return Points(data, self.shared.axis, rows, (x_name, y_name))

    def padded(self, curves: Indexes) -> Dataset:
        """Return the complete rows of `curves` as a padded batch."""
        places, counts = self._places(curves), self.counts[curves]
        complete_first = (~self._is_complete[places]).argsort(kind="stable")
        padded = np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        return self._at(places[:, :1] + np.take_along_axis(complete_first, padded, 1), counts)

    def at_rows(self, evaluate: Callable[[Indexes, Floats], Floats]) -> Floats:
        """Return `evaluate(curves, x)` at every row, laid out as `y` is.

        x has a row for each curve, which is padded with NaN.
        """
        values, sizes = np.full(self.y.shape, np.nan), np.diff(self.edges)
        for curves in similar_sizes(np.arange(len(sizes)), sizes, MAX_EVALUATED_CELLS):
            cells = self._cells(self._places(curves))
            is_real = np.arange(cells.shape[1]) < sizes[curves, None]
            x = np.where(is_real, self.x[..., cells % self.x.shape[-1]], np.nan)
            values.put(cells[is_real], evaluate(curves, x)[is_real])
        return values

    def as_given(self, values: Floats) -> Floats:
        """Return `values`, which are laid out as `y` is, in the shape of the caller's y."""
        lines = self.shape if self.order is None else ()
        return np.moveaxis(values.reshape(*lines, -1), -1, self.along)

    @cached_property
    def _is_complete(self) -> Flags:
        """Marks the complete rows of each curve in turn."""
        is_present: Flags = ~np.isnan(self.y)
        if self.sigma is not None and self.has_own_sigmas:
            is_present &= ~np.isnan(self.sigma)
        if self.shared.rows.kept is not None:
            is_present &= self.shared.rows.kept
        return is_present.ravel() if self.order is None else is_present[0, self.order]

    def _places(self, curves: Indexes) -> Indexes:
        """Return each curve's places in the sorted `y`. A short curve repeats its last."""
        starts, stops = self.edges[curves, None], self.edges[curves + 1, None]
        return np.minimum(starts + np.arange((stops - starts).max()), stops - 1)

    def _cells(self, places: Indexes) -> Indexes:
        return places if self.order is None else self.order[places]

    def _at(self, places: Indexes, counts: Indexes | None = None) -> Dataset:
        cells = self._cells(places)
        rows = cells % self.x.shape[-1]
        sigma = self.sigma
        if sigma is not None:
            sigma = sigma.take(cells if self.has_own_sigmas else rows)
        return Dataset(self.x[..., rows], self.y.take(cells), sigma, counts)


class ReadX(NamedTuple):
    """The x that was `given`, as `values` on an `axis`."""

    given: object
    values: Floats
    axis: Axis


def read_groups(
    x: ReadX, y: object, by: Any, sigma: object, missing: Missing, third: ThirdColumn = "sigma"
) -> Curves:
    """Read a long table. The `third` column, `sigma`, may be trials."""
    readings = read_column(y, "y")
    shared_index({"x": x.given, "y": y, "by": by})
    blank, order, edges, names = read_by(by)
    check_lengths({"x": x.values, "by": blank})
    originals = x.given, y, sigma
    shared = assemble(x.values, readings, x.axis, originals, missing, blank, third=third)
    by_row = _sigma_by_row(shared)
    return Curves(names, x.values, readings[None], by_row, shared, edges, (len(names),), 0, order)


def read_curves(
    x: ReadX,
    table: Any,
    along: int | str | None,
    sigma: Any,
    missing: Missing,
    blank: Flags | None = None,
    third: ThirdColumn = "sigma",
) -> Curves:
    """Read the curves that run `along` an axis of `table`."""
    count, dims = x.values.shape[-1], dims_of(table)
    names, y, shape, along = _read_table(table, _find_axis(along, x.given, dims), "Y")
    if y.shape[1] != count:
        raise InputError(
            f"Y has shape {(*shape[:along], y.shape[1], *shape[along:])}, but x has {count} "
            f"values; pass one value of Y per point along axis {along}, or name another axis"
        )
    if missing == "drop" and (blank is None or len(blank) == count):
        dead: Flags = np.logical_and.reduce(np.isnan(y), axis=0)
        if dead.any() and not dead.all():
            blank = dead if blank is None else dead | blank
    # Only the labels along the axis of the points must agree with those of x.
    labelled = table.transpose(dims[along], ...) if dims else None if along else table
    by_cell = _read_like(sigma, table, along, third)
    originals = x.given, labelled, sigma if by_cell is None else None
    shared = assemble(x.values, np.zeros(count), x.axis, originals, missing, blank, third=third)
    _check_cells(y, names, "Y", missing, shared.rows.kept)
    if by_cell is not None:
        _check_cells(np.where(np.isnan(y), 1.0, by_cell), names, third, missing, shared.rows.kept)
    others = dims[:along] + dims[along + 1 :]
    return Curves(
        names,
        read_only(x.values),
        read_only(y),
        _sigma_by_row(shared) if by_cell is None else read_only(by_cell),
        shared,
        edges=count * np.arange(len(y) + 1),
        shape=shape,
        along=along,
        dims=others,
        coordinates=table.isel({dims[along]: 0}, drop=True).coords.copy() if dims else {},
    )


def _sigma_by_row(shared: Points) -> Floats | None:
    sigma = shared.data.sigma
    return None if sigma is None else read_only(shared.rows.spread(sigma))


def _read_like(given: Any, table: Any, along: int, name: ThirdColumn) -> Floats | None:
    """Return a value for each cell of `table`, laid out as its y is, unless `given` is by row."""
    if set(dims := dims_of(table)) == set(dims_of(given)) and dims:
        given = given.transpose(*dims)
    if len(shape := _shape_of(given)) < 2:
        return None
    if shape != _shape_of(table):
        if shape[1:] == (1,):
            return None
        raise InputError(
            f"{name} has shape {shape}; pass one value, one for each point, or the shape of Y, "
            f"{_shape_of(table)}"
        )
    columns = column_names(given), column_names(table)
    labels = [(given.indexes.get(dim), table.indexes.get(dim)) for dim in dims if dims_of(given)]
    if (all(columns) and columns[0] != columns[1]) or any(
        own is not None and other is not None and not own.equals(other) for own, other in labels
    ):
        raise InputError(
            f"{name} and Y have different columns or coordinates; give them the same, in the same "
            "order, or pass .to_numpy() to pair them by position"
        )
    shared_index({"Y": table, name: given})
    return _read_table(given, along, name)[1]


def _shape_of(table: Any) -> tuple[int, ...]:
    return tuple(table.shape if hasattr(table, "shape") else np.array(table, dtype=object).shape)


def _check_cells(
    cells: Floats, names: Sequence[Hashable], name: str, missing: Missing, kept: Flags | None
) -> None:
    """Refuse a curve whose row of `cells` is unusable, in the words of one curve's error."""
    usable = np.isfinite(cells) if missing == "raise" else ~np.isinf(cells)
    if name != "Y":
        usable &= ~(cells <= 0)
    if len(faulty := np.flatnonzero(~usable.all(axis=1, where=True if kept is None else kept))):
        curve, dropped = f"curve {names[faulty[0]]!r} of Y", None if kept is None else ~kept
        if name == "Y":
            complete_rows({curve: cells[faulty[0]]}, missing, dropped)
        try:
            complete_rows({name: cells[faulty[0]]}, missing, dropped)
        except InputError as error:
            raise InputError(f"{curve}: {error}") from None


def _find_axis(along: int | str | None, x: object, dims: Sequence[Hashable]) -> int:
    """By default it is the dimension that x has too, or else the first."""
    if along is None:
        return next((dims.index(dim) for dim in dims_of(x) if dim in dims), 0)
    if not isinstance(along, str):
        return read_integer(along, "axis")
    if along not in dims:
        known = f"has the dimensions {dims}" if dims else "is no xarray DataArray; pass a number"
        raise InputError(f"axis is {along!r}, but Y {known}")
    return dims.index(along)


def _read_table(
    table: Any, along: int, what: str
) -> tuple[Sequence[Hashable], Floats, tuple[int, ...], int]:
    """Return the curves' names, values and shape, and the axis of the points counted from 0."""
    names = () if along else column_names(table)
    if names and frame_floats(table) is None:
        y = np.empty((len(names), len(table)))
        for row, name, column in zip(y, names, columns_of(table), strict=True):
            row[:] = read_column(column, f"curve {name!r} of {what}")
        return names, y, (len(y),), 0
    raw = read_array(table, what)
    shape = list(raw.values.shape)
    if len(shape) < 2 or not all(shape):
        raise InputError(
            f"Y has shape {raw.values.shape}, not (points, curves); "
            "for one curve, use select_degree or fit_curve"
        )
    if not -len(shape) <= along < len(shape):
        raise InputError(f"axis is {along}, but Y has shape {raw.values.shape}")
    count = shape.pop(along := along % len(shape))
    values = np.moveaxis(raw.values, along, -1)
    y = RawArray(what, values, raw.kind).floats().reshape(-1, count)
    if values.dtype.kind != "f":
        for curve in np.flatnonzero(np.fmax.reduce(np.abs(y), axis=1) > EXACT_INTEGERS):
            own = values[np.unravel_index(curve, shape)]
            PLAIN_AXIS.check_resolves(RawArray(f"curve {curve} of {what}", own))
    return names or _names(table, shape, along), y, tuple(shape), along


def _names(table: Any, shape: list[int], along: int) -> Sequence[Hashable]:
    """Name the curves by their coordinates, by their pandas index or by their positions."""
    labels: list[Sequence[Hashable]] = list(map(range, shape))
    if dims := dims_of(table):
        others = (dim for place, dim in enumerate(dims) if place != along)
        labels = [tuple(table.get_index(dim).tolist()) for dim in others]
    elif (index := row_labels(table)) is not None:
        labels = [tuple(index.tolist())]
    return labels[0] if len(labels) == 1 else tuple(product(*labels))
