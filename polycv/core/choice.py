"""From scores to a degree."""

from collections.abc import Sequence

import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.validation import Scores

# Scores this close differ only by the rounding of their own sums.
TIE = 1e-12


def only_rounding(scores: Scores) -> Flags:
    """Mark the scores that rounding in y could account for."""
    return (scores.mean <= scores.noise) & (scores.mean < np.inf)


def ties(scores: Scores) -> Flags:
    """Mark each curve's lowest score, and the scores that count as equal to it."""
    lowest = scores.mean.min(axis=1, keepdims=True)
    equal: Flags = scores.mean <= lowest * (1 + TIE)
    return equal | only_rounding(scores)


@np.errstate(all="ignore")
def disagreements(runs: Sequence[Scores]) -> Floats:
    """Return each run's largest relative difference in a score from any other run."""
    means = np.array([run.mean[0] for run in runs])
    noise = np.array([only_rounding(run)[0] for run in runs])
    relative = 1 - np.minimum(means[:, None], means) / np.maximum(means[:, None], means)
    relative[(noise[:, None] & noise) | (means[:, None] == means)] = 0
    largest: Floats = relative.max(axis=(1, 2))
    return largest
