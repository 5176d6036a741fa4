"""Formulas written as text. They are parsed into a tree of arithmetic, and are never executed."""

import ast
import math
import re
import reprlib
import sys
import warnings
from functools import partial
from typing import Any, NoReturn

import attrs
import numpy as np

from polycv.core.arithmetic import FUNCTIONS, Node, Operation, evaluate
from polycv.core.arrays import Floats
from polycv.errors import InputError

# Longer text than this is refused before it is parsed.
MAX_LENGTH = 2000
# So is a formula whose operations nest more deeply than this. A sum nests once for each term.
MAX_DEPTH = 100

ALIASES = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


@attrs.frozen
class Expression:
    """A parsed formula, which is a function `f(x, *parameters)`."""

    text: str
    names: tuple[str, ...] = attrs.field(eq=False)
    tree: Node = attrs.field(eq=False)

    def __call__(self, x: Floats, *parameters: float) -> Any:
        return evaluate(self.tree, dict(zip(self.names, parameters, strict=True), x=x))


def parse(text: str) -> Expression:
    """Read a formula in `x`. Its other names are parameters, in order of appearance."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    reader = _Reader(text)
    tree = reader.read(reader.parse(), depth=0)
    if not reader.has_x:
        raise InputError(f"the formula {reprlib.repr(text)} has no x; call its variable x")
    if not reader.names:
        raise InputError(f"the formula {reprlib.repr(text)} has no parameters to fit")
    return Expression(text, tuple(reader.names), tree)


class _Reader:
    """Turns Python's syntax tree into nodes, and refuses all that is not arithmetic."""

    def __init__(self, text: str) -> None:
        self.text, self.has_x = text, False
        self.names: dict[str, None] = {}
        # Python must see ** for ^, so each of its characters remembers its place in the text.
        start = len(re.match(r"\s*(y\s*=\s*)?", text)[0])  # type: ignore[index]
        spelled = [
            (place, "**" if letter == "^" else " " if letter.isspace() else letter)
            for place, letter in enumerate(text[start:], start)
        ]
        self.source = "".join(letters for _, letters in spelled)
        self.places = [place for place, letters in spelled for _ in letters] + [len(text)]
        # e is Euler's number only if it is never anything but the base of a power.
        self.has_euler = not re.search(r"(?<![\w.])e\b(?!\s*\*\*)", self.source)

    def parse(self) -> ast.expr:
        if odd := re.search(r"[^\w .,+\-*/()]", self.source):
            self.refuse(odd.start(), f"{odd[0]!r} is not allowed")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.source, mode="eval").body
        except SyntaxError as error:
            hint = error.msg.partition(". Perhaps")[0] + "; write * for each product"
            self.refuse((error.offset or len(self.source) + 1) - 1, hint)
        except (RecursionError, MemoryError):
            self.refuse(0, f"it nests more than {MAX_DEPTH} deep")

    def read(self, node: ast.expr, depth: int) -> Node:
        # The tree counts bytes, where the text counts characters.
        place = len(self.source.encode()[: node.col_offset].decode())
        if depth > MAX_DEPTH:
            self.refuse(place, f"it nests more than {MAX_DEPTH} deep")
        inner = partial(self.read, depth=depth + 1)
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                if abs(value) > sys.float_info.max:
                    self.refuse(place, "this number is too large")
                return np.float64(value)
            case ast.Name(id=name):
                return self._name(name, place)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return inner(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return Operation("negate", (inner(operand),))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                return Operation(OPERATORS[type(op)], (inner(left), inner(right)))
            case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
                return Operation(
                    self._function(name, len(operands), place), tuple(map(inner, operands))
                )
        self.refuse(place, f"only numbers, names, + - * / ^ and {', '.join(FUNCTIONS)} are allowed")

    def _name(self, name: str, place: int) -> Node:
        if name == "pi" or (name == "e" and self.has_euler):
            return np.float64(math.pi if name == "pi" else math.e)
        if name in FUNCTIONS and name not in ("min", "max"):
            self.refuse(place, f"{name} is a function, so write {name}(...)")
        if name == "x":
            self.has_x = True
        else:
            self.names[name] = None
        return name

    def _function(self, name: str, count: int, place: int) -> str:
        if (known := ALIASES.get(name, name)) not in FUNCTIONS:
            self.refuse(place, f"{name} is none of the functions {', '.join(FUNCTIONS)}")
        if count != (needed := 2 if known in ("min", "max") else 1):
            self.refuse(place, f"{name} takes {needed}, not {count}, values")
        return known

    def refuse(self, place: int, problem: str) -> NoReturn:
        """Raise an error that points at a place in `source`."""
        column = self.places[min(max(place, 0), len(self.source))]
        first = max(column - 30, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : column + 30])
        raise InputError(
            f"cannot read the formula at character {column + 1}: {problem}\n"
            f"    {shown}\n    {' ' * (column - first)}^"
        ) from None
