"""One formula, fitted to each of many curves."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol, Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, read_only
from polycv.core.record import Record
from polycv.errors import InputError
from polycv.inputs.points import Points
from polycv.inputs.queries import Shape
from polycv.inputs.tables import Curves
from polycv.models.derived import Derived
from polycv.models.formula.data import read_laid_out
from polycv.models.formula.formula import Formula
from polycv.models.formula.many.values import Formulas
from polycv.models.formula.model import CurveFit
from polycv.models.report import Columns, Report, show_estimate
from polycv.results.across import Across
from polycv.results.many import Arrays, ManyResults

# The report lists the parameters of up to this many curves.
MAX_LISTED_CURVES = 10
# Of more curves, it gives these percentiles of each parameter.
PERCENTILES = {"5%": 5, "median": 50, "95%": 95}


class FittedTogether(Protocol):
    """Curves that were fitted together. Its arrays have a row for each of the `members`."""

    @property
    def members(self) -> Indexes: ...

    @property
    def point(self) -> Floats: ...

    @property
    def sse(self) -> Floats: ...

    def model(self, place: int, points: Points) -> CurveFit:
        """Return the full model at a `place` among the members, from that curve's `points`."""

    def stderr(self) -> Floats:
        """Return the standard errors that the members' own models have, or NaN."""

    def note_kinds(self) -> list[list[str]]:
        """Return the kinds of every member's notes."""


@attrs.frozen(eq=False)
class Sharing(Record):
    """The F test of a fit with shared parameters against separate curves.

    Attributes
    ----------
    shared : tuple of str
        The parameters that the curves have in common.
    f, p : float
        A small `p` says that the curves differ in them. Both are NaN if there is nothing to test.
    dof_saved, dof_separate : int
        The parameters that sharing saves, and the residual degrees of freedom of separate curves.
    """

    shared: tuple[str, ...]
    f: float
    p: float
    dof_saved: int
    dof_separate: int

    def __str__(self) -> str:
        shared = f"The curves share {', '.join(self.shared)}."
        if math.isnan(self.p):
            return f"{shared} There are too few points or curves to test that."
        return (
            f"{shared} Against separate curves, F = {self.f:.4g} on {self.dof_saved:,} and "
            f"{self.dof_separate:,} degrees of freedom, p = {self.p:.2g}."
        )


