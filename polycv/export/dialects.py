"""How C, Python and Excel write arithmetic, and which names they allow."""

import keyword
import math
import re
import reprlib
from collections.abc import Callable
from functools import partial
from itertools import chain, islice, product
from string import ascii_uppercase
from typing import Literal

import attrs
import numpy as np

from polycv.core.arithmetic import COMPARISONS, FUNCTIONS, Node, Operation
from polycv.errors import InputError, NumericalError

# How tightly each operator binds. Whatever else is written needs no brackets.
SUM, PRODUCT, POWER, ATOM = range(4)
BINDING = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "^": POWER}

OVERFLOWS_FLOAT = 'this fit overflows a C float; use c_type="double", or rescale'
# Excel's limit on the characters of a formula.
MAX_EXCEL_LENGTH = 8192
TOO_LONG_FOR_EXCEL = "this model makes too long a formula for Excel; export it as C or Python"
# The functions that Excel lacks, by identities that keep their digits near zero.
EXCEL_IDENTITIES = {
    "log2": "LOG({0},2)",
    "expm1": "(TANH(({0})/2)*(EXP({0})+1))",
    "log1p": "IF(ABS({0})<1E-05,({0})/(1+({0})/2),LN(1+({0})))",
}
# C's own fmin and fmax turn a NaN into the other operand, so the source defines these, by a test.
C_EXTREMES = {"min": "<", "max": ">"}
C_RESERVED = re.compile(
    "alignas|alignof|asm|auto|bool|break|case|char|const|constexpr|continue|default|do|double|"
    "else|enum|extern|false|float|for|goto|if|inline|int|long|main|nullptr|register|restrict|"
    "return|short|signed|sizeof|static|static_assert|struct|switch|thread_local|true|typedef|"
    "typeof|typeof_unqual|union|unsigned|void|volatile|while|_[A-Z_].*"
)
# What math.h declares in ISO C, POSIX and glibc. Each function has a suffix for each float type.
C_MATH_NAMES = re.compile(
    "(a?(sin|cos|tan)h?(pi)?|atan2(pi)?|sincos|exp(2|10)?(m1)?|log(2|10)?(p1)?|log1p|[il]?logb|"
    "(fr|ld)exp|modf|scalbl?n?|significand|(sq|cb|rsq)rt|rootn|compoundn|hypot|pow[nr]?|"
    "f?abs|erfc?|[lt]?gamma|[jy][01n]|ceil|floor|trunc|l{0,2}(rint|round)|roundeven|nearbyint|"
    "fmod|drem|remainder|remquo|copysign|nan|next(after|toward|up|down)|fdim|fma|canonicalize|"
    r"f(min|max)(imum)?_?(mag)?(_num)?|finite|isinf|isnan|[fd](add|sub|mul|div))([fl]|f\d+x?)?(_r)?|"
    "is(finite|normal|subnormal|zero|signaling|canonical|unordered|eqsig)|fpclassify|signbit|"
    "is(greater|less)(equal|greater)?|signgam|(float|double)_t|math_errhandling|"
    "NAN|INFINITY|MAXFLOAT|(HUGE_VAL|M_|FP_|MATH_ERR).*"
)
# A sheet's name, which needs quotes unless it is one word.
EXCEL_SHEET = r"(?:[^\W\d][\w.]*|'(?:[^'\[\]*?:/\\\x00-\x1f]|'')+')!"
# A cell or a defined name, perhaps on another sheet.
EXCEL_NAME = re.compile(rf"(?:{EXCEL_SHEET})?(\$?[A-Za-z]{{1,3}}\$?[1-9][0-9]*|[^\W\d][\w.]*)")
# What Excel would read as a truth value, or as a reference in the R1C1 style.
EXCEL_RESERVED = re.compile(r"TRUE|FALSE|R|C|R[0-9]*C|R[0-9]+C[0-9]+", re.IGNORECASE)


@attrs.frozen
class Dialect:
    """How a language writes numbers and calls. `power` is its operator, unless it has a call.

    `terms` splits an origin, which is subtracted, into parts that it reads without rounding.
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
        if node.name in COMPARISONS:  # it binds least, but stands only where it needs no brackets
            first, second = map(self.write, node.operands)
            return self.space.join((first, node.name, second)), SUM
        if node.name not in BINDING or (node.name == "^" and self.power is None):
            return self.call(node.name, list(map(self.write, node.operands))), ATOM
        (left, right), binding = node.operands, BINDING[node.name]
        if binding == POWER:
            return f"{self._within(left, ATOM)}{self.power}{self._within(right, ATOM)}", POWER
        text = self._within(left, binding)
        if binding == SUM and isinstance(right, float):
            for term in [float(right)] if node.name == "+" else self.terms(float(-right)):
                text += self.space.join(("", "-" if term < 0 else "+", self.number(abs(term))))
            return text, SUM
        return self.space.join((text, node.name, self._within(right, binding + 1))), binding

    def _within(self, node: Node, binding: int) -> str:
        text, own = self._write(node)
        return text if own >= binding else f"({text})"


def _c_call(suffix: str, name: str, operands: list[str]) -> str:
    if name == "if":
        return "({} ? {} : {})".format(*operands)
    name = {"^": "pow", "abs": "fabs"}.get(name, name)
    if name in C_EXTREMES:
        return f"{name}({', '.join(operands)})"
    return f"{name}{suffix}({', '.join(operands)})"


def _c_float(value: float) -> str:
    """Write the fewest digits that give this float32, whatever NumPy's print options."""
    if abs(value) > float(np.finfo(np.float32).max):
        raise NumericalError(OVERFLOWS_FLOAT)
    return f"{float(np.format_float_scientific(np.float32(value), unique=True))!r}f"


def _numpy_call(name: str, operands: list[str]) -> str:
    if name == "if":  # the index makes a number of a single value
        return f"numpy.where({', '.join(operands)})[()]"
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


def check_identifier(name: object, language: Literal["C", "Python"]) -> None:
    """Refuse a `name` that cannot be that of a function."""
    text = str(name)
    is_reserved = keyword.iskeyword(text) or text in ("__debug__", "numpy")
    if language == "C":
        is_reserved = bool(C_RESERVED.fullmatch(text) or C_MATH_NAMES.fullmatch(text))
    if is_reserved or not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise InputError(
            f"name must be a valid {language} identifier of ASCII letters, digits and "
            f"underscores, and not a reserved or built-in name; {reprlib.repr(name)} is not"
        )


def check_cell(name: object) -> None:
    """Refuse a `name` that Excel would not read as one cell or one defined name."""
    match = EXCEL_NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None or EXCEL_RESERVED.fullmatch(match[1]):
        raise InputError(
            "name must be a cell such as B2 or 'Sheet 1'!$B$2, or an identifier that Excel can "
            f"define; {reprlib.repr(name)} is not"
        )


def first_row_cells(count: int) -> list[str]:
    """Return the cells A1, B1 and so on."""
    letters = chain.from_iterable(product(ascii_uppercase, repeat=size) for size in (1, 2, 3))
    return ["".join(column) + "1" for column in islice(letters, count)]
