"""What arrays of other libraries carry beside their numbers: units, masks, labels and names."""

from collections.abc import Collection, Hashable, Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags
from polycv.errors import InputError, InputTypeError
from polycv.inputs.dataframes import Frame, read_native


def refuse_units(values: object, name: str) -> None:
    """Refuse a quantity, whose bare numbers would mean nothing beside those in another unit."""
    # A labelled or masked array keeps a quantity within it. Mere text converts nothing.
    is_wrapper = hasattr(values, "dims") or isinstance(values, np.ma.MaskedArray)
    holders = (getattr(values, "data", None), values) if is_wrapper else (values,)
    for holder, attribute in product(holders, ("units", "unit")):
        unit = getattr(holder, attribute, None)
        if unit is not None and not isinstance(unit, str) and not hasattr(unit, "__len__"):
            raise InputTypeError(
                f"{name} has the unit {str(unit)!r}, which polycv would lose; pass plain numbers, "
                "always in the same unit, such as by .to_value(unit), or in pint by .m_as(unit)"
            )


def mask_of(values: Any) -> Flags | None:
    """Return the mask of a masked array, be it NumPy's or astropy's."""
    mask = getattr(values, "mask", None)
    if isinstance(mask, np.ndarray | np.bool_) and mask.dtype == bool:
        return np.broadcast_to(mask, np.shape(values))
    return None


def row_labels(values: object) -> Any:
    """Return the index of a pandas object's rows, or of an xarray's first dimension."""
    if dims := getattr(values, "dims", None):
        return getattr(values, "indexes", {}).get(next(iter(dims)))
    index = getattr(values, "index", None)
    return index if hasattr(index, "equals") else None


def shared_index(columns: Mapping[str, object]) -> Any:
    """Return the one index that `columns` label their rows with, if any of them does."""
    _check_coordinates(columns)
    first_name, first = "", None
    for name, column in columns.items():
        if type(column) is np.ndarray or (index := row_labels(column)) is None:
            continue
        if first is None:
            first_name, first = name, index
        elif len(first) == len(index) and not first.equals(index):
            raise _mispaired(first_name, name)
    return first


def _check_coordinates(columns: Mapping[str, object]) -> None:
    """Refuse xarrays that differ in a coordinate of their rows, even one that is no index."""
    seen: dict[Hashable, tuple[str, Any]] = {}
    for name, column in columns.items():
        dims = tuple(getattr(column, "dims", ()))
        for key, own in getattr(column, "coords", {}).items() if dims else ():
            if own.dims == dims[:1]:
                first, other = seen.setdefault(key, (name, own.variable))
                if other.shape == own.shape and not other.equals(own.variable):
                    raise _mispaired(first, name)


def _mispaired(first: str, other: str) -> InputError:
    return InputError(
        f"{first} and {other} have different pandas indexes or xarray coordinates; take them from "
        "one frame, or pass .to_numpy() to pair them by position"
    )


def column_names(frame: object) -> tuple[Hashable, ...]:
    """Return the names of a frame's columns, or none for anything else."""
    native = read_native(frame) if hasattr(frame, "columns") else None
    return native.names if isinstance(native, Frame) else ()


def name_of(column: object) -> str:
    """Return the name of a series or of a frame's only column, if that is text."""
    names = column_names(column) if hasattr(column, "columns") else [getattr(column, "name", "")]
    return names[0] if len(names) == 1 and isinstance(names[0], str) else ""


def index_columns(index: Any, taken: Collection[str]) -> dict[str, NDArray[Any]]:
    """Return each level of a pandas `index` as a column, under a name that is not `taken`."""
    columns = {}
    for level, name in enumerate(() if index is None else index.names):
        if name is None:
            name = "index" if index.nlevels == 1 else f"level_{level}"
        key = f"{name}_index" if name in taken else str(name)
        columns[key] = index.get_level_values(level).to_numpy(copy=True)
    return columns
