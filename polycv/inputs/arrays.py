"""Any container of numbers, dates or durations, as one plain array and the places of its gaps."""

import datetime
import reprlib
from collections.abc import Collection, Sequence, Sized
from decimal import Decimal
from fractions import Fraction
from itertools import chain, compress
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, Protocol, SupportsFloat, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from polycv.core.arrays import Flags, Floats
from polycv.errors import InputError, InputTypeError
from polycv.inputs import dataframes
from polycv.inputs.metadata import as_masked, refuse_lazy, refuse_units


class SupportsArray(Protocol):
    """A NumPy array, a pandas or polars Series, or the like."""

    def __array__(self) -> NDArray[Any]: ...

    def __len__(self) -> int: ...


Time: TypeAlias = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64
Numbers: TypeAlias = Sequence[SupportsFloat] | SupportsArray
Values: TypeAlias = Sequence[SupportsFloat | Time | None] | SupportsArray
Table: TypeAlias = Sequence[Values] | SupportsArray
Scalar: TypeAlias = float | Decimal | Fraction | np.floating[Any] | np.integer[Any]
Sigma: TypeAlias = Scalar | Values | ArrayLike
SigmaX: TypeAlias = Sigma | datetime.timedelta | np.timedelta64
Kind: TypeAlias = Literal["numbers", "dates", "zoned dates", "durations"]

# Row numbers are 32-bit integers.
MAX_ROWS = 2_000_000_000
# Every integer up to this size is a float64.
EXACT_INTEGERS = 2**53
PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
# Integers up to this size are kept exact until an origin is subtracted.
LONGEST_INTEGER = 2**84
# The types of None, pandas.NA, pandas.NaT and numpy.ma.masked, by name, so as to import nothing.
BLANKS = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})
# In a list of only these types, a missing value can only be None, which is quick to test for.
PLAIN_OBJECTS = frozenset({type(None), int, datetime.date, datetime.datetime, datetime.timedelta})
MICROSECOND = datetime.timedelta(microseconds=1)
# NumPy converts a timedelta to 64-bit microseconds, which overflow silently beyond about this.
LONGEST_DURATION = 2**62 * MICROSECOND


@attrs.frozen(eq=False)
class RawArray:
    """An array that may share the caller's memory. Missing values other than NaN are masked.

    An array of objects holds Python integers. Zoned dates are in UTC.
    """

    name: str
    values: NDArray[Any]
    kind: Kind = "numbers"

    @property
    def fits_float64(self) -> bool:
        """Whether these are numbers, none of them an integer that float64 could round."""
        if self.values.dtype.kind in "fb":
            return True
        return self.kind == "numbers" and not np.count_nonzero(abs(self.floats()) >= EXACT_INTEGERS)

    @property
    def present(self) -> NDArray[Any]:
        """The values of one column that are not masked."""
        return np.ma.compressed(self.values) if np.ma.isMaskedArray(self.values) else self.values

    def floats(self, borrow: bool = False) -> Floats:
        """Return the numbers with NaN in the gaps, in a copy unless `borrow` allows sharing."""
        if self.kind != "numbers":
            raise InputTypeError(
                f"{self.name} holds {self.kind}, but must hold numbers; convert them, such as to "
                "days since the start (select_degree and fit take dates and durations as x)"
            )
        return np.ma.filled(self.values.astype(np.float64, order="C", copy=not borrow), np.nan)

    def reshaped(self, *shape: int) -> "RawArray":
        return RawArray(self.name, self.values.reshape(shape), self.kind)


