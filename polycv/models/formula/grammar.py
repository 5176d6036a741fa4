"""Arithmetic as people type it, read by recursive descent into a tree. Nothing is executed."""

import math
import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple, NoReturn

import numpy as np

from polycv.core.arithmetic import COMPARISONS, FUNCTIONS, Node, Operation, substitute
from polycv.errors import InputError

# Longer text than this is refused before it is read.
MAX_LENGTH = 2000
# Deeper trees are refused, as every walk of one is recursive. A sum nests once for each term.
MAX_DEPTH = 100

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NAME = rf"[^\W\dπ{SUPERSCRIPTS}][^\Wπ{SUPERSCRIPTS}]*"
TOKEN = re.compile(
    r"(?P<number>(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+−]?\d+)?)"
    rf"|(?P<name>(?:(?:np|numpy|math)\.)?{NAME}(?:\[(?:'[^'\[]*'|\"[^\"\[]*\"|-?\d+)\])?|π)"
    rf"|(?P<superscript>⁻?[{SUPERSCRIPTS}]+)"
    r"|(?P<sign>\*\*|\.[*/^]|[<>]=|\S)"
)
PREFIX = re.compile(r"^(np|numpy|math)\.")
SIGNS = {"**": "^", ".^": "^", ".*": "*", "×": "*", "·": "*", "⋅": "*", "./": "/", "÷": "/"}
SIGNS |= {"−": "-", "–": "-", "≤": "<=", "≥": ">="}
ALIASES = {"ln": "log", "pow": "^", "power": "^", "fabs": "abs", "pmin": "min", "pmax": "max"}
ALIASES |= {"if": "if", "ifelse": "if", "where": "if"}
ALIASES |= {function.__name__: name for name, function in FUNCTIONS.items()}  # NumPy's names


class Token(NamedTuple):
    """A number, name, superscript or sign in its standard spelling, and where it was typed."""

    kind: str
    text: str
    place: int


def standard(name: str) -> str:
    """Return one spelling for letters that look alike, such as the micro sign and Greek mu."""
    return unicodedata.normalize("NFKC", name).replace('"', "'")


def function_named(name: str) -> str | None:
    """Return the operation that a call of `name` means, in any case and after any `np.`."""
    bare = PREFIX.sub("", name).lower()
    return bare if bare in FUNCTIONS else ALIASES.get(bare)


