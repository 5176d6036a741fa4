"""From readings back to x."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.polynomial.newton import NewtonForm
from polycv.core.polynomial.roots import Branch, solve_branch
from polycv.core.record import Record
from polycv.errors import InputError
from polycv.results.info import DataInfo

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Value = TypeVar("Value", default=Any, covariant=True)
else:
    from typing import TypeVar

    Value = TypeVar("Value", covariant=True)


@attrs.frozen(eq=False)
class Inverse(Record, Generic[Value]):
    """The `x` of each reading, its standard error, and a Wald interval from `lower` to `upper`.

    Each has the shape of the readings. For a model of time they are NumPy dates and durations.
    """

    x: Value
    stderr: Value
    lower: Value
    upper: Value


def only_solutions(
    form: NewtonForm,
    branches: Sequence[Branch],
    readings: Floats,
    within: tuple[float, float],
    info: DataInfo,
) -> Floats:
    """Return the one x of each reading. None, or several, is an error."""
    covered = [branch.covers(readings) for branch in branches]
    if (unclear := np.add.reduce(covered, dtype=np.int8) != 1).any():
        row = int(unclear.argmax())
        reading = readings[row : row + 1]
        found = [
            solve_branch(form, branch, reading).item()
            for branch in branches
            if branch.covers(reading)[0]
        ]
        which = f"the reading {reading[0]:.12g}" + (
            f" at position {row}" if len(readings) > 1 else ""
        )
        where = "for x from {} to {}".format(*map(info.show_x, within))
        if found:
            problem = f"{len(found)} solutions {where}: {', '.join(map(info.show_x, found))}"
            remedy = "choose one with within=(low, high)"
        else:
            least, most = (
                min(branch.y[0] for branch in branches),
                max(branch.y[-1] for branch in branches),
            )
            problem = f"no solution {where}, where the curve runs from {least:.12g} to {most:.12g}"
            remedy = "to extrapolate, widen the range with within=(low, high)"
        others = f" ({unclear.sum() - 1:,} more readings have none or several)" * int(
            unclear.sum() > 1
        )
        raise InputError(f"{which} has {problem}; {remedy}{others}")
    x = np.empty(len(readings))
    for branch, rows in zip(branches, covered, strict=True):
        x[rows] = solve_branch(form, branch, readings[rows])
    return x
