"""Unlike families as one, so that their candidates can be compared on the same folds."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import attrs
import numpy as np

from polycv.core.crossval.scores import InSample, Scores
from polycv.core.crossval.select import Family
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.errors import InputError, NumericalError

Member = TypeVar("Member", covariant=True)


@attrs.frozen
class Joined(Generic[Member]):
    """Families of one candidate each, for one curve. A candidate's label is its family's position.

    A family that cannot be scored is listed in the scores' failures, and the others go on.
    """

    members: Sequence[Family[Member]]
    names: Sequence[str]

    def score(self, split: Split) -> Scores:
        """Score every member, and put them in order from simple to complex."""
        scored, failures = {}, {}
        for label, member in enumerate(self.members):
            try:
                scored[label] = member.score(split)
            except (CandidateFailed, InputError, NumericalError) as error:
                failures[label] = str(error)
        if not scored:
            reasons = "; ".join(f"{self.names[i]!r}: {why}" for i, why in failures.items())
            raise InputError(f"every model failed. {reasons}")
        labels = sorted(scored, key=lambda label: scored[label].widths)
        parts = [scored[label] for label in labels]
        return Scores(
            tuple(labels),
            tuple(part.widths[0] for part in parts),
            np.hstack([part.mean for part in parts]),
            np.hstack([part.rounding_floor for part in parts]),
            np.hstack([part.folds for part in parts]),
            parts[0].unit,
            np.hstack([part.tested_leverage for part in parts]),
            failures=failures,
            parts=tuple(parts),
        )

    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe each member's fit to all the rows."""
        pairs = zip(scores.labels, scores.parts, strict=True)
        parts = [self.members[label].in_sample(own, levels) for label, own in pairs]
        return InSample(
            levels,
            np.hstack([part.squares for part in parts]),
            np.hstack([part.range_leverage for part in parts]),
            np.hstack([part.gap_leverage for part in parts]),
            np.hstack([part.overshoot for part in parts]),
            np.hstack([part.is_constant for part in parts]),
        )

    def fit(self, labels: Sequence[int], scores: Scores) -> Member:
        """Fit one member to all the rows."""
        [label] = labels
        own = scores.parts[scores.labels.index(label)]
        return self.members[label].fit(own.labels, own)


class CandidateFailed(Exception):
    """A candidate could not be fitted to some fold, or could not predict it."""
