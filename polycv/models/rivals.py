"""Named models of unlike kinds, as one set of candidates."""

from collections.abc import Callable, Sequence
from typing import Any, Generic

import attrs
import numpy as np

from polycv.core.arrays import Floats, alike
from polycv.core.crossval.choice import Choice, Choices
from polycv.core.crossval.joined import Joined, Member
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.errors import ConvergenceError, InputError, NumericalError
from polycv.models.candidates import AnyCandidates, Candidates, Description, Fitter, Model
from polycv.models.info import DataInfo, FitContext


@attrs.frozen(eq=False)
class Rival(Generic[Model]):
    """The candidate that has this `label` among its `kind`, under the caller's `name`."""

    name: str
    kind: Candidates[Model, Any, Any]
    label: int


@attrs.frozen
class Rivals(Candidates[Model, LeastSquares, Joined]):
    """Rivals, labelled by position. One that fails does not stop the others.

    Rivals of one kind are scored together, and that kind revises the choice as it would alone. So
    rivals that are all degrees give the same choice as those degrees do by themselves.
    """

    rivals: Sequence[Rival[Model]]

    def score(self, sample: Sample) -> Joined:
        members: dict[int, Member] = {}
        failures: dict[int, str] = {}
        for places in alike(id(rival.kind) for rival in self.rivals):
            labels = {place: self.rivals[place].label for place in places.tolist()}
            outcomes = _score_kind(self.rivals[places[0]].kind, set(labels.values()), sample)
            for place, label in labels.items():
                if isinstance(outcome := outcomes[label], Member):
                    members[place] = outcome
                else:
                    failures[place] = outcome
        failures = dict(sorted(failures.items()))
        if not members:
            reasons = (f"{self.rivals[place].name!r}: {why}" for place, why in failures.items())
            raise InputError(f"every model failed. {'; '.join(reasons)}")
        simplest_first = sorted(members, key=lambda place: (members[place].width, place))
        return Joined({place: members[place] for place in simplest_first}, failures)

    def reconsider(self, choice: Choice[Joined], sample: Sample) -> Choices[Joined]:
        """Let the kind of the winner under "auto" revise the choice among its own candidates."""
        by_auto = Choice(choice.sample, choice.scored, "auto", known_picks=choice.picks_by("auto"))
        [winner] = by_auto.labels
        kind, within_kind = self.narrowed(by_auto)
        [(curves, revised)] = kind.reconsider(within_kind, sample)
        if revised.override is None:
            return [(curves, choice)]
        if revised.sample is not choice.sample:
            # The kind went back from stretches to the first folds, so all the rivals must too.
            choice = Choice(revised.sample, self.score(revised.sample), choice.rule)
            if not self._is_same_kind(winner, _label_by_auto(choice)):
                return [(curves, choice)]  # on these folds, another kind is better still
        # The kind names its new winner by its own label, which several rivals may share.
        raised = [
            place
            for place, member in choice.scored.members.items()
            if self._is_same_kind(winner, place) and member.label == revised.labels[0]
        ]
        return [(curves, choice.overruled("auto", raised[:1], revised.override.cause))]

    def narrowed(self, choice: Choice[Joined]) -> tuple[AnyCandidates, Choice]:
        [winner] = choice.labels
        member = choice.scored.members[winner]
        own = Choice(
            choice.sample, member.scored, choice.rule, known_picks=np.array([member.place])
        )
        return self.rivals[winner].kind.among(member.scored.scores.labels), own

    def describe(self, scored: Joined) -> list[Description]:
        return [Description(self.rivals[place].name) for place in scored.members]

    def fitter(self, label: int) -> Fitter:
        rival = self.rivals[label]
        return rival.kind.fitter(rival.label)

    def fit(self, scored: Joined, label: int) -> LeastSquares:
        rival = self.rivals[label]
        fit: LeastSquares = rival.kind.fit(scored.members[label].scored, rival.label)
        return fit

    def on_own_scale(
        self, label: int, fit: LeastSquares, data: Dataset, info: DataInfo
    ) -> tuple[LeastSquares, Dataset, DataInfo]:
        rival = self.rivals[label]
        return rival.kind.on_own_scale(rival.label, fit, data, info)

    def model(self, label: int, fit: LeastSquares, context: FitContext) -> Model:
        rival = self.rivals[label]
        return rival.kind.model(rival.label, fit, context)

    def omitted(
        self, choice: Choice[Joined], fit: LeastSquares
    ) -> Callable[[Floats], Floats] | None:
        kind, own = self.narrowed(choice)
        return kind.omitted(own, fit)

    def allow_for_absorbed(
        self, label: int, fit: LeastSquares, data: Dataset, info: DataInfo, seen: Allowance
    ) -> Allowance:
        rival = self.rivals[label]
        return rival.kind.allow_for_absorbed(rival.label, fit, data, info, seen)

    def _is_same_kind(self, label: int, other: int) -> bool:
        return self.rivals[label].kind is self.rivals[other].kind


def _label_by_auto(choice: Choice[Joined]) -> int:
    return choice.scores.labels[choice.picks_by("auto").item()]


def _score_kind(kind: AnyCandidates, labels: set[int], sample: Sample) -> dict[int, Member | str]:
    """Return each label's scores, or why it has none.

    If scoring fails, the highest label gets the error, and the others are scored without it.
    """
    outcomes: dict[int, Member | str] = {}
    remaining = sorted(labels)
    while remaining:
        try:
            scored = kind.among(remaining).score(sample)
        except (ConvergenceError, InputError, NumericalError) as error:
            outcomes[remaining.pop()] = str(error)
        else:
            return outcomes | {label: Member(scored, label) for label in remaining}
    return outcomes
