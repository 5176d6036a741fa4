"""What a model knows besides its fit: its data, its noise and its notes."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, SupportsInt, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import NO_ROWS, Floats, Indexes
from polycv.core.lstsq.uncertainty import Allowance
from polycv.core.noise.counts import Counts
from polycv.core.noise.error_norms import ErrorNorms
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import NoiseModel
from polycv.core.record import Lazy, Record, lazy
from polycv.core.scales import LINEAR, Scale
from polycv.inputs.axis import Axis
from polycv.inputs.points import Points
from polycv.models.bound import ErrorBound

Monotone: TypeAlias = Literal["increasing", "decreasing"]
NoteKind: TypeAlias = Literal[
    "highest-degree",
    "dominant-folds",
    "split-replicates",
    "correlated-residuals",
    "outliers",
    "uneven-noise",
    "scale",
    "on-bound",
    "pole",
    "no-better-than-mean",
    "undetermined",
    "another-solution",
    "not-converged",
    "not-monotone",
    "swings",
    "origin",
    "chi-squared",
]


def _whole_numbers(values: Iterable[SupportsInt]) -> tuple[int, ...]:
    return tuple(map(int, values))


@attrs.frozen
class Note:
    """Something that the reader of a result should know.

    Attributes
    ----------
    kind : str
        A fixed word for programs to test, such as "outliers".
    message : str
        The finding and its remedy, for people.
    rows : tuple of int
        The numbers of your rows that it is about, if any.
    """

    kind: NoteKind
    message: str
    rows: tuple[int, ...] = attrs.field(default=(), converter=_whole_numbers, repr=False)

    def __str__(self) -> str:
        return f"Note ({self.kind}): {self.message}"


@attrs.frozen
class DataInfo:
    """The x axis, the columns' names, how sigma was given, and how many rows were dropped.

    The rest is how the data was treated. A `noise` model stands in for a sigma of the caller's,
    and `even` is the caller's word that the noise is even and independent. `x_scale_unasked`
    marks a logarithm that the default chose, and that the caller may not expect. With
    `errors_in_x`, the residuals are distances in both x and y.
    """

    axis: Axis
    names: tuple[str, str]
    weighted: bool
    absolute_sigma: bool
    dropped: int
    x_scale: Scale = LINEAR
    y_scale: Scale = LINEAR
    noise: NoiseModel | None = None
    loss: Loss = "squared"
    even: bool = False
    x_scale_unasked: bool = False
    monotone: Monotone | None = None
    errors_in_x: bool = False

    def on_unasked_scale(self, x_scale: Scale) -> "DataInfo":
        """Return this information for a fit whose default has put x on `x_scale`."""
        if x_scale.is_linear:
            return self
        return attrs.evolve(self, x_scale=x_scale, x_scale_unasked=True)

    def show_x(self, x: float) -> str:
        """Write a fitted x as the caller would."""
        if self.axis.kind == "numbers":
            return str(self.axis.origin + round(x)) if self.axis.origin else f"{x:.12g}"
        if self.axis.kind == "durations":
            return f"{x:.12g} {self.axis.unit}"
        return str(np.datetime_as_string(self.axis.decode(np.array(x)), unit="auto"))

    def count_points(self, count: int) -> str:
        """Say how many points were used, and how many were not."""
        dropped = f" ({self.dropped:,} dropped)" if self.dropped else ""
        return f"{count:,} points{dropped}"


@attrs.frozen(eq=False)
class FitContext(Record):
    """All that a model knows besides its fit, whatever kind of model it is.

    `allowance` and `notes` may each be given as a function of no arguments, to be run on first use.
    `outliers` are the caller's row numbers. `points` are absent for stored and partitioned data.
    So are `counts`, which a fit by Poisson's or the binomial likelihood has.
    Only a stored model can have a `stderr_allowance`, which keeps the standard errors that it had.
    An approximation has a `bound` on its error, and no statistics.
    A surface has `error_norms`, which may be a function too.
    """

    info: DataInfo
    _allowance: Lazy[Allowance] = attrs.field(factory=Allowance, converter=lazy)
    _notes: Lazy[tuple[Note, ...]] = attrs.field(default=(), converter=lazy)
    outliers: Indexes = NO_ROWS
    points: Points | None = attrs.field(default=None, eq=False)
    stderr_allowance: Allowance | None = None
    counts: Counts | None = attrs.field(default=None, eq=False)
    bound: ErrorBound | None = None
    _error_norms: Lazy[ErrorNorms | None] = attrs.field(default=None, converter=lazy)

    @property
    def allowance(self) -> Allowance:
        """What the model's intervals allow for, beyond the textbook's."""
        return self._allowance()

    @property
    def notes(self) -> tuple[Note, ...]:
        return self._notes()

    @property
    def error_norms(self) -> ErrorNorms | None:
        return self._error_norms()

    def omitting(self, change: Callable[[Any], Callable[[Floats], Floats] | None]) -> "FitContext":
        """Return this context with a `change` to the terms, if any, that a choice passed over."""

        def allowance() -> Allowance:
            omitted = self.allowance.omitted
            return attrs.evolve(self.allowance, omitted=omitted and change(omitted))

        return attrs.evolve(self, allowance=allowance)
