"""The caller's x, y and sigma, lined up row by row and turned into a dataset."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypeGuard, get_args

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, Indexes, read_only
from polycv.core.dataset import Dataset
from polycv.core.record import Record
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import MAX_ROWS, RawArray, one_column, read_array
from polycv.inputs.axis import PLAIN_AXIS, Axis
from polycv.inputs.dataframes import column_names
from polycv.inputs.metadata import name_of, shared_index
from polycv.inputs.options import check_choice

Missing: TypeAlias = Literal["raise", "drop"]
ThirdColumn: TypeAlias = Literal["sigma", "trials"]
POSITIVE = get_args(ThirdColumn)

# An error names this many of a frame's columns.
MAX_NAMED_COLUMNS = 12
NEEDS_SIGMA = (
    "sigma_x needs sigma too, as the fit depends on how the errors of x and y compare; pass the "
    "uncertainty of y as sigma, or sigma=1 and sigma_x=1 if the two are equal"
)


@attrs.frozen(eq=False)
class RowMap(Record):
    """Which of the caller's `count` rows are in the dataset, and their pandas index, if any."""

    count: int
    kept: Flags | None = None
    index: Any = attrs.field(default=None, eq=False)

    @property
    def dropped(self) -> int:
        return 0 if self.kept is None else self.count - int(np.count_nonzero(self.kept))

    def numbers(self, rows: Indexes) -> Indexes:
        """Return the caller's numbers for some of the dataset's rows."""
        return rows if self.kept is None else self.kept.nonzero()[0][rows]

    def spread(self, values: Floats) -> Floats:
        """Return one of the dataset's `values` for each of the caller's rows, or NaN if dropped."""
        if self.kept is None:
            return values
        spread = np.full(self.count, np.nan)
        spread[self.kept] = values
        return spread


@attrs.frozen
class Points:
    """A dataset, with the axis, row numbers and names that relate it to the caller's data."""

    data: Dataset
    axis: Axis
    rows: RowMap
    names: tuple[str, str]


def read_points(
    x: object,
    y: object,
    sigma: object = None,
    missing: Missing = "raise",
    through_origin: bool = False,
    blank: Flags | None = None,
    sigma_x: object = None,
) -> Points:
    """Read the data of one fit. `blank` marks rows that lack something else, such as a group."""
    values, axis = read_x(x, "x", through_origin)
    targets = read_column(y, "y")
    return assemble(values, targets, axis, (x, y, sigma), missing, blank, sigma_x=sigma_x)


def assemble(
    x: Floats,
    y: Floats,
    axis: Axis,
    originals: tuple[object, object, object],
    missing: Missing,
    blank: Flags | None,
    first_row: int = 0,
    third: ThirdColumn = "sigma",
    sigma_x: object = None,
) -> Points:
    """Line up `x` and `y`, which were read from the first two `originals`, with the sigma.

    Rows run along the last axis. The `third` original may be trials, which take sigma's place.
    """
    count = x.shape[-1]
    given_x, given_y, sigma = originals
    columns = {"x": x, "y": y, **read_sigma(sigma, count, third)}
    given = {"x": given_x, "y": given_y, third: sigma}
    if sigma_x is not None:
        if sigma is None:
            raise InputError(NEEDS_SIGMA)
        columns["sigma_x"] = _read_sigma_x(sigma_x, x, axis)
        given["sigma_x"] = sigma_x
    index = shared_index(given)
    columns, kept = complete_rows(columns, missing, blank, first_row)
    data = Dataset(columns["x"], columns["y"], columns.get(third), None, columns.get("sigma_x"))
    return Points(data, axis, RowMap(count, kept, index), names_of(given_x, given_y))


def read_pairs(xs: object, ys: object) -> tuple[Dataset, int]:
    """Read numbers only. Also return what was subtracted from `xs`."""
    values, axis = read_x(xs, "xs", times=False)
    columns = {"xs": values, "ys": read_column(ys, "ys")}
    shared_index({"xs": xs, "ys": ys})
    complete_rows(columns, "raise")
    return Dataset(values, columns["ys"]), axis.origin


def read_x(
    x: object, name: str, through_origin: bool = False, times: bool = True, axis: Axis | None = None
) -> tuple[Floats, Axis]:
    """Return one column of x as floats, and their axis, which is chosen unless `axis` is given."""
    if axis is None and is_plain(x):
        return x.astype(np.float64), PLAIN_AXIS
    remedy = "pass a single column, or use select_surface or fit_surface"
    if len(names := column_names(x)) > 1:
        listed = ", ".join(map(repr, names[:MAX_NAMED_COLUMNS]))
        raise InputError(f"{name} has {len(names)} columns ({listed}); {remedy}")
    raw = one_column(read_array(x, name), remedy)
    return encode_x(raw, through_origin, times) if axis is None else (axis.encode(raw), axis)


def encode_x(raw: RawArray, through_origin: bool, times: bool = True) -> tuple[Floats, Axis]:
    """Return one column of x as floats, and the axis that keeps the most digits."""
    if raw.fits_float64 or (raw.kind != "numbers" and not times):
        return raw.floats(), PLAIN_AXIS
    axis = Axis.of(raw, through_origin)
    values = axis.encode(raw)
    axis.check_resolves(raw)
    return values, axis


