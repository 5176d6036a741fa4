"""An array of curves that share their x, each of which may lack some rows."""

from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any, get_args

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, alike_rows
from polycv.core.dataset import Dataset
from polycv.core.record import Record, read_only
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
from polycv.inputs.metadata import row_labels
from polycv.inputs.options import check_choice, read_integer
from polycv.inputs.points import (
    Missing,
    Points,
    RowMap,
    assemble,
    complete_rows,
    exact_floats,
    read_x,
)


@attrs.frozen(eq=False)
class CurveArray(Record):
    """The caller's rows, with NaN in the gaps. `y` has one row per curve.

    Y had the points along its axis `along`, and `shape` in the others. `shared` are the points that
    would stay if no curve had a gap.
    """

    names: Sequence[Hashable]
    x: Floats
    y: Floats
    sigma: Floats | None
    shared: Points
    shape: tuple[int, ...]
    along: int

    @property
    def axis(self) -> Axis:
        """The axis of x."""
        return self.shared.axis

    def describe(self, curve: int) -> str:
        """Name a curve for an error."""
        return f"curve {self.names[curve]!r} of Y"

    def counts(self) -> tuple[Indexes, Indexes]:
        """Return how many of each curve's rows are complete, and how many are not."""
        complete = np.count_nonzero(self._present(slice(None)), axis=1)
        return complete, len(self.x) - complete

    def sharing_rows(self) -> list[Indexes]:
        """Return the sets of curves that have the same rows."""
        return alike_rows(self._present(slice(None)))

    def points(self, curves: Indexes) -> Points:
        """Return the points of curves that have the same rows, and are in ascending order."""
        consecutive = curves[-1] - curves[0] < len(curves)
        y = self.y[curves[0] : curves[-1] + 1] if consecutive else read_only(self.y[curves])
        data, kept, name = (
            Dataset(self.x, y, self.sigma),
            self._present(curves[0]),
            self.names[curves[0]],
        )
        rows = RowMap(len(kept), None if kept.all() else kept, self.shared.rows.index)
        names = self.shared.names[0], name if isinstance(name, str) and name else "y"
        return Points(
            data if rows.kept is None else data.take(kept.nonzero()[0]), self.axis, rows, names
        )

    def stack(self, curves: Indexes) -> tuple[Dataset, Indexes]:
        """Return curves that have as many rows as a stack, and the numbers of those rows."""
        rows = self._present(curves).nonzero()[1].reshape(len(curves), -1)
        sigma = None if self.sigma is None else self.sigma[rows]
        return Dataset(self.x[rows], self.y[curves[:, None], rows], sigma, own_x=True), rows

    def every_x(self, curves: Indexes) -> Floats:
        """Return x at all the rows, or NaN, for all of `curves` or in a row for each."""
        return self.x

    def place(self, out: Floats, curves: Indexes, values: Floats) -> None:
        """Put the `values` at `every_x` into `out`, which is like `y`."""
        out[curves] = values

    def as_given(self, values: Floats) -> Floats:
        """Return `values`, which are like `y`, in the shape of the caller's."""
        return np.moveaxis(values.reshape(*self.shape, -1), -1, self.along)

    def _present(self, curves: Indexes | slice | int) -> Flags:
        present: Flags = ~np.isnan(self.y[curves])
        return present if (kept := self.shared.rows.kept) is None else present & kept


def read_curves(
    x: object,
    table: Any,
    along: int | str | None,
    sigma: object,
    missing: Missing,
    needs_zero: bool,
    blank: Flags | None,
) -> CurveArray:
    """Read the curves that run `along` an axis of `table`."""
    check_choice(missing, "missing", get_args(Missing))
    refuse_lazy(table, "Y")
    values, axis = read_x(x, "x", needs_zero)
    refuse_dataset(table, "Y")
    dims = getattr(table, "dims", None)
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
    kept, spread = shared.rows.kept, shared.data.sigma
    usable = np.isfinite(y) if missing == "raise" else ~np.isinf(y)
    if len(faulty := np.flatnonzero(~usable.all(axis=1, where=True if kept is None else kept))):
        column = {f"curve {names[faulty[0]]!r} of Y": y[faulty[0]]}
        complete_rows(column, missing, None if kept is None else ~kept)
    spread = None if spread is None else shared.rows.spread(spread)
    return CurveArray(names, read_only(values), read_only(y), spread, shared, shape, along)


def _find_axis(along: int | str | None, x: object, dims: Sequence[Hashable] | None) -> int:
    """By default it is the dimension that x has too, or else the first."""
    if along is None:
        common = [dim for dim in getattr(x, "dims", ()) if dims and dim in dims]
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
    if dims := getattr(table, "dims", None):
        others = (dim for place, dim in enumerate(dims) if place != along)
        labels = [tuple(table.get_index(dim).tolist()) for dim in others]
    elif (index := row_labels(table)) is not None:
        labels = [tuple(index.tolist())]
    return labels[0] if len(labels) == 1 else tuple(product(*labels))
