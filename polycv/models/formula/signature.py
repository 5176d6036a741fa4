"""A caller's model, as a function or as text, and the names of its parameters."""

import operator
import re
import reprlib
from collections.abc import Callable, Hashable, Sequence
from inspect import Parameter, signature
from itertools import takewhile
from typing import Any

import numpy as np

from polycv.errors import InputError, InputTypeError
from polycv.inputs.options import check_choice
from polycv.inputs.ranges import keys_of
from polycv.models.formula.formula import Formula
from polycv.models.formula.grammar import standard
from polycv.models.formula.library import FORMULAS
from polycv.models.formula.text import parse


def read_formula(
    f: Any, start: Any = None, ranges: Any = None, columns: Sequence[Hashable] = ()
) -> Formula:
    """Return the model, with the parameters that are to be fitted. x has these `columns`."""
    named = list(dict.fromkeys((*keys_of(start), *keys_of(ranges))))
    if isinstance(f, str):
        is_one_word = re.fullmatch(r"[\w-]{1,40}", f)
        if is_one_word and not {"x", "X", "t", *columns}.intersection(f.split("-")):
            check_choice(f, "f, unless it is a formula in x,", FORMULAS)
        expression = parse(FORMULAS.get(f, f), tuple(named), tuple(columns))
        return Formula(expression, expression.names)
    if not callable(f):
        raise InputTypeError(f"f must be a function or a formula as text, not {reprlib.repr(f)}")
    count = max(
        0 if values is None else operator.length_hint(values, 1) for values in (start, ranges)
    )
    return _read_signature(f, named, count)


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


def _parameters(f: Callable[..., Any]) -> list[Parameter]:
    return list(signature(f.pyfunc if isinstance(f, np.vectorize) else f).parameters.values())


def _read_signature(f: Callable[..., Any], named: list[str], count: int) -> Formula:
    """Fit the parameters after x that have no default, those `named`, and others up to `count`."""
    everything = _parameters(f)
    single = [p for p in everything[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    positional = [p.name for p in single if p.kind != p.KEYWORD_ONLY]
    if any(p.kind == p.VAR_POSITIONAL for p in everything):
        return Formula(f, _with_starred(positional, named, count))
    named = own_names(named, [p.name for p in single])
    if not (names := _fitted_names(single, named, count)):
        remedy = "write it as f(x, a, b, ...)"
        if held := held_defaults(f):
            remedy = f"its defaults hold {held}, so name those to fit in start or ranges"
        raise InputError(f"f has no parameters to fit; {remedy}")
    # After the first parameter that is left at its default, the others must go by name.
    leading = sum(1 for _ in takewhile(names.__contains__, positional))
    return Formula(f, names, len(names) - leading)


def _with_starred(positional: list[str], named: list[str], count: int) -> tuple[str, ...]:
    if not count:
        raise InputError("f takes *args, so its parameters cannot be counted; pass start or ranges")
    extra = [name for name in named if name not in positional]
    return *positional, *(extra or (f"p{i}" for i in range(len(positional), count)))


def _fitted_names(parameters: list[Parameter], named: list[str], count: int) -> tuple[str, ...]:
    optional = [p.name for p in parameters if p.default is not p.empty and p.name not in named]
    required = len(parameters) - len(optional)
    left_alone = optional[max(count - required, 0) :]
    return tuple(p.name for p in parameters if p.name not in left_alone)
