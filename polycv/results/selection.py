"""The chosen degree, and the evidence for it."""

from typing import TYPE_CHECKING, Any, Generic, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.anova import Anova
from polycv.core.crossval.rules import RULES, Rule
from polycv.core.crossval.select import Selected
from polycv.core.record import Record, read_only
from polycv.core.scales import ScaleName
from polycv.errors import InputError
from polycv.inputs.points import Points
from polycv.models.base import FittedModel
from polycv.models.info import DataInfo
from polycv.models.note import Note
from polycv.models.polynomial.model import Polynomial
from polycv.models.report import Columns, Report, Reported, show_error
from polycv.models.view import ModelView
from polycv.results.reason import explain_choice

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Chosen = TypeVar("Chosen", bound=FittedModel, default=Polynomial, covariant=True)
else:
    from typing import TypeVar

    Chosen = TypeVar("Chosen", covariant=True)


@attrs.frozen(eq=False, repr=False)
class Selection(Record, Reported, Generic[Chosen]):
    """The result of `select_degree` or `select_surface`.

    `scores`, `standard_errors` and the columns of `fold_scores` follow `candidates`. `model` is
    the chosen `degree` fitted to all the points, and `reason` says why it won under `rule`.
    """

    model: Chosen
    degree: int
    candidates: tuple[int, ...]
    scores: Floats
    standard_errors: Floats
    fold_scores: Floats
    rule: Rule
    reason: str
    x_scale: ScaleName
    _picks: tuple[int, ...]
    _anova: Anova
    _source: str
    _points: Points | None

    @classmethod
    def of(
        cls,
        selected: Selected[object],
        curve: int,
        degrees: tuple[int, ...] | None,
        model: Any,
        anova: Anova,
        info: DataInfo,
        points: Points | None,
    ) -> Self:
        """Put what was found for one curve in the caller's units, and order of `degrees`."""
        scores, evidence = selected.scores, selected.evidence
        candidates = degrees or scores.labels
        order = [scores.labels.index(degree) for degree in candidates]

        def arranged(values: Floats) -> Floats:
            unscaled = scores.unscaled(values, curve)
            return read_only((unscaled if candidates == scores.labels else unscaled[order]).T)

        return cls(
            model,
            scores.labels[selected.picks[curve]],
            candidates,
            arranged(scores.mean),
            arranged(evidence.errors),
            arranged(scores.folds),
            selected.rule,
            explain_choice(selected, curve, [f"degree {label}" for label in scores.labels]),
            info.x_scale.name,
            tuple(scores.labels[evidence.picks(rule)[curve]] for rule in RULES),
            anova,
            f"{info.count_points(anova.rows)} with {evidence.split.description}",
            points,
        )

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the reader of this result should know. The model has them too."""
        return self.model.notes

    @property
    def fitted(self) -> Floats:
        """The model's value at each of the caller's rows, or NaN where that was dropped."""
        points = self._rows_in_memory()
        return points.rows.spread(self.model.view().predict(points.data.x))

    @property
    def residuals(self) -> Floats:
        """y less `fitted`."""
        points = self._rows_in_memory()
        return points.rows.spread(points.data.y[0]) - self.fitted

    def table(self) -> Columns:
        """Return each candidate's score, training error, AIC, BIC and sequential F test."""
        places = np.argsort(self.candidates).argsort()
        return {
            "degree": np.array(self.candidates),
            "score": self.scores.copy(),
            "standard_error": self.standard_errors.copy(),
            **{name: column[places] for name, column in self._anova.columns().items()},
        }

    def view(self) -> ModelView:
        """Return what a plot needs of the chosen model and its points."""
        return self.model.view().with_points(self._points, self.model.outliers)

    def _rows_in_memory(self) -> Points:
        if self._points is None:
            raise InputError(
                "this result is from partitioned data and holds no rows; apply result.model to "
                "each partition, as in x.map_blocks(result.model)"
            )
        return self._points

    @property
    def picks(self) -> dict[Rule, int]:
        """The degree that each rule would choose."""
        return dict(zip(RULES, self._picks, strict=True))

    @property
    def dropped(self) -> int:
        """How many incomplete rows were left out."""
        return self.model.dropped

    def __repr__(self) -> str:
        kinds = [note.kind for note in self.notes]
        return f"<Selection of degree {self.degree}{f', with notes {kinds}' if kinds else ''}>"

    def _report(self) -> Report:
        table = [("degree", "score", "standard error", "picked by")]
        for i in np.argsort(self.candidates):
            degree = self.candidates[i]
            rules = ", ".join(rule for rule, pick in self.picks.items() if pick == degree)
            figures = f"{self.scores[i]:.5g}", show_error(self.standard_errors[i])
            table.append((str(degree), *figures, rules))
        return Report(
            f"Degree {self.degree}, chosen from {self._source}",
            table,
            [self.model.equation(), self.reason, *map(str, self.notes)],
        )
