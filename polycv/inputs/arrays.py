"""Any container of numbers, dates or durations, as one plain array and the places of its gaps."""

import datetime
from collections.abc import Collection, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, Protocol, SupportsFloat, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from polycv.core.arrays import Flags, Floats
from polycv.errors import InputError, InputTypeError
from polycv.inputs import dataframes
from polycv.inputs.metadata import as_masked, held_by, mask_of, refuse_units
from polycv.inputs.objects import Kind, read_objects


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

# Row numbers are 32-bit integers.
MAX_ROWS = 2_000_000_000
# Every integer up to this size is a float64.
EXACT_INTEGERS = 2**53
PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})


@attrs.frozen(eq=False)
class RawArray:
    """An array that may share the caller's memory. `gaps` marks missing values other than NaN.

    An array of objects holds Python integers. Zoned dates are in UTC.
    """

    name: str
    values: NDArray[Any]
    kind: Kind = "numbers"
    gaps: Flags | None = None

    @property
    def fits_float64(self) -> bool:
        """Whether these are numbers, none of them an integer that float64 could round."""
        if self.values.dtype.kind in "fb":
            return True
        return self.kind == "numbers" and not np.count_nonzero(
            abs(self.values.astype(np.float64)) >= EXACT_INTEGERS
        )

    def floats(self, borrow: bool = False) -> Floats:
        """Return the numbers with NaN in the gaps, in a copy unless `borrow` allows sharing."""
        if self.kind != "numbers":
            raise InputTypeError(
                f"{self.name} holds {self.kind}, but must hold numbers; convert them, such as to "
                "days since the start (select_degree and fit take dates and durations as x)"
            )
        copy = not borrow or self.gaps is not None
        return self.blanked(self.values.astype(np.float64, order="C", copy=copy))

    def reshaped(self, *shape: int) -> "RawArray":
        gaps = None if self.gaps is None else self.gaps.reshape(shape)
        return RawArray(self.name, self.values.reshape(shape), self.kind, gaps)

    def blanked(self, floats: Floats) -> Floats:
        """Put NaN in the gaps of `floats`."""
        if self.gaps is not None:
            floats[self.gaps] = np.nan
        return floats


def read_array(values: Any, name: str) -> RawArray:
    """Read an array of any shape, or a single value."""
    if type(values) is np.ndarray and values.dtype.kind in "fiu":
        return RawArray(name, values)
    if isinstance(values, list | tuple):
        return _read_listed(values, name)
    values = held_by(values, name)
    if type(plain := dataframes.as_numpy(values)) is np.ndarray and plain.dtype.kind in "fiu":
        return RawArray(name, plain)
    if dataframes.is_frame(values):
        return _read_frame(values, name)
    if isinstance(values, range) and values[MAX_ROWS:]:
        raise InputError(f"{name} has more rows than the limit of {MAX_ROWS}")
    refuse_units(plain, name)
    array = as_masked(dataframes.as_python(plain))
    if fields := array.dtype.names:
        raise InputTypeError(f"{name} has the fields {fields}; pass one of them")
    raw = _typed(array, name)
    is_zoned = raw.kind == "dates" and dataframes.is_zoned(values)
    return attrs.evolve(raw, kind="zoned dates") if is_zoned else raw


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
        return _typed(object_array(values), name)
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


def _typed(array: NDArray[Any], name: str) -> RawArray:
    """Find what kind of values `array`, which may be masked, holds."""
    values, gaps = np.asarray(array), mask_of(array)
    if array.dtype.kind in "fiub":
        return RawArray(name, values, "numbers", gaps)
    if array.dtype.kind in "Mm":
        gaps = np.isnat(values) | np.ma.getmask(array)
        return RawArray(name, values, "durations" if array.dtype.kind == "m" else "dates", gaps)
    try:
        return RawArray(name, *read_objects(array, name))
    except OverflowError:
        raise InputError(f"{name} holds a number too large for float64") from None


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
