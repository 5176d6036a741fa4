"""Any container of numbers, dates or durations, as one plain array and the places of its gaps."""

import datetime
import reprlib
from collections.abc import Sequence, Sized
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, Protocol, SupportsFloat, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats
from polycv.errors import InputError, InputTypeError


class SupportsArray(Protocol):
    """A NumPy array, a pandas or polars Series, or the like."""

    def __array__(self) -> NDArray[Any]: ...


Time: TypeAlias = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64
Numbers: TypeAlias = Sequence[SupportsFloat] | SupportsArray
Values: TypeAlias = Sequence[SupportsFloat | Time | None] | SupportsArray
Table: TypeAlias = Sequence[Values] | SupportsArray
Scalar: TypeAlias = float | Decimal | Fraction | np.floating[Any] | np.integer[Any]
Kind: TypeAlias = Literal["numbers", "dates", "zoned dates", "durations"]

# Row numbers are 32-bit integers.
MAX_ROWS = 2_000_000_000
# Every integer up to this size is a float64.
EXACT_INTEGERS = 2**53
# Integers up to this size are kept exact until an origin is subtracted.
LONGEST_INTEGER = 2**84
# The types of None, pandas.NA, pandas.NaT and numpy.ma.masked, by name, so as to import nothing.
BLANKS = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


@attrs.frozen(eq=False)
class Cells:
    """Values that may still belong to the caller. `gaps` marks those missing, apart from NaN.

    An array of objects holds Python integers. Zoned dates are in UTC.
    """

    name: str
    values: NDArray[Any]
    kind: Kind = "numbers"
    gaps: Flags | None = None

    def floats(self, borrow: bool = False) -> Floats:
        """Return the numbers with NaN in the gaps, as a new array unless `borrow` allows theirs."""
        if self.kind != "numbers":
            raise InputTypeError(
                f"{self.name} holds {self.kind}, but must hold numbers; convert them, such as to "
                "days since the start (select_degree and fit take dates and durations as x)"
            )
        try:
            copy = not borrow or self.gaps is not None
            return self.blanked(self.values.astype(np.float64, order="C", copy=copy))
        except OverflowError:
            raise InputError(f"{self.name} holds a number too large for float64") from None

    def blanked(self, floats: Floats) -> Floats:
        """Put NaN in the gaps of `floats`."""
        if self.gaps is not None:
            floats[self.gaps] = np.nan
        return floats


def read_cells(values: Any, name: str) -> Cells:
    """Read an array of any shape, or a single value."""
    if type(values) is np.ndarray and values.dtype.kind in "fiu":
        return Cells(name, values)
    if isinstance(values, range) and values[MAX_ROWS:]:
        raise InputError(f"{name} has more rows than the limit of {MAX_ROWS}")
    if isinstance(values, list | tuple) and values and isinstance(values[0], np.ma.MaskedArray):
        values = np.ma.array(values) if values[0].ndim else values
    # A polars frame of one column keeps its time zone there.
    dtypes = getattr(values, "dtypes", None)
    dtype = (
        dtypes[0]
        if isinstance(dtypes, list) and len(dtypes) == 1
        else getattr(values, "dtype", None)
    )
    if fields := getattr(dtype, "names", None):
        raise InputTypeError(f"{name} has the fields {fields}; pass one of them")
    if type(dtype).__name__ in ("Int128", "UInt128"):  # polars, which NumPy has no type for
        values = values.rows() if hasattr(values, "rows") else values.to_list()
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    pandas_zone = getattr(dtype, "tz", None) is not None
    # Unless it is asked for UTC, pandas makes an object of each zoned date.
    utc = f"datetime64[{getattr(dtype, 'unit', 'ns')}]" if pandas_zone else None
    try:
        array = np.asarray(values, dtype=utc)
    except ValueError as error:
        raise InputError(f"{name} is ragged; pass one value for each row") from error
    masked = np.ma.getmaskarray(values) if isinstance(values, np.ma.MaskedArray) else None

    if array.dtype.kind in "Mm" and not (isinstance(values, list | tuple) and array.ndim == 1):
        zoned = pandas_zone or getattr(dtype, "time_zone", None) is not None
        kind: Kind = "durations" if array.dtype.kind == "m" else "zoned dates" if zoned else "dates"
        return Cells(name, array, kind, np.isnat(array) | (False if masked is None else masked))
    if array.dtype.kind in "fiub" and not _rounded_integers(values, array):
        return Cells(name, array, "numbers", masked)
    items = values.to_list() if hasattr(values, "to_list") else values
    objects = np.array(items, dtype=object)
    if masked is not None:
        objects[masked] = None
    return _read_objects(objects, name)


def one_column(cells: Cells) -> Cells:
    """Return cells of shape (n,), from that shape or (n, 1)."""
    shape = cells.values.shape
    if len(shape) == 2 and shape[1] == 1:
        gaps = None if cells.gaps is None else cells.gaps[:, 0]
        return Cells(cells.name, cells.values[:, 0], cells.kind, gaps)
    if not shape:
        raise InputTypeError(f"{cells.name} is a single value; pass a list or an array")
    if len(shape) != 1:
        raise InputError(f"{cells.name} has shape {shape}; pass a single column")
    if shape[0] > MAX_ROWS:
        raise InputError(f"{cells.name} has {shape[0]} rows; the limit is {MAX_ROWS}")
    return cells