def read_column(values: object, name: str) -> Floats:
    """Return one column of numbers, with NaN in the gaps. Refuse integers that floats merge."""
    if is_plain(values):
        return values.astype(np.float64)
    return encode_x(one_column(read_array(values, name)), through_origin=True, times=False)[0]


def is_plain(values: object) -> TypeGuard[Floats]:
    """Whether `values` is already one column of floats, the usual case, which needs only a copy."""
    if type(values) is not np.ndarray:
        return False
    return values.dtype.kind == "f" and values.ndim == 1 and len(values) <= MAX_ROWS


def read_sigma(sigma: object, count: int, name: ThirdColumn = "sigma") -> dict[str, Floats]:
    """Return the column of uncertainties by name, if there is one. One number serves all rows."""
    if sigma is None:
        return {}
    raw = read_array(sigma, name)
    return {name: one_column(raw).floats() if raw.values.ndim else np.full(count, raw.floats())}


def _read_sigma_x(sigma_x: object, x: Floats, axis: Axis) -> Floats:
    """Return the uncertainty of each `x`, in the unit of its `axis`. One value serves all rows."""
    if x.ndim > 1:
        raise InputError(f"sigma_x needs a single x, but x has {len(x)} columns; leave it out")
    raw = read_array(sigma_x, "sigma_x")
    kind = "durations" if axis.unit else "numbers"
    if raw.kind != kind:
        example = ', such as numpy.timedelta64(2, "h")' if axis.unit else ""
        raise InputTypeError(
            f"sigma_x holds {raw.kind}, but x holds {axis.kind}; pass {kind}{example}"
        )
    lengths = Axis(raw.kind, 0, axis.unit)
    if raw.values.ndim:
        return lengths.encode(one_column(raw))
    return np.full(len(x), lengths.encode(raw.reshaped(1)))


def names_of(x: object, y: object) -> tuple[str, str]:
    return name_of(x) or "x", name_of(y) or "y"


def complete_rows(
    columns: dict[str, Floats], missing: Missing, blank: Flags | None = None, first_row: int = 0
) -> tuple[dict[str, Floats], Flags | None]:
    """Return the complete rows, read-only, and which rows were kept, or None if all were."""
    check_choice(missing, "missing", ("raise", "drop"))
    count = check_lengths(columns if blank is None else {**columns, "labels": blank})
    is_clean = blank is None or not blank.any()
    for name, column in columns.items():
        if np.count_nonzero(_usable(name, read_only(column))) < column.size:
            is_clean = False
    if is_clean:
        return columns, None

    gaps = {name: np.isnan(each).reshape(-1, count).any(axis=0) for name, each in columns.items()}
    gaps = gaps if blank is None else {"labels": blank, **gaps}
    for name, rows in gaps.items():
        if missing == "raise" and rows.any():
            # The functions whose arguments are called xs and ys have no `missing` option.
            remedy = "use select_degree or fit with" if name in ("xs", "ys") else "pass"
            ways = "NaN, null, masked or blank" if name == "labels" else "NaN, null or masked"
            raise InputError(
                f"{name} at row {first_row + rows.argmax()} is missing ({ways}); "
                f'remove that row, or {remedy} missing="drop"'
            )
    kept = ~np.any(list(gaps.values()), axis=0)
    for name, column in columns.items():
        if (bad := kept & ~_usable(name, column).reshape(-1, count).all(axis=0)).any():
            row = int(bad.argmax())
            needed = "positive and finite" if name in POSITIVE else "finite"
            needed += " and not negative" if name == "sigma_x" else ""
            raise InputError(
                f"{name} at row {first_row + row} is {column[..., row]}, but must be {needed}; "
                "correct or remove that row"
            )
    if not kept.any():
        finding = "every row has a missing value, so nothing is left to fit"
        if empty := [name for name, rows in gaps.items() if rows.all()]:
            finding += f": there is no value in {' or '.join(empty)}; fill that in, or leave it out"
        raise EmptyError(finding)
    return {name: read_only(each.compress(kept, axis=-1)) for name, each in columns.items()}, kept


class EmptyError(InputError):
    """There are no rows to fit."""


def check_lengths(columns: Mapping[str, NDArray[Any]]) -> int:
    """Return the number of rows, which run along each column's last axis."""
    first = next(iter(columns))
    count = columns[first].shape[-1]
    for name, column in columns.items():
        if column.shape[-1] != count:
            raise unequal(first, count, name, column.shape[-1])
    if not count:
        raise EmptyError(f"{first} is empty; pass at least one point")
    return int(count)


def unequal(first: str, count: int, other: str, length: int) -> InputError:
    return InputError(f"{first} has {count} values, but {other} has {length}; pass one per row")


def _usable(name: str, column: Floats) -> Flags:
    if name == "sigma_x":
        return np.isfinite(column) & (column >= 0)
    return np.isfinite(column) & (column > 0) if name in POSITIVE else np.isfinite(column)
