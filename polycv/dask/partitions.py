"""Cutting Dask columns into matching partitions, and reading one partition at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import Terms
from polycv.errors import InputError, InputTypeError, PolycvError
from polycv.inputs.axis import Axis
from polycv.inputs.metadata import shared_index
from polycv.inputs.points import (
    EmptyError,
    Missing,
    Points,
    assemble,
    names_of,
    read_column,
    read_x,
    unequal,
)
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare

# A partition is read this many rows at a time, so that its size does not multiply memory.
SLAB = 1 << 17

# The caller's x, which may be a date, with y and sigma.
Row: TypeAlias = tuple[Any, float, float]


def cut_alike(x: Any, y: Any, sigma: Any) -> list[tuple[Any, ...]]:
    """Return the delayed (x, y, sigma) of each partition. A single sigma is repeated."""
    given = {"x": x, "y": y}
    if sigma is not None and getattr(sigma, "ndim", np.iterable(sigma)):
        given["sigma"] = sigma
    elif hasattr(sigma, "compute"):
        sigma = sigma.compute()
    columns = {name: _one_column(column, name) for name, column in given.items()}
    are_arrays = hasattr(x, "chunks")
    if any(hasattr(column, "chunks") != are_arrays for column in columns.values()):
        raise InputTypeError("pass all Dask arrays or all DataFrame columns, and not a mixture")
    x = columns["x"]
    for name, column in columns.items():
        if are_arrays and not np.isnan(column.shape[0] + x.shape[0]):
            if len(column) != len(x):
                raise unequal("x", len(x), name, len(column))
            columns[name] = column.rechunk(x.chunks)
        elif column.npartitions != x.npartitions:
            raise InputError(
                f"x has {x.npartitions} partitions, but {name} has {column.npartitions}; take them "
                "from one DataFrame, or make them arrays with known chunk sizes"
            )
    if not are_arrays:
        return [(*parts, sigma)[:3] for parts in _of_series(columns)]
    # Left unoptimised, the arrays share the tasks that they have in common.
    delayed = (column.to_delayed(optimize_graph=False) for column in columns.values())
    return [(*parts, sigma)[:3] for parts in zip(*delayed, strict=True)]


def names_in(x: Any, y: Any) -> tuple[str, str]:
    """Return the names of two Dask columns. The `name` of a Dask array is only a key."""
    return names_of(x._meta, y._meta)


def _one_column(column: Any, name: str) -> Any:
    if not (hasattr(type(column), "to_delayed") and hasattr(column, "npartitions")):
        raise InputTypeError(
            f"{name} must be a Dask array or DataFrame column, not a {type(column).__name__}; "
            "for data in memory, use polycv.select_degree"
        )
    if column.ndim == 1:
        return column
    if column.ndim != 2 or column.shape[1] != 1:
        raise InputError(f"{name} is not a single column; select one")
    return column[:, 0] if hasattr(column, "chunks") else column[column.columns[0]]


def _of_series(columns: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Join the columns in one frame. Dask could otherwise shuffle each into its own row order."""
    x, *others = columns.values()
    meta = [(name, column.dtype) for name, column in columns.items()]
    frame = x.map_partitions(
        _side_by_side, *others, meta=meta, align_dataframes=False, enforce_metadata=False
    )
    return [tuple(part[name] for name in columns) for part in frame.to_delayed()]


def _side_by_side(x: Any, *others: Any) -> Any:
    named = dict(zip(("y", "sigma"), others, strict=False))
    _check_lengths("a partition of x", x, named)
    shared_index({"x": x, **named})
    return x.to_frame(name="x").assign(**{name: column.array for name, column in named.items()})


def _check_lengths(where: str, x: Any, others: dict[str, Any]) -> None:
    for name, column in others.items():
        if np.ndim(column) and len(column) != len(x):
            raise unequal(where, len(x), f"that of {name}", len(column))


@attrs.frozen(eq=False)
class Survey:
    """The result of the first pass: partition lengths, the `count` of complete rows, and a sample.

    `rows` holds the candidate nodes of the basis, and the extremes of x, y and sigma. `faulty` is
    the first partition with bad input, whose row cannot be numbered until all lengths are known.
    """

    lengths: list[int]
    count: int
    rows: list[Row]
    faulty: int | None = None


