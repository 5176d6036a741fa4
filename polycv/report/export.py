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
# A sheet's name, which needs quotes unless it is one word.
EXCEL_SHEET = r"(?:[^\W\d][\w.]*|'(?:[^'\[\]*?:/\\\x00-\x1f]|'')+')!"
# A cell or a defined name, perhaps on another sheet.
EXCEL_NAME = re.compile(rf"(?:{EXCEL_SHEET})?(\$?[A-Za-z]{{1,3}}\$?[1-9][0-9]*|[^\W\d][\w.]*)")
# What Excel would read as a truth value, or as a reference in the R1C1 style.
EXCEL_RESERVED = re.compile(r"TRUE|FALSE|R|C|R[0-9]*C|R[0-9]+C[0-9]+", re.IGNORECASE)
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
        scope += f" In float, the worst error there is {_float_error(fit):.2g}."
    # An origin for huge integers is subtracted before they are rounded.
    whole = "long long" if shift < 2**63 else "unsigned long long"
    is_whole = 0 < abs(shift) < 2**64 and shift > -(2**63)
    body = _statements(
        fit, 0 if is_whole else float(shift), lambda v: _c_float(v) if single else repr(v)
    )
    lines = "".join(f"    {line};\n" for line in body).replace("y =", f"{c_type} y =", 1)
    if is_whole:
        origin = f"{shift}{'LL' if shift < 2**63 else 'ULL'}"
        difference = (
            f"stamp < {origin} ? -({c_type})({origin} - stamp) : ({c_type})(stamp - {origin})"
        )
        lines = f"    {c_type} x = {difference};\n{lines}"
    argument = f"{whole} stamp" if is_whole else f"{c_type} x"
    return f"/* {scope} */\n{c_type} {name}({argument})\n{{\n{lines}}}\n"


def _c_float(value: float) -> str:
    """Write the fewest digits that give this float32, whatever NumPy's print options."""
    return f"{float(np.format_float_scientific(np.float32(value), unique=True))!r}f"


def python_source(fit: Fit, name: str, shift: int, scope: str) -> str:
    """Return a Python function that needs no imports, and also works on NumPy arrays."""
    _check_name(name, "Python", keyword.iskeyword(str(name)) or name == "__debug__")
    lines = "".join(f"    {line}\n" for line in _statements(fit, shift, repr))
    return f'def {name}(x):\n    """{scope}"""\n{lines}'


def excel_formula(fit: Fit, name: str, origin: float, stretch: float) -> str:
    """Return a formula of the cell or defined name `name`, for x = (name - origin) * stretch."""
    match = EXCEL_NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None or EXCEL_RESERVED.fullmatch(match[1]):
        raise InputError(
            "name must be a cell such as B2 or 'Sheet 1'!$B$2, or an identifier that Excel can "
            f"define; {reprlib.repr(name)} is not"
        )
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
def _float_error(fit: Fit) -> float:
    """Run the C code's own steps in float32, from the rounding of x on."""
    x = subdivide(fit.form.basis.landmarks(fit.low, fit.high), FLOAT_PROBES)
    single = x.astype(np.float32)
    last, brackets = fit.form.brackets()
    y = np.full_like(single, last)
    for node, scale, coefficient in np.array(brackets, dtype=np.float32):
        y = y * ((single - node) * scale) + coefficient
    if not math.isfinite(error := np.abs(y - fit.form(x)).max()):
        raise NumericalError('this fit overflows a C float; use c_type="double", or rescale')
    return float(error)


def _check_name(name: object, language: str, reserved: bool) -> None:
    if reserved or not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise InputError(
            f"name must be a valid {language} identifier of ASCII letters, digits and "
            f"underscores, and not a reserved word; {reprlib.repr(name)} is not"
        )
