"""The parts of a model as the values of a JSON object, and back."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.lstsq.uncertainty import Allowance
from polycv.core.noise.weighting import NoiseModel
from polycv.core.scales import Scale, ScaleName
from polycv.inputs.axis import Axis
from polycv.inputs.options import check_choice
from polycv.models.info import DataInfo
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


def write_info(info: DataInfo) -> Body:
    """Store what a model remembers of its data."""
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
    }


def read_info(body: Body) -> DataInfo:
    """Undo `write_info`."""
    axis, (x, y) = read_axis(body), body["names"]
    scales = Scale(**body["x_scale"]), Scale(**body["y_scale"])
    for scale in scales:
        check_choice(scale.name, "a stored scale", get_args(ScaleName))
    noise = body["noise"] and NoiseModel(**body["noise"])
    sigma = body["weighted"], body["absolute_sigma"]
    return DataInfo(axis, (x, y), *sigma, body["dropped"], *scales, noise, body["loss"])


def write_remarks(
    allowance: Allowance, omitted: Body | None, notes: Sequence[Note], outliers: Indexes
) -> Body:
    """Store a model's notes, outliers and allowance, whose `omitted` terms are stored already."""
    figures = attrs.asdict(allowance, recurse=False) | {"omitted": omitted}
    return {"allowance": figures, "notes": list(map(attrs.asdict, notes)), "outliers": outliers}


def read_remarks(
    body: Body, read_omitted: Callable[[Body], Callable[[Floats], Floats]] | None = None
) -> tuple[Allowance, tuple[Note, ...], Indexes]:
    """Undo `write_remarks`."""
    figures = body["allowance"]
    omitted = figures["omitted"] and read_omitted and read_omitted(figures["omitted"])
    notes = tuple(Note(**note) for note in body["notes"])
    return Allowance(**(figures | {"omitted": omitted})), notes, np.array(body["outliers"], np.intp)