class Parser:
    """Reads `text` from `start`, in one pass. The `declared` names are never constants.

    Tools differ on `a^b^c` and on `-a^b`, so `stacked_power` and `negated_power` say where the last
    of each is.
    """

    def __init__(self, text: str, start: int = 0, declared: Collection[str] = ()) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(
                f"the formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}"
            )
        self.text, self.declared = text, set(map(standard, declared))
        self.tokens = [*map(_token, TOKEN.finditer(text, start)), Token("end", "", len(text))]
        self.names: dict[str, Token] = {}  # the first use of each, by its standard spelling
        self._position = self._nesting = self._variable_uses = 0
        self.stacked_power: int | None = None
        self.negated_power: int | None = None
        self._power_end = -1  # the position just after the last power that was read
        self._depths: dict[int, int] = {}
        self._variables: Collection[str] | None = None
        self._is_e_euler = "e" not in self.declared

    def read(self, variables: Collection[str] | None) -> Node:
        """Return the tree. `e` is Euler's number if each use is a power with one of `variables`."""
        self._variables = None if variables is None else set(map(standard, variables))
        tree = self._sum()
        self._expect("")
        if self._is_e_euler and "e" in self.names:
            del self.names["e"]
            return substitute(tree, {"e": np.float64(math.e)})
        return tree

    def refuse(self, place: int, problem: str) -> NoReturn:
        """Raise an error that points at a place in the text."""
        first = max(place - 30, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : place + 30])
        raise InputError(
            f"cannot read the formula at character {place + 1}: {problem}\n"
            f"    {shown}\n    {' ' * (place - first)}^"
        )

    def _comparison(self) -> Node:
        left = self._sum()
        if not (sign := self._take(*COMPARISONS)):
            self._refuse_next("a condition compares two values by <, <=, > or >=, as in x < a")
        return self._join(sign, left, self._sum())

    def _sum(self) -> Node:
        node = self._product()
        while sign := self._take("+", "-"):
            node = self._join(sign, node, self._product())
        return node

    def _product(self) -> Node:
        node, sign = self._signed(), ""
        while True:
            if self._is_implied_product() and sign == "/":
                self._refuse_next("1/2x could mean (1/2)*x or 1/(2*x); add brackets and *")
            if not (sign := "*" if self._is_implied_product() else self._take("*", "/")):
                return node
            node = self._join(sign, node, self._signed())

    def _is_implied_product(self) -> bool:
        """Whether a name or a bracket follows a number, π or a bracket, as in 2x or (a)(b)."""
        last, following = self.tokens[self._position - 1 : self._position + 1]
        can_end = last.kind in ("number", "superscript") or last.text in (")", "π")
        return can_end and (following.kind == "name" or following.text == "(")

    def _signed(self) -> Node:
        self._nesting += 1
        if self._nesting > MAX_DEPTH:
            self._refuse_next(f"it nests more than {MAX_DEPTH} deep")
        place, sign = self._next.place, self._take("+", "-")
        node = self._signed() if sign else self._power()
        if sign == "-" and self._power_end == self._position:
            self.negated_power = place
        self._nesting -= 1
        return self._join("negate", node) if sign == "-" else node

    def _power(self) -> Node:
        is_e, base, uses = self._next.text == "e", self._operand(), self._variable_uses
        if self._next.kind == "superscript":
            base = self._join("^", base, self._number())
        elif self._next.text == "^":
            place = self._next.place
            self._take("^")
            base = self._join("^", base, self._signed())
            # Every language that has ** reads it from the right.
            if self._power_end == self._position and not self.text.startswith("**", place):
                self.stacked_power = place
            self._power_end = self._position
            if self._is_implied_product():
                self._refuse_next("a^2x could mean (a^2)*x or a^(2*x); add brackets and *")
        if is_e and self._variables is not None and self._variable_uses == uses:
            self._is_e_euler = False
        return base

    def _operand(self) -> Node:
        token = self._next
        if token.kind == "number":
            return self._number()
        if token.kind == "name":
            self._position += 1
            return self._call(token) if token.text != "π" and self._take("(") else self._name(token)
        self._expect("(")
        node = self._sum()
        self._expect(")")
        return node

    def _number(self) -> Node:
        if math.isinf(value := np.float64(self._next.text)):
            self._refuse_next("this number is too large")
        self._position += 1
        return value

    def _name(self, token: Token) -> Node:
        name, bare = standard(token.text), PREFIX.sub("", token.text)
        if self._variables and name in self._variables:
            self._variable_uses += 1
        elif name not in self.declared:
            if bare in ("pi", "PI", "π") or (bare == "e" and bare != name):
                return np.float64(math.e if bare == "e" else math.pi)
            if bare != token.text or (name in FUNCTIONS and name not in ("min", "max")):
                self.refuse(token.place, f"{token.text} is a function, so write {token.text}(...)")
        return self.names.setdefault(name, token).text

    def _call(self, token: Token) -> Node:
        name, place = token.text, token.place
        if name.lower() == "pi" and self._take(")"):  # Excel's PI()
            return np.float64(math.pi)
        if name == "LOG":
            self.refuse(place, "LOG is base 10 in Excel, but natural elsewhere; write LOG10 or LN")
        if (known := function_named(name)) is None:
            listed = ", ".join((*FUNCTIONS, "pow", "if"))
            self.refuse(place, f"{name} is none of the functions {listed}; write * for a product")
        operands = [self._comparison() if known == "if" else self._sum()]
        while self._take(","):
            operands.append(self._sum())
        self._expect(")")
        if len(operands) != (needed := {"min": 2, "max": 2, "^": 2, "if": 3}.get(known, 1)):
            self.refuse(place, f"{name} takes {needed}, not {len(operands)}, values")
        return self._join(known, *operands)

    def _join(self, name: str, *operands: Node) -> Operation:
        node = Operation(name, operands)
        self._depths[id(node)] = 1 + max(self._depths.get(id(each), 0) for each in operands)
        if self._depths[id(node)] > MAX_DEPTH:
            self._refuse_next(f"it nests more than {MAX_DEPTH} deep")
        return node

    @property
    def _next(self) -> Token:
        return self.tokens[self._position]

    def _take(self, *signs: str) -> str:
        """Move past the next token and return it, if it is one of `signs`."""
        if (sign := self._next.text) not in signs:
            return ""
        self._position += 1
        return sign

    def _expect(self, sign: str) -> None:
        kind, text, _ = self._next
        if text == sign:
            self._position += 1
        elif kind == "end":
            self._refuse_next("a bracket is not closed" if sign == ")" else "it ends too soon")
        elif kind in ("name", "number"):
            self._refuse_next("an operator is missing; write * for each product")
        else:
            hint = "; write decimals with a point" if text == "," else ""
            if text in (*COMPARISONS, "?", "&"):
                hint = "; write a condition as IF(x < a, p, q), and nest IFs for several"
            self._refuse_next(f"{text!r} is not allowed here{hint}")

    def _refuse_next(self, problem: str) -> NoReturn:
        self.refuse(self._next.place, problem)


def _token(match: re.Match[str]) -> Token:
    kind, text = match.lastgroup or "", match[0]
    if kind in ("number", "superscript"):
        text = standard(text).replace("−", "-")
    return Token(kind, SIGNS.get(text, text), match.start())