def read_array(values: Any, name: str) -> RawArray:
    """Read an array of any shape, or a single value."""
    if isinstance(values, list | tuple):
        return _read_listed(values, name)
    plain = values if type(values) is np.ndarray else dataframes.as_numpy(values)
    if type(plain) is np.ndarray and plain.dtype.kind in "fiu":
        return RawArray(name, plain)
    refuse_lazy(values, name)
    if dataframes.is_frame(values):
        return _read_frame(values, name)
    if isinstance(values, range) and values[MAX_ROWS:]:
        raise InputError(f"{name} has more rows than the limit of {MAX_ROWS}")
    refuse_units(plain, name)
    array = as_masked(dataframes.as_python(plain))
    if fields := array.dtype.names:
        raise InputTypeError(f"{name} has the fields {fields}; pass one of them")
    if array.dtype.kind in "fiub":
        return RawArray(name, array)
    if array.dtype.kind not in "Mm":
        return _read_objects(array, name)
    if (gaps := np.isnat(np.asarray(array))).any():
        array = np.ma.masked_array(array, gaps)
    if array.dtype.kind == "m":
        return RawArray(name, array, "durations")
    return RawArray(name, array, "zoned dates" if dataframes.is_zoned(values) else "dates")


def one_column(raw: RawArray, remedy: str = "pass a single column") -> RawArray:
    """Return `raw` with shape (n,). It must have that shape or (n, 1)."""
    shape = raw.values.shape
    if len(shape) == 2 and shape[1] == 1:
        return raw.reshaped(shape[0])
    if not shape:
        raise InputTypeError(f"{raw.name} is a single value; pass a list or an array")
    if len(shape) != 1:
        raise InputError(f"{raw.name} has shape {shape}; {remedy}")
    if shape[0] > MAX_ROWS:
        raise InputError(f"{raw.name} has {shape[0]} rows; the limit is {MAX_ROWS}")
    return raw


def _read_frame(frame: Any, name: str) -> RawArray:
    labels = dataframes.column_names(frame)
    if len(labels) == 1:
        return read_array(dataframes.columns_of(frame)[0], name).reshaped(len(frame), 1)
    if (values := dataframes.frame_floats(frame)) is None:
        values = np.empty((len(frame), len(labels)), order="F")
        for out, label, column in zip(values.T, labels, dataframes.columns_of(frame), strict=True):
            out[:] = read_array(column, f"column {label!r} of {name}").floats()
    return RawArray(name, values)


def _read_listed(values: Sequence[Any], name: str) -> RawArray:
    """Read a list as objects, unless it holds plain numbers that NumPy reads faithfully."""
    types = set(map(type, values))
    if types <= PLAIN_NUMBERS:
        array = np.array(values)
        if int not in types or array.dtype.kind == "i" or (abs(array) < EXACT_INTEGERS).all():
            return RawArray(name, array)
    one_of_each_type = (next(value for value in values if type(value) is kind) for kind in types)
    if not any(map(_is_container, one_of_each_type)):
        return _read_objects(object_array(values), name)
    if not all(map(_is_container, values)) or len(set(map(len, values))) > 1:
        raise InputError(f"{name} is ragged; pass one value for each row")
    if types <= {list, tuple}:
        flat = _read_listed(list(chain.from_iterable(values)), name)
        return flat.reshaped(len(values), len(values[0]), *flat.values.shape[1:])
    return RawArray(name, np.array([read_array(row, name).floats() for row in values]))


def object_array(items: Collection[Any]) -> NDArray[np.object_]:
    """Return an entry for each item, even if that is a tuple."""
    return np.fromiter(map(dataframes.as_python, items), object, len(items))


def _is_container(value: object) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes) and hasattr(value, "__len__")


def _read_objects(objects: NDArray[Any], name: str) -> RawArray:
    """Read Python objects, which must all be of one kind."""
    items = objects.ravel().tolist()
    types = set(map(type, items))
    if any(hasattr(each, "__array__") and not issubclass(each, np.generic) for each in types):
        items = [_unwrapped(item, name) for item in items]
    is_plain = types <= PLAIN_OBJECTS or types <= {type(None), float}
    is_present = [item is not None if is_plain else not is_blank(item) for item in items]
    present = list(compress(items, is_present))
    gaps = np.logical_not(is_present).reshape(objects.shape)
    types = set(map(type, present))
    # Only a datetime's kind, with or without a zone, does not follow from its type.
    is_dated = any(issubclass(each, datetime.datetime) for each in types)
    kinds = set(map(_kind, present if is_dated or len(types) > 1 else present[:1])) or {"numbers"}
    if (kind := kinds.pop()) is None or kinds:
        _refuse(present, gaps, name)
    if kind == "numbers":
        found = _numbers(present, types, name)
    else:
        found = _times(present, types, kind, name)
    values = np.zeros(objects.shape, dtype=found.dtype)
    values[~gaps] = found
    return RawArray(name, np.ma.masked_array(values, gaps), kind)


