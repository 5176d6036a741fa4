"""Held-out errors of any model that can be fitted, by fitting it again on every fold."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import EXACT_RESIDUAL, Floats, all_finite
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.uncertainty import LeastSquares, unit_errors
from polycv.errors import NumericalError

FitT = TypeVar("FitT", bound=LeastSquares)


@attrs.frozen(eq=False)
class Refitted(Generic[FitT]):
    """One candidate, with its `scores` and its `fit` to all of `data`."""

    scores: Scores
    fit: FitT
    data: Dataset

    @np.errstate(all="ignore")
    def in_sample(self, levels: Levels) -> InSample:
        (x, weights), least_sigma = levels.probes(), self.data.extent.least_sigma
        leverage = np.square(unit_errors(self.fit, x, None)[1] / least_sigma)
        in_gaps, gap_errors = unit_errors(self.fit, levels.gap_points(), None)
        return InSample(
            np.square(self.fit.residual_norm / self.scores.unit)[None],
            np.full((1, 1), np.nansum(leverage * weights)),
            np.full((1, 1), (gap_errors.max(initial=0.0) / least_sigma) ** 2),
            levels.overshoot(in_gaps[None, None] / levels.unit),
            np.zeros(1, dtype=bool),
        )

    def fitted(self, labels: Sequence[int]) -> Callable[[Floats], Floats]:
        """Return the fit to all the rows, as a batch of one."""
        return lambda x: self.fit(x)[None]


@np.errstate(all="ignore")
def score_by_refitting(
    whole: FitT,
    refit: Callable[[Dataset], FitT],
    data: Dataset,
    split: Split,
    least_rows: int | None = None,
) -> Refitted[FitT]:
    """Score the model whose fit to all of `data` is `whole`. `refit` fits it to training sets.

    Those need `least_rows`, or by default a row for each coefficient.
    """
    width, unit = whole.count - whole.dof, data.extent.residual_unit
    errors = []
    for fold, (train, test) in enumerate(split.pairs()):
        if len(train) < (least_rows or width):
            raise NumericalError(f"on fold {fold}, there are fewer points than parameters")
        x, y, sigma = data.at(test)
        if not all_finite(values := refit(data.take(np.sort(train)))(x)):
            raise NumericalError(
                f"on fold {fold}, it predicts NaN or infinity for a held-out point"
            )
        errors.append(np.mean(np.square((values - y) / (1.0 if sigma is None else sigma) / unit)))
    by_fold, floor = np.array([[errors]]), np.full((1, 1), EXACT_RESIDUAL**2)
    return Refitted(Scores((0,), (width,), by_fold.mean(axis=2), floor, by_fold, unit), whole, data)
