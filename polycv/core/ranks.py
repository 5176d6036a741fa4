"""Statistics that outliers cannot sway, along the last axis."""

import numpy as np

from polycv.core.arrays import Floats

# The median of |z| for a standard normal z.
NORMAL_MEDIAN_SIZE = 0.6744897501960817


def median(values: Floats) -> Floats:
    """Return the medians. NumPy's own takes several times as long on short arrays."""
    middle = (values.shape[-1] - 1) // 2, values.shape[-1] // 2
    parted = np.partition(values, middle)
    medians: Floats = (parted[..., middle[0]] + parted[..., middle[1]]) / 2
    return medians


def robust_scale(residuals: Floats) -> Floats:
    """Return the standard deviation of normal noise with the same median size."""
    return median(np.abs(residuals)) / NORMAL_MEDIAN_SIZE


def rank_scores(values: Floats) -> Floats:
    """Return ranks that are centred and of unit length, so that their products are correlations.

    Ties share their mean rank, which is that of breaking them forwards and then backwards.
    """
    forwards = values.argsort(kind="stable").argsort()
    backwards = values[..., ::-1].argsort(kind="stable").argsort()[..., ::-1]
    centred = forwards + backwards - (values.shape[-1] - 1.0)
    scores: Floats = centred / np.sqrt(np.vecdot(centred, centred))[..., None]
    return scores
