"""Group labels of any kind, as whole numbers."""

import reprlib
from collections.abc import Hashable, Sequence, ValuesView
from contextlib import suppress
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Indexes
from polycv.errors import InputError, InputTypeError
from polycv.inputs import dataframes
from polycv.inputs.arrays import RawArray, is_blank, object_array, one_column
from polycv.inputs.metadata import as_masked, refuse_lazy


def read_by(by: Any) -> tuple[Flags, Indexes, Indexes, tuple[Hashable, ...]]:
    """Return the rows that lack a label, the others sorted by group, the groups' edges and names.

    Groups are in ascending order, or in that of their categories. Several columns give tuples.
    """
    if isinstance(by, str):
        raise InputError(f"by must hold a label for each row; pass table[{by!r}]")
    columns = dataframes.columns_of(by) if dataframes.column_names(by) else [by]
    categories = map(dataframes.ordered_categories, columns)
    codes = reduce(_number_pairs, map(read_labels, columns, categories))
    blank = codes < 0
    order = codes.argsort(kind="stable")[np.count_nonzero(blank) :]
    sizes = np.bincount(codes[order])
    edges = np.append(0, sizes[sizes > 0].cumsum())
    names = [_labels_at(order[edges[:-1]], column) for column in columns]
    return blank, order, edges, tuple(names[0] if len(names) == 1 else zip(*names, strict=True))


def read_labels(labels: Any, categories: list[Any] | None = None) -> Indexes:
    """Number the labels, not always consecutively, with -1 for a missing one.

    The numbers rise with the labels, or follow the order of `categories`.
    """
    array = label_array(labels)
    if array.dtype.kind in "iufbMm":
        return np.where(np.ma.getmask(array), -1, _number_array(np.asarray(array)))
    items = array.tolist()
    distinct = categories or distinct_labels(items, "labels")
    if not dataframes.is_categorical(labels):
        check_spaces(distinct, "the column of labels")
    ordered = enumerate(distinct)
    codes = {label: code for code, label in ordered if not _is_missing(label)}
    return np.fromiter(map(codes.get, items, repeat(-1)), np.intp, len(items))


def check_spaces(distinct: Sequence[object], name: str) -> None:
    """Refuse labels that differ only in their spaces, which are slips that would split a group."""
    seen: dict[str, str] = {}
    for label in distinct:
        if (
            isinstance(label, str)
            and (twin := seen.setdefault(" ".join(label.split()), label)) != label
        ):
            raise InputError(
                f"{name} holds both {twin!r} and {label!r}, which differ only in their spaces; "
                "strip those, or convert it to a categorical type if they are different labels"
            )


def label_array(labels: Any, name: str = "labels") -> NDArray[Any]:
    """Return one column of any values as a flat array, which may be masked."""
    refuse_lazy(labels, name)
    if dataframes.is_frame(labels):
        if (count := len(dataframes.column_names(labels))) != 1:
            raise InputError(f"{name} has {count} columns; pass a single one")
        [labels] = dataframes.columns_of(labels)
    if isinstance(labels, Sequence | ValuesView) and not isinstance(labels, str | bytes):
        return object_array(labels)
    plain = dataframes.as_numpy(labels)
    if not hasattr(plain, "__array__"):
        raise InputTypeError(f"{name} must be a list or an array, not {reprlib.repr(labels)}")
    return one_column(RawArray(name, as_masked(plain))).values


def _is_missing(label: object) -> bool:
    """Whether `label` is a missing value, or blank text such as an empty cell gives."""
    return not label.strip() if isinstance(label, str | bytes) else is_blank(label)


def _labels_at(rows: Indexes, labels: Any) -> list[Any]:
    """Return the labels at `rows` as the caller would write them."""
    if (series := dataframes.as_series(labels)) is not None:
        return list(series[rows].to_list())
    array = label_array(labels)[rows]
    return list(array) if array.dtype.kind in "Mm" else array.tolist()


def _number_pairs(major: Indexes, minor: Indexes) -> Indexes:
    """Number pairs of codes in lexicographic order, with -1 where either is missing."""
    codes = _number_array(major * (minor.max(initial=0) + 1) + minor)
    return np.where((major < 0) | (minor < 0), -1, codes)


def _number_array(labels: NDArray[Any]) -> Indexes:
    # Integers from 0 to n - 1 serve as codes, which saves sorting them.
    is_whole = labels.dtype.kind in "iu"
    if is_whole and 0 <= labels.min(initial=0) <= labels.max(initial=0) < len(labels):
        return labels.astype(np.intp)
    codes = np.unique(labels, return_inverse=True)[1]
    codes[labels != labels] = -1
    return codes


def distinct_labels(labels: list[Any], name: str) -> list[Any]:
    """Return each label that is not missing, in ascending order."""
    try:
        distinct = [label for label in dict.fromkeys(labels) if not _is_missing(label)]
    except TypeError as error:
        raise InputTypeError(f"{name} must be numbers, text, dates or tuples ({error})") from None
    with suppress(TypeError):
        return sorted(distinct)
    return distinct  # mixed types have no order, and keep that of their first rows
