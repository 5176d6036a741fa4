"""A bound on the rounding of a polynomial's source code, whatever compiles it.

Each rounding moves the result by its own size times the result's derivative in the rounded value.
The bound adds up those sizes, so it also holds if a compiler fuses a product with a sum.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arithmetic import OPERATIONS, Node, Operation
from polycv.core.arrays import EPSILON, Floats, blocks
from polycv.export.source import Program

Arithmetic: TypeAlias = Literal["float", "double", "excel"]

# The derivatives of an operation in each of its operands.
PARTIALS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "+": lambda a, b: (1.0, 1.0),
    "-": lambda a, b: (1.0, -1.0),
    "*": lambda a, b: (b, a),
    "/": lambda a, b: (1 / b, -a / b / b),
    "log": lambda a: (1 / a,),
    "sqrt": lambda a: (0.5 / np.sqrt(a),),
}
# Libraries give a logarithm to within a whole last place, which is two roundings.
LOG_ROUNDINGS = 2


@attrs.frozen
class NumberFormat:
    """One rounding's relative size, how a constant is stored, and the range of sizes."""

    unit: float
    stored: Callable[[float], float]
    limits: "np.finfo[Any]"


FORMATS: dict[Arithmetic, NumberFormat] = {
    "float": NumberFormat(2.0**-24, lambda value: float(np.float32(value)), np.finfo(np.float32)),
    # Twice the rounding, as the model's own values have rounded too.
    "double": NumberFormat(EPSILON, float, np.finfo(np.float64)),
    # A spreadsheet reads 15 digits, and turns a difference beyond them into zero.
    "excel": NumberFormat(5e-15, lambda value: float(f"{value:.15G}"), np.finfo(np.float64)),
}


@attrs.define
class _Value:
    """A step's value, the size of its own rounding, and the result's derivative in it."""

    value: Any
    rounding: Any
    operands: list[tuple["_Value", Any]] = attrs.Factory(list)
    influence: Any = 0.0


@np.errstate(all="ignore")
def rounding_bound(program: Program, x: Floats, arithmetic: Arithmetic) -> Floats:
    """Return how far rounding can move the result at each `x`, with that of x itself."""
    ((variable, axis),) = program.inputs.items()
    numbers = FORMATS[arithmetic]
    origin, stretch = axis.spreadsheet if arithmetic == "excel" else (0.0, 1.0)
    bound = np.zeros(len(x))
    for block in blocks(len(x)):
        tape = [_Value(x[block], numbers.unit * (np.abs(x[block]) + abs(origin * stretch)))]
        named = {variable: tape[0]}
        for name, node in program.steps:
            named[name] = _record(node, named, tape, numbers)
        named["y"].influence = 1.0
        for step in reversed(tape):
            bound[block] += np.where(step.rounding, np.abs(step.influence) * step.rounding, 0.0)
            bound[block] += np.where(np.abs(step.value) > numbers.limits.max, math.inf, 0.0)
            for operand, partial in step.operands:
                operand.influence = operand.influence + step.influence * partial
    return np.where(np.isnan(bound), math.inf, bound)


def _record(
    node: Node, named: dict[str, _Value], tape: list[_Value], numbers: NumberFormat
) -> _Value:
    """Evaluate `node`, and add its steps to the `tape` in the order in which they are taken."""
    if isinstance(node, str):
        return named[node]
    if not isinstance(node, Operation):
        tape.append(_Value(node, abs(numbers.stored(node) - node)))
        return tape[-1]
    operands = [_record(operand, named, tape, numbers) for operand in node.operands]
    values = [operand.value for operand in operands]
    value = OPERATIONS[node.name](*values)
    unit = numbers.unit * (LOG_ROUNDINGS if node.name == "log" else 1)
    rounding = unit * np.abs(value) + float(numbers.limits.smallest_subnormal)
    partials = PARTIALS[node.name](*values)
    tape.append(_Value(value, rounding, list(zip(operands, partials, strict=True))))
    return tape[-1]
