"""Whether a fold's training rows can give away its test rows."""

import numpy as np

from polycv.core.folds.folds import Folds
from polycv.core.folds.ordered import Ordered

# Folds leak if they part more than this share of the neighbouring rows that share errors.
MAX_PARTED_SHARE = 0.25
UNUSED, TRAINED = -2, -1


def parts_neighbours(folds: Folds, ordered: Ordered, replicates: bool) -> bool:
    """Whether `folds` often hold out a row and train on its replicate, or else on the next x."""
    role = np.full(len(ordered.data), UNUSED, dtype=np.int32)
    role[folds.order] = TRAINED
    held = folds.order[folds.edges[0] : folds.edges[-1]]
    role[held] = np.repeat(np.arange(len(folds), dtype=np.int32), np.diff(folds.edges))
    role = role.take(ordered.order[0])
    pairs = np.full(len(role) - 1, replicates)
    pairs[ordered.starts[1:] - 1] = not replicates
    tested = pairs & (np.maximum(role[1:], role[:-1]) > TRAINED)
    parted = tested & (role[1:] != role[:-1]) & (np.minimum(role[1:], role[:-1]) > UNUSED)
    return bool(np.count_nonzero(parted) > MAX_PARTED_SHARE * np.count_nonzero(tested))
