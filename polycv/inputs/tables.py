"""A table of curves that share their x, grouped by the rows that they lack."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, get_args

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.core.record import Record, read_only
from polycv.errors import InputError
from polycv.inputs.arrays import EXACT_INTEGERS, RawArray, read_array, read_series, refuse_lazy
from polycv.inputs.axis import Axis
from polycv.inputs.dataframes import Frame, read_native
from polycv.inputs.options import check_choice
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
class Curves(Record):
    """The caller's rows, with NaN in the gaps. `y` has one row per curve."""

    names: Sequence[Hashable]
    x: Floats
    y: Floats
    sigma: Floats | None

    def dataset(self, curves: Indexes, kept: Flags | None) -> Dataset:
        """Return some of the curves, which are in ascending order, on the `kept` rows."""
        consecutive = curves[-1] - curves[0] < len(curves)
        y = self.y[curves[0] : curves[-1] + 1] if consecutive else read_only(self.y[curves])
        data = Dataset(self.x, y, self.sigma)
        return data if kept is None else data.take(kept.nonzero()[0])


def read_curves(
    x: object,
    table: Any,
    sigma: object,
    missing: Missing,
    through_origin: bool,
    blank: Flags | None,
) -> tuple[Curves, Points]:
    """Read the curves, and the points that would stay if no curve had a gap."""
    check_choice(missing, "missing", get_args(Missing))
    values, axis = read_x(x, "x", through_origin)
    names, y = _read_table(table)
    if y.shape[1] != len(values):
        raise InputError(
            f"Y has shape {y.shape[::-1]}, but x has {len(values)} values; "
            "pass one row of Y per point and one column per curve"
        )
    if missing == "drop" and (blank is None or len(blank) == len(values)):
        dead: Flags = np.logical_and.reduce(np.isnan(y), axis=0)
        blank = (
            blank if dead.all() or not dead.any() else dead | (False if blank is None else blank)
        )
    shared = assemble(values, np.zeros(len(values)), axis, (x, table, sigma), missing, blank)
    kept, spread = shared.rows.kept, shared.data.sigma
    usable = np.isfinite(y) if missing == "raise" else ~np.isinf(y)
    if len(faulty := np.flatnonzero(~usable.all(axis=1, where=True if kept is None else kept))):
        column = {f"curve {names[faulty[0]]!r} of Y": y[faulty[0]]}
        complete_rows(column, missing, None if kept is None else ~kept)
    if kept is not None and spread is not None:
        spread = np.full(len(values), np.nan)
        spread[kept] = shared.data.sigma
    return Curves(names, read_only(values), read_only(y), spread), shared


def gap_groups(curves: Curves, shared: RowMap) -> Iterator[tuple[Indexes, RowMap]]:
    """Yield the curves that have the same rows, and those rows."""
    present = ~np.isnan(curves.y)
    if shared.kept is not None:
        present &= shared.kept
    groups: dict[bytes, list[int]] = {}
    for curve, pattern in enumerate(np.packbits(present, axis=1)):
        groups.setdefault(pattern.tobytes(), []).append(curve)
    for members in groups.values():
        kept = present[members[0]]
        yield np.array(members), attrs.evolve(shared, kept=None if kept.all() else kept)


def _read_table(table: Any) -> tuple[Sequence[Hashable], Floats]:
    refuse_lazy(table, "Y")
    frame = read_native(table, "Y")
    names = frame.names if isinstance(frame, Frame) else ()
    if isinstance(frame, Frame) and names and frame.floats() is None:
        y = np.empty((len(names), len(frame)))
        for row, column in zip(y, frame.columns(), strict=True):
            row[:] = exact_floats(read_series(column, f"curve {column.name!r} of Y"))
        return names, y
    raw = read_array(table, "Y")
    if raw.values.ndim != 2 or not raw.values.shape[1]:
        raise InputError(
            f"Y has shape {raw.values.shape}, not (points, curves); "
            "for one curve, use select_degree"
        )
    y = RawArray("Y", raw.values.T, raw.kind, None if raw.gaps is None else raw.gaps.T).floats()
    if raw.values.dtype.kind != "f":
        for curve in np.flatnonzero(np.fmax.reduce(np.abs(y), axis=1) > EXACT_INTEGERS):
            own = raw.values[:, curve]
            Axis().check_resolves(RawArray(f"curve {curve} of Y", own, gaps=np.isnan(y[curve])))
    return names or range(len(y)), y
