"""Several models' scores on the same folds."""

import math
from collections.abc import Mapping, Sequence
from typing import Self, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.choice import Choice
from polycv.core.crossval.joined import Joined
from polycv.core.record import Record
from polycv.inputs.points import Points
from polycv.models.formula.model import CurveFit
from polycv.models.info import Note
from polycv.models.polynomial.model import Polynomial
from polycv.models.report import Columns, Report, Reported, show_error
from polycv.models.spline.model import Spline
from polycv.models.view import ModelView
from polycv.results.reason import explain_choice

CurveModel: TypeAlias = Polynomial | CurveFit | Spline

# A search finds parameters to about eight digits, so closer scores than this may be the same model.
SEARCH_NOISE = 1e-6
FIGURES = ("score", "standard_error", "difference", "difference_error")


@attrs.frozen(eq=False, repr=False)
class Comparison(Record, Reported):
    """The result of `compare`.

    The figures are dictionaries by name. A model that failed has infinite ones.

    Attributes
    ----------
    best : str
        The name of the chosen model.
    reason : str
        Why it won.
    names : tuple of str
        All the models' names, in your order.
    notes : tuple of Note
        What you should know of the winner, the data and the folds.
    """

    best: str
    reason: str
    names: tuple[str, ...]
    notes: tuple[Note, ...]
    _models: tuple[tuple[str, CurveModel], ...]
    _failures: tuple[tuple[str, str], ...]
    # A row for each of `FIGURES`, and a column for each model.
    _figures: Floats
    _fold_scores: Floats
    _source: str
    _points: Points

    @classmethod
    def of(
        cls,
        choice: Choice[Joined],
        names: Sequence[str],
        models: Mapping[int, CurveModel],
        points: Points,
    ) -> Self:
        """Put a choice in the caller's units and order. Its labels are positions in `names`."""
        scores = choice.scores
        figures = scores.mean, choice.errors, choice.excess, choice.paired_errors
        [best] = choice.labels
        count = models[best]._info.count_points(len(points.data))

        def arranged(values: Floats) -> Floats:
            table = np.full((len(names), *values.shape[2:]), math.inf)
            table[list(scores.labels)] = scores.unscaled(values)[0]
            return table

        return cls(
            best=names[best],
            reason=explain_choice(choice, [names[label] for label in scores.labels]),
            names=tuple(names),
            notes=models[best].notes,
            models=tuple((names[label], models[label]) for label in sorted(models)),
            failures=tuple((names[label], why) for label, why in choice.scored.failures.items()),
            figures=np.array(list(map(arranged, figures))),
            fold_scores=arranged(scores.by_fold),
            source=f"{count} with {choice.sample.split.description}",
            points=points,
        )

    def table(self) -> Columns:
        """Return each model's score and its difference from the lowest, with their errors.

        Returns
        -------
        dict of str to ndarray
            Columns with a row for each model.

        Examples
        --------
        >>> from polycv import compare
        >>> compare(range(6), [0, 1, 4, 9, 16, 26], {"line": 1, "parabola": 2}).table()["model"]
        array(['line', 'parabola'], dtype='<U8')
        """
        columns = dict(zip(FIGURES, self._figures.copy(), strict=True))
        return {"model": np.array(self.names), **columns}

    def view(self) -> dict[str, ModelView]:
        """Return what a plot needs of each model that did not fail."""
        return {
            name: model.view().with_points(self._points, model.outliers)
            for name, model in self._models
        }

    @property
    def scores(self) -> dict[str, float]:
        """Each model's average held-out mean squared error."""
        return self._by_name("score")

    @property
    def standard_errors(self) -> dict[str, float]:
        """The standard errors of the scores."""
        return self._by_name("standard_error")

    @property
    def differences(self) -> dict[str, float]:
        """Each score less the lowest one."""
        return self._by_name("difference")

    @property
    def difference_errors(self) -> dict[str, float]:
        """The standard errors of the differences, taken fold by fold."""
        return self._by_name("difference_error")

    @property
    def fold_scores(self) -> dict[str, Floats]:
        """Each model's score on each fold."""
        return dict(zip(self.names, self._fold_scores, strict=True))

    @property
    def models(self) -> dict[str, CurveModel]:
        """The models that did not fail, fitted to all the points. `best` allows for the choice."""
        return dict(self._models)

    @property
    def failures(self) -> dict[str, str]:
        """Why each failed model failed."""
        return dict(self._failures)

    def _by_name(self, figure: str) -> dict[str, float]:
        return dict(zip(self.names, self._figures[FIGURES.index(figure)].tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.names)} models, won by {self.best!r}>"

    def _report(self) -> Report:
        table, close = [("model", "score", "standard error", "above the lowest")], []
        least_error = self.standard_errors[min(self.names, key=self.scores.__getitem__)]
        for name, score, error, excess, paired in zip(self.names, *self._figures, strict=True):
            if name in self.failures:
                table.append((name, "failed", "", ""))
                continue
            gap = f"{excess:.3g} +/- {paired:.2g}" if excess and paired >= 0 else f"{excess:.3g}"
            table.append((name, f"{score:.5g}", show_error(error), gap))
            margin = max(min(paired, least_error), SEARCH_NOISE * score)  # as the rule "paired" has
            if name != self.best and 0 < excess <= margin < math.inf:
                close.append(name)
        doubt = f" The scores cannot rule out {', '.join(close)}." if close else ""
        remarks = [f"{name} failed: {reason}." for name, reason in self._failures]
        title = f"{self.best}, chosen from {self._source}"
        return Report(title, table, [self.reason + doubt, *remarks, *map(str, self.notes)])
