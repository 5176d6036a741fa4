"""Quantities that are worked out from a formula's parameters."""

import inspect
import math
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arithmetic import evaluate
from polycv.core.arrays import Floats
from polycv.errors import InputError, InputTypeError
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.grammar import Parser
from polycv.models.formula.search.jacobian import difference
from polycv.models.formula.spec import own_names

LimitMethod: TypeAlias = Literal["profile", "wald"]
Quantity: TypeAlias = Callable[[Any], Any]

# A difference steps by at most this share of a parameter or its error: the cube root of rounding.
STEP = 1e-5


@attrs.frozen
class Derived:
    """A function of the parameters, with its uncertainty.

    Attributes
    ----------
    value, stderr : float
        The estimate, and its standard error by the delta method.
    lower, upper : float
        The confidence limits. One that the data does not set is infinite, or at a bound.
    method : {"profile", "wald"}
        How the limits were found.
    """

    value: float
    stderr: float
    lower: float
    upper: float
    method: LimitMethod


def read_quantity(quantity: object, names: Sequence[str]) -> Quantity:
    """Return text, or a function of some of the parameters by name, as a function of them all."""
    if isinstance(quantity, str):
        parser = Parser(quantity, declared=names)
        tree, used = parser.read(None), [token.text for token in parser.names.values()]
        function: Callable[..., Any] = lambda **values: evaluate(tree, values)  # noqa: E731
    elif callable(quantity):
        function, wanted = quantity, inspect.signature(quantity).parameters.values()
        used = [p.name for p in wanted if p.name in names or p.default is p.empty]
        used = list(names) if any(p.kind == p.VAR_KEYWORD for p in wanted) else used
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
