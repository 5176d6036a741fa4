"""The one driver: score the candidates, choose one, and fit it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Indexes
from polycv.core.crossval.rules import Evidence, Rule
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels

Fitted = TypeVar("Fitted", covariant=True)


class Family(Protocol[Fitted]):
    """Candidates for some rows, which are scored together."""

    def score(self, split: Split) -> Scores:
        """Return each candidate's held-out errors."""

    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe each candidate's fit to all the rows."""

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

    @cached_property
    def widths(self) -> Indexes:
        """How many coefficients each curve's choice has."""
        return np.array(self.scores.widths)[self.picks]

    def at_picks(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return each curve's entry of `values`, which are (curves, candidates), at its choice."""
        return values[np.arange(len(self.picks)), self.picks]


def select(
    family: Family[Fitted], split: Split, rule: Rule, levels: Levels | None = None
) -> Selected[Fitted]:
    """Cross-validate `family` on `split`, choose by `rule`, and fit the choice to all the rows.

    Without the rows' `levels`, only the rules that look at nothing but the scores can be used.
    """
    scores = family.score(split)
    evidence = Evidence(scores, split, None if levels is None else family.in_sample(scores, levels))
    picks = evidence.picks(rule)
    fitted = family.fit([scores.labels[pick] for pick in picks.tolist()], scores)
    return Selected(evidence, rule, picks, fitted)
