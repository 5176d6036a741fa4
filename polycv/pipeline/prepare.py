"""The caller's points, put on their scales and given their fixed weights."""

import numpy as np

from polycv.core.arrays import Floats, all_finite, read_only
from polycv.core.dataset import Dataset
from polycv.core.noise.weighting import NoiseModel
from polycv.core.scales import Scale
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import Points, RowMap
from polycv.inputs.queries import check_scale
from polycv.models.info import DataInfo
from polycv.pipeline.options import FitOptions


@np.errstate(all="ignore")
def prepare(points: Points, options: FitOptions) -> tuple[Dataset, DataInfo]:
    """Return the data to fit, and what a model must remember of it. "auto" is left for later."""
    data, rows, weighting = points.data, points.rows, options.weighting
    x_scale = Scale.for_values(options.named_x_scale, data.x)
    y_scale = Scale.for_values(options.y_scale, data.y)
    noise = None if weighting in (None, "auto", "even") else NoiseModel(weighting)
    info = DataInfo(
        points.axis,
        points.names,
        data.sigma is not None,
        options.absolute_sigma,
        rows.dropped,
        x_scale,
        y_scale,
        noise,
        options.loss,
        weighting == "even",
    )
    if x_scale.is_linear and y_scale.is_linear and noise is None:
        return data, info
    check_scale(x_scale, data.x, "x", rows)
    check_scale(y_scale, data.y, "y", rows)
    sigma = data.sigma
    if noise is not None:
        sigma = _fixed_sigma(noise, data, rows)
        if options.pilot is not None:
            sigma = noise.sigma(data.x, options.pilot(data.x))
    elif sigma is not None and not y_scale.is_linear:
        sigma = y_scale.carry(sigma, data.y[0])
        _refuse_zero(
            1 / sigma, rows, "y", f"where the scale {y_scale.name!r} cannot carry its sigma"
        )
    x, y = read_only(x_scale.forward(data.x)), read_only(y_scale.forward(data.y))
    if not (all_finite(x) and all_finite(y)):
        raise NumericalError("a reciprocal is too large for float64; rescale x or y")
    return Dataset(x, y, None if sigma is None else read_only(sigma)), info


def _fixed_sigma(noise: NoiseModel, data: Dataset, rows: RowMap) -> Floats:
    name = "x" if "x" in noise.weighting else "y"
    if name == "x" and data.x.ndim > 1:
        raise InputError(f'weighting={noise.weighting!r} needs a single x; use "1/y" or "auto"')
    problem = f'which weighting={noise.weighting!r} cannot weigh; weighting="auto" suits blanks'
    _refuse_zero(data.x if name == "x" else data.y[0], rows, name, problem)
    return noise.sigma(data.x, data.y[0])


def _refuse_zero(values: Floats, rows: RowMap, name: str, problem: str) -> None:
    if not values.min() > 0:
        row = rows.numbers(np.flatnonzero(~(values > 0))[:1]).item()
        raise InputError(f"{name} at row {row} is not above zero, {problem}")
