"""The one driver: score the candidates, choose one, and fit it."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import attrs

from polycv.core.arrays import Indexes
from polycv.core.crossval.rules import Evidence, Rule
from polycv.core.crossval.scores import Scores
from polycv.core.folds.folds import Split

Fitted = TypeVar("Fitted", covariant=True)


class Family(Protocol[Fitted]):
    """Candidates for some rows, which are scored together."""

    def score(self, split: Split) -> Scores:
        """Return each candidate's held-out errors."""

    def fit(self, labels: Sequence[int], scores: Scores) -> Fitted:
        """Fit each curve's entry of `labels` to all the rows."""


@attrs.frozen(eq=False)
class Selected(Generic[Fitted]):
    """The evidence, each curve's pick as a position among the candidates, and the fit of those."""

    evidence: Evidence
    rule: Rule
    picks: Indexes
    fitted: Fitted

    @property
    def scores(self) -> Scores:
        """The candidates' held-out errors."""
        return self.evidence.scores


def select(family: Family[Fitted], split: Split, rule: Rule) -> Selected[Fitted]:
    """Cross-validate `family` on `split`, choose by `rule`, and fit the choice to all the rows."""
    scores = family.score(split)
    evidence = Evidence(scores, split)
    picks = evidence.picks(rule)
    fitted = family.fit([scores.labels[pick] for pick in picks.tolist()], scores)
    return Selected(evidence, rule, picks, fitted)
