"""Candidates of unlike kinds, scored on the same folds."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.choice import Scoring
from polycv.core.crossval.scores import InSample, Sample, Scored, Scores
from polycv.core.folds.levels import Levels
from polycv.errors import ConvergenceError, InputError, NumericalError


@attrs.frozen(eq=False)
class Joined:
    """Single candidates for one curve, from simple to complex, each under a label.

    `failures` says why each other label has no scores.
    """

    members: Mapping[int, Scored]
    failures: Mapping[int, str]

    @cached_property
    def scores(self) -> Scores:
        """The members' scores, side by side."""
        parts = [member.scores for member in self.members.values()]
        return Scores(
            tuple(self.members),
            tuple(part.widths[0] for part in parts),
            np.hstack([part.mean for part in parts]),
            np.hstack([part.rounding_floor for part in parts]),
            np.hstack([part.by_fold for part in parts]),
            parts[0].unit,
        )

    def in_sample(self, levels: Levels) -> InSample:
        parts = [attrs.astuple(member.in_sample(levels)) for member in self.members.values()]
        return InSample(*map(np.hstack, zip(*parts, strict=True)))

    def fitted(self, labels: Sequence[int]) -> Callable[[Floats], Floats]:
        """Fit one member to all the rows."""
        member = self.members[labels[0]]
        return member.fitted(member.scores.labels)


@attrs.frozen
class Rivals(Scoring):
    """Named candidates, labelled by position. One that fails does not stop the others."""

    named: Mapping[str, Scoring]

    def score(self, sample: Sample) -> Joined:
        scored, failures = {}, {}
        for label, candidate in enumerate(self.named.values()):
            try:
                scored[label] = candidate.score(sample)
            except (ConvergenceError, InputError, NumericalError) as error:
                failures[label] = str(error)
        if not scored:
            reasons = (f"{name!r}: {failures[label]}" for label, name in enumerate(self.named))
            raise InputError(f"every model failed. {'; '.join(reasons)}")
        simplest_first = sorted(scored.items(), key=lambda pair: pair[1].scores.widths)
        return Joined(dict(simplest_first), failures)
