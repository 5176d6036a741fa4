"""Arithmetic as a tree, which can be evaluated or written out in another language."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

# The functions that a formula may call, by their names in formulas.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "log": np.log,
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
    "min": np.minimum,
    "max": np.maximum,
}
OPERATIONS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "negate": operator.neg,
}


@attrs.frozen
class Operation:
    """One of `OPERATIONS`, applied to its operands."""

    name: str
    operands: tuple["Node", ...]


# A node is an operation, a number, or the name of a variable.
Node: TypeAlias = Operation | float | str


def apply(name: str, *operands: Node) -> Operation:
    """Return the operation `name` on `operands`."""
    return Operation(name, operands)


def evaluate(node: Node, values: Mapping[str, Any]) -> Any:
    """Return the value of `node`, given those of its variables."""
    if type(node) is Operation:
        return OPERATIONS[node.name](*[evaluate(operand, values) for operand in node.operands])
    return values[node] if type(node) is str else node


def map_leaves(node: Node, change: Callable[[float | str], Node]) -> Node:
    """Return `node` with each number and variable changed."""
    if isinstance(node, Operation):
        return apply(node.name, *(map_leaves(operand, change) for operand in node.operands))
    return change(node)


def substitute(node: Node, values: Mapping[str, Node]) -> Node:
    """Return `node` with some of its variables replaced."""
    return map_leaves(node, lambda leaf: values.get(leaf, leaf) if isinstance(leaf, str) else leaf)
