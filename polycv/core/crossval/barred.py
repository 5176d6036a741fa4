"""A family in which some candidates cannot win."""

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
    """Only the candidates with an `allowed` label keep their scores. The rest score infinity."""

    family: Family[Fitted]
    allowed: range

    def score(self, split: Split) -> Scores:
        """Score the family."""
        scores = self.family.score(split)
        bar = np.array([0.0 if label in self.allowed else np.inf for label in scores.labels])
        return attrs.evolve(scores, mean=scores.mean + bar, by_fold=scores.folds + bar[:, None])

    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe the fits."""
        return self.family.in_sample(scores, levels)

    def fit(self, labels: Sequence[int], scores: Scores) -> Fitted:
        """Fit as the family does."""
        return self.family.fit(labels, scores)
