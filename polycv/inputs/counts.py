"""Counts as the caller gives them: of events, or of successes out of some trials."""

from collections.abc import Callable

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, read_only
from polycv.core.dataset import Dataset
from polycv.errors import InputError
from polycv.inputs.points import Points
from polycv.inputs.tables import Curves

# A count may be this far from a whole number, as when it was worked out from a share.
WHOLE = 1e-6


def as_counts(points: Points) -> Points:
    """Check `points` whose y are counts, and whose sigma, if any, holds the trials."""
    data = points.data

    def name_row(_: int, row: int) -> str:
        return f"row {points.rows.numbers(np.array(row))}"

    return attrs.evolve(points, data=Dataset(data.x, *_shares(data.y, data.sigma, name_row)))


def curves_as_counts(curves: Curves) -> Curves:
    """Do the same for many curves."""

    def name_row(curve: int, row: int) -> str:
        return f"row {row}" + (f" of {curves.describe(curve)}" if curves.order is None else "")

    y, sigma = _shares(curves.y, curves.sigma, name_row)
    return attrs.evolve(curves, y=y, sigma=sigma)


def _shares(
    y: Floats, trials: Floats | None, name_row: Callable[[int, int], str]
) -> tuple[Floats, Floats | None]:
    """Return plain counts, or shares of their trials, each with the sigma `1 / sqrt(trials)`."""

    def refuse(is_bad: Flags, name: str, values: Floats, problem: str) -> None:
        if is_bad.any():
            curve, row = np.argwhere(np.atleast_2d(is_bad))[0].tolist()
            value = np.atleast_2d(values)[curve, row]
            raise InputError(f"{name} at {name_row(curve, row)} is {value:.12g}, {problem}")

    remedy = "pass the successes themselves, and not their share"
    if trials is None:
        remedy = "pass raw counts, and put any exposure or background into the formula"
    refuse(_is_not_count(y), "y", y, f"which is no count; {remedy}")
    y = np.rint(y)
    if trials is None:
        return read_only(y), None
    refuse(_is_not_count(trials), "trials", trials, "but must be a whole number")
    trials = np.rint(trials)
    refuse(y > trials, "y", y, "which is more than its trials; trials counts both outcomes")
    return read_only(y / trials), read_only(trials**-0.5)


def _is_not_count(values: Floats) -> Flags:
    """Mark the values that are negative or fractional. A missing one is neither."""
    is_bad: Flags = (values < 0) | (np.abs(values - np.rint(values)) > WHOLE)
    return is_bad
