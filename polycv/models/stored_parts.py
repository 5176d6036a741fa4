"""The parts of a model as the values of a JSON object, and back."""

from collections.abc import Callable
from typing import Any, get_args

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.lstsq.uncertainty import Allowance
from polycv.core.noise.spread import Spread
from polycv.core.noise.weighting import NoiseModel
from polycv.core.scales import Scale, ScaleName
from polycv.inputs.axis import Axis
from polycv.inputs.options import check_choice
from polycv.models.info import DataInfo, FitContext
from polycv.models.note import Note
from polycv.models.storage import Body


def floats(stored: Any) -> Floats:
    """Read an array, in which "inf" stands for infinity."""
    return np.array(stored, dtype=np.float64)


def write_axis(axis: Axis) -> Body:
    """Store an axis. Its origin is text, as not every JSON tool keeps so many digits."""
    return {"x_kind": axis.kind, "x_origin": str(axis.origin), "x_unit": axis.unit}


def read_axis(body: Body) -> Axis:
    """Undo `write_axis`."""
    return Axis(body["x_kind"], int(body["x_origin"]), body["x_unit"])


def write_context(context: FitContext, omitted: Body | None = None) -> Body:
    """Store what a model knows besides its fit. The `omitted` terms are stored already."""
    info = context.info
    return {
        "names": info.names,
        **write_axis(info.axis),
        "dropped": info.dropped,
        "weighted": info.weighted,
        "absolute_sigma": info.absolute_sigma,
        "x_scale": attrs.asdict(info.x_scale),
        "y_scale": attrs.asdict(info.y_scale),
        "noise": None if info.noise is None else attrs.asdict(info.noise),
        "loss": info.loss,
        "even": info.even,
        "allowance": attrs.asdict(attrs.evolve(context.allowance, omitted=None))
        | {"omitted": omitted},
        "stderr_allowance": context.stderr_allowance and attrs.asdict(context.stderr_allowance),
        "notes": list(map(attrs.asdict, context.notes)),
        "outliers": context.outliers,
    }


def read_context(
    body: Body, read_omitted: Callable[[Body], Callable[[Floats], Floats]] | None = None
) -> FitContext:
    """Undo `write_context`."""
    axis, (x, y) = read_axis(body), body["names"]
    scales = Scale(**body["x_scale"]), Scale(**body["y_scale"])
    for scale in scales:
        check_choice(scale.name, "a stored scale", get_args(ScaleName))
    noise = body["noise"] and NoiseModel(**body["noise"])
    sigma = body["weighted"], body["absolute_sigma"]
    allowance, stated = body["allowance"], body.get("stderr_allowance")
    omitted = allowance["omitted"] and read_omitted and read_omitted(allowance["omitted"])
    if spread := allowance.get("spread"):
        sandwich = floats(rows := allowance["sandwich"]).reshape(len(rows), len(rows))
        allowance |= {"spread": Spread(**spread), "sandwich": sandwich}
    info = DataInfo(axis, (x, y), *sigma, body["dropped"], *scales, noise, body["loss"])
    return FitContext(
        attrs.evolve(info, even=body.get("even", False)),
        Allowance(**(allowance | {"omitted": omitted})),
        tuple(Note(**note) for note in body["notes"]),
        np.array(body["outliers"], np.intp),
        stderr_allowance=stated and Allowance(**stated),
    )
