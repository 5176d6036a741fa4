"""A fit as source code, in its own nested Newton form, since powers of x can cancel."""

import keyword
import math
import re
import reprlib
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from polycv.core.polynomial.basis import subdivide
from polycv.core.polynomial.fit import Fit
from polycv.errors import InputError, NumericalError

Language: TypeAlias = Literal["c", "python", "excel"]
CType: TypeAlias = Literal["double", "float"]

C_RESERVED = re.compile(
    "alignas|alignof|asm|auto|bool|break|case|char|const|constexpr|continue|default|do|double|"
    "else|enum|extern|false|float|for|goto|if|inline|int|long|main|nullptr|register|restrict|"
    "return|short|signed|sizeof|static|static_assert|struct|switch|thread_local|true|typedef|"
    "typeof|typeof_unqual|union|unsigned|void|volatile|while|_[A-Z_].*"
)
EXCEL_CELL = r"(?a)([A-Za-z_]\w*!)?\$?[A-Za-z]{1,3}\$?[1-9][0-9]*"
# Spreadsheets nest only so many brackets, and hold only so many characters.
EXCEL_DEGREE = 60
EXCEL_LENGTH = 8192
# A prime, so that the points between round nodes are not themselves exact in float32.
FLOAT_PROBES = 4099


def c_source(fit: Fit, name: str, shift: int, scope: str, c_type: CType) -> str:
    """Return a C function. `scope` says what x means and where the fit holds."""
    _check_name(name, "C", C_RESERVED.fullmatch(str(name)) is not None)
    single = c_type == "float"
    if single:
        scope += f" In float, the worst error there is {_float_error(fit, shift):.2g}."
    body = _statements(fit, float(shift), lambda v: f"{np.float32(v)!s}f" if single else repr(v))
    lines = "".join(f"    {line};\n" for line in body).replace("y =", f"{c_type} y =", 1)
    return f"/* {scope} */\n{c_type} {name}({c_type} x)\n{{\n{lines}}}\n"


def python_source(fit: Fit, name: str, shift: int, scope: str) -> str:
    """Return a Python function that needs no imports, and also works on NumPy arrays."""
    _check_name(name, "Python", keyword.iskeyword(str(name)) or name == "__debug__")
    lines = "".join(f"    {line}\n" for line in _statements(fit, shift, repr))
    return f'def {name}(x):\n    """{scope}"""\n{lines}'


def excel_formula(fit: Fit, name: str, origin: float, stretch: float) -> str:
    """Return a formula of the cell or defined name `name`, for x = (name - origin) * stretch."""
    if not (isinstance(name, str) and re.fullmatch(EXCEL_CELL, name)):
        _check_name(name, "Excel", str(name).upper() in ("TRUE", "FALSE", "R", "C"))
    x = _excel_less(name, origin) + (f"*{stretch:.15G}" if stretch != 1 else "")
    last, brackets = fit.form.brackets()
    text = f"{last:.15G}"
    for node, scale, coefficient in brackets:
        text = f"{coefficient:.15G}+{_excel_less(x, node)}*2^({math.log2(scale):.0f})*({text})"
    if len(text) >= EXCEL_LENGTH or len(brackets) > EXCEL_DEGREE:
        raise InputError(f"degree {len(brackets)} makes too long a formula for Excel; lower it")
    return f"={text}"


def _excel_less(x: str, value: float) -> str:
    # Excel reads 15 digits of a number, and a node needs all 17.
    rest = value - float(f"{value:.15G}")
    return f"({x}{-value:+.15G}{f'{-rest:+.15G}' if rest else ''})" if value else x


def _statements(fit: Fit, shift: float, literal: Callable[[float], str]) -> list[str]:
    def plus(value: float) -> str:
        return f"{'-' if value < 0 else '+'} {literal(abs(value))}"

    last, brackets = fit.form.brackets()
    return [
        *([f"x = x {plus(-shift)}"] if shift else []),
        # A constant still uses x, to keep an array's shape and a compiler quiet.
        f"y = {literal(last)}" + ("" if brackets else f" + {literal(0.0)} * x"),
        *(f"y = y * ((x {plus(-z)}) * {literal(s)}) {plus(c)}" for z, s, c in brackets),
        "return y",
    ]


@np.errstate(all="ignore")
def _float_error(fit: Fit, shift: int) -> float:
    """Run the C code's own steps in float32, from the rounding of x on."""
    x = subdivide(fit.form.basis.landmarks(fit.low, fit.high), FLOAT_PROBES)
    single = (x + float(shift)).astype(np.float32) - np.float32(shift)
    last, brackets = fit.form.brackets()
    y = np.full_like(single, last)
    for node, scale, coefficient in np.array(brackets, dtype=np.float32):
        y = y * ((single - node) * scale) + coefficient
    if not math.isfinite(error := np.abs(y - fit.form(x)).max()):
        raise NumericalError('this fit overflows a C float; use c_type="double", or rescale')
    return float(error)


def _check_name(name: object, language: str, reserved: bool) -> None:
    if reserved or not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        cell = "a cell such as B2 or Sheet1!$B$2, or " if language == "Excel" else ""
        raise InputError(
            f"name must be {cell}a valid {language} identifier of ASCII letters, digits and "
            f"underscores, and not a reserved word; {reprlib.repr(name)} is not"
        )
