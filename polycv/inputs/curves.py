"""A caller's formula, with its parameters found from its signature, and its data."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from operator import length_hint
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from polycv.core.arrays import Flags, Floats
from polycv.core.record import read_only
from polycv.errors import InputError
from polycv.inputs.arrays import Numbers, read_array
from polycv.inputs.axis import Axis
from polycv.inputs.metadata import column_names, shared_index
from polycv.inputs.options import read_integer
from polycv.inputs.points import Missing, Points, assemble, read_column, read_x
from polycv.inputs.ranges import (
    GRID_LIMIT,
    Range,
    Ranges,
    check_callable,
    read_bounds,
    read_grid,
    read_point,
    read_ranges,
)
from polycv.nonlinear.fit import CurveSpec
from polycv.nonlinear.formula import Formula, Sample
from polycv.search.grid import Grid, Span

Start: TypeAlias = Numbers | ArrayLike | Mapping[str, SupportsFloat]
NamedRanges: TypeAlias = Ranges | Mapping[str, Range]
Precision: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# By default the grid has about this many points, and at least three to a parameter.
GRID_POINTS = 4096
# With more ranges than this, even three values each are too many, and only the middle is tried.
MOST_SWEPT = 10
# A positive range whose ends differ by this factor is swept in logarithms.
DECADES = 1000


@attrs.frozen(init=False)
class Curve:
    """A formula `f(x, a, b, ...)` for `compare`, with `fit_curve`'s options for finding it."""

    spec: CurveSpec

    def __init__(
        self,
        f: Callable[..., Any],
        *,
        start: Start | None = None,
        ranges: NamedRanges | None = None,
        precision: Precision | None = None,
        max_evaluations: SupportsIndex | None = None,
    ) -> None:
        self.__attrs_init__(read_spec(f, start, ranges, precision, max_evaluations))


def read_spec(f: Any, start: Any, ranges: Any, precision: object, limit: object) -> CurveSpec:
    """Check how a formula is to be fitted."""
    check_callable(f)
    if start is None and ranges is None:
        raise InputError("say where to search: pass start, ranges or both")
    formula = _read_formula(f, start, ranges)
    names = formula.names
    if isinstance(ranges, Mapping):
        ranges = [ranges.get(name, (None, None)) for name in names]
    if start is None:
        point, bounds = None, read_ranges(ranges, "ranges", names)
    else:
        point = read_point(_listed(start, names) if _keys(start) else start, "start")
        bounds = read_bounds(ranges, point, "ranges", names)
    if len(bounds) != len(names):
        raise InputError(
            f"f has the parameters {', '.join(names)}, but {len(bounds)} were given; pass one "
            "start or range for each"
        )
    grid = _read_sweep(bounds, point, precision, names)
    least = 1 if grid is None else grid.size + 1
    most = None if limit is None else read_integer(limit, "max_evaluations", least)
    return CurveSpec(formula, point, bounds, grid, most)


def _keys(values: Any) -> list[str]:
    """Return the names in a mapping or a pandas Series, or none if `values` go by position."""
    keys = list(values.keys()) if hasattr(values, "keys") else []
    return keys if all(isinstance(key, str) for key in keys) else []


def _listed(start: Any, names: Sequence[str]) -> list[Any]:
    if lacking := [name for name in names if name not in start]:
        raise InputError(f"start lacks {', '.join(lacking)}; give every parameter a value")
    return [start[name] for name in names]


def _read_formula(f: Callable[..., Any], *given: Any) -> Formula:
    """Fit the parameters after x that have no default, and as many others as are `given`."""
    named = list(dict.fromkeys(key for values in given for key in _keys(values)))
    count = max(length_hint(values, 1) for values in given if values is not None)
    plain_f = f.pyfunc if isinstance(f, np.vectorize) else f
    parameters = list(inspect.signature(plain_f).parameters.values())
    plain = {p.name: p for p in parameters[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    positional = [name for name, p in plain.items() if p.kind != p.KEYWORD_ONLY]
    unknown = [name for name in named if name not in plain]
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        names = positional + (unknown or [f"p{i}" for i in range(len(positional), count)])
        return Formula(f, tuple(names))
    if unknown:
        raise InputError(f"f has no parameter {unknown[0]!r}; after x it takes {', '.join(plain)}")
    optional = [name for name, p in plain.items() if p.default is not p.empty and name not in named]
    fixed = optional[max(count - len(plain) + len(optional), 0) :]
    if not (names := [name for name in plain if name not in fixed]):
        raise InputError("f has no parameters to fit; write it as f(x, a, b, ...)")
    leading = sum(a == b for a, b in zip(names, positional, strict=False))
    return Formula(f, tuple(names), len(names) - leading)


def _read_sweep(
    bounds: Floats, start: Floats | None, precision: object, names: Sequence[str]
) -> Grid | None:
    """Sweep the parameters with finite ranges, and hold the others at their start."""
    finite = bounds[:, 1] - bounds[:, 0] < math.inf
    if start is None and not finite.all():
        raise InputError(
            f"{names[int(finite.argmin())]} needs a finite range, or pass start as well"
        )
    swept = bounds[finite]
    if precision is None and len(swept) > MOST_SWEPT:
        middles = (Span(middle, middle, 1) for middle in swept.mean(axis=1))
        return Grid(tuple(middles)) if start is None else None
    if not finite.any():
        if precision is not None:
            raise InputError("precision is for sweeping finite ranges, but there are none")
        return None
    count = max(3, round(GRID_POINTS ** (1 / len(swept)))) if precision is None else precision
    log = [0 < low * DECADES <= high for low, high in swept.tolist()]
    spans = list(read_grid(swept, count, log, GRID_LIMIT).spans)
    if start is not None:
        for i in np.flatnonzero(~finite):
            spans.insert(i, Span(start[i], start[i], 1))
    return Grid(tuple(spans))


def read_sample(
    x: object, y: object, sigma: object, missing: Missing, blank: Flags | None = None
) -> tuple[Points, Sample]:
    """Read the data of a formula. Several columns of x keep the layout that the caller gave."""
    raw, targets = read_array(x, "x"), read_column(y, "y")
    shape = raw.values.shape
    axis = int(len(shape) == 2 and shape[0] != len(targets) and shape[1] == len(targets))
    if len(shape) == 2 and shape[1 - axis] and (axis or shape[1] > 1):
        values, scale = np.moveaxis(raw.floats(), axis, 1), Axis()
    else:
        # An origin would change what the parameters mean, so numbers get none.
        values, scale = read_x(x, "x", through_origin=raw.kind == "numbers")
    if axis and isinstance(x, list | tuple):
        shared_index({**{f"x[{i}]": column for i, column in enumerate(x)}, "y": y, "sigma": sigma})
    columns, points = assemble(values, targets, scale, (x, y, sigma), missing, blank)
    laid_out = columns if len(shape) == 1 else np.moveaxis(np.atleast_2d(columns), 1, axis)
    return points, Sample(points.data, read_only(laid_out), axis, column_names(x))
