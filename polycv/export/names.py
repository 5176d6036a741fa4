"""Which names exported code may be given, so that a name stays a name."""

import keyword
import re
import reprlib
from itertools import islice, product
from string import ascii_uppercase
from typing import Literal

from polycv.errors import InputError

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
    names = (
        "".join(letters) for size in (1, 2, 3) for letters in product(ascii_uppercase, repeat=size)
    )
    return [f"{name}1" for name in islice(names, count)]
