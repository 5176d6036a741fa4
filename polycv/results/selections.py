"""A degree for each of many curves."""

import datetime
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, SupportsIndex

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.crossval.method import Method
from polycv.core.crossval.rules import Rule
from polycv.core.record import Record, read_only
from polycv.errors import InputError, InputTypeError, PrecisionWarning
from polycv.inputs.options import read_integer
from polycv.models.polynomial.coefficients import MAX_COEFFICIENT_MISS
from polycv.models.polynomial.terms import DEFAULT_TOP_DEGREE
from polycv.models.report import Columns, Report, Reported
from polycv.results.found import Batch, Curves
from polycv.results.selection import Selection

# The summary names this many curves of each degree.
EXAMPLES = 3


def _is_position(key: object) -> bool:
    return isinstance(key, SupportsIndex) and not isinstance(key, bool | np.bool_)


def _as_column(names: Sequence[Hashable]) -> NDArray[Any]:
    """Give names of one plain type its dtype, by which frames can join and write them."""
    first, *others = set(map(type, names))
    if not others and issubclass(first, int | float | str | np.generic):
        return np.array(names)
    if not others and issubclass(first, datetime.date) and not getattr(names[0], "tzinfo", None):
        return np.array(
            names, "datetime64[us]" if issubclass(first, datetime.datetime) else "datetime64[D]"
        )
    return np.fromiter(names, object, len(names))


