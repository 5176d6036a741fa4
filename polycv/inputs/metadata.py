"""What arrays of other libraries carry beside their numbers: units, masks, labels and names."""

from collections.abc import Collection, Hashable, Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags
from polycv.errors import InputError, InputTypeError
from polycv.inputs.dataframes import Frame, read_native

# The common types that have no labels for their rows.
UNLABELLED = frozenset({np.ndarray, list, tuple, type(None)})


def refuse_units(values: object, name: str) -> None:
    """Refuse a quantity with a unit: a model fitted in metres could be asked about in feet."""
    # An xarray or a masked array may wrap a quantity. A unit that is only text is a label.
    is_wrapper = hasattr(type(values), "dims") or isinstance(values, np.ma.MaskedArray)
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


def dims_of(values: Any) -> tuple[Hashable, ...]:
    """Return the names of an xarray's dimensions, or none for anything else."""
    # The type is asked, because a pandas object offers its labels as attributes.
    return tuple(values.dims) if hasattr(type(values), "dims") else ()


def row_labels(values: Any) -> Any:
    """Return the index of a pandas object's rows, or of an xarray's first dimension."""
    if dims := dims_of(values):
        return getattr(values, "indexes", {}).get(dims[0])
    index = getattr(values, "index", None)
    return index if hasattr(index, "equals") else None


def shared_index(columns: Mapping[str, object]) -> Any:
    """Return the one index that `columns` label their rows with, if any of them does."""
    first_name, first = "", None
    coordinates: dict[Hashable, tuple[str, Any]] = {}
    for name, column in columns.items():
        if type(column) in UNLABELLED:
            continue
        for key, own in _row_coordinates(column).items():
            other_name, other = coordinates.setdefault(key, (name, own))
            if other.shape == own.shape and not other.equals(own):
                raise _mispaired(other_name, name)
        if (index := row_labels(column)) is None:
            continue
        if first is None:
            first_name, first = name, index
        elif len(first) == len(index) and not first.equals(index):
            raise _mispaired(first_name, name)
    return first


def _row_coordinates(column: object) -> dict[Hashable, Any]:
    """Return each coordinate along an xarray's rows, including those that are not an index."""
    rows = dims_of(column)[:1]
    coordinates = getattr(column, "coords", {}) if rows else {}
    return {key: own.variable for key, own in coordinates.items() if own.dims == rows}


def _mispaired(first: str, other: str) -> InputError:
    return InputError(
        f"{first} and {other} have different pandas indexes or xarray coordinates; take them from "
        "one frame, or pass .to_numpy() to pair them by position"
    )


def column_names(frame: object) -> tuple[Hashable, ...]:
    """Return the names of a frame's columns, or none for anything else."""
    native = read_native(frame) if hasattr(type(frame), "columns") else None
    return native.names if isinstance(native, Frame) else ()


def name_of(column: object) -> str:
    """Return the name of a series or of a frame's only column, if that is text."""
    names = column_names(column) or [getattr(column, "name", "")]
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
