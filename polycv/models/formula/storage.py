"""A formula's fit as the values of a JSON object, and back."""

import attrs

from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula, Layout
from polycv.models.formula.text import Expression
from polycv.models.storage import Body
from polycv.models.stored_parts import floats


def write_estimate(estimate: Estimate) -> Body:
    """Store a formula's fit, with the formula if that is text."""
    formula = estimate.formula
    layout = attrs.asdict(formula.layout)
    layout["names"] = [
        name if isinstance(name, str | int) else str(name) for name in layout["names"]
    ]
    return {
        "formula": formula.function.text if isinstance(formula.function, Expression) else None,
        "parameters": formula.names,
        "layout": layout,
        "values": estimate.point,
        "ranges": estimate.ranges,
        "covariance_root": estimate.root,
        "errors": estimate.errors,
        "steps": estimate.steps,
        "residual_norm": estimate.residual_norm,
        "total_norm": estimate.total_norm,
        "points": estimate.count,
        "x_marks": estimate.marks,
    }


def read_estimate(body: Body, formula: Formula) -> Estimate:
    """Undo `write_estimate`."""
    shape = body["layout"]
    layout = Layout(
        int(shape["ndim"]), int(shape["axis"]), int(shape["columns"]), tuple(shape["names"])
    )
    return Estimate(
        attrs.evolve(formula, layout=layout),
        floats(body["values"]),
        floats(body["ranges"]),
        floats(body["covariance_root"]),
        floats(body["errors"]),
        floats(body["steps"]),
        float(body["residual_norm"]),
        float(body["total_norm"]),
        body["points"],
        floats(body["x_marks"]),
    )
