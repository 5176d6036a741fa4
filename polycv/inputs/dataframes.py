"""Frames and series of pandas, polars and Arrow, read through narwhals. Nothing else knows them."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.errors import InputTypeError

if TYPE_CHECKING:
    import narwhals.stable.v2 as nw

LIBRARIES = frozenset({"pandas", "polars", "pyarrow"})


@attrs.frozen(eq=False)
class Series:
    """A series of any library."""

    name: Hashable
    _series: nw.Series[Any]

    @property
    def is_zoned(self) -> bool:
        return getattr(self._series.dtype, "time_zone", None) is not None

    @property
    def is_categorical(self) -> bool:
        """Whether its type says that it holds categories, even if those are numbers."""
        import narwhals.stable.v2 as nw

        return self._series.dtype in (nw.Categorical, nw.Enum)

    @property
    def ordered_categories(self) -> list[Any] | None:
        """Its categories, if its type gives them an order."""
        import narwhals.stable.v2 as nw

        if isinstance(dtype := self._series.dtype, nw.Enum):
            return list(dtype.categories)
        # narwhals does not list an Arrow dictionary, whether it is bare or within pandas.
        native = self._series.to_native()
        is_arrow = self._series.implementation.is_pyarrow()
        arrow_type = native.type if is_arrow else getattr(native.dtype, "pyarrow_dtype", None)
        if not getattr(arrow_type, "ordered", False):
            return None
        column = sys.modules["pyarrow"].table({"labels": native}).column(0)
        return list(column.combine_chunks().dictionary.to_pylist())

    def items(self, rows: Indexes) -> list[Any]:
        """Return some of the values as its library gives them to Python."""
        return self._series[rows].to_list()

    def values(self) -> tuple[NDArray[Any], Flags | None]:
        """Return an array that holds the values exactly, and its gaps. Zoned times come in UTC."""
        import narwhals.stable.v2 as nw

        series, dtype = self._series, self._series.dtype
        if dtype.is_float():
            return np.asarray(series.to_numpy(), np.float64), None
        if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
            gaps = series.is_null().to_numpy()
            if gaps.any():
                return series.fill_null(0).to_numpy(), gaps
            return series.to_numpy(), None
        if dtype == nw.Date:
            series = series.cast(nw.Datetime("ms"))
        elif self.is_zoned:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if dtype in (nw.Date, nw.Datetime, nw.Duration):
            times = series.to_numpy()
            if times.dtype.kind in "Mm":
                return times, None
        return np.fromiter(series.to_list(), dtype=object, count=len(series)), None


@attrs.frozen(eq=False)
class Frame:
    """A frame of any library. Its columns may have any `names`, and may share them."""

    names: tuple[Hashable, ...]
    _frame: nw.DataFrame[Any]

    def __len__(self) -> int:
        return len(self._frame)

    def columns(self) -> list[Series]:
        return list(map(Series, self.names, map(self._frame.get_column, self._frame.columns)))

    def floats(self) -> Floats | None:
        """Return the values if all are floats. This is quicker than reading each column."""
        if not all(dtype.is_float() for dtype in set(self._frame.schema.values())):
            return None
        values = self._frame.to_numpy()
        return values if values.dtype.kind == "f" else None


def read_native(values: Any, name: str = "x") -> Series | Frame | None:
    """Return `values` as a column or a frame, or None if it is neither."""
    library = _library_of(type(values))
    if library is None:
        return None
    import narwhals.stable.v2 as nw

    native, names = _as_narwhals_takes_it(values, library)
    found = nw.from_native(native, allow_series=True, pass_through=True)
    if isinstance(found, nw.LazyFrame):
        raise InputTypeError(f"{name} is a LazyFrame; pass {name}.collect()")
    if isinstance(found, nw.DataFrame):
        return Frame(tuple(found.columns if names is None else names), found)
    return Series(found.name, found) if isinstance(found, nw.Series) else None


def is_plain_series(values: Any) -> bool:
    """Whether `values` is a pandas series of NumPy's numbers, which is read ten times quicker."""
    pandas = sys.modules.get("pandas")
    if pandas is None or type(values) is not pandas.Series:
        return False
    return isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu"


def take_columns(frame: Any, names: Sequence[str]) -> Any:
    """Return a frame of the same library with only these columns, in this order."""
    return frame[list(names)] if _library_of(type(frame)) == "pandas" else frame.select(list(names))


def as_python(value: Any) -> Any:
    """Return an Arrow scalar as the Python object that it holds, and anything else as it is."""
    return value.as_py() if hasattr(type(value), "as_py") else value


def _library_of(kind: type) -> str | None:
    roots = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((root for root in roots if root in LIBRARIES), None)


def _as_narwhals_takes_it(values: Any, library: str) -> tuple[Any, Sequence[Hashable] | None]:
    """Wrap bare arrays and indexes as series, and give a frame's columns distinct names."""
    module = sys.modules[library]
    if library == "pandas":
        if isinstance(values, module.DataFrame):
            numbered = values.set_axis(list(map(str, range(values.shape[1]))), axis=1)
            return numbered, list(values.columns)
        if isinstance(values, module.MultiIndex):
            values = values.to_flat_index()
        if isinstance(values, module.Index | module.api.extensions.ExtensionArray):
            return module.Series(values), None
    elif library == "pyarrow":
        if isinstance(values, module.Array):
            return module.chunked_array([values]), None
        if isinstance(values, module.Table | module.RecordBatch):
            numbers = list(map(str, range(values.num_columns)))
            return module.table(values).rename_columns(numbers), values.column_names
    return values, None
