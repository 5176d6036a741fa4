"""The chosen degree, and the evidence for it."""

from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.method import Method
from polycv.core.crossval.rules import RULES, Rule
from polycv.core.crossval.select import Selected
from polycv.core.dataset import Dataset
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.rows import Rows
from polycv.core.polynomial.fit import polynomial_fit
from polycv.core.polynomial.terms import DEFAULT_TOP_DEGREE
from polycv.core.record import Record, read_only
from polycv.report.report import Report, Reported
from polycv.results.info import DataInfo
from polycv.results.notes import Note, leak_notes, selection_notes
from polycv.results.polynomial import Polynomial
from polycv.results.view import ModelView


@attrs.frozen(eq=False, repr=False)
class Selection(Record, Reported):
    """The result of `select_degree`.

    `scores`, `standard_errors` and the columns of `fold_scores` follow `candidates`. `model` is
    the chosen degree fitted to all the points, and `reason` says why it won under `rule`.
    """

    model: Polynomial
    candidates: tuple[int, ...]
    scores: Floats
    standard_errors: Floats
    fold_scores: Floats
    rule: Rule
    reason: str
    notes: tuple[Note, ...]
    _picks: tuple[int, ...]
    _source: str
    _data: Dataset | None

    @classmethod
    def of(
        cls,
        selected: Selected[Solutions],
        method: Method,
        info: DataInfo,
        data: Dataset | None,
        curve: int = 0,
    ) -> Self:
        """Put what the core found for one curve in the caller's units and order of degrees."""
        scores, evidence = selected.scores, selected.evidence
        candidates = method.degrees or scores.labels
        order = [scores.labels.index(degree) for degree in candidates]

        def arranged(values: Floats) -> Floats:
            unscaled = scores.unscaled(values, curve)
            return read_only((unscaled if candidates == scores.labels else unscaled[order]).T)

        fit = polynomial_fit(selected.fitted, curve, data if len(scores.mean) == 1 else None)
        shrunk = method.degrees is None and scores.labels[-1] < DEFAULT_TOP_DEGREE
        notes = [*selection_notes(selected, curve, shrunk, method.terms)]
        if data is not None:
            notes += leak_notes(Rows(data, method.terms), selected, curve, fit)
        return cls(
            Polynomial(fit, info),
            candidates,
            arranged(scores.mean),
            arranged(evidence.errors),
            arranged(scores.folds),
            selected.rule,
            _reason(selected, curve),
            tuple(notes),
            tuple(scores.labels[evidence.picks(rule)[curve]] for rule in RULES),
            f"{info.count_points(fit.count)} with {evidence.split.description}",
            data,
        )

    def view(self) -> ModelView:
        """Return what a plot needs of the chosen model and its points."""
        return self.model.view().with_points(self._data)

    @property
    def degree(self) -> int:
        """The chosen degree."""
        return self.model.degree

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
            figures = f"{self.scores[i]:.5g}", f"{self.standard_errors[i]:.2g}"
            table.append((str(degree), *figures, rules))
        return Report(
            f"Degree {self.degree}, chosen from {self._source}",
            table,
            [self.model.formula, self.reason, *map(str, self.notes)],
        )


def _reason(selected: Selected[object], curve: int) -> str:
    degrees, rule = selected.scores.labels, selected.rule
    pick, lowest = selected.picks[curve], selected.evidence.picks("min")[curve]
    chosen = f"Degree {degrees[pick]}"
    if len(degrees) == 1:
        return f"{chosen} was the only candidate."
    if selected.scores.exact[curve, pick]:
        return f"{chosen} is the lowest that predicts held-out points exactly, to rounding."
    margin = "one standard error of it" + (", overall and fold by fold" if rule == "paired" else "")
    if pick != lowest:
        return (
            f"Degree {degrees[lowest]} has the lowest score, but degree {degrees[pick]} is the "
            f"simplest within {margin}."
        )
    if rule == "min" or pick == 0:
        return f"{chosen} has the lowest score."
    return f"{chosen} has the lowest score, and no lower degree is within {margin}."
