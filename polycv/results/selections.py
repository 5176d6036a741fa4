"""A degree for each of many curves."""

import datetime
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, Self, SupportsIndex

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats, Indexes, read_only
from polycv.core.crossval.choice import Rule
from polycv.core.record import Record
from polycv.core.scales import Scale
from polycv.errors import InputError, InputTypeError, unasked_logarithm, warn_of_cancelling
from polycv.inputs.options import read_integer
from polycv.inputs.points import Points
from polycv.inputs.tables import Curves
from polycv.models.polynomial.batch import Polynomials
from polycv.models.polynomial.powers import rounded
from polycv.models.report import Columns, Report, Reported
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
        unit = "us" if issubclass(first, datetime.datetime) else "D"
        return np.array(names, f"datetime64[{unit}]")
    return np.fromiter(names, object, len(names))


class Details(Protocol):
    """What a batch keeps, to make its members' results when they are asked for."""

    def result(self, place: int, points: Points) -> Selection:
        """Return the full result at a `place` among the members, from that curve's `points`."""

    def note_kinds(self) -> list[list[str]]:
        """Return the kinds of every member's notes."""


@attrs.frozen(eq=False)
class ChosenTogether:
    """Curves that were chosen together. `figures` are their scores and standard errors, by row."""

    members: Indexes
    degrees: Sequence[int]
    candidates: Sequence[int]
    figures: tuple[Floats, Floats]
    polynomials: Polynomials
    details: Details