def _rounded_integers(values: Any, array: NDArray[Any]) -> bool:
    """Whether huge integers may have been made floats, as happens where they sit beside a gap."""
    listed = isinstance(values, list | tuple)
    return (
        array.dtype == np.float64
        and (listed or "int" in str(getattr(values, "dtype", "")).lower())
        and np.fmax.reduce(np.abs(array), axis=None, initial=0) >= EXACT_INTEGERS
        and not (listed and set(map(type, values)) <= {float, np.float64})
    )


def _read_objects(objects: NDArray[np.object_], name: str) -> Cells:
    flat = objects.ravel().tolist()
    types = set(map(type, flat))
    if types == {datetime.datetime} and (since := _since_1970(flat)) is not None:
        zoned = flat[0].utcoffset() is not None
        return Cells(name, since.reshape(objects.shape), "zoned dates" if zoned else "dates")
    if float in types and types <= {float, type(None)}:
        return Cells(name, objects.astype(np.float64), gaps=np.equal(objects, np.array(None)))
    gaps = np.array(list(map(is_blank, flat)), dtype=bool).reshape(objects.shape)
    present = objects[~gaps].tolist()
    kinds = list(map(_kind, present))
    kind = kinds[0] if kinds else "numbers"
    if kind is None or len(set(kinds)) > 1:
        odd = kinds.index(None) if None in kinds else [k == kind for k in kinds].index(False)
        place = np.argwhere(np.atleast_1d(~gaps))[odd][0] if objects.ndim else None
        _refuse(name, place, present[odd], kind if kinds[odd] else None)

    converted: NDArray[Any]
    if kind != "numbers":
        converted = _times(present, name)
    elif all(isinstance(item, Integral) and abs(int(item)) < LONGEST_INTEGER for item in present):
        converted = np.array(list(map(int, present)), dtype=object)
    else:
        converted = Cells(name, np.array(present, dtype=object)).floats()
    values = np.zeros(objects.shape, dtype=converted.dtype)
    values[~gaps] = converted
    return Cells(name, values, kind, gaps)


def is_blank(item: object) -> bool:
    """Whether `item` stands for a missing value."""
    if isinstance(item, Decimal):
        return item.is_nan()
    return type(item).__name__ in BLANKS or (isinstance(item, float | np.generic) and item != item)


def _kind(item: object) -> Kind | None:
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return "durations"
    if isinstance(item, datetime.datetime) and item.utcoffset() is not None:
        return "zoned dates"
    if isinstance(item, datetime.date | np.datetime64):
        return "dates"
    return "numbers" if isinstance(item, float | int | Real | Decimal | np.bool_) else None


def _since_1970(dates: list[datetime.datetime]) -> NDArray[Any] | None:
    """Convert plain datetimes several times faster than NumPy, unless only some have a zone."""
    zone = None if dates[0].utcoffset() is None else datetime.UTC
    epoch, tick = datetime.datetime(1970, 1, 1, tzinfo=zone), datetime.timedelta(microseconds=1)
    try:
        return np.array([(date - epoch) // tick for date in dates]).astype("datetime64[us]")
    except TypeError:
        return None


def _times(items: list[Any], name: str) -> NDArray[Any]:
    each = list(map(_numpy_time, items))
    times = np.array(each)
    # NumPy casts mixed units to the finest, and wraps around what that cannot reach.
    for i in (i for i, time in enumerate(each) if time.dtype != times.dtype):
        if times[i].astype(each[i].dtype) != each[i]:
            raise InputError(
                f"{name} mixes units of time, and {each[i]} does not fit the finest; use one unit"
            )
    return times


def _numpy_time(item: Any) -> Any:
    if hasattr(item, "to_numpy"):  # pandas, which keeps nanoseconds and gives UTC
        return item.to_numpy()
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return np.timedelta64(item)
    if isinstance(item, datetime.datetime) and (offset := item.utcoffset()) is not None:
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(offset)
    return np.datetime64(item)


def _refuse(name: str, row: int | None, item: object, others: Kind | None) -> NoReturn:
    where = name if row is None else f"{name} at row {row}"
    if others:
        problem = f"but earlier rows hold {others}; make them all one kind"
    elif isinstance(item, str | bytes):
        problem = "which is text; parse it into numbers or dates first"
    elif isinstance(item, complex | np.complexfloating):
        problem = "which is complex; fit the real and imaginary parts separately"
    elif hasattr(item, "to_timestamp"):
        problem = "which is a period; convert with .to_timestamp()"
    elif row is None and (isinstance(item, Sized) or hasattr(item, "__next__")):
        problem = "which has no rows to number; pass a list or an array"
    else:
        problem = f"a {type(item).__name__}; pass real numbers"
    raise InputTypeError(f"{where} is {reprlib.repr(item)}, {problem}")
