"""The parts of a surface as the values of a JSON object, and back."""

import attrs
import numpy as np

from polycv.models.storage import Body, floats, read_axis, write_axis
from polycv.models.surface.basis import Step, SurfaceBasis, Variables
from polycv.models.surface.features import Feature, Features
from polycv.models.surface.fit import SurfaceFit


def write_features(features: Features) -> Body:
    """Store what a surface remembers of its columns."""
    columns = [
        attrs.asdict(column, filter=attrs.filters.exclude("axis")) | write_axis(column.axis)
        for column in features.columns
    ]
    form = {"interactions": features.interactions, "sloped": features.sloped}
    return {"features": columns, "named": features.are_named} | form


def read_features(body: Body) -> Features:
    """Undo `write_features`."""
    columns = (
        Feature(
            column["name"],
            read_axis(column),
            column["categories"] and tuple(column["categories"]),
            column["is_linear"],
            column["low"],
            column["high"],
            tuple(map(int, column.get("counts", ()))),
        )
        for column in body["features"]
    )
    sloped = tuple(map(int, body.get("sloped", ())))
    return Features(tuple(columns), body["named"], body["interactions"], sloped)


def write_surface_fit(fit: SurfaceFit) -> Body:
    """Store a fit with the steps of its basis."""
    return {
        "basis": attrs.asdict(fit.basis),
        "values": fit.coefficients,
        "covariance_root": fit.root,
        "residual_norm": fit.residual_norm,
        "total_norm": fit.total_norm,
        "points": fit.count,
    }


def read_surface_fit(body: Body) -> SurfaceFit:
    """Undo `write_surface_fit`."""
    stored, variables = body["basis"], body["basis"]["variables"]
    basis = SurfaceBasis(
        Variables(
            np.array(variables["columns"], np.intp),
            np.array(variables["categories"], np.intp),
            floats(variables["centres"]),
            floats(variables["scales"]),
        ),
        tuple(map(_read_step, stored["steps"])),
        np.array(stored["outputs"], np.intp),
        tuple(tuple(map(int, term)) for term in stored["terms"]),
        tuple(map(int, stored["widths"])),
    )
    values, root = floats(body["values"]), floats(body["covariance_root"])
    norms = float(body["residual_norm"]), float(body["total_norm"])
    return SurfaceFit(basis, values, root, *norms, int(body["points"]))


def _read_step(step: Body) -> Step:
    variable, less = step["variable"], step["less"]
    variable = None if variable is None else int(variable)
    return Step(variable, int(step["parent"]), less and floats(less), step["scale"])
