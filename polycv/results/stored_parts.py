"""The parts of a model as the values of a JSON object, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.lstsq.uncertainty import Allowance
from polycv.core.polynomial.basis import NewtonBasis
from polycv.core.polynomial.fit import Fit
from polycv.core.polynomial.newton import NewtonForm
from polycv.inputs.axis import Axis
from polycv.notes.note import Note
from polycv.results.info import DataInfo
from polycv.results.storage import Body


def floats(stored: Any) -> Floats:
    """Read an array, in which "inf" stands for infinity."""
    return np.array(stored, dtype=np.float64)


def write_info(info: DataInfo) -> Body:
    """Store what a model remembers of its data."""
    return {
        "names": info.names,
        "x_kind": info.axis.kind,
        "x_origin": str(info.axis.origin),
        "x_unit": info.axis.unit,
        "dropped": info.dropped,
        "weighted": info.weighted,
        "absolute_sigma": info.absolute_sigma,
    }


def read_info(body: Body) -> DataInfo:
    """Undo `write_info`."""
    axis = Axis(body["x_kind"], int(body["x_origin"]), body["x_unit"])
    x, y = body["names"]
    return DataInfo(axis, (x, y), body["weighted"], body["absolute_sigma"], body["dropped"])


def write_remarks(allowance: Allowance, omitted: Body | None, notes: Sequence[Note]) -> Body:
    """Store a model's allowance, whose `omitted` terms are stored already, and its notes."""
    figures = attrs.asdict(allowance, recurse=False) | {"omitted": omitted}
    return {"allowance": figures, "notes": list(map(attrs.asdict, notes))}


def read_remarks(
    body: Body, read_omitted: Callable[[Body], Callable[[Floats], Floats]]
) -> tuple[Allowance, tuple[Note, ...]]:
    """Undo `write_remarks`."""
    figures = body["allowance"]
    omitted = figures["omitted"] and read_omitted(figures["omitted"])
    notes = tuple(Note(**note) for note in body["notes"])
    return Allowance(**(figures | {"omitted": omitted})), notes


def write_polynomial(fit: Fit) -> Body:
    """Store a polynomial in its Newton form."""
    return {
        "x_range": (fit.low, fit.high),
        "nodes": fit.form.basis.nodes,
        "scales": fit.form.basis.scales,
        "newton_coefficients": fit.form.coefficients,
        "remainders": fit.form.remainders,
        "covariance_root": fit.root,
        "residual_norm": fit.residual_norm,
        "total_norm": fit.total_norm,
        "points": fit.count,
    }


def read_polynomial(body: Body) -> Fit:
    """Undo `write_polynomial`."""
    basis = NewtonBasis(floats(body["nodes"]), floats(body["scales"]))
    form = NewtonForm(basis, floats(body["newton_coefficients"]), floats(body["remainders"]))
    norms = float(body["residual_norm"]), float(body["total_norm"])
    low, high = body["x_range"]
    return Fit(form, floats(body["covariance_root"]), *norms, int(body["points"]), low, high)
