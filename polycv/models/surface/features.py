"""The columns of a surface's X: what each holds, and how later rows are matched to them."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from polycv.core.arrays import Flags, Floats, read_only
from polycv.core.dataset import Dataset
from polycv.errors import InputError
from polycv.inputs.arrays import Table
from polycv.inputs.axis import Axis
from polycv.inputs.columns import (
    Column,
    Unseen,
    check_names,
    field_names,
    find_categories,
    is_single,
    read_codes,
    read_numbers,
    split_columns,
)
from polycv.inputs.metadata import name_of, row_labels, shared_index
from polycv.inputs.options import read_flag
from polycv.inputs.points import (
    Missing,
    Points,
    RowMap,
    check_lengths,
    complete_rows,
    encode_x,
    read_column,
    read_sigma,
)
from polycv.inputs.queries import Shape
from polycv.models.surface.basis import NUMERIC
from polycv.models.surface.layout import Layout

# Categories get slopes of their own only if each has this many more rows than slopes.
MIN_SPARE_ROWS = 3
# By default, products of categories are tried up to this many, beyond which they mostly cost time.
MAX_DEFAULT_CROSSED = 50


class SupportsColumns(Protocol):
    """A frame of any library."""

    @property
    def columns(self) -> Any: ...


Columnar: TypeAlias = Table | ArrayLike | Mapping[Any, Any] | Sequence[Any] | SupportsColumns
Interactions: TypeAlias = bool | Literal["auto"]
Linear: TypeAlias = str | int | Iterable[Hashable]


@attrs.frozen
class Feature:
    """One column, which runs from `low` to `high` on its axis, or else holds `categories`.

    `counts` has the number of fitted rows in each category. A column of numbers `has_inner_values`
    if some row lies between its ends.
    """

    name: str
    axis: Axis
    categories: tuple[str, ...] | None
    is_linear: bool
    low: float = 0.0
    high: float = 0.0
    counts: tuple[int, ...] = ()
    has_inner_values: bool = False

    def read(self, column: Column, unseen: Unseen, name: str | None = None) -> Floats:
        """Return later values of this column as the fit holds them, with NaN in the gaps."""
        name = name or f"column {self.name!r} of X"
        if self.categories is not None:
            return read_codes(column, self.categories, name, unseen)
        values = self.axis.encode(read_numbers(column, name))
        if (infinite := np.isinf(values)).any():
            raise InputError(f"{name} at row {infinite.argmax()} is infinite; pass finite values")
        return values


@attrs.frozen
class Features:
    """All the columns. If they `are_named` by the caller, later frames are matched by name.

    `interactions`, `sloped` and `crossed` are the form of the surface, as in `Layout`.
    """

    columns: tuple[Feature, ...]
    are_named: bool
    interactions: bool
    sloped: tuple[int, ...] = ()
    crossed: tuple[int, ...] = ()

    @property
    def layout(self) -> Layout:
        """The terms that they make. A column's first category is the baseline, and has none."""
        curved, flat = [], []
        for place, column in enumerate(self.columns):
            if column.categories is not None:
                flat += [(place, code) for code in range(1, len(column.categories))]
            elif column.is_linear:
                flat.append((place, NUMERIC))
            else:
                curved.append(place)
        return Layout(tuple(curved), tuple(flat), self.interactions, self.sloped, self.crossed)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def reference(self) -> Floats:
        """A row with the middle of each range, and each first category."""
        middles = [0 if c.categories else c.low / 2 + c.high / 2 for c in self.columns]
        return np.array(middles, dtype=np.float64)

    @property
    def shares(self) -> Floats:
        """For each variable that is a category, its share of the fitted rows, and otherwise 0."""
        if any(column.categories and not column.counts for column in self.columns):
            raise InputError("this surface was stored without its categories' sizes; fit it again")
        shares = (
            np.divide(c.counts[1:], sum(c.counts)) if c.categories else [0.0]
            for c in self.columns
            if c.categories or c.is_linear
        )
        return np.concatenate((np.zeros(len(self.layout.curved)), *shares))

    def read(self, table: Any, unseen: Unseen = "raise") -> tuple[Floats, Shape]:
        """Return rows as a dataset holds them, and the shape of an answer about them."""
        count = len(self.columns)
        names, columns = self._split(table)
        given = [] if names is None else list(map(str, names))
        if given and (self.are_named or set(self.names) <= set(given)):
            columns = [columns[_place_of(name, given)] for name in self.names]
        if len(columns) != count:
            raise InputError(f"X has {len(columns)} columns, but the surface was fitted to {count}")
        values = [f.read(column, unseen) for f, column in zip(self.columns, columns, strict=True)]
        full = {self.names[i]: values[i] for i in range(count) if not is_single(columns[i])}
        shape = (check_lengths(full),) if any(map(len, full.values())) else (0,) if full else ()
        return values[0] if self.is_single else np.array(np.broadcast_arrays(*values)), shape

    def _split(self, table: Any) -> tuple[Iterable[Hashable] | None, list[Column]]:
        """Return any names, and the columns. Flat values are one row, or else the only column."""
        if is_single(table):
            return None, [table]
        if not _is_flat(table):
            return split_columns(table)
        if len(self.columns) == 1:
            return None, split_columns(table)[1]
        return row_labels(table), list(table)

    @property
    def is_single(self) -> bool:
        """Whether there is just one column, with powers. Its x is flat, and so has an order."""
        return len(self.columns) == 1 and bool(self.layout.curved)

    def forms(self) -> list["Features"]:
        """Return the forms that these columns allow, from simple to complex."""
        count = len(self.layout.curved)
        sizes = [min(column.counts, default=0) for column in self.columns]
        sloped = tuple(place for place, size in enumerate(sizes) if size >= count + MIN_SPARE_ROWS)
        plain = [
            attrs.evolve(self, interactions=interactions, crossed=())
            for interactions in ([False, True] if count > 1 else [True])
        ]
        crossed = [self] if 0 < self.layout.crossed_count <= MAX_DEFAULT_CROSSED else []
        with_slopes = [attrs.evolve(form, sloped=sloped) for form in plain if sloped and count]
        return [*plain, *crossed, *with_slopes]


