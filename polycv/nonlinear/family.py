"""A formula as a candidate for cross-validation. It is refitted on every fold."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.crossval.joined import CandidateFailed
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.nonlinear.fit import CurveSpec, Estimate, estimate
from polycv.nonlinear.formula import Sample


@attrs.frozen(eq=False)
class Refitted:
    """The family whose one candidate is the formula of `spec`."""

    spec: CurveSpec
    sample: Sample

    @np.errstate(all="ignore")
    def score(self, split: Split) -> Scores:
        """Return the formula's held-out errors."""
        errors = [self._held_out(fold, *rows) for fold, rows in enumerate(split.pairs())]
        by_fold, unit = np.array([[errors]]), np.array([self.sample.unit])
        widths = (len(self.estimate.point),)
        return Scores(
            (0,), widths, by_fold.mean(axis=2), np.zeros((1, 1)), by_fold, unit, np.zeros((1, 1))
        )

    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe the fit to all the rows."""
        squares = np.array([[(self.estimate.residual_norm / self.sample.unit) ** 2]])
        return InSample(
            levels, squares, np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(1, dtype=bool)
        )

    def fit(self, labels: Sequence[int], scores: Scores) -> "Self":
        """Return the fit to all the rows."""
        return self

    def __call__(self, x: Floats) -> Floats:
        """Return the fitted values at the levels."""
        if self.sample.columns > 1:
            return np.full((1, len(x)), np.nan)
        return self.spec.formula(x, self.estimate.point, len(x))[None]

    @cached_property
    def estimate(self) -> Estimate:
        return self._converged(self.sample, "all the rows")

    def _held_out(self, fold: int, train: Indexes, test: Indexes) -> float:
        """Each fold's search starts afresh, so its test rows cannot steer it."""
        found = self._converged(self.sample.take(np.sort(train)), f"fold {fold}")
        held = self.sample.take(test)
        residuals = self.spec.formula(held.x, found.point, len(test)) - held.data.y[0]
        if not np.isfinite(residuals).all():
            raise CandidateFailed(
                f"on fold {fold}, it predicts NaN or infinity for a held-out point"
            )
        sigma = 1.0 if held.data.sigma is None else held.data.sigma
        return float(np.mean((residuals / sigma / self.sample.unit) ** 2))

    def _converged(self, sample: Sample, where: str) -> Estimate:
        if len(sample.data) < len(self.spec.bounds):
            raise CandidateFailed(f"on {where}, there are fewer points than parameters")
        if not (found := estimate(self.spec, sample)).converged:
            raise CandidateFailed(f"on {where}, {found.reason}")
        return found
