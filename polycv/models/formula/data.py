"""Reading the data of a formula, and new x for it, in the layout that the caller uses."""

from collections.abc import Iterable

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.dataset import Dataset
from polycv.core.scales import Scale, ScaleName
from polycv.errors import InputError
from polycv.inputs.arrays import one_column, read_array
from polycv.inputs.axis import Axis
from polycv.inputs.dataframes import column_names, take_columns
from polycv.inputs.metadata import shared_index
from polycv.inputs.points import Missing, Points, ThirdColumn, assemble, encode_x, read_column
from polycv.inputs.queries import Shape, read_query
from polycv.inputs.tables import ReadX
from polycv.models.formula.estimate import fit_formula
from polycv.models.formula.formula import Formula, XLayout
from polycv.models.formula.ready.library import DOSE_RESPONSES
from polycv.models.formula.search.ladder import CurveSpec


def read_curve_data(
    x: object,
    y: object,
    sigma: object,
    missing: Missing,
    formulas: Iterable[Formula],
    needs_zero: bool,
    blank: Flags | None = None,
    third: ThirdColumn = "sigma",
    sigma_x: object = None,
) -> tuple[Points, XLayout]:
    """Read the data of some formulas, and note how the caller laid out x."""
    targets = read_column(y, "y")
    (x, values, scale), layout = read_formula_x(x, formulas, needs_zero, len(targets))
    if layout.axis and isinstance(x, list | tuple):
        shared_index({**{f"x[{i}]": column for i, column in enumerate(x)}, "y": y, third: sigma})
    originals = None if layout.axis else x, y, sigma
    points = assemble(
        values, targets, scale, originals, missing, blank, third=third, sigma_x=sigma_x
    )
    return points, layout


def read_formula_x(
    x: object, formulas: Iterable[Formula], needs_zero: bool, count: int | None = None
) -> tuple[ReadX, XLayout]:
    """Read x, and note its layout. Its points may run across only if their `count` shows that."""
    x = _used_columns(x, formulas)
    raw = read_array(x, "x")
    shape = raw.values.shape
    axis = 1 if len(shape) == 2 and shape[0] != count and shape[1] == count else 0
    if len(shape) == 2 and shape[1 - axis] and (axis or shape[1] > 1):
        values, scale = np.ascontiguousarray(np.moveaxis(raw.floats(), axis, 1)), Axis()
        values = values[0] if len(values) == 1 else values
    else:
        # An origin would change what the parameters mean, so numbers get none.
        values, scale = encode_x(one_column(raw), needs_zero or raw.kind == "numbers")
    layout = XLayout(len(shape), axis, len(np.atleast_2d(values)), column_names(x))
    return ReadX(x, values, scale), layout


def _used_columns(x: object, formulas: Iterable[Formula]) -> object:
    """Keep only the columns that typed formulas name, as a frame's others may hold anything."""
    expressions = [formula.expression for formula in formulas]
    used = {name for found in expressions if found for name in found.variables}
    if used and all(expressions) and used.issubset(column_names(x)):
        return take_columns(x, sorted(used))
    return x


def laid_out(spec: CurveSpec, layout: XLayout, x: Floats) -> CurveSpec:
    """Return `spec` for the caller's `x`, which has this `layout`."""
    formula = spec.formula
    if formula.expression and layout.columns > 1 and not layout.names:
        raise InputError(
            f"x has {layout.columns} columns without names; pass a frame or a function"
        )
    if formula.text in DOSE_RESPONSES and x.min() < 0:
        raise InputError(
            "x has negative values, but this formula takes doses; pass the doses themselves, and "
            "not their logarithms"
        )
    if layout.columns > 1 or not formula.expression:
        formula = attrs.evolve(formula, layout=layout)
    return attrs.evolve(spec, formula=formula)


def on_scale(spec: CurveSpec, data: Dataset, y_scale: ScaleName) -> CurveSpec:
    """Return `spec` for fitting the caller's `data` on a scale of y.

    On a scale, no parameter is linear and many guesses have no value. The search is surer on plain
    y, with the weights that the scale implies, and that gives the start.
    """
    scale = Scale.for_values(y_scale, data.y)
    if not scale.is_linear and spec.start is None and spec.limit is None and data.y.any():
        plain = attrs.evolve(data, sigma=implied_sigma(data, scale).reshape(-1))
        if not (first := fit_formula(spec, plain)).needs_origin:
            spec = attrs.evolve(spec, start=first.point)
    return spec.on(scale)


def implied_sigma(data: Dataset, scale: Scale) -> Floats:
    """Return each curve's sigma of plain y that is even on a `scale`, unless `data` has its own."""
    if data.sigma is not None:
        return data.sigma
    sizes = np.abs(data.y)
    least = sizes.min(axis=1, keepdims=True, where=sizes > 0, initial=np.inf)
    sizes = np.maximum(sizes, np.nan_to_num(least, posinf=1.0))
    sigma: Floats = (sizes / sizes.max(axis=1, keepdims=True)) ** scale.bend
    return sigma


def read_laid_out(x: object, formula: Formula, axis: Axis) -> tuple[Floats, Shape]:
    """Read new x for a formula. Return it as a dataset holds it, and the shape of the answer."""
    layout, given = formula.layout, column_names(x)
    if len(given) > 1 and (expression := formula.expression):
        wanted = tuple(map(str, layout.names)) or expression.variables
        if set(wanted) <= set(given):
            x, given, layout = take_columns(x, wanted), wanted, attrs.evolve(layout, ndim=2)
    points, shape = read_query(x, "x", axis, gaps=True)
    if layout.columns == 1:
        return points, (len(points),) if layout.ndim == len(shape) == 2 else shape
    if given and layout.names not in ((), given):
        raise InputError(f"x has the columns {given}; pass {layout.names}, in that order")
    across = 1 - layout.axis if len(shape) == 2 else 0
    if len(shape) not in (1, 2) or shape[across] != layout.columns:
        raise InputError(
            f"x has shape {shape}, but the curve was fitted to {layout.columns} columns"
        )
    if len(shape) == 1:
        return points[:, None], ()
    return np.moveaxis(points.reshape(shape), layout.axis, 1), (shape[layout.axis],)
