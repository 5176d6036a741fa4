"""Arithmetic for spreadsheets, which have an error where others have infinity.

A curve such as `1 / (1 + exp(z))` reaches its plateau through an overflow. So each step that can
overflow or vanish carries the logarithm of its size, which is safe to work out. A step that
would turn infinity back into a number tests that logarithm first.
"""

import math

import attrs

from polycv.core.arithmetic import COMPARISONS, Node, Operation, apply, fold_constants

# A step is out of range beyond exp(±700), which leaves a factor of 17,000 to float64's limit.
MAX_LOG = 700.0
# A quotient or a power of huge steps counts as zero only below exp(-100).
NEGLIGIBLE_LOG = 100.0
# A power up to this one overflows only for a base beyond 1e38.
MAX_GENTLE_POWER = 8
# Stands in for infinity, with room to be multiplied.
HUGE = 1e200
# Stands in for zero in a logarithm.
TINY = 1e-307
# The functions that level off, and the signs of the infinities at which they do.
PLATEAUS = {
    **dict.fromkeys(("tanh", "atan", "erf", "erfc", *COMPARISONS), (-1, 1)),
    **dict.fromkeys(("exp", "expm1", "max"), (-1,)),
    "min": (1,),
}


@attrs.frozen
class Step:
    """A `node`, and whether it can overflow (`grows`) or underflow (`vanishes`).

    If it can, `log` is the logarithm of its size. `sign` is that of its infinity, or 0 if unknown.
    A step within it may overflow when `log` is still `headroom` short of the limit.
    """

    node: Node
    log: Node | None = None
    grows: bool = False
    vanishes: bool = False
    sign: int = 0
    headroom: float = 0.0

    @property
    def log_size(self) -> Node:
        if self.log is not None:
            return self.log
        size = apply("max", apply("abs", self.node), TINY)
        return fold_constants(apply("log", size))

    @property
    def overflows(self) -> Node:
        """The test of whether it does."""
        return _exceeds(self.log_size, MAX_LOG - self.headroom)


def without_overflow(node: Node) -> Node:
    """Return `node` with a test wherever its value can be reached through infinity."""
    return _step(node).node


def _step(node: Node) -> Step:
    if not isinstance(node, Operation):
        return Step(node, sign=0 if isinstance(node, str) else int(math.copysign(1, node)))
    steps = list(map(_step, node.operands))
    name = node.name
    signs = PLATEAUS.get(name, ())
    operands = [_capped(step) if step.sign in signs else step.node for step in steps]
    node = apply(name, *operands)
    first = steps[0]
    match name:
        case "exp":
            return Step(node, _capped(first), grows=True, vanishes=True, sign=1)
        case "expm1":
            return Step(node, apply("max", _capped(first), 0.0), grows=True, sign=1)
        case "cosh" | "sinh":
            return Step(node, apply("abs", _capped(first)), grows=True, sign=int(name == "cosh"))
        case "negate":
            return attrs.evolve(first, node=node, sign=-first.sign)
        case "abs":
            return attrs.evolve(first, node=node, sign=1)
        case "sqrt":
            return _power(node, first, _step(0.5))
        case "^":
            return _power(node, *steps)
    if all(step.log is None for step in steps):
        return Step(node)
    match name:
        case "+" | "-":
            return _sum(node, *steps)
        case "*":
            return _product(node, *steps)
        case "/":
            return _quotient(node, *steps)
    return Step(node)


def _capped(step: Step) -> Node:
    """Return the step with a number in place of its infinity, if the sign of that is known."""
    if step.grows and step.sign:
        return apply("if", step.overflows, step.sign * HUGE, step.node)
    return step.node


def _sum(node: Operation, left: Step, right: Step) -> Step:
    if node.name == "-":
        right = attrs.evolve(right, sign=-right.sign)
    signs = {step.sign for step in (left, right) if step.grows}
    return Step(
        node,
        apply("max", left.log_size, right.log_size),
        grows=left.grows or right.grows,
        vanishes=left.vanishes and right.vanishes,
        sign=signs.pop() if len(signs) == 1 else 0,
        headroom=max(left.headroom, right.headroom),
    )


def _product(node: Node, left: Step, right: Step) -> Step:
    logs = left.log_size, right.log_size
    # A small constant factor comes too late to prevent the overflow of the other.
    shrinking = sum(max(-log, 0.0) for log in logs if isinstance(log, float))
    return Step(
        node,
        apply("+", *logs),
        grows=left.grows or right.grows,
        vanishes=left.vanishes or right.vanishes,
        sign=left.sign * right.sign,
        headroom=min(max(left.headroom, right.headroom) + shrinking, MAX_LOG - NEGLIGIBLE_LOG),
    )


def _quotient(node: Node, top: Step, bottom: Step) -> Step:
    log = fold_constants(apply("negate", bottom.log_size))
    reciprocal = attrs.evolve(bottom, log=log, grows=bottom.vanishes, vanishes=bottom.grows)
    if bottom.grows:
        limit: Node = 0.0
        if top.grows:  # infinity over infinity stays an error
            is_negligible = _exceeds(apply("-", bottom.log_size, top.log_size), NEGLIGIBLE_LOG)
            limit = apply("if", is_negligible, 0.0, node)
        node = apply("if", bottom.overflows, limit, node)
    return _product(node, top, reciprocal)


def _power(node: Node, base: Step, exponent: Step) -> Step:
    power = exponent.node
    is_steep = not isinstance(power, float) or abs(power) > MAX_GENTLE_POWER
    if base.log is None and not is_steep:
        return Step(node)
    log = fold_constants(apply("*", power, base.log_size))
    grows = vanishes = True
    sign = base.sign
    if isinstance(power, float):
        sign = sign if power % 2 == 1 else 1
        if base.log is not None:
            grows = base.grows if power > 0 else base.vanishes
            vanishes = base.vanishes if power > 0 else base.grows
        if base.grows and -power * (MAX_LOG - base.headroom) >= NEGLIGIBLE_LOG:
            node = apply("if", base.overflows, 0.0, node)
    if vanishes:  # LibreOffice's power fails on an underflow too
        node = apply("if", apply("<", log, -MAX_LOG), 0.0, node)
    # A root is smaller than its base, which overflows first.
    root = min(abs(power), 1.0) if isinstance(power, float) else 1.0
    headroom = min(MAX_LOG - root * (MAX_LOG - base.headroom), MAX_LOG - NEGLIGIBLE_LOG)
    return Step(node, log, grows, vanishes, sign, headroom)


def _exceeds(log: Node, limit: float) -> Node:
    """Return the test `log > limit`, with the constants moved into a whole limit."""
    if isinstance(log, Operation) and log.name in ("+", "max"):
        for constant, rest in (log.operands, log.operands[::-1]):
            if isinstance(constant, float) and log.name == "+":
                return _exceeds(rest, limit - constant)
            if isinstance(constant, float) and constant < limit:
                return _exceeds(rest, limit)
    return apply(">", log, float(math.floor(limit)))
