"""A caller's formula, with its parameters found from its signature, and where to look for them."""

import math
import operator
import re
import reprlib
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from inspect import Parameter, signature
from itertools import takewhile
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polycv.core.arrays import Floats
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import Numbers
from polycv.inputs.dataframes import column_names
from polycv.inputs.metadata import name_of
from polycv.inputs.options import check_choice, read_integer
from polycv.inputs.ranges import (
    GRID_LIMIT,
    Range,
    Ranges,
    check_within,
    keys_of,
    read_grid,
    read_point,
    read_ranges,
)
from polycv.models.formula.formula import Formula
from polycv.models.formula.grammar import standard
from polycv.models.formula.ready.library import BY_TEXT, FORMULAS
from polycv.models.formula.search.guesses import LOG_RANGE_RATIO
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.text import parse
from polycv.search.grid import Grid, Span

Start: TypeAlias = Numbers | ArrayLike | Mapping[str, SupportsFloat]
NamedRanges: TypeAlias = Ranges | Mapping[str, Range]
Precision: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# The size of the default grid, which has at least three values for each parameter.
GRID_POINTS = 4096
# No default grid is made for more ranges than this: it would have over 3^10 points.
MAX_GRID_RANGES = 10


def read_formula(
    f: Any, start: Any = None, ranges: Any = None, columns: Sequence[Hashable] = ()
) -> Formula:
    """Return the model, with the parameters that are to be fitted. x has these `columns`."""
    named = list(dict.fromkeys((*keys_of(start), *keys_of(ranges))))
    if isinstance(f, str):
        if re.fullmatch(r"[\w-]{1,40}", f) and not {"x", "X", "t", *columns} & set(f.split("-")):
            check_choice(f := f.lower(), "the name of a ready-made formula", FORMULAS)
        expression = parse(FORMULAS.get(f, f), tuple(named), tuple(columns))
        return Formula(expression, expression.names)
    if not callable(f):
        raise InputTypeError(f"f must be a function or a formula as text, not {reprlib.repr(f)}")
    counts = (operator.length_hint(given, 1) for given in (start, ranges) if given is not None)
    return _read_signature(f, named, max(counts, default=0))


