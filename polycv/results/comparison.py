"""Several models' scores on the same folds."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.record import Record
from polycv.nonlinear.family import Contest
from polycv.plans.plans import FoldPlan
from polycv.report.report import Report, Reported
from polycv.results.curve_fit import CurveFit
from polycv.results.info import DataInfo
from polycv.results.polynomial import Polynomial

# A search finds parameters to about eight digits, so closer scores than this may be the same model.
SEARCH_NOISE = 1e-6


@attrs.frozen(eq=False, repr=False)
class Comparison(Record, Reported):
    """The result of `compare`. `best` names the model with the lowest score.

    The figures are dictionaries by name. A model that failed has infinite ones.
    """

    best: str
    names: tuple[str, ...]
    _models: tuple[tuple[str, Polynomial | CurveFit], ...]
    _failures: tuple[tuple[str, str], ...]
    _figures: Floats
    _fold_scores: Floats
    _plan: str
    _data: Dataset
    _info: DataInfo

    @classmethod
    def of(
        cls,
        contest: Contest,
        names: Sequence[str],
        models: dict[str, Polynomial | CurveFit],
        plan: FoldPlan,
        data: Dataset,
        info: DataInfo,
    ) -> Self:
        """Put what the contest found in the caller's units and order of models."""
        scores, choice, finished = contest.scores, contest.choice, list(contest.fits)
        assert scores.by_fold is not None
        best = choice.picks["min"].item()
        lowest = scores.mean[0, best]
        excess = np.subtract(
            scores.mean, lowest, np.zeros_like(scores.mean), where=scores.mean > lowest
        )
        figures = np.stack((scores.mean, choice.errors, excess, choice.paired_errors), axis=2)

        def arranged(values: Floats) -> Floats:
            table = np.full((len(names), values.shape[2]), math.inf)
            table[[names.index(name) for name in finished]] = scores.unscaled(values)[0]
            return table

        return cls(
            finished[best],
            tuple(names),
            tuple((name, models[name]) for name in names if name in models),
            tuple(contest.failures.items()),
            arranged(figures).T,
            arranged(scores.by_fold).T,
            plan.describe(scores.by_fold.shape[2]),
            data,
            info,
        )

    @property
    def scores(self) -> dict[str, float]:
        """Each model's average held-out mean squared error."""
        return self._by_name(0)

    @property
    def standard_errors(self) -> dict[str, float]:
        """The standard errors of the scores."""
        return self._by_name(1)

    @property
    def differences(self) -> dict[str, float]:
        """Each score less the best one."""
        return self._by_name(2)

    @property
    def difference_errors(self) -> dict[str, float]:
        """The standard errors of the differences, taken fold by fold."""
        return self._by_name(3)

    @property
    def fold_scores(self) -> dict[str, Floats]:
        """Each model's score on each fold."""
        return dict(zip(self.names, self._fold_scores.T, strict=True))

    @property
    def models(self) -> dict[str, Polynomial | CurveFit]:
        """The models that did not fail, fitted to all the points."""
        return dict(self._models)

    @property
    def failures(self) -> dict[str, str]:
        """Why each failed model failed."""
        return dict(self._failures)

    def _by_name(self, figure: int) -> dict[str, float]:
        return dict(zip(self.names, self._figures[figure].tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.names)} models, won by {self.best!r}>"

    def _report(self) -> Report:
        table, close = [("model", "score", "standard error", "above the best")], []
        for name, (score, error, excess, paired) in zip(self.names, self._figures.T, strict=True):
            if name in self.failures:
                table.append((name, "failed", "", ""))
                continue
            gap = "best" if name == self.best else f"{excess:.3g} ± {paired:.2g}"
            table.append((name, f"{score:.5g}", f"{error:.2g}", gap))
            if name != self.best and excess <= max(paired, SEARCH_NOISE * score) < math.inf:
                close.append(name)
        verdict = f"{self.best} has the lowest score"
        verdict += f", but is not clearly better than {', '.join(close)}." if close else "."
        remarks = [f"{name} failed: {reason}." for name, reason in self._failures]
        for name, model in self._models:
            remarks += (
                [f"{name}: {note}" for note in model.notes] if isinstance(model, CurveFit) else []
            )
        return Report(
            f"Models compared on {self._info.count_points(len(self._data))} with {self._plan}",
            table,
            [verdict, *remarks],
        )
