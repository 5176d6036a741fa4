"""A family in which the higher candidates cannot win."""

from collections.abc import Sequence
from typing import Generic

import attrs
import numpy as np

from polycv.core.crossval.scores import InSample, Scores
from polycv.core.crossval.select import Family, Fitted
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels


@attrs.frozen
class Barred(Generic[Fitted]):
    """Candidates from the label `first` up score infinity, and have infinite squares."""

    family: Family[Fitted]
    first: int

    def score(self, split: Split) -> Scores:
        """Score the family."""
        scores = self.family.score(split)
        bar = np.where(np.less(scores.labels, self.first), 0.0, np.inf)
        return attrs.evolve(scores, mean=scores.mean + bar, by_fold=scores.folds + bar[:, None])

    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe the fits."""
        fits, is_allowed = self.family.in_sample(scores, levels), np.less(scores.labels, self.first)
        return attrs.evolve(fits, squares=np.where(is_allowed, fits.squares, np.inf))

    def fit(self, labels: Sequence[int], scores: Scores) -> Fitted:
        """Fit as the family does."""
        return self.family.fit(labels, scores)