def own_names(keys: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return `keys` as the parameters' `names` spell them. Python turns a micro sign into mu."""
    spellings = {standard(name): name for name in names}
    if unknown := [key for key in keys if standard(key) not in spellings]:
        raise InputError(f"f has no parameter {unknown[0]!r}; after x it takes {', '.join(names)}")
    return [spellings[standard(key)] for key in keys]


def held_defaults(f: Callable[..., Any], fitted: Sequence[str] = ()) -> str:
    """List the parameters of a function that stay at their default values."""
    held = [p for p in _parameters(f)[1:] if p.default is not p.empty and p.name not in fitted]
    return ", ".join(f"{p.name} = {reprlib.repr(p.default)}" for p in held)


def parameters_of(f: Callable[..., Any]) -> list[Parameter]:
    """Return a function's parameters, without needing the names in its annotations to exist."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return list(signature(f, annotation_format=Format.FORWARDREF).parameters.values())
    return list(signature(f).parameters.values())


def _parameters(f: Callable[..., Any]) -> list[Parameter]:
    return parameters_of(f.pyfunc if isinstance(f, np.vectorize) else f)


def _read_signature(f: Callable[..., Any], named: list[str], count: int) -> Formula:
    """Fit the parameters after x that have no default, those `named`, and others up to `count`."""
    everything = _parameters(f)
    single = [p for p in everything[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    positional = [p.name for p in single if p.kind != p.KEYWORD_ONLY]
    if any(p.kind == p.VAR_POSITIONAL for p in everything):
        if not count:
            raise InputError(
                "f takes *args, so its parameters cannot be counted; pass start or ranges"
            )
        extra = [name for name in named if name not in positional]
        numbered = [f"p{i}" for i in range(len(positional), count)]
        return Formula(f, (*positional, *(extra or numbered)))
    named = own_names(named, [p.name for p in single])
    optional = [p.name for p in single if p.default is not p.empty and p.name not in named]
    required = len(single) - len(optional)
    left_alone = optional[max(count - required, 0) :]
    if not (names := tuple(p.name for p in single if p.name not in left_alone)):
        remedy = "write it as f(x, a, b, ...)"
        if held := held_defaults(f):
            remedy = f"its defaults hold {held}, so name those to fit in start or ranges"
        raise InputError(f"f has no parameters to fit; {remedy}")
    # After the first parameter that is left at its default, the others must go by name.
    leading = sum(1 for _ in takewhile(names.__contains__, positional))
    return Formula(f, names, len(names) - leading)


def read_spec(x: object, f: Any, start: Any, ranges: Any, precision: Any, limit: Any) -> CurveSpec:
    """Check how a formula is to be fitted to `x`."""
    formula = read_formula(f, start, ranges, column_names(x) or (name_of(x),))
    names = formula.names
    usual = _usual_ranges(formula)
    bounds = np.array(list(usual.values()))
    point = None
    if ranges is not None:
        bounds = read_ranges(_in_order(ranges, names, usual), "ranges", names)
    if start is not None:
        held = {name: low for name, (low, high) in zip(names, bounds, strict=False) if low == high}
        point = read_point(_in_order(start, names, held), "start")
    for given in (bounds, point):
        if given is not None and len(given) != len(names):
            raise InputError(
                f"f has the parameters {', '.join(names)}, but {len(given)} were given; pass one "
                "start or range for each"
            )
    if point is not None:
        check_within(point, bounds, "ranges", names)
    most = None if limit is None else read_integer(limit, "max_evaluations", 1)
    grid = None if ranges is None and precision is None else _read_grid(bounds, point, precision)
    return CurveSpec(formula, point, bounds, grid, most)


def _usual_ranges(formula: Formula) -> dict[str, tuple[float, float]]:
    """Return each parameter's default range. Only ready-made formulas have any limits."""
    not_negative = BY_TEXT[formula.text].not_negative if formula.text in BY_TEXT else ()
    return {name: (0.0 if name in not_negative else -math.inf, math.inf) for name in formula.names}


def _in_order(given: Any, names: Sequence[str], defaults: dict[str, Any]) -> Any:
    """Return a start or ranges by position, with `defaults` for the names that they leave out."""
    if not (isinstance(given, Mapping) or keys_of(given)):
        return given
    given = dict(given)
    values = defaults | dict(zip(own_names([*map(str, given)], names), given.values(), strict=True))
    if lacking := [name for name in names if name not in values]:
        raise InputError(f"start lacks {', '.join(lacking)}; give every parameter a value")
    return [values[name] for name in names]


def _read_grid(bounds: Floats, start: Floats | None, precision: object) -> Grid | None:
    """Return a grid over the free parameters' finite ranges, with the others at their start."""
    is_free = bounds[:, 0] < bounds[:, 1]
    bounds = bounds[is_free]
    finite = bounds[:, 1] - bounds[:, 0] < math.inf
    is_possible = finite.any() and (start is not None or finite.all())
    if precision is not None and not is_possible:
        raise InputError("precision is for a grid, which needs a finite range or a start for each")
    swept = bounds[finite]
    if not is_possible or (precision is None and len(swept) > MAX_GRID_RANGES):
        return None
    count = max(3, round(GRID_POINTS ** (1 / len(swept)))) if precision is None else precision
    log = [0 < low * LOG_RANGE_RATIO <= high for low, high in swept.tolist()]
    spans = list(read_grid(swept, count, log, GRID_LIMIT).spans)
    if start is not None:
        for i in np.flatnonzero(~finite):
            spans.insert(i, Span(start[is_free][i], start[is_free][i], 1))
    return Grid(tuple(spans))