@attrs.frozen(eq=False, repr=False)
class CurveFits(ManyResults[CurveFit]):
    """The result of `fit_each` or `fit_groups`. Index it for one curve's full `CurveFit`.

    A curve that is listed in `failures` has NaN for its figures.

    Attributes
    ----------
    sse : ndarray
        Each curve's sum of squared residuals, each over its sigma.
    converged : ndarray of bool
        Whether it has a fit.
    dropped : ndarray of int
        The number of its incomplete rows.
    sharing : Sharing or None
        With `shared` parameters, the test against separate curves.
    """

    sse: Floats
    converged: Flags
    dropped: Indexes
    _points: Floats
    _formula: Formula
    _broadcasts: bool = attrs.field(eq=False)
    # Each curve's batch, or -1, and its place in that batch.
    _places: Indexes = attrs.field(eq=False)
    _batches: tuple[FittedTogether, ...] = attrs.field(eq=False)
    sharing: Sharing | None = None

    @classmethod
    def of(
        cls,
        curves: Curves,
        formula: Formula,
        batches: Sequence[FittedTogether],
        failures: Mapping[int, str],
        broadcasts: bool,
    ) -> Self:
        """Gather the `batches` into flat arrays. A later one replaces an earlier one's member."""
        count = len(curves.names)
        points, sse = np.full((count, len(formula.names)), np.nan), np.full(count, np.nan)
        places = np.full((2, count), -1)
        for number, batch in enumerate(batches):
            members = batch.members
            points[members] = batch.point
            sse[members] = batch.sse
            places[0, members] = number
            places[1, members] = np.arange(len(members))
        failed = list(failures)
        points[failed] = sse[failed] = np.nan
        places[0, failed] = -1
        return cls(
            curves=curves,
            reasons=tuple(sorted(failures.items())),
            sse=sse.reshape(curves.shape),
            converged=(places[0] >= 0).reshape(curves.shape),
            dropped=curves.dropped.reshape(curves.shape),
            points=points,
            formula=formula,
            broadcasts=broadcasts,
            places=places,
            batches=tuple(batches),
        )

    @property
    def parameters(self) -> dict[str, Floats]:
        """The fitted values, by name. Each is an array in the shape of the curves."""
        return self._by_parameter(self._points)

    @property
    def stderr(self) -> dict[str, Floats]:
        """The parameters' standard errors, which are those of each curve's own model."""
        return self._by_parameter(self._stderr)

    @property
    def lower(self) -> dict[str, Floats]:
        """The lower 95% limits of each curve's own `table`. Profiles are made on first use."""
        return self._by_parameter(self._limits[0])

    @property
    def upper(self) -> dict[str, Floats]:
        """The upper 95% limits of each curve's own `table`."""
        return self._by_parameter(self._limits[1])

    @property
    def formula(self) -> str | None:
        """The formula's text, or None if it is a Python function."""
        return self._formula.text

    def table(self, limits: bool = False) -> Columns:
        """Return a row for each curve, with its parameters, their errors and its notes.

        Parameters
        ----------
        limits : bool, default False
            Whether to add `lower` and `upper`, which take some milliseconds for each curve.

        Returns
        -------
        dict of str to ndarray
            Columns, from which pandas and polars make a frame. A parameter k has "k" and
            "k_stderr", and with `limits` also "k_lower" and "k_upper".

        Examples
        --------
        >>> from polycv import fit_each
        >>> fit_each("k * x", [1, 2, 3], [[2, 5], [4, 10], [6, 15]]).table()["k"].round(6)
        array([2., 5.])
        """
        arrays = self._arrays(limits)
        return self._table({name: values.flatten() for name, (_, values) in arrays.items()})

    def derived(self, quantity: str | Callable[..., Any], level: float = 0.95) -> Derived:
        """Estimate a function of several curves' parameters, such as a relative potency.

        Parameters
        ----------
        quantity : str or callable
            Text such as "ec50['a'] / ec50['b']", or a function that takes parameters by name. Each
            is indexed by a curve's name, unless it is shared. A position will do if the names are
            not integers.
        level : float, default 0.95
            The probability that the limits hold the true value.

        Returns
        -------
        Derived
            The estimate, with Wald's limits. They allow for the errors that the curves share.

        Raises
        ------
        InputError
            If the quantity names no parameter or no curve, or is not one finite number.

        Examples
        --------
        >>> from polycv import fit_groups
        >>> fits = fit_groups("k * x", [1, 2, 3] * 2, [2, 4, 6.1, 5, 10, 15.1], list("aaabbb"))
        >>> round(fits.derived("k['b'] / k['a']").value, 2)
        2.48
        """
        shared = self.sharing.shared if self.sharing else ()
        names = self._formula.names
        across = Across(names, shared, self.names, self._points, self._find, self._select)
        return across.derive(quantity, level)

    def _arrays(self, limits: bool = False) -> Arrays:
        counts = self._curves.counts.reshape(self.sse.shape)
        last: Arrays = {
            "sse": ((), self.sse),
            "points": ((), counts),
            "dropped": ((), self.dropped),
        }
        last["converged"] = (), self.converged
        figures = {"": self.parameters, "_stderr": self.stderr}
        if limits:
            figures |= {"_lower": self.lower, "_upper": self.upper}
        arrays: Arrays = {}
        taken = {*last, "name", "notes", "failure", "curve"}
        taken_by_y = {*self._curves.dims, *self._curves.coordinates}
        for name in self._formula.names:
            for suffix, values in figures.items():
                key = name + suffix
                while key in taken or key in taken_by_y or key in arrays:
                    key += "_"
                arrays[key] = (), values[name]
        return arrays | last

    def _by_parameter(self, values: Floats) -> dict[str, Floats]:
        columns = (read_only(column.reshape(self.sse.shape)) for column in values.T)
        return dict(zip(self._formula.names, columns, strict=True))

    @cached_property
    def _stderr(self) -> Floats:
        errors = np.full(self._points.shape, np.nan)
        for batch in self._batches:
            errors[batch.members] = batch.stderr()
        errors[~self._has_fit] = np.nan
        return errors

    @cached_property
    def _limits(self) -> Floats:
        limits = np.full((2, *self._points.shape), np.nan)
        for curve in np.flatnonzero(self._has_fit).tolist():
            with suppress(InputError):  # with no residual degrees of freedom there are none
                table = self._member(curve).table()
                limits[:, curve] = table["lower"], table["upper"]
        return limits

    @cached_property
    def _kinds_of_notes(self) -> list[list[str]]:
        by_batch = [batch.note_kinds() for batch in self._batches]
        return [by_batch[b][place] if b >= 0 else [] for b, place in self._places.T.tolist()]

    def _member(self, curve: int) -> CurveFit:
        batch, place = self._places[:, curve].tolist()
        fitted: FittedTogether = self._batches[batch]
        return fitted.model(place, self._curves.points(np.array([curve])))

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        return read_laid_out(x, self._formula, self._curves.shared.axis)

    def _at(self, curves: Indexes, x: Floats) -> Floats:
        return Formulas(self._formula, self._points, self._broadcasts).at(curves, x)

    def __repr__(self) -> str:
        return f"<CurveFits for {len(self):,} curves>"

    def _report(self) -> Report:
        fitted = np.flatnonzero(self._has_fit)
        table: list[Sequence[str]] = []
        lines = [next(iter(self)).equation()] if len(fitted) else []
        if len(fitted) > MAX_LISTED_CURVES:
            table = self._percentiles(fitted)
            lines.append("These are percentiles over the curves; table() has each one's values.")
        elif len(fitted):
            table = self._estimates(fitted)
        lines += [str(self.sharing)] if self.sharing else []
        return Report(f"A formula fitted to {len(self):,} curves", table, lines + self._remarks())

    def _percentiles(self, curves: Indexes) -> list[Sequence[str]]:
        shares = list(PERCENTILES.values())
        ranks = np.percentile(self._points[curves], shares, axis=0, method="nearest")
        rows: list[Sequence[str]] = [("parameter", *PERCENTILES)]
        for name, values in zip(self._formula.names, ranks.T, strict=True):
            rows.append((name, *(f"{value:.6g}" for value in values)))
        return rows

    def _estimates(self, curves: Indexes) -> list[Sequence[str]]:
        """List each curve's parameters, and those that the curves share only once."""
        rows: list[Sequence[str]] = [("parameter", "curve", "value", "standard error")]
        for place, name in enumerate(self._formula.names):
            is_shared = self.sharing is not None and name in self.sharing.shared
            for curve in curves[: 1 if is_shared else None].tolist():
                value, error = self._points.item(curve, place), self._stderr.item(curve, place)
                _, *figures = show_estimate(name, value, None if math.isnan(error) else error)
                rows.append((name, "(all)" if is_shared else str(self.names[curve]), *figures))
        return rows