def _is_flat(table: Any) -> bool:
    if isinstance(table, Mapping) or field_names(table):
        return False
    return len(table.shape) == 1 if hasattr(table, "shape") else all(map(is_single, table))


def _place_of(name: str, names: Sequence[str]) -> int:
    if names.count(name) != 1:
        raise InputError(
            f"X has {names.count(name)} columns named {name!r}, and needs exactly one; its columns "
            f"are {reprlib.repr(list(names))}"
        )
    return names.index(name)


def read_surface(
    table: Any,
    y: object,
    sigma: object,
    missing: Missing,
    linear: Linear,
    interactions: Interactions,
    blank: Flags | None = None,
) -> tuple[Points, Features]:
    """Read the data of a surface."""
    has_products = interactions == "auto" or read_flag(interactions, 'interactions, if not "auto",')
    given, columns = split_columns(table)
    if not columns:
        raise InputError("X has no columns; pass at least one")
    names = [f"x{place}" for place in range(len(columns))] if given is None else [*map(str, given)]
    check_names(names)
    flat = _read_linear(linear, names)
    features, values = [], {}
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        where, axis = f"column {name!r} of X", Axis()
        if (categories := find_categories(column, where)) is None:
            values[where], axis = encode_x(read_numbers(column, where), False)
        else:
            values[where] = read_codes(column, categories, where)
        features.append(Feature(name, axis, categories, place in flat))

    count = check_lengths(values)
    is_mapping = isinstance(table, Mapping)
    labelled = dict(zip(values, table.values(), strict=True)) if is_mapping else {"X": table}
    index = shared_index(labelled | {"y": y, "sigma": sigma})
    values |= {"y": read_column(y, "y")} | read_sigma(sigma, count)
    values, kept = complete_rows(values, missing, blank)
    x = np.array(list(values.values())[: len(features)])
    fitted = tuple(map(_on_rows, features, x))
    crossed = _crossed(fitted) if has_products else ()
    described = Features(fitted, given is not None, has_products, crossed=crossed)
    data = Dataset(read_only(x[0] if described.is_single else x), values["y"], values.get("sigma"))
    return Points(data, Axis(), RowMap(count, kept, index), ("X", name_of(y) or "y")), described


def _crossed(columns: Sequence[Feature]) -> tuple[int, ...]:
    """Return the columns of categories that are multiplied together."""
    places = [
        p for p, column in enumerate(columns) if len(column.counts) > 1 and not column.is_linear
    ]
    return tuple(places) if len(places) > 1 else ()


def _on_rows(feature: Feature, values: Floats) -> Feature:
    """Add the range of the complete rows, and renumber their `values` if a category is gone."""
    if feature.categories is not None:
        present, values[:], counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(present) > max(len(values) / 2, 2):
            raise InputError(
                f"column {feature.name!r} of X has {len(present):,} categories in {len(values):,} "
                "rows; leave it out if it names the rows, or convert it to numbers or dates"
            )
        kept = tuple(feature.categories[int(code)] for code in present)
        feature = attrs.evolve(feature, categories=kept, counts=tuple(counts.tolist()))
    low, high = float(values.min()), float(values.max())
    has_inner_values = bool(((low < values) & (values < high)).any())
    return attrs.evolve(feature, low=low, high=high, has_inner_values=has_inner_values)


def _read_linear(linear: Linear, names: list[str]) -> set[int]:
    """Return the positions of the columns that are named, or else numbered, in `linear`."""
    keys = linear if isinstance(linear, Iterable) and not isinstance(linear, str) else [linear]
    return {find_column(key, names, "linear") for key in keys}


def find_column(key: object, names: Sequence[str], option: str) -> int:
    """Return the position of the column that an `option` names, or else numbers."""
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, int | np.integer) and -len(names) <= key < len(names):
        return int(key) % len(names)
    raise InputError(
        f"{option} names {key!r}, which is no column of X; those are {reprlib.repr(list(names))}"
    )
