"""The chosen degree, and the evidence for it."""

from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.rules import RULES, Rule, only_rounding
from polycv.core.crossval.select import Method, Outcome
from polycv.core.dataset import Dataset
from polycv.core.record import Record, read_only
from polycv.plans.plans import Blocked, FoldPlan, Forward
from polycv.report.report import Report, Reported
from polycv.results.info import DataInfo
from polycv.results.notes import Note, selection_notes
from polycv.results.polynomial import Polynomial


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
    _plan: str
    _data: Dataset | None

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        method: Method,
        plan: FoldPlan,
        info: DataInfo,
        data: Dataset | None,
    ) -> Self:
        """Put what the core found in the caller's units and order of degrees."""
        scores, choice = outcome.scores, outcome.choice
        assert scores.by_fold is not None
        candidates = method.degrees or scores.degrees
        order = [scores.degrees.index(degree) for degree in candidates]

        def arranged(values: Floats) -> Floats:
            unscaled: Floats = scores.unscaled(values)[0]
            return read_only(
                (unscaled if candidates == scores.degrees else unscaled.take(order, 0)).T
            )

        return cls(
            Polynomial(outcome.fit, info),
            candidates,
            arranged(scores.mean),
            arranged(choice.errors),
            arranged(scores.by_fold),
            method.rule,
            _reason(outcome, method.rule),
            tuple(selection_notes(outcome, method, isinstance(plan, Blocked | Forward))),
            tuple(scores.degrees[choice.picks[rule].item()] for rule in RULES),
            plan.describe(scores.by_fold.shape[2]),
            data,
        )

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
        points = self.model._info.count_points(self.model._fit.count)
        return Report(
            f"Degree {self.degree}, chosen from {points} with {self._plan}",
            table,
            [self.model.formula, self.reason, *map(str, self.notes)],
        )


def _reason(outcome: Outcome, rule: Rule) -> str:
    degrees, picks = outcome.scores.degrees, outcome.choice.picks
    pick, lowest = picks[rule].item(), picks["min"].item()
    chosen = f"Degree {degrees[pick]}"
    if len(degrees) == 1:
        return f"{chosen} was the only candidate."
    if only_rounding(outcome.scores)[0, pick]:
        return f"{chosen} is the lowest that predicts held-out points exactly, to rounding."
    margin = "one standard error of it" + ", overall and fold by fold" * (rule == "paired")
    if pick != lowest:
        return (
            f"Degree {degrees[lowest]} has the lowest score, but degree {degrees[pick]} is the "
            f"simplest within {margin}."
        )
    if rule == "min" or pick == 0:
        return f"{chosen} has the lowest score."
    return f"{chosen} has the lowest score, and no lower degree is within {margin}."
