"""How well the data pins down each parameter, from the model's derivatives."""

import math
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats
from polycv.core.record import Record

Model: TypeAlias = Callable[[Floats], Floats]

# Difference quotients start from this share of the parameter, or from further out until the model
# changes by the share `CLEAR`. The step then falls tenfold, at most `RUNGS` times.
FIRST_STEP = 0.03
CLEAR = 1e-4
RUNGS = 14
# A change below this share of the model is rounding.
NO_CHANGE = 1e-13
# Two quotients that agree this well end the descent, and two that agree no better are useless.
AGREED = 1e-8
USELESS = 0.1
# An effect must be this many times the quotients' error to be believed.
MARGIN = 10


@attrs.frozen(eq=False)
class Sensitivity(Record):
    """Standard errors for unit noise, and the distances over which the model is near linear."""

    errors: Floats
    linear_range: Floats


def sensitivity(model: Model, point: Floats, bounds: Floats) -> Sensitivity:
    """Linearise `model` at `point`, evaluating it only within `bounds`."""
    found = [_derivative(model, point, i, low, high) for i, (low, high) in enumerate(bounds)]
    columns, doubts, reaches = zip(*found, strict=True)
    peaks = np.abs(columns).max(axis=1)
    jacobian = np.array(columns) / np.where(peaks, peaks, 1.0)[:, None]
    directions, strengths, _ = np.linalg.svd(jacobian, full_matrices=False)
    blur = MARGIN * max(*doubts, EPSILON) * strengths[0]
    firm = strengths > min(blur, strengths[0] / 2)
    errors = np.linalg.norm(directions[:, firm] / strengths[firm], axis=1) / peaks
    # The quotients' error tilts the firm directions a little. A larger share in the others is real.
    tilt = min(MARGIN * blur / strengths[firm].min(initial=math.inf), USELESS)
    errors[np.linalg.norm(directions[:, ~firm], axis=1) > tilt] = math.inf
    return Sensitivity(errors, np.array(reaches))


def _derivative(
    model: Model, point: Floats, i: int, low: float, high: float
) -> tuple[Floats, float, float]:
    """Return one column of the Jacobian, its relative error, and the parameter's linear range.

    A long step errs by the model's bend, and a short one by its rounding, or by the noise of an
    integrator. The best is the one whose quotient agrees most closely with the one before.
    """
    here, size = point[i], np.linalg.norm(values := model(point))

    def quotient(step: float) -> tuple[Floats, float, float]:
        """Return the slope from three points, with how far the model moved and how far it bent."""
        step = (here + step) - here
        # Next to a bound, all three points lie on the open side.
        side = 1 if here - step < low else -1 if here + step > high else 0
        trials = np.tile(point, (3, 1))
        trials[:, i] += step * (side + np.arange(-1, 2))
        before, middle, after = [model(trial) for trial in trials]
        first, second = (after - before) / 2, after - 2 * middle + before
        move, bend = np.linalg.norm((first, second), axis=1)
        return (first - side * second) / step, move, bend

    widest = min(max(abs(here), 1.0), (high - low) / 4)
    slope, move, bend = quotient(step := min(FIRST_STEP * (abs(here) or 1.0), widest))
    while move + bend < CLEAR * size and step < widest:
        slope, move, bend = quotient(step := min(step * 30, widest))
    best, least, reach = np.zeros(len(values)), USELESS, 0.0
    for _ in range(RUNGS):
        if not reach and bend < move:
            reach = step * move / bend
        coarse = slope
        slope, move, bend = quotient(step := step / 10)
        if move + bend <= NO_CHANGE * size:
            break
        if (doubt := np.abs(slope - coarse).max() / np.abs(slope).max()) < least:
            best, least = slope, doubt
        if least < AGREED:
            break
    return best, least if best.any() else 0.0, reach
