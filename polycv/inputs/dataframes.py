"""Frames and series of pandas, polars and Arrow, read through narwhals. Nothing else knows them."""

import sys
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from polycv.core.arrays import Floats

LIBRARIES = frozenset({"pandas", "polars", "pyarrow", "narwhals"})


def is_frame(values: Any) -> bool:
    """Whether `values` is a frame in memory. A lazy one has no shape."""
    kind: type = type(values)
    return _library_of(kind) is not None and hasattr(kind, "columns") and hasattr(kind, "shape")


def column_names(values: Any) -> tuple[Hashable, ...]:
    """Return the names of a frame's columns, which may repeat, or none for anything else."""
    if not is_frame(values):
        return ()
    return tuple(values.column_names if hasattr(type(values), "column_names") else values.columns)


def columns_of(frame: Any) -> list[Any]:
    return list(_wrapped(frame).iter_columns())


def take_columns(frame: Any, names: Sequence[str]) -> Any:
    """Return a frame of the same library with only these columns, in this order."""
    return frame.select(list(names)) if hasattr(type(frame), "select") else frame[list(names)]


def frame_floats(frame: Any) -> Floats | None:
    """Return a frame's values if all are floats. This is quicker than reading each column."""
    wrapped = _wrapped(frame)
    if not all(dtype.is_float() for dtype in set(wrapped.schema.values())):
        return None
    values: Floats = wrapped.to_numpy()
    return values if values.dtype.kind == "f" else None


def as_series(values: Any) -> Any:
    """Return a series of any library as narwhals' own, or None for anything else."""
    if hasattr(type(values), "dims"):  # an xarray, which may hold a pandas array
        values = getattr(values, "data", None)
    return None if is_frame(values) else _wrapped(values)


def as_numpy(values: Any) -> Any:
    """Return a series as an exact array, perhaps masked or in UTC, and anything else as it is."""
    # A pandas series of NumPy's own numbers is read ten times quicker without narwhals.
    dtype = getattr(values, "dtype", None) if _library_of(values.__class__) == "pandas" else None
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return values.values
    if (series := as_series(values)) is None:
        return values
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_float():
        return np.asarray(series.to_numpy(), np.float64)
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        if not series.null_count():
            return series.to_numpy()
        return np.ma.masked_array(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if dtype == nw.Date:
        series = series.cast(nw.Datetime("ms"))
    elif is_zoned(series):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        times = series.to_numpy()
        if times.dtype.kind in "Mm":
            return times
    return np.fromiter(series.to_list(), dtype=object, count=len(series))


def as_python(value: Any) -> Any:
    """Return an Arrow scalar as the Python object that it holds, and anything else as it is."""
    return value.as_py() if hasattr(type(value), "as_py") else value


def is_zoned(values: Any) -> bool:
    """Whether `values` is a series of dates with a time zone."""
    series = as_series(values)
    return series is not None and getattr(series.dtype, "time_zone", None) is not None


def is_categorical(values: Any) -> bool:
    """Whether `values` is a series whose type says that it holds categories, even if numbers."""
    series = as_series(values)
    return series is not None and type(series.dtype).__name__ in ("Categorical", "Enum")


def ordered_categories(values: Any) -> list[Any] | None:
    """Return the categories of a series whose type gives them an order."""
    if (series := as_series(values)) is None:
        return None
    if hasattr(series.dtype, "categories"):  # an Enum
        return list(series.dtype.categories)
    # narwhals does not list an Arrow dictionary, whether it is bare or within pandas.
    native = series.to_native()
    is_arrow = series.implementation.is_pyarrow()
    arrow_type = native.type if is_arrow else getattr(native.dtype, "pyarrow_dtype", None)
    if not getattr(arrow_type, "ordered", False):
        return None
    column = sys.modules["pyarrow"].table({"labels": native}).column(0)
    return list(column.combine_chunks().dictionary.to_pylist())


@lru_cache
def _library_of(kind: type) -> str | None:
    roots = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((root for root in roots if root in LIBRARIES), None)


def _wrapped(values: Any) -> Any:
    """Return narwhals' frame or series for `values`, or None if it has neither."""
    if (library := _library_of(values.__class__)) is None:
        return None
    import narwhals.stable.v2 as nw  # slow to import, and not needed until now

    # narwhals takes no bare array or index, and needs distinct names for a frame's columns.
    module, numbers = sys.modules[library], list(map(str, range(len(column_names(values)))))
    if library == "pandas":
        if isinstance(values, module.DataFrame):
            values = values.set_axis(numbers, axis=1)
        elif isinstance(values, module.Index):
            values = module.Series(values.to_flat_index())
        elif isinstance(values, module.api.extensions.ExtensionArray):
            values = module.Series(values)
    elif library == "pyarrow":
        if isinstance(values, module.Array):
            values = module.chunked_array([values])
        elif is_frame(values):
            values = module.table(values).rename_columns(numbers)
        if isinstance(values, module.Table):
            values = module.table(list(map(_without_views, values.columns)), names=numbers)
        elif isinstance(values, module.ChunkedArray):
            values = _without_views(values)
    found = nw.from_native(values, allow_series=True, pass_through=True)
    return found if isinstance(found, nw.Series | nw.DataFrame) else None


def _without_views(column: Any) -> Any:
    """Return an Arrow column with plain text or bytes for views, which few of its kernels take."""
    arrow = sys.modules["pyarrow"]
    plain = {"string_view": arrow.large_string(), "binary_view": arrow.large_binary()}
    kind = column.type
    if arrow.types.is_dictionary(kind) and (values := plain.get(str(kind.value_type))):
        return column.cast(arrow.dictionary(kind.index_type, values, kind.ordered))
    return column.cast(plain[str(kind)]) if str(kind) in plain else column