@attrs.frozen
class Reader:
    """The options that every partition is read with. A partition is its columns (x, y, sigma).

    The `axis` is not known until the first pass has seen every x. `sigma_at` gives sigma at any x
    on its scale, and replaces the rows' own.
    """

    missing: Missing
    options: FitOptions
    terms: Terms
    degree: int
    weighted: bool
    axis: Axis | None = None
    sigma_at: Callable[[Floats], Floats] | None = None

    def first_look(self, number: int, columns: Sequence[Any]) -> Survey:
        """Survey a partition whose first row's number is not yet known."""
        try:
            return self.survey(0, columns)
        except PolycvError:
            return Survey([len(columns[0])], 0, [], faulty=number)

    def survey(self, start: int, columns: Sequence[Any]) -> Survey:
        """Survey the partition that begins at row `start`."""
        count = 0
        rows: list[Row] = []
        for first, slab in _slabs(start, columns):
            try:
                x, axis = read_x(slab[0], "x", self.options.needs_zero, axis=self.axis)
                y = read_column(slab[1], "y")
            except InputTypeError as error:
                raise InputTypeError(f"counting from row {first}, {error}") from None
            # Dates take their origin from every x, even in rows that are dropped.
            if not np.isnan(x).all():
                rows += [(end, np.nan, 1.0) for end in _take(slab[0], _extremes(x))]
            with suppress(EmptyError):
                points = assemble(x, y, axis, slab, self.missing, None, first)
                try:
                    data, _ = prepare(points, self.options)
                except InputError as error:
                    raise InputError(f"counting from row {first}, {error}") from None
                count += len(points.data)
                rows += self._representatives(points, data, slab[0])
        return Survey([len(columns[0])], count, rows)

    def merge(self, parts: Sequence[Survey]) -> Survey:
        """Return the survey of the parts' rows taken together."""
        rows = [row for part in parts for row in part.rows]
        return Survey(
            [length for part in parts for length in part.lengths],
            sum(part.count for part in parts),
            attrs.evolve(self, missing="drop").survey(0, self.columns(rows)).rows,
            next((part.faulty for part in parts if part.faulty is not None), None),
        )

    def columns(self, rows: Sequence[Row]) -> tuple[Any, Any, Any]:
        """Return a survey's rows as a partition."""
        x, y, sigma = ([row[i] for row in rows] for i in range(3))
        return x, y, sigma if self.weighted else None

    def read(self, start: int, columns: Sequence[Any]) -> Iterator[tuple[int, Points]]:
        """Yield each slab's first row number and its complete rows on their scales, if any."""
        for first, points in self._complete_rows(start, columns):
            data, _ = prepare(points, self.options)
            if self.sigma_at is not None:
                data = Dataset(data.x, data.y, self.sigma_at(data.x))
            yield first, attrs.evolve(points, data=data)

    def fetch(self, start: int, columns: Sequence[Any]) -> Floats:
        """Return the unscaled x, y and sigma of a partition, with NaN in incomplete rows."""
        fetched = np.full((3, len(columns[0])), np.nan)
        for first, points in self._complete_rows(start, columns):
            data = points.data
            sigma = np.ones(len(data)) if data.sigma is None else data.sigma
            rows = first - start + points.rows.numbers(np.arange(len(data)))
            fetched[:, rows] = data.x, data.y[0], sigma
        return fetched

    def _complete_rows(self, start: int, columns: Sequence[Any]) -> Iterator[tuple[int, Points]]:
        for first, slab in _slabs(start, columns):
            x, axis = read_x(slab[0], "x", axis=self.axis)
            y = read_column(slab[1], "y")
            with suppress(EmptyError):
                yield first, assemble(x, y, axis, slab, "drop", None, first)

    @np.errstate(all="ignore")
    def _representatives(self, points: Points, data: Dataset, x: Any) -> list[Row]:
        """Pick a survey's rows by the scaled `data`, and return their unscaled values."""
        columns = [data.x, data.y[0]]
        if data.sigma is not None:
            columns = [data.x, data.y[0] * (data.sigma.min() / data.sigma), data.sigma]
        nodes = self.terms.shortlist(data, np.arange(len(data)), self.degree)
        picks = np.union1d(nodes, [_extremes(column) for column in columns])
        _, [y], sigma = points.data.at(picks)
        sigma = np.ones(len(picks)) if sigma is None else sigma
        return list(zip(_take(x, points.rows.numbers(picks)), y, sigma, strict=True))


def _slabs(start: int, columns: Sequence[Any]) -> Iterator[tuple[int, tuple[Any, Any, Any]]]:
    x, y, sigma = columns
    _check_lengths(f"the partition of x from row {start}", x, {"y": y, "sigma": sigma})
    for block in blocks(len(x), SLAB):
        x, y, sigma = (getattr(c, "iloc", c)[block] if np.ndim(c) else c for c in columns)
        yield start + block.start, (x, y, sigma)


def _extremes(values: Floats) -> Indexes:
    """Return where the lowest and the highest value are, passing over NaN."""
    return np.array([(values == end.reduce(values)).argmax() for end in (np.fmin, np.fmax)])


def _take(column: Any, rows: Indexes) -> list[Any]:
    """Return the caller's own values, since each partition's floats may have another origin."""
    return [getattr(column, "iloc", column)[row] for row in rows]
