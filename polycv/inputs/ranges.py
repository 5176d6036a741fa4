"""Where to search: starting points, ranges, bounds and grids."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat, TypeAlias

import numpy as np

from polycv.core.arrays import Floats
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import SupportsArray, read_array
from polycv.inputs.options import read_flag, read_integer
from polycv.inputs.queries import open_ends, read_query
from polycv.search.grid import Grid, Span

Range: TypeAlias = Sequence[SupportsFloat | None]
Ranges: TypeAlias = Sequence[Range] | SupportsArray

GRID_LIMIT = 100_000_000


def check_callable(f: object) -> None:
    """Refuse an `f` that is not a function."""
    if not callable(f):
        raise InputTypeError(f"f must be a function, not {reprlib.repr(f)}")


def keys_of(values: Any) -> list[str]:
    """Return the names in a mapping or a pandas Series, or none if `values` go by position."""
    keys = list(values.keys()) if hasattr(values, "keys") else []
    return keys if all(isinstance(key, str) for key in keys) else []


def by_position(values: Any, names: Sequence[str], default: object = None) -> Any:
    """Return `values` in the order of `names`, if they go by name."""
    if unknown := [key for key in keys_of(values) if key not in names]:
        raise InputError(f"no parameter is named {unknown[0]!r}; the names are {list(names)}")
    return [values.get(name, default) for name in names] if keys_of(values) else values


def read_point(point: object, name: str) -> Floats:
    """Return one finite number for each parameter."""
    values, shape = read_query(point, name)
    if len(shape) > 1 or not len(values):
        raise InputError(f"{name} has shape {shape}; pass one number for each parameter")
    return values.copy()


def read_ranges(ranges: object, name: str, names: Sequence[str] | None = None) -> Floats:
    """Return a row (low, high) for each parameter. None is an open end, and (a, a) holds it."""
    raw = read_array(ranges, name)
    ends = raw.floats()
    if ends.ndim != 2 or ends.shape[1] != 2 or not len(ends):
        raise InputError(
            f"{name} must list a (low, high) pair for each parameter, such as [(0, 1)], "
            f"not {reprlib.repr(ranges)}"
        )
    if np.ma.is_masked(raw.values):
        ends = open_ends(ends, ranges)
    for i, (low, high) in enumerate(ends.tolist()):
        if not (low < high or (low == high and math.isfinite(low))):
            problem = "is reversed" if low > high else "is empty" if low == high else "holds NaN"
            raise InputError(
                f"{name} for {_label(i, names)}, ({low:g}, {high:g}), {problem}; "
                "pass (low, high) with low below high"
            )
    return ends


def read_bounds(bounds: object, start: Floats, names: Sequence[str]) -> Floats:
    """Return bounds that hold `start`."""
    if bounds is None:
        return np.full((len(start), 2), (-np.inf, np.inf))
    ends = read_ranges(bounds, "bounds", names)
    if len(ends) != len(start):
        raise InputError(f"start has {len(start)} parameters, but bounds has {len(ends)}")
    check_within(start, ends, "bounds", names)
    return ends


def check_within(start: Floats, ends: Floats, name: str, names: Sequence[str] | None) -> None:
    """Refuse a start that lies outside its bounds."""
    for i, (value, (low, high)) in enumerate(zip(start.tolist(), ends.tolist(), strict=True)):
        if not low <= value <= high:
            raise InputError(
                f"start for {_label(i, names)} is {value:g}, outside its {name} "
                f"({low:g}, {high:g}); start inside them"
            )


def read_steps(step: object, start: Floats, bounds: Floats) -> Floats:
    """Return the first simplex's step along each axis."""
    steps = np.array(_each(read_point(step, "step").squeeze().tolist(), len(start), "step"))
    if ((start + steps).clip(*bounds.T) == start)[bounds[:, 0] < bounds[:, 1]].any():
        raise InputError("each step must move its parameter from the start, and into its bounds")
    return steps


def read_grid(ranges: Floats, precision: object, log: object, limit: object) -> Grid:
    """Return the grid over `ranges`, unless it has more than `limit` points."""
    spans = []
    counts, logs = _each(precision, len(ranges), "precision"), _each(log, len(ranges), "log")
    for i, ((low, high), count, flag) in enumerate(zip(ranges.tolist(), counts, logs, strict=True)):
        if high - low == math.inf:
            raise InputError(f"the range of parameter {i} must be finite, not ({low:g}, {high:g})")
        if read_flag(flag, "log") and low <= 0:
            raise InputError(
                f"a log-spaced range must be positive, but parameter {i} starts at {low:g}"
            )
        values = read_integer(count, "precision", 2 if low < high else 1)
        spans.append(Span(low, high, values if low < high else 1, bool(flag)))
    grid, most = Grid(tuple(spans)), read_integer(limit, "limit", 1, 2**62)
    if grid.size > most:
        size = f"{grid.size:,}" if grid.size < 10**30 else f"about 1e{math.log10(grid.size):.0f}"
        raise InputError(
            f"the grid has {size} points, more than the limit of {most:,}; lower the precision, "
            "or use grid_search with a higher limit"
        )
    return grid


def _each(value: object, count: int, name: str) -> list[Any]:
    """Return one value for each parameter, from one for all or a list."""
    if not np.iterable(value) or isinstance(value, str | Mapping):
        return [value] * count
    if len(values := list(value)) != count:
        raise InputError(f"{name} has {len(values)} entries; pass one, or a list of {count}")
    return values


def _label(i: int, names: Sequence[str] | None) -> str:
    return names[i] if names and i < len(names) else f"parameter {i}"
