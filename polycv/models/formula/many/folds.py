"""A formula on the training sets of folds, fitted as a batch of unrelated curves."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.models.formula.estimate import fit_formula
from polycv.models.formula.many.search import fit_together
from polycv.models.formula.search.ladder import SEARCH_ROWS, CurveSpec


def fit_folds(spec: CurveSpec, data: Dataset, trains: Sequence[Indexes]) -> Floats:
    """Return the parameters for each set of training rows. No other row guides its search."""
    counts = np.array([len(train) for train in trains])
    found = None
    if len(trains) > 1 and counts.max() <= SEARCH_ROWS:  # on more rows, a batch saves nothing
        rows = np.array([train.take(np.arange(counts.max()), mode="clip") for train in trains])
        sigma = None if data.sigma is None else data.sigma[rows]
        padded = Dataset(data.x[..., rows], data.y[0, rows], sigma, counts)
        found = fit_together(spec, padded, are_folds=True)
    if found is None:
        return np.array([fit_formula(spec, data.take(train)).point for train in trains])
    return found.point


def fold_curves(
    spec: CurveSpec, data: Dataset, trains: Sequence[Indexes]
) -> list[Callable[[Floats], Floats]]:
    """Return the curve that is fitted to each set of training rows."""
    return [partial(spec.formula, point=point) for point in fit_folds(spec, data, trains)]
