"""Functions that are made from a formula: its values on a scale, and its slope."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.scales import Scale
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula
from polycv.models.formula.text import Expression


@attrs.frozen
class OnScale:
    """A function that states y, with its values put on the `scale` where they are fitted."""

    function: Callable[..., Any]
    scale: Scale

    def __call__(self, *arguments: Any, **named: Any) -> Floats:
        return self.scale.forward(np.asarray(self.function(*arguments, **named)))


def on_scale(formula: Formula, scale: Scale) -> Formula:
    """Return the formula with its values on `scale`."""
    function = formula.function
    return formula if scale.is_linear else attrs.evolve(formula, function=OnScale(function, scale))


def as_stated(formula: Formula) -> Formula:
    """Undo `on_scale`."""
    f = formula.function
    return attrs.evolve(formula, function=f.function) if isinstance(f, OnScale) else formula


def expression_of(formula: Formula) -> Expression | None:
    """Return the parsed text of a formula, or None if it is a Python function."""
    function = as_stated(formula).function
    return function if isinstance(function, Expression) else None


def text_of(formula: Formula) -> str | None:
    """Return the text of a formula, or None if it is a Python function."""
    expression = expression_of(formula)
    return None if expression is None else expression.text


def differentiated(fit: Estimate) -> Estimate:
    """Return dy/dx as a formula in the same parameters, so with the same covariance."""
    return attrs.evolve(fit, formula=Formula(partial(_slope, fit), fit.formula.names))


def _slope(fit: Estimate, x: Floats, *point: float) -> Floats:
    return attrs.evolve(fit, point=np.array(point)).with_slope(x)[1]
