"""Counts as the caller gives them: of events, or of successes out of some trials."""

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, read_only
from polycv.core.dataset import Dataset
from polycv.errors import InputError
from polycv.inputs.points import Points

# A count may be this far from a whole number, as when it was worked out from a share.
WHOLE = 1e-6


def as_counts(points: Points) -> Points:
    """Check `points` whose y are counts, and whose sigma, if any, holds the trials.

    Successes become shares of their trials, each with the sigma `1 / sqrt(trials)`.
    """
    data, trials = points.data, points.data.sigma

    def refuse(is_bad: Flags, name: str, values: Floats, problem: str) -> None:
        if is_bad.any():
            first = np.flatnonzero(is_bad)[:1]
            row, value = points.rows.numbers(first).item(), values[first].item()
            raise InputError(f"{name} at row {row} is {value:.12g}, {problem}")

    y = data.y[0]
    remedy = "pass the successes themselves, and not their share"
    if trials is None:
        remedy = "pass raw counts, and put any exposure or background into the formula"
    refuse(is_not_count(y), "y", y, f"which is no count; {remedy}")
    y = np.rint(y)
    if trials is None:
        return attrs.evolve(points, data=Dataset(data.x, read_only(y)))
    refuse(is_not_count(trials), "trials", trials, "but must be a whole number")
    trials = np.rint(trials)
    refuse(y > trials, "y", y, "which is more than its trials; trials counts both outcomes")
    shares = Dataset(data.x, read_only(y / trials), read_only(trials**-0.5))
    return attrs.evolve(points, data=shares)


def is_not_count(values: Floats) -> Flags:
    """Mark the values that are negative or fractional. A missing one is neither."""
    is_bad: Flags = (values < 0) | (np.abs(values - np.rint(values)) > WHOLE)
    return is_bad
