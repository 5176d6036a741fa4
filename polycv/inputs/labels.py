"""Group labels of any kind, as whole numbers."""

import reprlib
from collections.abc import Hashable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Indexes
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import refuse_lazy
from polycv.inputs.dataframes import Frame, Series, as_python, read_native
from polycv.inputs.metadata import mask_of
from polycv.inputs.objects import is_blank


def read_by(by: Any) -> tuple[Indexes, tuple[Hashable, ...]]:
    """Return each row's group, numbered from 0 or -1 if its label is missing, and their names.

    Groups are in ascending order, or in that of their categories. Several columns give tuples.
    """
    if isinstance(by, str):
        raise InputError(f"by must hold a label for each row; pass table[{by!r}]")
    native = read_native(by, "by")
    if isinstance(native, Frame) and native.names:
        columns = native.columns()
    else:
        columns = [native if isinstance(native, Series) else by]
    categories = (each.ordered_categories if isinstance(each, Series) else None for each in columns)
    codes = reduce(_number_pairs, map(read_labels, columns, categories))
    rows = np.flatnonzero(codes >= 0)
    is_used = np.bincount(codes[rows]) > 0
    codes[rows] = (is_used.cumsum() - 1)[codes[rows]]
    first_rows = np.full(np.count_nonzero(is_used), len(codes))
    np.minimum.at(first_rows, codes[rows], rows)
    names = [_labels_at(first_rows, column) for column in columns]
    return codes, tuple(names[0] if len(names) == 1 else zip(*names, strict=True))


def read_labels(labels: Any, categories: list[Any] | None = None) -> Indexes:
    """Number the labels, not always consecutively, with -1 for a missing one.

    The numbers rise with the labels, or follow the order of `categories`.
    """
    array, gaps = _as_array(labels)
    is_plain = array.dtype.kind in "iufbMm"
    codes = _number_array(array) if is_plain else _number_objects(array.tolist(), categories)
    if gaps is not None:
        codes[gaps] = -1
    return codes


def is_missing_label(label: object) -> bool:
    """Whether `label` is a missing value, or blank text such as an empty cell gives."""
    return not label.strip() if isinstance(label, str | bytes) else is_blank(label)


def _labels_at(rows: Indexes, labels: Any) -> list[Any]:
    """Return the labels at `rows` as the caller would write them."""
    if isinstance(labels, Series):
        return labels.items(rows)
    array = _as_array(labels)[0][rows]
    return list(array) if array.dtype.kind in "Mm" else array.tolist()


def _as_array(labels: Any) -> tuple[NDArray[Any], Flags | None]:
    refuse_lazy(labels, "labels")
    native = labels if isinstance(labels, Series) else read_native(labels, "labels")
    if isinstance(native, Frame):
        if len(native.names) != 1:
            raise InputError(f"labels has {len(native.names)} columns; pass a single one")
        [native] = native.columns()
    if native is not None:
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


def _number_pairs(major: Indexes, minor: Indexes) -> Indexes:
    """Number pairs of codes in lexicographic order, with -1 where either is missing."""
    codes = _number_array(major * (minor.max(initial=0) + 1) + minor)
    return np.where((major < 0) | (minor < 0), -1, codes)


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


def _number_objects(labels: list[Any], categories: list[Any] | None) -> Indexes:
    try:
        code_of = dict.fromkeys(labels, -1)
    except TypeError as error:
        raise InputTypeError(f"labels must be numbers, text, dates or tuples ({error})") from None
    groups = [label for label in categories or code_of if not is_missing_label(label)]
    # Labels of mixed types have no order, and keep that of their first rows.
    with suppress(TypeError):
        groups = groups if categories else sorted(groups)
    code_of.update(zip(groups, range(len(groups)), strict=True))
    return np.fromiter(map(code_of.__getitem__, labels), dtype=np.intp, count=len(labels))
