"""A model as JSON. Every released format must stay readable, so a change needs a new number."""

import hashlib
import json
from typing import Any

import numpy as np

from polycv.core.polynomial.basis import NewtonBasis
from polycv.core.polynomial.fit import Fit
from polycv.core.polynomial.newton import NewtonForm
from polycv.errors import InputError, InputTypeError
from polycv.inputs.axis import Axis
from polycv.results.info import DataInfo

FORMAT = 1
DAMAGED = "the stored model is damaged ({}); restore the file, or fit again"


def dump(fit: Fit, info: DataInfo, derivatives: int) -> str:
    """Return the text of a model."""
    body = _body(fit, info, derivatives)
    return json.dumps(body | {"checksum": _checksum(body)}, indent=1)


def load(text: str | bytes) -> tuple[Fit, DataInfo, int]:
    """Return the parts of a model from its text."""
    if not isinstance(text, str | bytes):
        raise InputTypeError(f"text must be the JSON itself, not a {type(text).__name__}")
    try:
        stored = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise InputError(DAMAGED.format(f"it is not JSON: {error}")) from None
    if not isinstance(stored, dict) or type(version := stored.get("format")) is not int:
        raise InputError("this JSON is damaged or not a polycv model: it has no format version")
    if version > FORMAT:
        raise InputError(
            f"the stored model has format version {version}, which is newer than this polycv "
            f"can read ({FORMAT}); upgrade polycv"
        )
    try:
        parts = _parts(stored)
        # Taken from the values as read, so that a tool may reorder keys or respell numbers.
        intact = version == FORMAT and stored["checksum"] == _checksum(_body(*parts))
    except KeyError as error:
        raise InputError(DAMAGED.format(f"it lacks {error}")) from None
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(DAMAGED.format(error)) from None
    if not intact:
        raise InputError(DAMAGED.format("its values do not match its checksum"))
    return parts


def _body(fit: Fit, info: DataInfo, derivatives: int) -> dict[str, Any]:
    def listed(values: Any) -> Any:
        # Adding zero drops the sign of a zero, which not every JSON tool keeps.
        return np.add(values, 0.0).tolist()

    return {
        "format": FORMAT,
        "names": list(info.names),
        "x_kind": info.axis.kind,
        "x_origin": str(info.axis.origin),
        "x_unit": info.axis.unit,
        "x_range": listed((fit.low, fit.high)),
        "nodes": listed(fit.form.basis.nodes),
        "scales": listed(fit.form.basis.scales),
        "newton_coefficients": listed(fit.form.coefficients),
        "remainders": listed(fit.form.remainders),
        "covariance_root": listed(fit.root),
        "residual_norm": listed(fit.residual_norm),
        "total_norm": listed(fit.total_norm),
        "points": fit.count,
        "dropped": info.dropped,
        "weighted": info.weighted,
        "absolute_sigma": info.absolute_sigma,
        "derivatives": derivatives,
    }


def _parts(stored: dict[str, Any]) -> tuple[Fit, DataInfo, int]:
    nodes, scales, coefficients, remainders, root = (
        np.array(stored[key], dtype=np.float64)
        for key in ("nodes", "scales", "newton_coefficients", "remainders", "covariance_root")
    )
    form = NewtonForm(NewtonBasis(nodes, scales), coefficients, remainders)
    low, high = map(float, stored["x_range"])
    norms = float(stored["residual_norm"]), float(stored["total_norm"])
    axis = Axis(stored["x_kind"], int(stored["x_origin"]), stored["x_unit"])
    x_name, y_name = stored["names"]
    info = DataInfo(
        axis, (x_name, y_name), stored["weighted"], stored["absolute_sigma"], stored["dropped"]
    )
    return Fit(form, root, *norms, stored["points"], low, high), info, stored["derivatives"]


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
