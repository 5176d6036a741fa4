"""What is known of some of many curves, as the pipeline hands it over."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import attrs

from polycv.core.arrays import Floats, Indexes
from polycv.inputs.groups import Groups
from polycv.inputs.points import Points
from polycv.inputs.tables import CurveArray
from polycv.models.info import DataInfo
from polycv.models.note import Note
from polycv.models.polynomial.many import NewtonForms
from polycv.results.selection import Selection

Curves: TypeAlias = CurveArray | Groups


@attrs.frozen(eq=False)
class Choices:
    """A degree for each curve, with its `scores` and their `errors` for all the `candidates`."""

    degrees: Indexes
    candidates: Sequence[int]
    scores: Floats
    errors: Floats


class Batch(Protocol):
    """Curves that were chosen together. `members` are their numbers, in ascending order."""

    @property
    def members(self) -> Indexes: ...

    @property
    def info(self) -> DataInfo: ...

    def choices(self) -> Choices:
        """Return what was chosen."""

    def forms(self) -> NewtonForms:
        """Return the chosen polynomials, on their scales."""

    def notes(self, place: int) -> tuple[Note, ...]:
        """Return the notes of the curve at this `place` among the members."""

    def selection(self, place: int, points: Points) -> Selection:
        """Return the full result of that curve, which has these `points`."""