@attrs.frozen(eq=False, repr=False)
class Selections(Record, Reported):
    """The result of `select_each` or `select_groups`. Index it for one curve's full `Selection`.

    A curve that is listed in `failures` has degree -1, and NaN for the rest.

    Attributes
    ----------
    degree, dropped : ndarray of int
        Each curve's chosen degree, and the number of its incomplete rows.
    candidates : tuple of int
        The degrees that were compared.
    scores, standard_errors : ndarray
        They add a last axis of `candidates`, and are infinite where a curve's rows cannot support
        a default degree.
    rule : str
        The rule that chose.
    """

    degree: Indexes
    candidates: tuple[int, ...]
    scores: Floats
    standard_errors: Floats
    dropped: Indexes
    rule: Rule
    _curves: Curves
    _reasons: tuple[tuple[int, str], ...]
    _is_scale_unasked: bool
    _polynomials: Polynomials = attrs.field(eq=False)
    # Each curve's batch, or -1, and its place in that batch.
    _places: Indexes = attrs.field(eq=False)
    _details: tuple[Details, ...] = attrs.field(eq=False)

    @classmethod
    def of(
        cls,
        curves: Curves,
        batches: Sequence[ChosenTogether],
        failures: Mapping[int, str],
        *,
        listed: tuple[int, ...] | None,
        rule: Rule,
        is_scale_unasked: bool,
    ) -> Self:
        """Gather the `batches` into flat arrays. No curve is in two of them."""
        count = len(curves.names)
        every = listed or tuple(sorted({degree for b in batches for degree in b.candidates}))
        degree, places = np.full(count, -1), np.full((2, count), -1)
        figures = np.full((2, count, len(every)), np.nan)
        for number, batch in enumerate(batches):
            members, columns = batch.members, list(map(every.index, batch.candidates))
            degree[members], figures[:, members] = batch.degrees, np.inf
            places[0, members], places[1, members] = number, range(len(members))
            figures[:, members[:, None], columns] = batch.figures
        scores, errors = read_only(figures.reshape(2, *curves.shape, len(every)))
        return cls(
            degree=degree.reshape(curves.shape),
            candidates=every,
            scores=scores,
            standard_errors=errors,
            dropped=curves.dropped.reshape(curves.shape),
            rule=rule,
            curves=curves,
            reasons=tuple(sorted(failures.items())),
            is_scale_unasked=is_scale_unasked,
            polynomials=Polynomials.gather([(b.members, b.polynomials) for b in batches], count),
            places=places,
            details=tuple(batch.details for batch in batches),
        )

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
        return self._curves.as_given(read_only(self._curves.at_rows(self._polynomials)))

    @property
    def residuals(self) -> Floats:
        """y less `fitted`."""
        return self._curves.as_given(self._curves.y) - self.fitted

    @property
    def x_scale(self) -> NDArray[np.str_]:
        """The scale on which each curve's x was fitted."""
        names = [x_scale.name for x_scale, _ in self._polynomials.scales]
        return np.reshape(names, self.degree.shape)

    @property
    def coefficients(self) -> Floats:
        """Each curve's coefficients of 1, x, x² and so on along a last axis, padded with zeros."""
        self._check_plain_x("coefficients")
        return self._powers()

    def _check_plain_x(self, figures: str) -> None:
        """Refuse bare `figures` if the default has put some curves on a scale of x."""
        if self._is_scale_unasked and (count := np.count_nonzero(self.x_scale != "linear")):
            raise unasked_logarithm(f"{count:,} of the {len(self):,} curves are", "log(x)", figures)

    def _powers(self) -> Floats:
        shift, has_fit = self._curves.shared.axis.shift, self.degree.ravel() >= 0
        coefficients, is_precise, may_cancel = self._polynomials.powers(float(shift))
        coefficients[~has_fit] = np.nan
        for curve in np.flatnonzero(has_fit & ~is_precise).tolist():
            exact = self._select(curve).model._fit.powers(shift)
            coefficients[curve] = 0.0
            coefficients[curve, : len(exact)] = list(map(rounded, exact))
        if lost := np.count_nonzero(may_cancel):
            finding = f"the coefficients of {lost:,} curves can miss their fits"
            warn_of_cancelling(finding, "use fitted or each curve's model", stacklevel=3)
        return coefficients.reshape(*self.degree.shape, -1)

    def table(self) -> Columns:
        """Return a row for each curve, with its coefficients c0, c1 and so on, and its notes.

        Returns
        -------
        dict of str to ndarray
            Columns, from which pandas and polars make a frame. "variable" names what the
            coefficients are powers of, such as x or log(x).

        Examples
        --------
        >>> from polycv import select_each
        >>> select_each(range(9), [[1, 2 * x] for x in range(9)]).table()["degree"]
        array([0, 1])
        """
        degree, reasons = self.degree.flatten(), dict(self._reasons)
        scores = self.scores.reshape(len(self), len(self.candidates))
        chosen = scores.sum(axis=1, where=np.equal.outer(degree, self.candidates))
        coefficients = self._powers().reshape(len(self), -1).T
        return {
            "name": _as_column(self.names),
            "degree": degree,
            "points": self._curves.counts.copy(),
            "dropped": self.dropped.flatten(),
            "score": np.where(degree < 0, np.nan, chosen),
            **{f"c{power}": column for power, column in enumerate(coefficients)},
            "variable": np.array(self._variables),
            "notes": np.array([", ".join(kinds) for kinds in self._kinds_of_notes]),
            "failure": np.array([reasons.get(curve, "") for curve in range(len(self))]),
        }

    def __len__(self) -> int:
        return self.degree.size

    def __iter__(self) -> Iterator[Selection]:
        """Yield the results of the curves that have one."""
        return map(self._select, np.flatnonzero(self._places[0] >= 0).tolist())

    def __contains__(self, name: Hashable) -> bool:
        return name in self._by_name

    def __getitem__(self, key: Hashable) -> Selection:
        """Return the result of the curve at this position, or of this name if it is no integer."""
        if isinstance(key, tuple) and self.degree.ndim > 1 and all(map(_is_position, key)):
            if len(key) != self.degree.ndim:
                raise IndexError(f"a curve has {self.degree.ndim} positions, not {len(key)}")
            axes = zip(self.degree.shape, key, strict=True)
            places = [range(size)[place] for size, place in axes]
            return self._select(int(np.ravel_multi_index(places, self.degree.shape)))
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
        """Return the result of the curve with this name, which may be a number.

        Parameters
        ----------
        name : hashable
            One of `names`.

        Returns
        -------
        Selection

        Raises
        ------
        KeyError
            Unless exactly one curve has this name.

        Examples
        --------
        >>> from polycv import select_groups
        >>> select_groups([0, 1, 2] * 2, [0, 1, 2, 5, 5, 5], [7, 7, 7, 9, 9, 9]).named(9).degree
        0
        """
        if any(isinstance(part, slice) for part in (name if isinstance(name, tuple) else [name])):
            raise InputTypeError("results cannot be sliced; slice degree, coefficients or fitted")
        # Equal dates of different libraries do not hash alike.
        places = self._by_name.get(name) or [i for i, own in enumerate(self.names) if own == name]
        if len(places) != 1:
            raise KeyError(f"{len(places)} curves are named {name!r}")
        return self._select(places[0])

    def _select(self, curve: int) -> Selection:
        batch, place = self._places[:, curve].tolist()
        if batch < 0:
            reason = dict(self._reasons)[curve]
            raise InputError(f"{self._curves.describe(curve)} has no fit: {reason}")
        details: Details = self._details[batch]
        return details.result(place, self._curves.points(np.array([curve])))

    @cached_property
    def _variables(self) -> list[str]:
        scales = [x_scale for x_scale, _ in self._polynomials.scales]
        spelled = {scale: scale.spell(self._curves.shared.names[0]) for scale in set(scales)}
        return [spelled[scale] for scale in scales]

    @cached_property
    def _by_name(self) -> dict[Hashable, list[int]]:
        places: dict[Hashable, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return places

    @cached_property
    def _kinds_of_notes(self) -> list[list[str]]:
        by_batch = [details.note_kinds() for details in self._details]
        return [by_batch[b][place] if b >= 0 else [] for b, place in self._places.T.tolist()]

    def __repr__(self) -> str:
        return f"<Selections for {len(self):,} curves>"

    def _report(self) -> Report:
        table = [("degree", "curves", "such as")]
        for degree in np.unique(self.degree):
            members = np.flatnonzero(self.degree == degree)
            examples = ", ".join(str(self.names[curve]) for curve in members[:EXAMPLES])
            table.append((str(degree) if degree >= 0 else "failed", f"{len(members):,}", examples))
        remarks = []
        for name, curves in Counter(self.x_scale[self.x_scale != "linear"].tolist()).items():
            remarks.append(f"{curves:,} are polynomials in {Scale(name).spell('x')}.")
        if counts := Counter(kind for kinds in self._kinds_of_notes for kind in kinds):
            listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
            remarks.append(f"Notes: {listed}. Each curve's own result has their text.")
        if count := np.count_nonzero(self.dropped):
            remarks.append(f"{count:,} had incomplete rows, {self.dropped.sum():,} in all.")
        if self._reasons:
            remarks.append(f"{len(self._reasons):,} could not be fitted; failures says why.")
        return Report(f'Degrees of {len(self):,} curves, by the rule "{self.rule}"', table, remarks)
