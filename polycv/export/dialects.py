"""Arithmetic written out in C, Python or Excel."""

import math
from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from polycv.core.arithmetic import FUNCTIONS, Node, Operation
from polycv.errors import InputError

# How tightly each operator binds. Whatever else is written needs no brackets.
SUM, PRODUCT, POWER, ATOM = range(4)
BINDING = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "^": POWER}

# Excel's limit on the characters of a formula.
MAX_EXCEL_LENGTH = 8192
TOO_LONG_FOR_EXCEL = "this model makes too long a formula for Excel; export it as C or Python"
# The functions that Excel lacks, by identities that keep their digits near zero.
EXCEL_IDENTITIES = {
    "log2": "LOG({0},2)",
    "expm1": "(TANH(({0})/2)*(EXP({0})+1))",
    "log1p": "IF(ABS({0})<1E-05,({0})/(1+({0})/2),LN(1+({0})))",
}


@attrs.frozen
class Dialect:
    """How a language writes numbers and calls. `power` is its operator, unless it has a call.

    `terms` splits a number that is added into parts which it can read without rounding.
    """

    number: Callable[[float], str]
    call: Callable[[str, list[str]], str]
    power: str | None
    space: str = " "
    terms: Callable[[float], list[float]] = lambda value: [value]

    def write(self, node: Node) -> str:
        """Return `node` as text."""
        return self._write(node)[0]

    def _write(self, node: Node) -> tuple[str, int]:
        """Return `node` as text, and how tightly that binds."""
        if isinstance(node, str):
            return node, ATOM
        if not isinstance(node, Operation):
            text = self.number(float(node))
            return text, SUM if text.startswith("-") else POWER if "^" in text else ATOM
        if node.name == "negate":
            return f"-{self._within(node.operands[0], ATOM)}", SUM
        if node.name not in BINDING or (node.name == "^" and self.power is None):
            return self.call(node.name, list(map(self.write, node.operands))), ATOM
        (left, right), binding = node.operands, BINDING[node.name]
        if binding == POWER:
            return f"{self._within(left, ATOM)}{self.power}{self._within(right, ATOM)}", POWER
        text = self._within(left, binding)
        if binding == SUM and isinstance(right, float):
            for term in self.terms(float(right if node.name == "+" else -right)):
                text += self.space.join(("", "-" if term < 0 else "+", self.number(abs(term))))
            return text, SUM
        return self.space.join((text, node.name, self._within(right, binding + 1))), binding

    def _within(self, node: Node, binding: int) -> str:
        text, own = self._write(node)
        return text if own >= binding else f"({text})"


def _c_call(suffix: str, name: str, operands: list[str]) -> str:
    name = {"^": "pow", "abs": "fabs", "min": "fmin", "max": "fmax"}.get(name, name)
    return f"{name}{suffix}({', '.join(operands)})"


def _c_float(value: float) -> str:
    """Write the fewest digits that give this float32, whatever NumPy's print options."""
    return f"{float(np.format_float_scientific(np.float32(value), unique=True))!r}f"


def _numpy_call(name: str, operands: list[str]) -> str:
    if name in ("erf", "erfc"):  # NumPy has neither
        return f'numpy.vectorize(math.{name}, "d")({operands[0]})'
    return f"numpy.{FUNCTIONS[name].__name__}({', '.join(operands)})"


def _excel_call(name: str, operands: list[str]) -> str:
    if len(operands[0]) > MAX_EXCEL_LENGTH:  # nested identities grow exponentially
        raise InputError(TOO_LONG_FOR_EXCEL)
    if name in EXCEL_IDENTITIES:
        return EXCEL_IDENTITIES[name].format(*operands)
    return f"{'LN' if name == 'log' else name.upper()}({','.join(operands)})"


def _excel_number(value: float) -> str:
    """Excel reads 15 digits of a number, which do not hold every power of two."""
    text, (mantissa, exponent) = f"{value:.15G}", math.frexp(value)
    return f"2^({exponent - 1})" if mantissa == 0.5 and float(text) != value else text


def _excel_terms(value: float) -> list[float]:
    rounded = float(f"{value:.15G}")
    return [value] if rounded == value else [rounded, value - rounded]


C_DIALECTS = {
    "double": Dialect(repr, partial(_c_call, ""), None),
    "float": Dialect(_c_float, partial(_c_call, "f"), None),
}
PYTHON = Dialect(repr, _numpy_call, "**")
EXCEL = Dialect(_excel_number, _excel_call, "^", "", _excel_terms)
