"""A formula as text, typed or ready-made: which names are variables, and which parameters."""

import re
import reprlib
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache

from polycv.core.arithmetic import Node, fold_constants
from polycv.errors import InputError
from polycv.models.formula.ambiguity import (
    refuse_lines,
    refuse_other_meanings,
    refuse_slips,
    refuse_unclear_names,
)
from polycv.models.formula.formula import Expression
from polycv.models.formula.grammar import MAX_LENGTH, NAME, Parser, function_named, standard
from polycv.models.formula.ready.library import STABLE_STEPS

# `y =`, `y ~`, a bare `=`, `f(t) =`, or MATLAB's `@(t)`. The quantifiers never backtrack.
LEFT_SIDE = re.compile(
    rf"\s*+(?:(?P<name>[\w.]*+)\s*+(?:\(\s*+(?P<variable>{NAME})\s*+\)\s*+)?[=~]\s*+)?"
    rf"(?:@\(\s*+(?P<argument>{NAME})\s*+\)\s*+)?"
)


@lru_cache  # reading takes a fifth of a short fit's time, and loops fit one formula many times
def parse(text: str, named: tuple[str, ...] = (), columns: tuple[Hashable, ...] = ()) -> Expression:
    """Read a formula. Its parameters are the names that are not variables, in order of appearance.

    The caller has `named` some of them, and x has these `columns`.
    """
    left = _left_side(text)
    parser = Parser(text, left.end(), named)
    refuse_lines(parser)
    if left["variable"] and function_named(left["name"]):
        parser.refuse(left.start("name"), "the left side must be y itself; y_scale transforms it")
    variables = _find_variables(parser, left["variable"] or left["argument"], columns)
    tree = parser.read(variables)
    if not variables:
        refuse_unclear_names(parser, ("x", "t"))  # as in y = mx + b
        raise InputError(
            f"the formula {reprlib.repr(text)} has no {left['variable'] or 'x'}; call its variable "
            'x, or name it on the left, as in "f(s) = a * s"'
        )
    variables = tuple(parser.names.pop(standard(variable)).text for variable in variables)
    if not parser.names:
        raise InputError(f"the formula {reprlib.repr(text)} has no parameters to fit")
    refuse_other_meanings(parser, left[0], variables)
    refuse_slips(parser, left["name"] or "", variables)
    return _expression(parser, variables, tree)


def parse_stored(text: str, variables: tuple[str, ...], names: Collection[str]) -> Expression:
    """Read a formula whose names all have known roles, so that nothing in it is ambiguous."""
    parser = Parser(text, _left_side(text).end(), (*variables, *names))
    return _expression(parser, variables, parser.read(None))


def _expression(parser: Parser, variables: tuple[str, ...], tree: Node) -> Expression:
    names = tuple(token.text for token in parser.names.values() if token.text not in variables)
    steps = _stable_steps(parser.text) or (("y", tree),)
    right_side = parser.text[parser.tokens[0].place :].strip()
    return Expression(parser.text, right_side, variables, names, steps)


def _stable_steps(text: str) -> tuple[tuple[str, Node], ...]:
    """Return the steps that evaluate a ready-made formula stably, if it needs any."""
    stable = STABLE_STEPS.get(text, {})
    return tuple((name, fold_constants(Parser(step).read(None))) for name, step in stable.items())


def _left_side(text: str) -> re.Match[str]:
    match = LEFT_SIDE.match(text, endpos=MAX_LENGTH)
    assert match is not None  # every part is optional
    return match


def _find_variables(
    parser: Parser, on_left: str | None, columns: Sequence[Hashable]
) -> tuple[str, ...]:
    """Return the columns that the text names if x has several, and else its one variable."""
    present = {standard(token.text) for token in parser.tokens if token.kind == "name"}
    own = [name for name in columns if isinstance(name, str) and standard(name) in present]
    if len(columns) > 1:
        if not own or ("x" in present and "x" not in (*own, *parser.declared)):
            raise InputError(
                f"x has the columns {reprlib.repr(list(columns))}, so the formula must use those "
                "names in place of x; or pass one column"
            )
        return tuple(dict.fromkeys(own))
    choices = [on_left] if on_left else ["x", "X", *own, "t"]
    return next(((name,) for name in choices if standard(name) in present), ())
