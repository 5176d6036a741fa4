"""A table of any kind as separate columns, each of numbers, times or categories."""

import datetime
import re
import reprlib
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import repeat
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats
from polycv.errors import InputError
from polycv.inputs import dataframes
from polycv.inputs.arrays import RawArray, one_column, read_array
from polycv.inputs.labels import check_spaces, distinct_labels, label_array
from polycv.inputs.metadata import as_masked, name_of, refuse_lazy, refuse_units, shared_index

# Any container of one column's values.
Column: TypeAlias = Any

Unseen: TypeAlias = Literal["raise", "average", "warn"]

# The code of a category that a fit has not seen.
UNSEEN = -2
# Text is a number or a date if it starts with digits, or holds a number with decimals or a time.
NUMBER_LIKE = re.compile(r"[^\w\[#]*+\d|.*\s\d+[.,:]\d")
# These hold digits and yet are labels: "1st", "1. Single", "0-5 years", "1 to 5" and "(0, 5]".
NUMBERED_LABEL = re.compile(
    r"\d+(st|nd|rd|th|[-.:_]\W*[^\W\d])\D*"  # an ordinal, or an item of a list
    r"|[\d.]+(-[\d.]+ ?[^\W\d]{2}| to [\d.]+)\D*"  # a range in words
    r"|\[.*|.*\]"  # an interval
)
# The name of a currency is set aside, since "CAD 10" has the very form of the label "Lot 10".
CURRENCY = re.compile(
    r"^\W*(USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|RUB|BRL|MXN|"
    r"ZAR|TRY|[A-Z]+\$|[Kk]r|Rs|Rp|Fr|zł)(?![^\W\d])"
)
# The words of a date, which are set aside before its digits are matched.
DATE_WORDS = re.compile(
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?|"
    r"oct(ober)?|(nov|dec)(ember)?|mon|tue|wed|thu|fri|sat|sun|[a-z]{3,6}day|[ap]m|utc|q(?=\d\W+\d))(?![a-z])"
    r"|(?<=\d)(st|nd|rd|th)(?=.*\d{4})",
    re.IGNORECASE,
)


def split_columns(table: Any) -> tuple[Sequence[Hashable] | None, list[Column]]:
    """Return the columns of a frame, a mapping or an array (rows, columns), and any names."""
    if dataframes.is_frame(table):
        return dataframes.column_names(table), dataframes.columns_of(table)
    if dataframes.as_series(table) is not None:
        return (name,) if (name := name_of(table)) else None, [table]
    if isinstance(table, Mapping):
        shared_index({f"column {name!r}": column for name, column in table.items()})
        return tuple(table), list(table.values())
    refuse_lazy(table, "X")
    refuse_units(table, "X")
    if fields := field_names(table):
        return fields, [table[field] for field in fields]
    array = np.array(table, dtype=object) if isinstance(table, list | tuple) else as_masked(table)
    if array.ndim not in (1, 2):
        raise InputError(f"X has shape {array.shape}, not (rows, columns)")
    return None, list(array.T) if array.ndim == 2 else [table]


def check_names(names: Sequence[Hashable]) -> None:
    """Refuse columns that share a name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"X has {count} columns named {name!r}; rename or drop all but one")


def field_names(table: Any) -> tuple[str, ...] | None:
    """Return the names of a structured array's fields, or of one record's."""
    return getattr(getattr(table, "dtype", None), "names", None)


def read_numbers(column: Column, name: str) -> RawArray:
    return one_column(read_array([column] if is_single(column) else column, name))


def is_single(column: Column) -> bool:
    """Whether a mapping holds one value here, and not a column of them."""
    return isinstance(column, str) or not np.iterable(column)


def find_categories(column: Column, name: str) -> tuple[str, ...] | None:
    """Return the categories of a column that holds text or is typed as categorical, in order."""
    is_typed, values = dataframes.is_categorical(column), _values(column, name)
    types = set(map(type, values.tolist())) if values.dtype.kind in "OUT" else ()
    if not (is_typed or any(issubclass(kind, str) for kind in types)):
        return None
    labels = distinct_labels(values.tolist(), name)
    if not is_typed and labels and 2 * sum(map(_is_number, labels)) >= len(labels):
        raise InputError(
            f"{name} holds numbers as text, or dates, or numbers among text, such as "
            f"{next(label for label in labels if isinstance(label, str))!r}; convert it to "
            "numbers or dates, or to a categorical type if they are labels"
        )
    if not is_typed:
        check_spaces(labels, name)
    return tuple(dict.fromkeys(map(_spell, labels)))


def read_codes(
    column: Column, categories: Sequence[str], name: str, unseen: Unseen = "raise"
) -> Floats:
    """Return each row's position among `categories`: NaN if it is missing, or else `UNSEEN`."""
    values = _values(column, name).tolist()
    places = {category: float(place) for place, category in enumerate(categories)}
    # Surfaces that were stored before format 4 spell a date as `str` does.
    codes = {
        label: places.get(_spell(label), places.get(str(label), UNSEEN))
        for label in distinct_labels(values, name)
    }
    for label, code in codes.items():
        if code != UNSEEN or unseen == "average":
            continue
        finding = f"{name} holds {label!r}, a category that the fit has not seen"
        if unseen == "raise":
            known = reprlib.repr(list(categories))
            raise InputError(f'{finding}; it knows {known}. To predict, pass unseen="average"')
        warnings.warn(f"{finding}, so it gets the mean effect", stacklevel=2)
    return np.fromiter(map(codes.get, values, repeat(np.nan)), np.float64, len(values))


def _values(column: Column, name: str) -> NDArray[Any]:
    plain = dataframes.as_numpy(column)
    refuse_units(plain, name)
    values = label_array([plain] if is_single(plain) else plain, name)
    # `tolist` would turn times in nanoseconds into bare integers.
    return np.fromiter(values, object, len(values)) if values.dtype.kind in "Mm" else values


def _spell(label: object) -> str:
    """A whole number or a time is the same category in any of its types."""
    if isinstance(label, datetime.datetime) and label.tzinfo is not None:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(label, datetime.date):
        label = np.datetime64(label.isoformat())
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    if isinstance(label, np.timedelta64 | datetime.timedelta):
        return str(np.array(label, "timedelta64[us]").item())
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _is_number(label: Any) -> bool:
    text = CURRENCY.sub(" ", DATE_WORDS.sub(" ", str(label))).strip()
    return NUMBER_LIKE.match(text) is not None and NUMBERED_LABEL.fullmatch(text) is None


def is_mixed_frame(table: Any) -> bool:
    """Whether `table` is a frame that one array of numbers cannot hold exactly."""
    if not dataframes.is_frame(table):
        return False
    check_names(dataframes.column_names(table))
    kinds = {dataframes.as_numpy(column).dtype.kind for column in dataframes.columns_of(table)}
    return len(kinds) > 1 or not kinds <= set("fiub")
