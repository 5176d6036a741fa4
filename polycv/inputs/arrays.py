"""Any container of numbers, dates or durations, as one plain array and the places of its gaps."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, Protocol, SupportsFloat, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from polycv.core.arrays import Flags, Floats
from polycv.errors import InputError, InputTypeError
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


@attrs.frozen(eq=False)
class RawArray:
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
        copy = not borrow or self.gaps is not None
        return self.blanked(self.values.astype(np.float64, order="C", copy=copy))

    def blanked(self, floats: Floats) -> Floats:
        """Put NaN in the gaps of `floats`."""
        if self.gaps is not None:
            floats[self.gaps] = np.nan
        return floats


def read_array(values: Any, name: str) -> RawArray:
    """Read an array of any shape, or a single value."""
    if type(values) is np.ndarray and values.dtype.kind in "fiu":
        return RawArray(name, values)
    refuse_lazy(values, name)
    values = values.as_py() if hasattr(type(values), "as_py") else values  # an Arrow scalar
    if isinstance(values, range) and values[MAX_ROWS:]:
        raise InputError(f"{name} has more rows than the limit of {MAX_ROWS}")
    dtype = _own_dtype(values)
    if fields := getattr(dtype, "names", None):
        raise InputTypeError(f"{name} has the fields {fields}; pass one of them")
    values = _fit_for_numpy(values, dtype)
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
        return RawArray(name, array, kind, np.isnat(array) | (False if masked is None else masked))
    if array.dtype.kind in "fiub" and not _rounded_integers(values, array):
        return RawArray(name, array, "numbers", masked)
    items = values.to_list() if hasattr(values, "to_list") else values
    objects = np.array(items, dtype=object)
    if masked is not None:
        objects[masked] = None
    try:
        return RawArray(name, *read_objects(objects, name))
    except OverflowError:
        raise InputError(f"{name} holds a number too large for float64") from None


def refuse_lazy(values: object, name: str) -> None:
    """Refuse what is not computed yet. Computed one by one, columns may differ in row order."""
    if type(values).__module__.startswith("dask"):
        raise InputTypeError(
            f"{name} is a lazy Dask {type(values).__name__}; call .compute() on the whole frame "
            "or array first, or use polycv.dask.select_degree"
        )
    if type(values).__name__ == "LazyFrame":
        raise InputTypeError(f"{name} is a LazyFrame; pass {name}.collect()")


def one_column(raw: RawArray) -> RawArray:
    """Return raw of shape (n,), from that shape or (n, 1)."""
    shape = raw.values.shape
    if len(shape) == 2 and shape[1] == 1:
        gaps = None if raw.gaps is None else raw.gaps[:, 0]
        return RawArray(raw.name, raw.values[:, 0], raw.kind, gaps)
    if not shape:
        raise InputTypeError(f"{raw.name} is a single value; pass a list or an array")
    if len(shape) != 1:
        raise InputError(f"{raw.name} has shape {shape}; pass a single column")
    if shape[0] > MAX_ROWS:
        raise InputError(f"{raw.name} has {shape[0]} rows; the limit is {MAX_ROWS}")
    return raw


def _own_dtype(values: Any) -> Any:
    """Return the container's own type of value, which may know a time zone that NumPy's cannot."""
    dtypes = getattr(values, "dtypes", None)
    if isinstance(dtypes, list) and len(dtypes) == 1:  # a polars frame of one column
        return dtypes[0]
    dtype = getattr(values, "type" if hasattr(type(values), "type") else "dtype", None)  # Arrow
    return getattr(dtype, "pyarrow_dtype", dtype)


def _fit_for_numpy(values: Any, dtype: Any) -> Any:
    """Recast the containers that `numpy.asarray` would read wrongly, or an object at a time."""
    if isinstance(dtype, np.dtype):
        return values
    if isinstance(values, list | tuple):
        masked_rows = values and isinstance(values[0], np.ma.MaskedArray) and values[0].ndim
        return np.ma.array(values) if masked_rows else values
    if type(dtype).__name__ in ("Int128", "UInt128"):  # polars
        return values.rows() if hasattr(values, "rows") else values.to_list()
    if hasattr(values, "astype") and str(dtype) == "date32[day]":  # pandas on Arrow
        return values.astype("timestamp[s][pyarrow]")
    return values


def _rounded_integers(values: Any, array: NDArray[Any]) -> bool:
    """Whether huge integers may have been made floats, as happens where they sit beside a gap."""
    listed = isinstance(values, list | tuple)
    return (
        array.dtype == np.float64
        and (listed or "int" in str(getattr(values, "dtype", "")).lower())
        and np.fmax.reduce(np.abs(array), axis=None, initial=0) >= EXACT_INTEGERS
        and not (listed and set(map(type, values)) <= {float, np.float64})
    )
