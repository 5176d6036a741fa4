"""What arrays of other libraries carry beside their numbers: units, masks, labels and names."""

from collections.abc import Collection, Hashable, Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags
from polycv.errors import InputError, InputTypeError
from polycv.inputs.dataframes import column_names

# The common types that have no name, and no labels for their rows.
UNLABELLED = frozenset({np.ndarray, list, tuple, type(None)})


def refuse_lazy(values: object, name: str) -> None:
    """Refuse a Dataset, and what is not computed yet, whose columns may differ in row order."""
    if type(values).__name__ == "LazyFrame":
        raise InputTypeError(f"{name} is a LazyFrame; call .collect() first")
    if type(values).__module__.partition(".")[0] in ("dask", "dask_expr"):
        raise InputTypeError(
            f"{name} is a lazy Dask {type(values).__name__}; call .compute() on the whole frame "
            "or array first, or use polycv.dask.select_degree"
        )
    if hasattr(type(values), "data_vars"):
        raise InputTypeError(f"{name} is a Dataset; pass one of its variables")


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


def as_masked(values: Any) -> NDArray[Any]:
    """Return an array of any library as NumPy's, with its mask if it has one."""
    array, mask = np.asarray(values), mask_of(values)
    return array if mask is None else np.ma.masked_array(array, mask)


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
    seen: dict[Hashable, tuple[str, Any]] = {}
    for name, column in columns.items():
        if type(column) in UNLABELLED:
            continue
        for key, labels in _labellings(column).items():
            first_name, first = seen.setdefault(key, (name, labels))
            if labels is not first and len(labels) == len(first) and not first.equals(labels):
                raise InputError(
                    f"{first_name} and {name} have different pandas indexes or xarray coordinates; "
                    "take them from one frame, or pass .to_numpy() to pair them by position"
                )
    return seen[None][1] if None in seen else None


def _labellings(column: object) -> dict[Hashable, Any]:
    """Return each coordinate along an xarray's rows by name, and any index under the key None."""
    rows, index = dims_of(column)[:1], row_labels(column)
    coordinates = getattr(column, "coords", {}) if rows else {}
    found = {key: own.variable for key, own in coordinates.items() if own.dims == rows}
    return found if index is None else found | {None: index}


def name_of(column: object) -> str:
    """Return the name of a series or of a frame's only column, if that is text."""
    if type(column) in UNLABELLED:
        return ""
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