def _unwrapped(item: Any, name: str) -> Any:
    """Return the value within an array of no dimensions, which may be `np.ma.masked`."""
    refuse_units(item, name)
    return as_masked(item)[()] if hasattr(item, "__array__") and not np.ndim(item) else item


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


def _spells_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _numbers(items: list[Any], types: set[type], name: str) -> NDArray[Any]:
    """Return floats, or else integers, which are Python's own if they need more than 64 bits."""
    if all(issubclass(each, Integral) for each in types):
        integers = list(map(int, items))
        if (largest := max(map(abs, integers), default=0)) < LONGEST_INTEGER:
            return np.array(integers, dtype=np.int64 if largest < 2**63 else object)
    try:
        return np.array(items, dtype=object).astype(np.float64)
    except OverflowError:
        raise InputError(f"{name} holds a number too large for float64") from None


def _times(items: list[Any], types: set[type], kind: Kind, name: str) -> NDArray[Any]:
    # The standard library's own arithmetic is several times faster than NumPy's conversion.
    if types in ({datetime.date}, {datetime.datetime}):
        zone = datetime.UTC if kind == "zoned dates" else None
        epoch = datetime.datetime(1970, 1, 1, tzinfo=zone)
        start = epoch.date() if datetime.date in types else epoch
        return np.array([(item - start) // MICROSECOND for item in items]).astype("datetime64[us]")
    if any(type(item) is datetime.timedelta and abs(item) > LONGEST_DURATION for item in items):
        # Milliseconds are enough: at this length float64 cannot resolve microseconds.
        return np.array([item // (1000 * MICROSECOND) for item in items]).astype("timedelta64[ms]")
    each = list(map(_numpy_time, items))
    times = np.array(each)
    # NumPy casts mixed units to the finest, and overflows silently on distant times.
    for time, cast in zip(each, times, strict=True) if len({t.dtype for t in each}) > 1 else ():
        if cast.astype(time.dtype) != time:
            raise InputError(
                f"{name} mixes units of time, and {time} does not fit the finest; use one unit"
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


def _refuse(present: list[Any], gaps: Flags, name: str) -> NoReturn:
    """Name the first item that is of no kind, or else of another kind than the first."""
    kinds = list(map(_kind, present))
    odd = kinds.index(None) if None in kinds else [k == kinds[0] for k in kinds].index(False)
    if isinstance(present[odd], str):
        # One cell such as "<LOD" makes a CSV reader keep a column as text. Name that cell.
        texts = ((place, item) for place, item in enumerate(present) if isinstance(item, str))
        odd = next((place for place, text in texts if not _spells_number(text)), odd)
    item = present[odd]
    where = f"{name} at row {np.argwhere(~gaps)[odd][0]}" if gaps.ndim else name
    refuse_units(item, where)
    if kinds[odd]:
        problem = f"but earlier rows hold {kinds[0]}; make them all one kind"
    elif isinstance(item, str | bytes):
        remedy = (
            "parse it into numbers or dates first" if gaps.ndim else "pass the values themselves"
        )
        problem = f"which is text; {remedy}"
    elif isinstance(item, complex | np.complexfloating):
        problem = "which is complex; fit the real and imaginary parts separately"
    elif hasattr(item, "to_timestamp"):
        problem = "which is a period; convert with .to_timestamp()"
    elif not gaps.ndim and (isinstance(item, Sized) or hasattr(item, "__next__")):
        problem = "which has no rows to number; pass a list or an array"
    else:
        problem = f"a {type(item).__name__}; pass real numbers"
    raise InputTypeError(f"{where} is {reprlib.repr(item)}, {problem}")
