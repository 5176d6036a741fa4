"""A model as source code. A polynomial keeps its own nested form, since powers of x can cancel."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Literal, TypeAlias, cast

import attrs
import numpy as np

from polycv.core.arithmetic import Assignment, Node, apply, map_leaves, run, substitute
from polycv.core.arrays import Floats
from polycv.errors import InputError, NumericalError
from polycv.export.dialects import (
    C_DIALECTS,
    C_EXTREMES,
    EXCEL,
    MAX_EXCEL_LENGTH,
    OVERFLOWS_FLOAT,
    PYTHON,
    TOO_LONG_FOR_EXCEL,
    check_cell,
    check_identifier,
)
from polycv.export.overflow import without_overflow
from polycv.inputs.axis import Axis

Language: TypeAlias = Literal["c", "python", "excel"]
CType: TypeAlias = Literal["double", "float"]

# Excel's limit on nested brackets.
MAX_EXCEL_NESTING = 64
# Rounding is measured at this many points to a stretch. A prime puts few on exact float32 values.
FLOAT_PROBES = 4099
# Huge integers are split at this place, so that float64 holds both parts.
HALF_WORD = 2**32
# Spreadsheets agree on the number of a day from here on. Excel counts a 29 February 1900.
FIRST_SPREADSHEET_DAY = np.datetime64("1900-03-01")


@attrs.frozen(eq=False)
class Program:
    """Steps that leave a model's value in `y`. Each of its `inputs` is given on an axis.

    `probes` has a row of values for each input, at which rounding is measured.
    """

    inputs: Mapping[str, Axis]
    steps: Sequence[Assignment]
    probes: Floats

    @np.errstate(all="ignore")
    def run(self, kind: type[np.floating[Any]]) -> Floats:
        """Return the values at the probes, with every number rounded to `kind`."""

        def rounded(leaf: float | str) -> Node:
            # A NumPy scalar stands in for the float, so that the arithmetic rounds as `kind` does.
            return leaf if isinstance(leaf, str) else cast(float, kind(leaf))

        steps = [(name, map_leaves(node, rounded)) for name, node in self.steps]
        values = dict(zip(self.inputs, self.probes.astype(kind), strict=True))
        return np.asarray(run(steps, values), dtype=np.float64)

    @property
    def ignored_gaps(self) -> list[str]:
        """The inputs whose NaN the steps can lose, as in a comparison. The model gives NaN."""
        ignored = []
        for place, variable in enumerate(self.inputs):
            probes = self.probes[:, :1].copy()
            probes[place] = np.nan
            if not np.isnan(attrs.evolve(self, probes=probes).run(np.float64)).all():
                ignored.append(variable)
        return ignored


def c_source(program: Program, name: str, about: str, c_type: str) -> str:
    """Return a C function."""
    check_identifier(name, "C")
    arguments, lines = [], []
    for variable, axis in program.inputs.items():
        argument, conversion = _c_argument(variable, axis.shift, c_type)
        arguments.append(argument)
        lines += conversion
    lines += [f"if (isnan({x})) return {x}" for x in program.ignored_gaps]
    declared = set(program.inputs)
    for variable, node in program.steps:
        declaration = "" if variable in declared else f"{c_type} "
        lines.append(f"{declaration}{variable} = {C_DIALECTS[c_type].write(node)}")
        declared.add(variable)
    body = "".join(f"    {line};\n" for line in (*lines, "return y"))
    header = "#include <math.h>\n\n" if re.search(r"\w\(", body) else ""
    for extreme, test in C_EXTREMES.items():
        own = f"{name}_{extreme}"
        body, uses = re.subn(rf"\b{extreme}\(", f"{own}(", body)
        if uses:
            header += (
                f"static {c_type} {own}({c_type} a, {c_type} b) "
                f"{{ return a {test} b || isnan(a) ? a : b; }}\n\n"
            )
    return f"{header}/* {about} */\n{c_type} {name}({', '.join(arguments)})\n{{\n{body}}}\n"


def _c_argument(variable: str, shift: int, c_type: str) -> tuple[str, list[str]]:
    """Declare an argument. Huge integers stay whole until their origin is subtracted."""
    if not shift:
        return f"{c_type} {variable}", []
    stamp = variable.replace("x", "stamp")
    if not -(2**63) < shift < 2**64:
        return f"double {stamp}", [f"{c_type} {variable} = {stamp} - {float(shift)!r}"]
    whole, suffix = ("long long", "LL") if shift < 2**63 else ("unsigned long long", "ULL")
    origin = f"{shift}{suffix}"
    below, above = f"-({c_type})({origin} - {stamp})", f"({c_type})({stamp} - {origin})"
    return f"{whole} {stamp}", [f"{c_type} {variable} = {stamp} < {origin} ? {below} : {above}"]


@np.errstate(all="ignore")
def float_error(program: Program) -> float:
    """Return the largest change that float arithmetic makes at the probes."""
    single, double = program.run(np.float32), program.run(np.float64)
    error = np.abs(single - double).max(where=np.isfinite(double), initial=0.0)
    if not math.isfinite(error):
        raise NumericalError(OVERFLOWS_FLOAT)
    return float(error)


def python_source(program: Program, name: str, about: str) -> str:
    """Return a Python function that also takes arrays. It imports NumPy only if it must."""
    check_identifier(name, "Python")
    lines = [f"{variable} = {PYTHON.write(node)}" for variable, node in program.steps]
    if ignored := program.ignored_gaps:
        lines.insert(0, f"missing = {' | '.join(f'numpy.isnan({x})' for x in ignored)}")
        lines.append("y = numpy.where(missing, numpy.nan, y)[()]")
    if any(re.search(r"numpy|\*\*|/", line) for line in lines):
        # Python's own floats raise, or turn complex, where the model gives infinity or NaN.
        start = ["import math"] if any("math." in line for line in lines) else []
        start += ["import numpy", *(f'{x} = numpy.asarray({x}, "float64")' for x in program.inputs)]
        lines = ['with numpy.errstate(all="ignore"):', *(f"    {line}" for line in lines)]
    else:
        # Products of narrow integers would overflow, and those of narrow floats lose digits.
        widen = '{0} = {0}.astype("float64") if hasattr({0}, "astype") else 1.0 * {0}'
        start = list(map(widen.format, program.inputs))
    lines[:0] = start
    lines[:0] = (_less_origin(x, axis.shift) for x, axis in program.inputs.items() if axis.shift)
    body = "".join(f"    {line}\n" for line in (f'"""{about}"""', *lines, "return y"))
    return f"def {name}({', '.join(program.inputs)}):\n{body}"


def _less_origin(x: str, shift: int) -> str:
    """Write `x - shift` for Python. Each half is subtracted as a float, as integers can wrap."""
    upper, lower = divmod(shift, HALF_WORD)
    high, low = f"({x} // {HALF_WORD} - {float(upper)!r})", f"({x} % {HALF_WORD} - {lower}.0)"
    return f"{x} = {high} * {HALF_WORD} + {low}  # {x} - {shift}"


def excel_formula(program: Program, cells: str | Sequence[str]) -> str:
    """Return one formula of `cells`, which has a cell or a defined name for each input."""
    names = [cells] if isinstance(cells, str) or not np.iterable(cells) else list(cells)
    if len(names) != len(program.inputs):
        raise InputError(f"name must list {len(program.inputs)} cells, one for each column of x")
    values: dict[str, Node] = {}
    for (variable, axis), cell in zip(program.inputs.items(), names, strict=True):
        check_cell(cell)
        _check_dates(axis)
        origin, stretch = axis.spreadsheet
        moved = apply("-", cell, origin) if origin else cell
        values[variable] = moved if stretch == 1 else apply("*", moved, stretch)
    for variable, node in program.steps:
        values[variable] = substitute(node, values)
        _for_excel(values[variable])  # refused before further steps multiply its length
    text = _for_excel(without_overflow(values[variable]))
    if len(names) == 1 and (limit := _limit_at_zero(program)) is not None:
        text = f"IF({names[0]}=0,{EXCEL.write(limit)},{text})"
    return f"={text}"


def _for_excel(node: Node) -> str:
    text = EXCEL.write(node)
    nesting = max(accumulate({"(": 1, ")": -1}.get(letter, 0) for letter in text))
    if len(text) >= MAX_EXCEL_LENGTH or nesting > MAX_EXCEL_NESTING:
        raise InputError(TOO_LONG_FOR_EXCEL)
    return text


def _check_dates(axis: Axis) -> None:
    if axis.start is not None and axis.start.astype("M8[D]") < FIRST_SPREADSHEET_DAY:
        raise InputError(
            f"the dates start at {axis.start}, and before March 1900 Excel has none, or numbers "
            "them otherwise than LibreOffice; fit x as plain numbers, or export C or Python"
        )


def _limit_at_zero(program: Program) -> float | None:
    """Return a finite value at x = 0 that is reached through infinity, which Excel lacks."""
    ((variable, axis),) = program.inputs.items()
    try:
        with np.errstate(all="ignore", divide="raise"):
            run(program.steps, {variable: np.zeros(1)})
    except FloatingPointError:
        value = attrs.evolve(program, probes=np.zeros((1, 1))).run(np.float64).item()
        return value if math.isfinite(value) and not axis.spreadsheet[0] else None
    return None
