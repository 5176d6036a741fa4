"""Dask arrays or DataFrame columns, as partitions whose rows belong together."""

from typing import Any

import numpy as np

from polycv.errors import InputError, InputTypeError
from polycv.inputs.metadata import shared_index
from polycv.inputs.points import unequal


def cut_alike(x: Any, y: Any, sigma: Any) -> list[tuple[Any, ...]]:
    """Return the delayed (x, y, sigma) of each partition. A single sigma is repeated."""
    given = {"x": x, "y": y}
    if sigma is not None and getattr(sigma, "ndim", np.iterable(sigma)):
        given["sigma"] = sigma
    elif hasattr(sigma, "compute"):
        sigma = sigma.compute()
    columns = {name: _one_column(column, name) for name, column in given.items()}
    if len(kinds := {hasattr(column, "chunks") for column in columns.values()}) > 1:
        raise InputTypeError("pass all Dask arrays or all DataFrame columns, and not a mixture")
    partitions = _of_arrays(columns) if kinds.pop() else _of_series(columns)
    return [(*parts, sigma)[:3] for parts in partitions]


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


def _of_arrays(columns: dict[str, Any]) -> list[tuple[Any, ...]]:
    x = columns["x"]
    for name, column in columns.items():
        if not np.isnan(column.shape[0] + x.shape[0]):
            if len(column) != len(x):
                raise unequal("x", len(x), name, len(column))
            columns[name] = column.rechunk(x.chunks)
    _check_counts(columns)
    # Left unoptimised, the arrays share the tasks that they have in common.
    delayed = (column.to_delayed(optimize_graph=False) for column in columns.values())
    return list(zip(*delayed, strict=True))


def _of_series(columns: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Join the columns in one frame. Dask could otherwise shuffle each into its own row order."""
    _check_counts(columns)
    x, *others = columns.values()
    meta = [(name, column.dtype) for name, column in columns.items()]
    frame = x.map_partitions(
        _side_by_side, *others, meta=meta, align_dataframes=False, enforce_metadata=False
    )
    return [tuple(part[name] for name in columns) for part in frame.to_delayed()]


def _side_by_side(x: Any, *others: Any) -> Any:
    named = dict(zip(("y", "sigma"), others, strict=False))
    for name, column in named.items():
        if len(column) != len(x):
            raise unequal("a partition of x", len(x), f"that of {name}", len(column))
    shared_index({"x": x, **named})
    return x.to_frame(name="x").assign(**{name: column.array for name, column in named.items()})


def _check_counts(columns: dict[str, Any]) -> None:
    for name, column in columns.items():
        if column.npartitions != (count := columns["x"].npartitions):
            raise InputError(
                f"x has {count} partitions, but {name} has {column.npartitions}; take them from "
                "one DataFrame, or make them arrays with known chunk sizes"
            )
