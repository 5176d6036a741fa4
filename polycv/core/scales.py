"""The scales on which x and y can be fitted."""

import math
from typing import Literal, Self, TypeAlias

import attrs
import numpy as np

from polycv.core.arithmetic import Node, apply, evaluate
from polycv.core.arrays import Flags, Floats

ScaleName: TypeAlias = Literal["linear", "log", "sqrt", "reciprocal"]


@attrs.frozen
class Scale:
    """A monotone change of variable. A reciprocal or a logarithm serves values of one `sign`.

    The logarithm is `log(sign * value + shift)`, so a `shift` lets it take zero.
    """

    name: ScaleName = "linear"
    sign: float = 1.0
    shift: float = 0.0

    @classmethod
    def for_values(cls, name: ScaleName, values: Floats) -> Self:
        """Return the scale `name`, on the side of zero that most of `values` are."""
        return cls(name, -1.0 if name == "reciprocal" and np.nansum(np.sign(values)) < 0 else 1.0)

    @property
    def is_linear(self) -> bool:
        return self.name == "linear"

    @property
    def is_reversed(self) -> bool:
        """Whether it puts values in the opposite order."""
        return self.name == "reciprocal" or self.sign < 0

    def refuses(self, values: Floats) -> Flags:
        """Mark the values that it cannot take."""
        if self.is_linear:
            return np.zeros(values.shape, dtype=bool)
        return values < 0 if self.name == "sqrt" else self.sign * values + self.shift <= 0

    def forward(self, values: Floats) -> Floats:
        """Return `values` on this scale. Those that it cannot take go to its nearer end."""
        if self.is_linear:
            return values
        size = (
            np.maximum(self.sign * values, -self.shift) + 0.0
        )  # adding 0 drops the sign of a zero
        on_its_side = self.sign * size
        return _evaluate(self.forward_of("v"), on_its_side)

    def back(self, scaled: Floats) -> Floats:
        """Undo `forward`. What lies beyond the end of the scale goes to that end."""
        return scaled if self.is_linear else _evaluate(self.back_of("v"), scaled)

    def ends(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Take intervals `back` from this scale, with the lower ends still first."""
        ends = self.back(lower), self.back(upper)
        return ends[::-1] if self.is_reversed else ends

    @np.errstate(all="ignore")
    def slope(self, values: Floats) -> Floats:
        """Return the derivative of `forward`."""
        match self.name:
            case "linear":
                return np.ones_like(values)
            case "log":
                return 1 / (values + self.sign * self.shift)
            case "sqrt":
                return 0.5 / np.sqrt(values)
        return -1 / values / values

    def carry(self, sigma: Floats, values: Floats) -> Floats:
        """Return the uncertainty on this scale of `values` whose own is `sigma`, to first order."""
        return sigma if self.is_linear else sigma * np.abs(self.slope(values))

    @property
    def bend(self) -> float:
        """The second derivative of `forward` over its first, times minus the value."""
        return {"linear": 0.0, "log": 1.0, "sqrt": 0.5, "reciprocal": 2.0}[self.name]

    @property
    def domain(self) -> tuple[float, float]:
        """The lowest and the highest that a value can be on this scale."""
        if self.name in ("linear", "log"):
            return -math.inf, math.inf
        return (0.0, math.inf) if self.sign > 0 else (-math.inf, 0.0)

    def forward_of(self, node: Node) -> Node:
        """Return `forward` as arithmetic."""
        if self.name == "reciprocal":
            return apply("/", 1.0, node)
        if self.name == "log":
            size = node if self.sign > 0 else apply("negate", node)
            return apply("log", apply("+", size, self.shift) if self.shift else size)
        return node if self.is_linear else apply(self.name, node)

    def back_of(self, node: Node) -> Node:
        """Return `back` as arithmetic."""
        if self.name == "sqrt":
            return apply("^", apply("max", node, 0.0), 2.0)
        if self.name == "reciprocal":
            size = apply("max", node if self.sign > 0 else apply("-", 0.0, node), 0.0)
            return apply("/", self.sign, apply("abs", size))  # abs drops the sign of a zero
        if self.is_linear:
            return node
        size = apply("exp", node)
        if self.shift:  # exp(u) - shift, in a form that gives back zero exactly
            size = apply(
                "*", self.shift, apply("expm1", apply("-", node, apply("log", self.shift)))
            )
        return size if self.sign > 0 else apply("-", 0.0, size)

    def spell(self, name: str) -> str:
        """Write the variable `name` on this scale."""
        if self.name == "log":
            name = name if self.sign > 0 else f"-{name}"
            name = f"{name} + {self.shift:.12g}" if self.shift else name
        return {"linear": name, "reciprocal": f"(1/{name})"}.get(self.name, f"{self.name}({name})")


@np.errstate(all="ignore")
def _evaluate(arithmetic: Node, v: Floats) -> Floats:
    values: Floats = evaluate(arithmetic, {"v": v})
    return values


LINEAR = Scale()
