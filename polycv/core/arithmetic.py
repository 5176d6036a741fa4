"""Arithmetic as a tree, which can be evaluated or written out in another language."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np


def _from_scipy(name: str) -> Callable[[Any], Any]:
    def function(values: Any) -> Any:
        from scipy import special  # slow to import, and not needed until now

        return getattr(special, name)(values)

    function.__name__ = name
    return function


# The functions that a formula may call, by their names in formulas.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "log10": np.log10,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "erf": _from_scipy("erf"),
    "erfc": _from_scipy("erfc"),
    "min": np.minimum,
    "max": np.maximum,
}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATIONS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    **COMPARISONS,
    "if": np.where,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "negate": operator.neg,
}


@attrs.frozen
class Operation:
    """One of `OPERATIONS`, applied to its operands. Only "if" has three, and takes a comparison."""

    name: str
    operands: tuple["Node", ...]


# A node is an operation, a number, or the name of a variable.
Node: TypeAlias = Operation | float | str
# A variable, and its new value.
Assignment: TypeAlias = tuple[str, Node]


def apply(name: str, *operands: Node) -> Operation:
    """Return the operation `name` on `operands`."""
    return Operation(name, operands)


def evaluate(node: Node, values: Mapping[str, Any]) -> Any:
    """Return the value of `node`, given those of its variables."""
    if type(node) is not Operation:
        return values[node] if type(node) is str else node
    operation, operands = OPERATIONS[node.name], node.operands
    if len(operands) == 1:
        return operation(evaluate(operands[0], values))
    if len(operands) == 2:
        return operation(evaluate(operands[0], values), evaluate(operands[1], values))
    return operation(*(evaluate(operand, values) for operand in operands))


def run(steps: Iterable[Assignment], values: dict[str, Any]) -> Any:
    """Add each step's value to `values`, and return the last."""
    for name, node in steps:
        values[name] = result = evaluate(node, values)
    return result


def map_leaves(node: Node, change: Callable[[float | str], Node]) -> Node:
    """Return `node` with each number and variable changed."""
    if isinstance(node, Operation):
        return apply(node.name, *(map_leaves(operand, change) for operand in node.operands))
    return change(node)


def substitute(node: Node, values: Mapping[str, Node]) -> Node:
    """Return `node` with some of its variables replaced."""
    return map_leaves(node, lambda leaf: values.get(leaf, leaf) if isinstance(leaf, str) else leaf)


@np.errstate(all="ignore")
def fold_constants(node: Node) -> Node:
    """Return `node` with each operation on numbers alone replaced by its value, if finite."""
    if not isinstance(node, Operation):
        return node
    node = apply(node.name, *map(fold_constants, node.operands))
    if not all(isinstance(operand, float) for operand in node.operands):
        return node
    value = OPERATIONS[node.name](*np.array(node.operands))
    return float(value) if np.isfinite(value) else node
