"""Lists with gaps or dates, and other arrays of Python objects, as plain arrays."""

import datetime
import reprlib
from collections.abc import Sized
from decimal import Decimal
from itertools import compress
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags
from polycv.errors import InputError, InputTypeError
from polycv.inputs.metadata import mask_of, refuse_units

Kind: TypeAlias = Literal["numbers", "dates", "zoned dates", "durations"]

# Integers up to this size are kept exact until an origin is subtracted.
LONGEST_INTEGER = 2**84
# The types of None, pandas.NA, pandas.NaT and numpy.ma.masked, by name, so as to import nothing.
BLANKS = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})
# In a list of only these types, a missing value can only be None, which is quick to test for.
PLAIN = frozenset({type(None), int, datetime.date, datetime.datetime, datetime.timedelta})
MICROSECOND = datetime.timedelta(microseconds=1)
# NumPy converts a timedelta to 64-bit microseconds, which overflow silently beyond about this.
LONGEST_DURATION = 2**62 * MICROSECOND


def read_objects(objects: NDArray[Any], name: str) -> tuple[NDArray[Any], Kind, Flags]:
    """Return the values, which are all of one kind, and the places of the gaps."""
    items = objects.ravel().tolist()
    types = set(map(type, items))
    if any(hasattr(each, "__array__") and not issubclass(each, np.generic) for each in types):
        items = [_unwrapped(item, name) for item in items]
    is_plain = types <= PLAIN or types <= {type(None), float}
    is_present = [item is not None if is_plain else not is_blank(item) for item in items]
    present = list(compress(items, is_present))
    gaps = np.logical_not(is_present).reshape(objects.shape)
    types = set(map(type, present))
    # Only a datetime's kind, with or without a zone, does not follow from its type.
    is_dated = any(issubclass(each, datetime.datetime) for each in types)
    kinds = set(map(_kind, present if is_dated or len(types) > 1 else present[:1])) or {"numbers"}
    if (kind := kinds.pop()) is None or kinds:
        _refuse(present, gaps, name)
    found = _numbers(present, types) if kind == "numbers" else _times(present, types, kind, name)
    values = np.zeros(objects.shape, dtype=found.dtype)
    values[~gaps] = found
    return values, kind, gaps


def _unwrapped(item: Any, name: str) -> Any:
    """Return the value within an array of no dimensions, or None if that is masked."""
    refuse_units(item, name)
    if not hasattr(item, "__array__") or np.ndim(item):
        return item
    return None if mask_of(item) else np.asarray(item)[()]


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


def _numbers(items: list[Any], types: set[type]) -> NDArray[Any]:
    """Return floats, or else integers, which are Python's own if they need more than 64 bits."""
    if all(issubclass(each, Integral) for each in types):
        integers = list(map(int, items))
        if (largest := max(map(abs, integers), default=0)) < LONGEST_INTEGER:
            return np.array(integers, dtype=np.int64 if largest < 2**63 else object)
    return np.array(items, dtype=object).astype(np.float64)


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
        problem = "which is text; parse it into numbers or dates first"
    elif isinstance(item, complex | np.complexfloating):
        problem = "which is complex; fit the real and imaginary parts separately"
    elif hasattr(item, "to_timestamp"):
        problem = "which is a period; convert with .to_timestamp()"
    elif not gaps.ndim and (isinstance(item, Sized) or hasattr(item, "__next__")):
        problem = "which has no rows to number; pass a list or an array"
    else:
        problem = f"a {type(item).__name__}; pass real numbers"
    raise InputTypeError(f"{where} is {reprlib.repr(item)}, {problem}")
