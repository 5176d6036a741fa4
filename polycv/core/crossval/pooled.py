"""Weighted scores as scikit-learn defines them."""

from collections.abc import Sequence
from typing import Generic

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.crossval.select import Family, Fitted
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels


@attrs.frozen(eq=False)
class PooledWeights(Generic[Fitted]):
    """A family whose fold scores are Σwr²/Σw with w = 1/sigma², in place of the mean of wr²."""

    family: Family[Fitted]
    sigma: Floats

    @np.errstate(all="ignore")
    def score(self, split: Split) -> Scores:
        """Divide each fold's score by its mean weight."""
        scores, least = self.family.score(split), self.sigma.min()
        weights = (least / self.sigma) ** 2
        mean_weights = np.concatenate([part.fold_means(weights) for part in split.parts])
        by_fold = scores.folds / mean_weights
        return attrs.evolve(
            scores,
            mean=by_fold.mean(axis=2),
            rounding_floor=scores.rounding_floor * np.mean(1 / mean_weights),
            by_fold=by_fold,
            unit=scores.unit * least,
        )

    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe the fits as the family does."""
        return self.family.in_sample(scores, levels)

    def fit(self, labels: Sequence[int], scores: Scores) -> Fitted:
        """Fit as the family does."""
        return self.family.fit(labels, scores)
