"""How well the data pins down each parameter, from the model's derivatives."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite
from polycv.core.record import Record

# A difference quotient is good if its step moves the model by at least this share, and bends it by
# at most that share of the move. Each costs about 1e-9 in accuracy.
LEAST_MOVE = 1e-7
MOST_BEND = 1e-4
# A change below this share of the model is rounding.
ROUNDING = 1e-13
# A combination of parameters with this little effect is lost in the quotients' error, and so is any
# parameter that has more than the given share in it.
SINGULAR = 1e-7
INVOLVED = 1e-3
TRIES = 20


@attrs.frozen(eq=False)
class Sensitivity(Record):
    """Standard errors for unit noise, and the distances over which the model is near linear."""

    errors: Floats
    linear_range: Floats


def sensitivity(model: Callable[[Floats], Floats], point: Floats, bounds: Floats) -> Sensitivity:
    """Linearise `model` at `point`, evaluating it only within `bounds`."""
    size = float(np.linalg.norm(model(point)))
    found = [_derivative(model, point, i, low, high, size) for i, (low, high) in enumerate(bounds)]
    jacobian = np.array([column for column, _ in found])
    peaks = np.abs(jacobian).max(axis=1)
    jacobian /= np.where(peaks, peaks, 1.0)[:, None]
    directions, strengths, _ = np.linalg.svd(jacobian, full_matrices=False)
    firm = strengths > SINGULAR * strengths[0]
    errors = np.linalg.norm(directions[:, firm] / strengths[firm], axis=1) / peaks
    errors[np.linalg.norm(directions[:, ~firm], axis=1) > INVOLVED] = math.inf
    return Sensitivity(errors, np.array([reach for _, reach in found]))


def _derivative(
    model: Callable[[Floats], Floats], point: Floats, i: int, low: float, high: float, size: float
) -> tuple[Floats, float]:
    """Return one column of the Jacobian from three points, and the parameter's linear range."""
    here = point[i]
    widest = min(max(abs(here), 1.0), (high - low) / 4)
    step, shortened = min(1e-5 * (abs(here) or 1.0), widest), False
    for _ in range(TRIES):
        step = (here + step) - here
        # Next to a bound, all three points lie on the open side.
        side = 1 if here - step < low else -1 if here + step > high else 0
        trials = np.tile(point, (3, 1))
        trials[:, i] += step * (side + np.arange(-1, 2))
        before, middle, after = [model(trial) for trial in trials]
        first, second = (after - before) / 2, after - 2 * middle + before
        move, bend = np.linalg.norm(first), np.linalg.norm(second)
        if not all_finite(second) or bend > max(MOST_BEND * move, ROUNDING * size):
            step, shortened = step / 10, True
        elif move < LEAST_MOVE * size and step < widest and not shortened:
            step = min(step * 30, widest)
        elif move > ROUNDING * size:
            reach = step * move / bend if bend > ROUNDING * size else math.inf
            return (first - side * second) / step, reach
        else:
            break
    return np.zeros(len(first)), 0.0
