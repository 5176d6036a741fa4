"""Quantities that are worked out from a formula's parameters."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from polycv.core.arithmetic import evaluate
from polycv.core.arrays import EPSILON, Floats
from polycv.core.quadrature import Rule
from polycv.errors import InputError, InputTypeError
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula
from polycv.models.formula.grammar import Parser
from polycv.models.formula.ready.library import FORMULAS
from polycv.models.formula.search.jacobian import difference
from polycv.models.formula.spec import own_names, parameters_of

# A function of all the parameters in order. Each is a number, or an array of a batch's members.
Quantity: TypeAlias = Callable[[Any], Any]

# A difference steps by at most this share of a parameter or its error: the cube root of rounding.
STEP = 1e-5

# The x at which a formula has gone the share p of its way. The 5pl's form cannot overflow.
EFFECTIVE_DOSES: Mapping[str, str] = MappingProxyType(
    {
        FORMULAS["michaelis-menten"]: "km * {p} / (1 - {p})",
        FORMULAS["4pl"]: "ec50 * ({p} / (1 - {p}))^(1 / hill)",
        FORMULAS["5pl"]: "ec50 * (2 - 2 * {p})^(-1 / (asymmetry * hill))"
        " * (expm1(log1p(-{p}) / asymmetry) / expm1(-log(2) / asymmetry))^(1 / hill)",
    }
)


def read_quantity(quantity: object, names: Sequence[str]) -> Quantity:
    """Return text, or a function of some of the parameters by name, as a function of them all."""
    function: Callable[..., Any]
    if isinstance(quantity, str):
        function, used = _read_text(quantity, names)
    elif callable(quantity):
        function, used = quantity, _arguments(quantity, names)
    else:
        raise InputTypeError(f"quantity must be text or a function, not {reprlib.repr(quantity)}")
    if not used:
        raise InputError(f"the quantity uses none of the parameters {', '.join(names)}")
    places = dict(zip(used, map(names.index, own_names(used, names)), strict=True))

    def at(point: Any) -> Any:
        try:
            return function(**{name: point[i] for name, i in places.items()})
        except (ArithmeticError, ValueError):  # from `math`, where NumPy gives NaN
            return np.nan

    return at


def _read_text(text: str, names: Sequence[str]) -> tuple[Callable[..., Any], list[str]]:
    """Return text as a function that takes parameters by name, and the names that it uses."""
    parser = Parser(text, declared=names)
    tree = parser.read(None)
    return lambda **values: evaluate(tree, values), [token.text for token in parser.names.values()]


def _arguments(function: Callable[..., Any], names: Sequence[str]) -> list[str]:
    """Return the names that a function needs, and those of the parameters that it can take."""
    arguments = parameters_of(function)
    if any(each.kind == each.VAR_KEYWORD for each in arguments):
        return list(names)
    return [each.name for each in arguments if each.name in names or each.default is each.empty]


def area_under(formula: Formula, rule: Rule, best: Floats) -> Quantity:
    """Return the integral of a formula of one x, by a `rule` that suits it at the point `best`."""
    sizes = np.abs(rule.weights * formula(rule.nodes, best))
    # Where the curve has died away, its arithmetic may overflow at other parameters.
    is_dead = (sizes <= EPSILON * sizes.sum())[:, None]

    def at(point: Any) -> Any:
        is_single = all(np.ndim(each) == 0 for each in point)
        if is_single:
            values = formula(rule.nodes, np.array(point))[:, None]
        else:
            values = formula.broadcast(rule.nodes[:, None], list(point))
        areas = rule.weights[None] @ np.where(is_dead & np.isnan(values), 0.0, values)
        return areas[0, 0] if is_single else areas

    return at


@np.errstate(all="ignore")
def gradient_of(quantity: Quantity, fit: Estimate) -> tuple[float, Floats]:
    """Return a quantity's value at the fit, and its gradient in the parameters."""
    value = np.asarray(quantity(fit.point))
    if value.shape or value.dtype.kind not in "fiu" or not np.isfinite(value):
        raise InputError(f"the quantity must be one finite number at the fit, but is {value}")
    errors = fit.errors * fit.residual_norm / math.sqrt(fit.count)
    steps = np.fmin(fit.steps, STEP * np.maximum(np.abs(fit.point), errors))
    slopes = [
        difference(quantity, fit.point, value, i, step, fit.ranges)[0] if step else 0.0
        for i, step in enumerate(steps)
    ]
    return float(value), np.array(slopes)
