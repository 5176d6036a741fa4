"""Group labels of any kind, as whole numbers."""

import reprlib
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Indexes
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import refuse_lazy
from polycv.inputs.objects import is_blank


def read_labels(labels: Any) -> Indexes:
    """Number the labels in ascending order, not always consecutively, with -1 for a missing one."""
    refuse_lazy(labels, "labels")
    if hasattr(labels, "factorize") and not isinstance(labels.dtype, np.dtype):
        # NumPy would get an object for each row of pandas' own types, such as zoned dates.
        places, distinct = labels.factorize()
        numbered: Indexes = np.append(_number_objects(distinct.tolist()), -1)[places]
        return numbered
    array = np.asarray(labels) if hasattr(labels, "__array__") else None
    if array is not None:
        array = array[:, 0] if array.shape[1:] == (1,) else array
        if array.ndim != 1:
            raise InputError(f"labels has shape {array.shape}; pass a single column")
    elif isinstance(labels, str | bytes) or not isinstance(labels, list | tuple | range):
        raise InputTypeError(f"labels must be a list or an array, not {reprlib.repr(labels)}")
    if array is not None and array.dtype.kind in "iufbMm":
        codes = _number_array(array)
    else:
        codes = _number_objects(labels if array is None else array.tolist())
    if isinstance(labels, np.ma.MaskedArray):
        codes[np.ma.getmaskarray(labels).ravel()] = -1
    return codes


def _number_array(labels: NDArray[Any]) -> Indexes:
    # Small counting numbers are codes already.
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
