"""A degree for each of many curves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats, Indexes, alike, read_only
from polycv.core.crossval.choice import Rule
from polycv.core.scales import Scale
from polycv.errors import unasked_logarithm, warn_of_cancelling
from polycv.inputs.points import Points
from polycv.inputs.tables import Curves
from polycv.models.polynomial.batch import Polynomials
from polycv.models.polynomial.powers import rounded
from polycv.models.report import Columns, Report
from polycv.results.many import Arrays, ManyResults
from polycv.results.selection import Selection

# The summary names this many curves of each degree.
EXAMPLES = 3
# The 95% limits end at this quantile.
UPPER_TAIL = 0.975


class Details(Protocol):
    """What a batch keeps, to make its members' results when they are asked for."""

    def result(self, place: int, points: Points) -> Selection:
        """Return the full result at a `place` among the members, from that curve's `points`."""

    def note_kinds(self) -> list[list[str]]:
        """Return the kinds of every member's notes."""

    def uncertainty(self) -> tuple[Floats, Floats]:
        """Return the standard errors of every member's powers, and their degrees of freedom."""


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
class Selections(ManyResults[Selection]):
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
    def x_scale(self) -> NDArray[np.str_]:
        """The scale on which each curve's x was fitted."""
        names = [x_scale.name for x_scale, _ in self._polynomials.scales]
        return np.reshape(names, self.degree.shape)

    @property
    def coefficients(self) -> Floats:
        """Each curve's coefficients of 1, x, x² and so on along a last axis, padded with zeros."""
        self._check_plain_x("coefficients")
        return self._powers()

    @property
    def stderr(self) -> Floats:
        """The standard errors of `coefficients`, which are those of each curve's own model."""
        self._check_plain_x("stderr")
        return self._uncertainty[0]

    @property
    @np.errstate(all="ignore")
    def lower(self) -> Floats:
        """The lower 95% limits of `coefficients`, as in each model's own `table`."""
        return self.coefficients - self._uncertainty[1]

    @property
    @np.errstate(all="ignore")
    def upper(self) -> Floats:
        """The upper 95% limits of `coefficients`."""
        return self.coefficients + self._uncertainty[1]

    @cached_property
    def _uncertainty(self) -> tuple[Floats, Floats]:
        """The standard errors, and the half-widths of the limits. Both are 0 beyond a degree."""
        from scipy.special import stdtrit  # slow to import, and not needed until now

        width, (batches, places) = len(self._polynomials.coefficients), self._places
        errors, dof = np.zeros((len(self), width)), np.full(len(self), np.nan)
        for members in alike(batches.tolist()):
            if (batch := batches[members[0]]) >= 0:
                own, own_dof = self._details[batch].uncertainty()
                errors[members, : own.shape[1]] = own[places[members], :width]
                dof[members] = own_dof[places[members]]
        distinct, which = np.unique(dof, return_inverse=True)
        both = np.array([errors, errors * stdtrit(distinct, UPPER_TAIL)[which, None]])
        both[:, np.arange(width) > self.degree.reshape(-1, 1)] = 0.0
        both[:, ~self._has_fit] = np.nan
        errors, half = read_only(both.reshape(2, *self.degree.shape, width))
        return errors, half

    def _figures(self) -> dict[str, Floats]:
        """Return the coefficients, with their standard errors and limits."""
        values, (errors, half) = self._powers(), self._uncertainty
        return {
            "coefficients": values,
            "stderr": errors,
            "lower": values - half,
            "upper": values + half,
        }

    def _check_plain_x(self, figures: str) -> None:
        """Refuse bare `figures` if the default has put some curves on a scale of x."""
        if self._is_scale_unasked and (count := np.count_nonzero(self.x_scale != "linear")):
            subject = f"{count:,} of the {len(self):,} curves are"
            is_plain = all(name in ("x", "log(x)") for name in self._spelled("x"))
            raise unasked_logarithm(subject, "log(x)", figures, is_plain)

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
            coefficients are powers of, such as x or log(x). Each coefficient also has columns
            such as "c1_stderr", "c1_lower" and "c1_upper".

        Examples
        --------
        >>> from polycv import select_each
        >>> select_each(range(9), [[1, 2 * x] for x in range(9)]).table()["degree"]
        array([0, 1])
        """
        degree = self.degree.flatten()
        scores = self.scores.reshape(len(self), len(self.candidates))
        chosen = scores.sum(axis=1, where=np.equal.outer(degree, self.candidates))
        by_power = {
            f"c{power}" + ("" if figure == "coefficients" else f"_{figure}"): column.copy()
            for figure, values in self._figures().items()
            for power, column in enumerate(values.reshape(len(self), -1).T)
        }
        columns = {
            "degree": degree,
            "points": self._curves.counts.copy(),
            "dropped": self.dropped.flatten(),
            "score": np.where(degree < 0, np.nan, chosen),
            **by_power,
            "variable": np.array(self._variables),
        }
        return self._table(columns)

    def _member(self, curve: int) -> Selection:
        batch, place = self._places[:, curve].tolist()
        details: Details = self._details[batch]
        return details.result(place, self._curves.points(np.array([curve])))

    def _at(self, curves: Indexes, x: Floats) -> Floats:
        return self._polynomials(curves, x, extrapolates=True)

    def _at_own_x(self, curves: Indexes, x: Floats) -> Floats:
        return self._polynomials(curves, x, extrapolates=False)

    def _arrays(self) -> Arrays:
        return {
            "degree": ((), self.degree),
            "dropped": ((), self.dropped),
            "variable": ((), np.reshape(self._variables, self.degree.shape)),
            **{name: (("power",), values) for name, values in self._figures().items()},
            "scores": (("candidate",), self.scores),
            "standard_errors": (("candidate",), self.standard_errors),
        }

    def _coordinates(self) -> dict[str, Any]:
        powers = np.arange(len(self._polynomials.coefficients))
        return {"power": powers, "candidate": np.array(self.candidates, dtype=np.intp)}

    @cached_property
    def _variables(self) -> list[str]:
        return self._spelled(self._curves.shared.names[0])

    def _spelled(self, name: str) -> list[str]:
        scales = [x_scale for x_scale, _ in self._polynomials.scales]
        spelled = {scale: scale.spell(name) for scale in set(scales)}
        return [spelled[scale] for scale in scales]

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
        remarks += self._remarks()
        return Report(f'Degrees of {len(self):,} curves, by the rule "{self.rule}"', table, remarks)
