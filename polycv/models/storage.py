"""A model as JSON. Every released format must stay readable, so a change needs a new number."""

import hashlib
import json
import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, get_args

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.lstsq.disagreement import Disagreement
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.weighting import NoiseModel, Spread
from polycv.core.scales import Scale, ScaleName
from polycv.errors import InputError, InputTypeError, PolycvError
from polycv.inputs.axis import Axis
from polycv.inputs.options import check_choice
from polycv.models.bound import ErrorBound
from polycv.models.info import DataInfo, FitContext, Note

FORMAT = 4
DAMAGED = "the stored model is damaged ({}); restore the file, or fit again"
# These are whole numbers. Every other number is a float, however a tool may have respelled it.
COUNTS = frozenset({"format", "points", "dropped", "derivatives"})
FORMAT_1_KEYS = COUNTS | {
    *("names", "x_kind", "x_origin", "x_unit", "x_range", "weighted", "absolute_sigma"),
    *("nodes", "scales", "newton_coefficients", "remainders", "covariance_root"),
    *("residual_norm", "total_norm"),
}

Body: TypeAlias = dict[str, Any]
Built = TypeVar("Built")


def dump(kind: str, body: Body) -> str:
    """Return the text of a model of this `kind`."""
    plain = _plain({"format": FORMAT, "model": kind, **body})
    return json.dumps(plain | {"checksum": _checksum(plain)}, indent=1, allow_nan=False)


def load(text: str | bytes, kind: str, build: Callable[[Body], Built]) -> Built:
    """Check `text`, and `build` the model from its values."""
    stored = _parse(text)
    try:
        if stored["format"] == 1:
            body = _plain({key: stored[key] for key in sorted(FORMAT_1_KEYS)}, spell=float)
        else:
            body = _plain({key: value for key, value in stored.items() if key != "checksum"})
        if stored["checksum"] != _checksum(body):
            raise ValueError("its values do not match its checksum")
        if (own := body.get("model", "Polynomial")) != kind:
            raise InputError(f"this is a stored {own}; use {own}.from_json")
        return build(body)
    except PolycvError:
        raise
    except KeyError as error:
        raise InputError(DAMAGED.format(f"it lacks {error}")) from None
    except (AttributeError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(DAMAGED.format(error)) from None


def _parse(text: str | bytes) -> Body:
    if not isinstance(text, str | bytes):
        raise InputTypeError(f"text must be the JSON itself, not a {type(text).__name__}")
    try:
        stored = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON: {error}; for a file, pass Path(name).read_text()"
        raise InputError(DAMAGED.format(cause)) from None
    if not isinstance(stored, dict) or type(stored.get("format")) not in (int, float):
        raise InputError("this JSON is damaged or not a polycv model: it has no format version")
    if stored["format"] > FORMAT:
        raise InputError(
            f"the stored model has format version {stored['format']}, which is newer than this "
            f"polycv can read ({FORMAT}); upgrade polycv"
        )
    return stored


def _plain(body: Body, spell: Callable[[float], object] = repr) -> Body:
    """Return `body` in one spelling. Numbers that JSON lacks are written as `spell` gives them."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple | np.ndarray):
            return [plain(item) for item in value]
        if value is None or isinstance(value, str | bool):
            return value
        # Adding zero drops the sign of a zero, which not every JSON tool keeps.
        return number if math.isfinite(number := float(value) + 0.0) else spell(number)

    return {key: _count(value) if key in COUNTS else plain(value) for key, value in body.items()}


def _count(value: Any) -> Any:
    return int(value) if value == int(value) else value


def _checksum(body: Body) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def floats(stored: Any) -> Floats:
    """Read an array, in which "inf" stands for infinity."""
    return np.array(stored, dtype=np.float64)


def write_statistics(fit: LeastSquares) -> Body:
    """Store what every least-squares fit has."""
    norms = {"residual_norm": fit.residual_norm, "total_norm": fit.total_norm}
    return {"covariance_root": fit.root, **norms, "points": fit.count}


def read_statistics(body: Body) -> tuple[Floats, float, float, int]:
    norms = float(body["residual_norm"]), float(body["total_norm"])
    return floats(body["covariance_root"]), *norms, int(body["points"])


def write_axis(axis: Axis) -> Body:
    """Store an axis. Its origin is text, as not every JSON tool keeps so many digits."""
    return {"x_kind": axis.kind, "x_origin": str(axis.origin), "x_unit": axis.unit}


def read_axis(body: Body) -> Axis:
    return Axis(body["x_kind"], int(body["x_origin"]), body["x_unit"])


def write_context(context: FitContext, omitted: Body | None = None) -> Body:
    """Store what a model knows besides its fit. Any `omitted` terms are stored already."""
    if isinstance(rivals := context.allowance.omitted, Disagreement):
        omitted = attrs.asdict(rivals)
    allowance = attrs.asdict(attrs.evolve(context.allowance, omitted=None))
    return {
        **attrs.asdict(context.info, filter=attrs.filters.exclude("axis")),
        **write_axis(context.info.axis),
        "allowance": allowance | {"omitted": omitted},
        "stderr_allowance": context.stderr_allowance and attrs.asdict(context.stderr_allowance),
        "notes": list(map(attrs.asdict, context.notes)),
        "outliers": context.outliers,
        **({"bound": context.bound.stored()} if context.bound else {}),
    }


def read_context(
    body: Body, read_omitted: Callable[[Body], Callable[[Floats], Floats]] | None = None
) -> FitContext:
    """Undo `write_context`. What an earlier format lacks keeps its default."""
    scales = Scale(**body.get("x_scale", {})), Scale(**body.get("y_scale", {}))
    for scale in scales:
        check_choice(scale.name, "a stored scale", get_args(ScaleName))
    x, y = body["names"]
    noise = NoiseModel(**body["noise"]) if body.get("noise") else None
    sigma = body["weighted"], body["absolute_sigma"]
    optional = "loss", "even", "x_scale_unasked", "monotone", "errors_in_x"
    treatment = {key: body[key] for key in optional if key in body}
    allowance, stated = body.get("allowance", {}), body.get("stderr_allowance")
    if (omitted := allowance.get("omitted")) and "gaps" in omitted:
        allowance["omitted"] = Disagreement(floats(omitted["nodes"]), floats(omitted["gaps"]))
    elif omitted:
        allowance["omitted"] = read_omitted and read_omitted(omitted)
    if spread := allowance.get("spread"):
        allowance["spread"] = Spread(**spread)
    if (rows := allowance.get("sandwich")) is not None:
        allowance["sandwich"] = floats(rows).reshape(len(rows), len(rows))
    return FitContext(
        DataInfo(read_axis(body), (x, y), *sigma, body["dropped"], *scales, noise, **treatment),
        Allowance(**allowance),
        tuple(Note(**note) for note in body.get("notes", [])),
        np.array(body.get("outliers", []), np.intp),
        stderr_allowance=stated and Allowance(**stated),
        bound=ErrorBound.restored(body["bound"]) if "bound" in body else None,
    )
