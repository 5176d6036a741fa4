"""Held-out errors of any model that can be fitted, by fitting it again on every fold."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Generic, Self, TypeAlias, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import EXACT_RESIDUAL, Floats, Indexes, all_finite
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.uncertainty import LeastSquares, unit_errors
from polycv.errors import NumericalError

FitT = TypeVar("FitT", bound=LeastSquares)
# Takes the rows of several training sets, and returns the curve that is fitted to each.
Refit: TypeAlias = Callable[[Sequence[Indexes]], Sequence[Callable[[Floats], Floats]]]

# Folds are refitted together until their rows come to this many, which bounds the memory.
REFITTED_ROWS = 200_000


@attrs.frozen(eq=False)
class Refitted(Generic[FitT]):
    """One candidate, with its `scores` and its `fit` to all of `data`."""

    scores: Scores
    fit: FitT
    data: Dataset

    @classmethod
    def of(cls, fit: FitT, data: Dataset, errors: Sequence[float]) -> Self:
        """Score `fit` by each fold's mean squared error, in the residual unit of `data`."""
        by_fold = np.array([[errors]])
        floor = np.full((1, 1), EXACT_RESIDUAL**2)
        widths = (fit.count - fit.dof,)
        unit = data.extent.residual_unit
        return cls(Scores((0,), widths, by_fold.mean(axis=2), floor, by_fold, unit), fit, data)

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

    def in_turn(trains: Sequence[Indexes]) -> list[FitT]:
        return [refit(data.take(train)) for train in trains]

    return score_in_batches(whole, in_turn, data, split, least_rows)


@np.errstate(all="ignore")
def score_in_batches(
    whole: FitT, refit: Refit, data: Dataset, split: Split, least_rows: int | None = None
) -> Refitted[FitT]:
    """Do `score_by_refitting` for a model that can `refit` several folds at once."""
    width, unit = whole.count - whole.dof, data.extent.residual_unit
    errors = []
    for fold, (curve, test) in enumerate(_refitted(refit, split, len(data), least_rows or width)):
        x, y, sigma = data.at(test)
        if not all_finite(values := curve(x)):
            raise NumericalError(
                f"on fold {fold}, it predicts NaN or infinity for a held-out point"
            )
        residuals = (values - y) / (1.0 if sigma is None else sigma) / unit
        errors.append(float(np.mean(np.square(residuals))))
    return Refitted.of(whole, data, errors)


def _refitted(
    refit: Refit, split: Split, rows: int, least_rows: int
) -> Iterator[tuple[Callable[[Floats], Floats], Indexes]]:
    """Yield each fold's curve, with its test rows."""
    folds = enumerate(split.pairs())
    while some := list(islice(folds, REFITTED_ROWS // rows + 1)):
        for fold, (train, _) in some:
            if len(train) < least_rows:
                raise NumericalError(f"on fold {fold}, there are fewer points than parameters")
        curves = refit([np.sort(train) for _, (train, _) in some])
        yield from zip(curves, [test for _, (_, test) in some], strict=True)
