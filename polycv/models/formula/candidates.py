"""A formula as a candidate for cross-validation. It is refitted on every fold."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, all_finite
from polycv.core.crossval.joined import CandidateFailed
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.uncertainty import unit_errors
from polycv.models.formula.estimate import Estimate, Findings, fit_formula
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.search.local import EXACT_RESIDUAL


@attrs.frozen(eq=False)
class FormulaFit:
    """A formula's fit to all the rows, in the form that the driver takes: one row per curve."""

    estimate: Estimate
    findings: Findings

    def __call__(self, x: Floats) -> Floats:
        return self.estimate(x)[None]


@attrs.frozen(eq=False)
class Refitted:
    """The family whose one candidate is the formula of `spec`."""

    spec: CurveSpec
    data: Dataset

    @np.errstate(all="ignore")
    def score(self, split: Split) -> Scores:
        """Return the formula's held-out errors."""
        folds = [self._held_out(fold, *rows) for fold, rows in enumerate(split.pairs())]
        errors, leverages = np.transpose(folds)
        tested = leverages[split.inner(len(folds))]
        return Scores(
            (0,),
            (self._whole.estimate.width,),
            errors.mean().reshape(1, 1),
            np.full((1, 1), EXACT_RESIDUAL**2),
            errors[None, None],
            np.array([self._unit]),
            np.full((1, 1), tested.sum() / max(len(tested), 1)),
        )

    @np.errstate(all="ignore")
    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe the fit to all the rows."""
        estimate, (x, weights) = self._whole.estimate, levels.probes()
        least_sigma = self.data.extent.least_sigma
        leverage = np.square(unit_errors(estimate, x, None)[1] / least_sigma)
        in_gaps, gap_errors = unit_errors(estimate, levels.gap_points(), None)
        return InSample(
            levels,
            np.full((1, 1), (estimate.residual_norm / self._unit) ** 2),
            np.full((1, 1), np.nansum(leverage * weights)),
            np.full((1, 1), (gap_errors.max(initial=0.0) / least_sigma) ** 2),
            levels.overshoot(in_gaps[None, None] / levels.unit),
            np.zeros(1, dtype=bool),
        )

    def fit(self, labels: Sequence[int], scores: Scores) -> FormulaFit:
        """Return the fit to all the rows."""
        return self._whole

    @property
    def _unit(self) -> float:
        return float(self.data.extent.unit.item() / self.data.extent.least_sigma)

    @cached_property
    def _whole(self) -> FormulaFit:
        estimate, findings = fit_formula(self.spec, self.data)
        if not findings.converged:
            raise CandidateFailed(f"on all the rows, {findings.reason}")
        return FormulaFit(estimate, findings)

    def _held_out(self, fold: int, train: Indexes, test: Indexes) -> tuple[float, float]:
        """Return the mean squared error and the mean leverage of a fold's test rows.

        The search starts afresh. Lest it strand, it also descends from the fit to all the rows,
        and the training rows alone decide between the two.
        """
        whole, held = self._whole.estimate, self.data.take(test)
        if len(train) < whole.width:
            raise CandidateFailed(f"on fold {fold}, there are fewer points than parameters")
        estimate, _ = fit_formula(self.spec, self.data.take(np.sort(train)), hint=whole.point)
        values, errors = unit_errors(estimate, held.x, None)
        if not all_finite(values):
            raise CandidateFailed(
                f"on fold {fold}, it predicts NaN or infinity for a held-out point"
            )
        sigma = 1.0 if held.sigma is None else held.sigma
        residuals = (values - held.y[0]) / sigma / self._unit
        return float(np.mean(residuals**2)), float(np.mean(np.nan_to_num(errors / sigma) ** 2))
