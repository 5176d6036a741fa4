"""A formula's fit as the values of a JSON object, and back."""

from collections.abc import Callable
from typing import Any

import attrs

from polycv.core.scales import LINEAR, Scale
from polycv.errors import InputError
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula, XLayout
from polycv.models.formula.spec import own_names, read_formula
from polycv.models.formula.text import parse_stored
from polycv.models.storage import Body, floats, read_statistics, write_statistics


def write_estimate(estimate: Estimate) -> Body:
    """Store a formula's fit, with the formula if that is text."""
    formula, expression = estimate.formula, estimate.formula.expression
    layout = attrs.asdict(formula.layout)
    layout["names"] = [n if isinstance(n, str | int) else str(n) for n in layout["names"]]
    return {
        "formula": formula.text,
        "variables": expression and expression.variables,
        "states_y": not formula.scale.is_linear,
        "parameters": formula.names,
        "layout": layout,
        "values": estimate.point,
        "ranges": estimate.ranges,
        "errors": estimate.errors,
        "steps": estimate.steps,
        **write_statistics(estimate),
        "x_marks": estimate.marks,
    }


def read_estimate(body: Body, f: Callable[..., Any] | None, y_scale: Scale) -> Estimate:
    """Undo `write_estimate`. In format 2, a formula gave y on its scale, and not y itself."""
    scale = y_scale if body.get("states_y") else LINEAR
    shape = body["layout"]
    sizes = int(shape["ndim"]), int(shape["axis"]), int(shape["columns"])
    layout = XLayout(*sizes, tuple(shape["names"]))
    return Estimate(
        attrs.evolve(_read_formula(body, f), layout=layout, scale=scale),
        floats(body["values"]),
        floats(body["ranges"]),
        floats(body["errors"]),
        floats(body["steps"]),
        *read_statistics(body),
        floats(body["x_marks"]),
    )


def _read_formula(body: Body, f: Callable[..., Any] | None) -> Formula:
    text, names = body["formula"], body["parameters"]
    if (text is None) == (f is None):
        raise InputError(
            "this model was a Python function, which JSON does not hold; pass it as f"
            if text is None
            else "this model holds its formula as text; leave f out"
        )
    if text is None:
        formula = read_formula(f, dict.fromkeys(names))
    else:
        expression = parse_stored(text, tuple(body.get("variables", ["x"])), names)
        formula = Formula(expression, tuple(own_names(expression.names, names)))
    if list(formula.names) != names:
        raise InputError(f"the stored parameters are {names}, but f has {list(formula.names)}")
    return formula
