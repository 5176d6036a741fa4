"""The scores of unlike kinds of candidate on the same folds, side by side."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats
from polycv.core.crossval.scores import InSample, Scored, Scores
from polycv.core.folds.levels import Levels


@attrs.frozen(eq=False)
class Member:
    """The candidate that has this `label` among others of its kind, which were `scored` with it."""

    scored: Scored
    label: int

    @property
    def place(self) -> int:
        """Its position in the scores of its kind."""
        return self.scored.scores.labels.index(self.label)

    @property
    def width(self) -> int:
        """Its number of coefficients."""
        return self.scored.scores.widths[self.place]


@attrs.frozen(eq=False)
class Joined:
    """Candidates for one curve, from simple to complex, each under a new label.

    `failures` says why each other label has no scores.
    """

    members: Mapping[int, Member]
    failures: Mapping[int, str]

    @cached_property
    def scores(self) -> Scores:
        """The members' scores, side by side."""
        kinds = [member.scored.scores for member in self.members.values()]
        return Scores(
            labels=tuple(self.members),
            widths=tuple(member.width for member in self.members.values()),
            mean=self._side_by_side(kind.mean for kind in kinds),
            rounding_floor=self._side_by_side(kind.rounding_floor for kind in kinds),
            by_fold=self._side_by_side(kind.by_fold for kind in kinds),
            unit=kinds[0].unit,
        )

    def in_sample(self, levels: Levels) -> InSample:
        distinct = dict.fromkeys(member.scored for member in self.members.values())
        described = {scored: scored.in_sample(levels) for scored in distinct}
        kinds = [described[member.scored] for member in self.members.values()]
        return InSample(
            squares=self._side_by_side(kind.squares for kind in kinds),
            range_leverage=self._side_by_side(kind.range_leverage for kind in kinds),
            gap_leverage=self._side_by_side(kind.gap_leverage for kind in kinds),
            overshoot=self._side_by_side(kind.overshoot for kind in kinds),
            is_constant=self._side_by_side(kind.is_constant[None] for kind in kinds)[0],
            end_gain=self._side_by_side(kind.end_gain for kind in kinds),
        )

    def fitted(self, labels: Sequence[int]) -> Callable[[Floats], Floats]:
        """Fit one member to all the rows."""
        member = self.members[labels[0]]
        return member.scored.fitted([member.label])

    def _side_by_side(self, figures: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Take each member's column from its kind's figure, which is (1, candidates, ...)."""
        pairs = zip(figures, self.members.values(), strict=True)
        return np.stack([figure[:, member.place] for figure, member in pairs], axis=1)
