"""What a fitted model is asked about: single values, or arrays of any shape."""

import reprlib
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats, all_finite
from polycv.core.dataset import Dataset
from polycv.core.scales import Scale, ScaleName
from polycv.errors import InputError
from polycv.inputs.arrays import read_array
from polycv.inputs.axis import Axis
from polycv.inputs.points import RowMap

Shape = tuple[int, ...]


def read_query(
    values: object, name: str, axis: Axis | None = None, gaps: bool = False
) -> tuple[Floats, Shape]:
    """Return finite values as a flat array, which may be the caller's own, and their shape.

    If `gaps` are allowed, missing values become NaN.
    """
    original = read_array(values, name)
    raw = original if original.values.ndim == 1 else original.reshaped(-1)
    floats = raw.floats(borrow=True) if axis is None else axis.encode(raw, borrow=True)
    if not all_finite(floats) and (bad := np.isinf(floats) if gaps else ~np.isfinite(floats)).any():
        row = int(bad.argmax())
        where = f"{name} at position {row}" if original.values.ndim else name
        problem = "missing (NaN, null or masked)" if np.isnan(floats[row]) else "infinite"
        raise InputError(f"{where} is {problem}; pass only finite values")
    return floats, original.values.shape


def read_positive(values: object, name: str, shape: Shape) -> Floats:
    """Return positive numbers, or NaN where missing, broadcast to `shape` and then flattened."""
    floats, own = read_query(values, name, gaps=True)
    if (floats <= 0).any():
        raise InputError(f"{name} must be positive, but holds {np.nanmin(floats):g}")
    try:
        return np.broadcast_to(floats.reshape(own), shape).reshape(-1)
    except ValueError:
        raise InputError(f"{name} has shape {own}; pass one value, or shape {shape}") from None


def read_within(within: object, axis: Axis) -> tuple[float, float]:
    """Return a range of fitted x, whose ends may be infinite. None stands for an open end."""
    raw = read_array(within, "within")
    if raw.values.shape == (2,):
        ends = axis.encode(raw)
        if isinstance(within, list | tuple):
            ends = open_ends(ends, within)
        low, high = ends.tolist()
        if low < high:
            return low, high
    raise InputError(f"within must be (low, high) with low below high, not {reprlib.repr(within)}")


def read_end(end: object, name: str, axis: Axis) -> float:
    """Return one fitted x, which may be infinite even if x is a time."""
    if isinstance(end, float | np.floating) and np.isinf(end):
        return float(end)
    values, shape = read_query(end, name, axis)
    if shape:
        raise InputError(f"{name} must be one value, but has shape {shape}")
    return float(values[0])


def open_ends(ends: Floats, given: object) -> Floats:
    """Return the (low, high) pairs read from `given`, with infinity wherever it holds None."""
    absent = np.equal(np.array(given, dtype=object), np.array(None))
    return np.where(absent, (-np.inf, np.inf), ends)


def shaped(values: NDArray[Any], shape: Shape) -> Any:
    """Give flat answers the shape of the question. One number comes back as a float."""
    if shape:
        return values.reshape(shape)
    return values.item() if values.dtype.kind == "f" else values[0]


def read_readings(readings: object, lenient: bool) -> tuple[Floats, Shape]:
    """Return readings as a flat array, and their shape. Unless `lenient`, all must be finite."""
    if not lenient:
        try:
            return read_query(readings, "readings")
        except InputError as error:
            raise InputError(f'{error}, or mark such readings with outside="flag"') from None
    raw = read_array(readings, "readings")
    return raw.reshaped(-1).floats(borrow=True), raw.values.shape


def check_scale(scale: Scale, values: Floats, name: str, rows: RowMap | None = None) -> None:
    """Refuse `values` that a scale cannot take. `rows` gives their numbers among the caller's."""
    if scale.is_linear or not (refused := scale.refuses(values)).any():
        return
    first = refused.nonzero()[-1][:1]
    row = (first if rows is None else rows.numbers(first)).item()
    finding = f"{name} at row {row} is {values[refused][0]:g}"
    if rows is None and scale.name == "log" and scale != Scale("log"):
        raise InputError(
            f"{finding}, but the model was fitted in {scale.spell(name)}, which has no value "
            f'there; to reach it, fit with {name}_scale="linear"'
        )
    others = (Scale.for_values(other, values) for other in get_args(ScaleName))
    able = [repr(other.name) for other in others if not other.refuses(values).any()]
    raise InputError(
        f"{finding}, which the scale {scale.name!r} cannot take; these values allow "
        f"{name}_scale={' or '.join(able)}"
    )


@np.errstate(all="ignore")
def carry_sigma_x(data: Dataset, scale: Scale, rows: RowMap) -> Floats | None:
    """Return any uncertainty of x on a `scale`, to first order. An exact x stays exact."""
    if data.sigma_x is None:
        return None
    carried = np.where(data.sigma_x > 0, scale.carry(data.sigma_x, data.x), 0.0)
    if (lost := np.flatnonzero(~np.isfinite(carried))).size:
        raise InputError(
            f"the scale {scale.name!r} cannot carry the sigma_x of x at row "
            f"{rows.numbers(lost)[0]}; make that sigma_x 0, or use another x_scale"
        )
    return carried
