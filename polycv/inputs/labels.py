"""Group labels of any kind, as whole numbers."""

import reprlib
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Indexes
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import refuse_lazy
from polycv.inputs.dataframes import Frame, Series, as_python, read_native
from polycv.inputs.metadata import mask_of
from polycv.inputs.objects import is_blank


def read_labels(labels: Any) -> Indexes:
    """Number the labels in ascending order, not always consecutively, with -1 for a missing one."""
    array, gaps = _as_array(labels)
    codes = (
        _number_array(array) if array.dtype.kind in "iufbMm" else _number_objects(array.tolist())
    )
    if gaps is not None:
        codes[gaps] = -1
    return codes


def read_by(by: Any) -> tuple[Indexes, tuple[Hashable, ...]]:
    """Return each row's group, numbered from 0 or -1 if its label is missing, and their names.

    Groups are in ascending order, or in that of their categories. Several columns give tuples.
    """
    if isinstance(by, str):
        raise InputError(f"by must hold a label for each row; pass table[{by!r}]")
    if isinstance(native := read_native(by, "by"), Frame) and len(native.names) > 1:
        keys = zip(*map(label_values, native.columns()), strict=True)
        by = [None if any(map(is_blank, key)) else key for key in keys]
    codes = read_labels(by)
    if isinstance(native, Series) and native.is_categorical:
        codes = in_category_order(codes, native)
    used, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
    if len(used) and used[0] < 0:
        codes, first_rows = codes - 1, first_rows[1:]
    return codes, tuple(label_values(by, first_rows))


def label_values(labels: Any, rows: Indexes | slice = slice(None)) -> list[Any]:
    """Return the labels at `rows` as the caller would write them."""
    if isinstance(column := _as_series(labels), Series):
        return column.items(rows)
    array = _as_array(labels)[0][rows]
    return list(array) if array.dtype.kind in "Mm" else array.tolist()


def in_category_order(codes: Indexes, labels: Series) -> Indexes:
    """Renumber the `codes` of categorical `labels`, if their type has an order of its own."""
    if (categories := labels.ordered_categories) is None:
        return codes
    ranks = {category: rank for rank, category in enumerate(categories)}
    return np.array([ranks.get(label, -1) for label in labels.items(slice(None))])


def _as_series(labels: Any) -> Series | None:
    native = labels if isinstance(labels, Series) else read_native(labels, "labels")
    if isinstance(native, Frame):
        if len(native.names) != 1:
            raise InputError(f"labels has {len(native.names)} columns; pass a single one")
        [native] = native.columns()
    return native


def _as_array(labels: Any) -> tuple[NDArray[Any], Flags | None]:
    refuse_lazy(labels, "labels")
    if (native := _as_series(labels)) is not None:
        array, gaps = native.values()
    elif hasattr(labels, "__array__"):
        array, gaps = np.asarray(labels), mask_of(labels)
    elif isinstance(labels, list | tuple | range):
        array, gaps = np.fromiter(map(as_python, labels), object, len(labels)), None
    else:
        raise InputTypeError(f"labels must be a list or an array, not {reprlib.repr(labels)}")
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise InputError(f"labels has shape {array.shape}; pass a single column")
    return array.ravel(), None if gaps is None else gaps.ravel()


def _number_array(labels: NDArray[Any]) -> Indexes:
    # Integers from 0 to n - 1 serve as codes, which saves sorting them.
    if (
        labels.dtype.kind in "iu"
        and len(labels)
        and 0 <= labels.min() <= labels.max() < len(labels)
    ):
        return labels.astype(np.intp)
    codes = np.unique(labels, return_inverse=True)[1]
    codes[labels != labels] = -1
    return codes


def _number_objects(labels: Any) -> Indexes:
    try:
        code_of = dict.fromkeys(labels, -1)
    except TypeError as error:
        raise InputTypeError(f"labels must be numbers, text, dates or tuples ({error})") from None
    groups = [label for label in code_of if not is_blank(label)]
    # Labels of mixed types have no order, and keep that of their first rows.
    with suppress(TypeError):
        groups = sorted(groups)
    code_of.update(zip(groups, range(len(groups)), strict=True))
    return np.fromiter(map(code_of.__getitem__, labels), dtype=np.intp, count=len(labels))