@attrs.frozen(eq=False, repr=False)
class Selections(Record, Reported):
    """The result of `select_each` or `select_groups`. Index it for one curve's full `Selection`.

    `degree` and `dropped` have an entry per curve. `scores` and `standard_errors` add a last axis
    of `candidates`, and are infinite where a curve's rows cannot support a default degree. A curve
    that is listed in `failures` has degree -1, and NaN for the rest.
    """

    degree: Indexes
    candidates: tuple[int, ...]
    scores: Floats
    standard_errors: Floats
    dropped: Indexes
    rule: Rule
    _curves: Curves
    _batches: tuple[Batch, ...] = attrs.field(eq=False)
    _batch_of: Indexes
    _reasons: tuple[tuple[int, str], ...]

    @classmethod
    def of(
        cls, curves: Curves, method: Method, batches: Sequence[Batch], failures: Mapping[int, str]
    ) -> Self:
        """Gather the `batches`, of which a later one overrules an earlier."""
        every = method.degrees or tuple(range(method.terms.lowest_degree, DEFAULT_TOP_DEGREE + 1))
        degree, batch_of, width = *np.full((2, len(curves.names)), -1), 0
        figures = np.empty((2, len(curves.names), len(every)))
        for number, batch in enumerate(batches):
            found, members = batch.choices(), batch.members
            degree[members], batch_of[members], figures[:, members] = found.degrees, number, np.inf
            places = list(map(every.index, found.candidates))
            figures[:, members[:, None], places] = found.scores, found.errors
            width = max(width, len(places))
        failed = list(failures)
        degree[failed], batch_of[failed], figures[:, failed] = -1, -1, np.nan
        scores, errors = read_only(figures[..., :width].reshape(2, *curves.shape, width))
        degree, dropped = degree.reshape(curves.shape), curves.counts()[1].reshape(curves.shape)
        rest = curves, tuple(batches), batch_of, tuple(sorted(failures.items()))
        return cls(degree, every[:width], scores, errors, dropped, method.rule, *rest)

    @property
    def names(self) -> Sequence[Hashable]:
        """The curves' names, labels or coordinates, or else their positions, in flat order."""
        return self._curves.names

    @property
    def failures(self) -> dict[Hashable, str]:
        """Why each curve that has no fit could not be fitted, by name."""
        return {self.names[curve]: reason for curve, reason in self._reasons}

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, in the shape of y. Gaps are filled within a curve's range."""
        curves, fitted = self._curves, np.full(self._curves.y.shape, np.nan)
        for batch, stands in self._standing():
            info, x = batch.info, curves.every_x(batch.members)
            with np.errstate(all="ignore"):
                values = info.y_scale.back(batch.forms()(info.x_scale.forward(x)))
            members = batch.members[stands]
            curves.place(fitted, members, values[stands, : curves.every_x(members).shape[-1]])
        return curves.as_given(read_only(fitted))

    @property
    def residuals(self) -> Floats:
        """y less `fitted`."""
        return self._curves.as_given(self._curves.y) - self.fitted

    @property
    def coefficients(self) -> Floats:
        """Each curve's coefficients of 1, x, x² and so on along a last axis, padded with zeros."""
        shift, lost = float(self._curves.axis.shift), 0
        coefficients = np.zeros((len(self), max(self.degree.max(), 0) + 1))
        for batch, stands in self._standing():
            powers = (forms := batch.forms()).powers(shift)
            lost += int(forms.are_lost(powers, shift, MAX_COEFFICIENT_MISS)[stands].sum())
            width = min(len(powers), coefficients.shape[1])
            coefficients[batch.members[stands], :width] = powers[:width, stands].T
        coefficients[self._batch_of < 0] = np.nan
        if lost:
            warnings.warn(
                f"in float64, the coefficients of {lost:,} curves can miss their fits, as their "
                "terms cancel; use fitted or each curve's model, or subtract an origin from x",
                PrecisionWarning,
                stacklevel=2,
            )
        return coefficients.reshape(*self.degree.shape, -1)

    def table(self) -> Columns:
        """Return a row for each curve, with its coefficients c0, c1 and so on, and its notes."""
        degree, reasons = self.degree.flatten(), dict(self._reasons)
        scores = self.scores.reshape(len(self), len(self.candidates))
        chosen = scores.sum(axis=1, where=np.equal.outer(degree, self.candidates))
        coefficients = self.coefficients.reshape(len(self), -1).T
        return {
            "name": _as_column(self.names),
            "degree": degree,
            "points": self._curves.counts()[0],
            "dropped": self.dropped.flatten(),
            "score": np.where(degree < 0, np.nan, chosen),
            **{f"c{power}": column for power, column in enumerate(coefficients)},
            "notes": np.array([", ".join(kinds) for kinds in self._kinds_of_notes]),
            "failure": np.array([reasons.get(curve, "") for curve in range(len(self))]),
        }

    def __len__(self) -> int:
        return self.degree.size

    def __iter__(self) -> Iterator[Selection]:
        """Yield the results of the curves that have one."""
        return map(self._select, np.flatnonzero(self._batch_of >= 0).tolist())

    def __contains__(self, name: Hashable) -> bool:
        return name in self._places

    def __getitem__(self, key: Hashable) -> Selection:
        """Return the result of the curve at this position, or of this name if it is no integer."""
        if isinstance(key, tuple) and self.degree.ndim > 1 and all(map(_is_position, key)):
            if len(key) != self.degree.ndim:
                raise IndexError(f"a curve has {self.degree.ndim} positions, not {len(key)}")
            return self._select(int(self._flat_positions[key]))
        if not _is_position(key):
            return self.named(key)
        position = read_integer(key, "a curve's position")
        if not -len(self) <= position < len(self):
            raise IndexError(
                f"there is no position {position} among {len(self)} curves; for a curve that is "
                f"named by a number, use .named({position})"
            )
        return self._select(position % len(self))

    def named(self, name: Hashable) -> Selection:
        """Return the result of the curve with this name, which may be a number."""
        if any(isinstance(part, slice) for part in (name if isinstance(name, tuple) else [name])):
            raise InputTypeError("results cannot be sliced; slice degree, coefficients or fitted")
        # Equal dates of different libraries do not hash alike.
        places = self._places.get(name) or [i for i, own in enumerate(self.names) if own == name]
        if len(places) != 1:
            raise KeyError(f"{len(places)} curves are named {name!r}")
        return self._select(places[0])

    def _select(self, curve: int) -> Selection:
        if self._batch_of[curve] < 0:
            reason = dict(self._reasons)[curve]
            raise InputError(f"{self._curves.describe(curve)} has no fit: {reason}")
        batch = self._batches[self._batch_of[curve]]
        place = int(batch.members.searchsorted(curve))
        result: Selection = batch.selection(place, self._curves.points(np.array([curve])))
        return result

    def _standing(self) -> Iterator[tuple[Batch, Flags]]:
        """Yield each batch, and which of its members no later one has overruled."""
        for number, batch in enumerate(self._batches):
            if (stands := self._batch_of[batch.members] == number).any():
                yield batch, stands

    @cached_property
    def _flat_positions(self) -> Indexes:
        return np.arange(len(self)).reshape(self.degree.shape)

    @cached_property
    def _places(self) -> dict[Hashable, list[int]]:
        places: dict[Hashable, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return places

    @cached_property
    def _kinds_of_notes(self) -> list[list[str]]:
        kinds: list[list[str]] = [[] for _ in range(len(self))]
        for batch, stands in self._standing():
            for place in stands.nonzero()[0].tolist():
                kinds[batch.members[place]] += dict.fromkeys(n.kind for n in batch.notes(place))
        return kinds

    def __repr__(self) -> str:
        return f"<Selections for {len(self):,} curves>"

    def _report(self) -> Report:
        table = [("degree", "curves", "such as")]
        for degree in np.unique(self.degree):
            members = np.flatnonzero(self.degree == degree)
            examples = ", ".join(str(self.names[curve]) for curve in members[:EXAMPLES])
            table.append((str(degree) if degree >= 0 else "failed", f"{len(members):,}", examples))
        remarks = []
        if counts := Counter(kind for kinds in self._kinds_of_notes for kind in kinds):
            listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
            remarks.append(f"Notes: {listed}. Each curve's own result has their text.")
        if count := np.count_nonzero(self.dropped):
            remarks.append(f"{count:,} had incomplete rows, {self.dropped.sum():,} in all.")
        if self._reasons:
            remarks.append(f"{len(self._reasons):,} could not be fitted; failures says why.")
        return Report(f'Degrees of {len(self):,} curves, by the rule "{self.rule}"', table, remarks)
