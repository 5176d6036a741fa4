"""From readings back to x."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.inverse import (
    ABOVE,
    BELOW,
    NONE,
    OK,
    STATUSES,
    UNDETECTED,
    UNQUANTIFIED,
    Branch,
    Invertible,
    distance_to_edge,
    solve_branch,
    solve_readings,
)
from polycv.core.record import Lazy, Record
from polycv.errors import InputError
from polycv.inputs.metadata import index_columns
from polycv.models.bound import NO_STATISTICS
from polycv.models.info import FitContext
from polycv.models.report import Columns, Report, Reported, show_columns
from polycv.models.view import ScaledFit

if TYPE_CHECKING:
    import typing_extensions

    Value = typing_extensions.TypeVar("Value", default=Any, covariant=True)
else:
    Value = TypeVar("Value", covariant=True)

InverseMethod: TypeAlias = Literal["inversion", "wald"]
Outside: TypeAlias = Literal["raise", "flag"]

# A branch at an end of the range is calibrated if it spans this share of the widest one's y.
MAIN_BRANCH_SHARE = 0.5
# A refusal lists at most this many solutions, since a wave may have thousands.
LISTED_SOLUTIONS = 10


@attrs.frozen(eq=False)
class Uncertainty(Record, Generic[Value]):
    stderr: Value
    lower: Value
    upper: Value


@attrs.frozen(eq=False)
class Inverse(Record, Reported, Generic[Value]):
    """The result of `invert`. For a model of time it holds dates and durations.

    Attributes
    ----------
    x : scalar or ndarray
        Each reading's x, in the shape of the readings. The rest is worked out on first use.
    """

    x: Value
    _uncertainty: Lazy[Uncertainty[Value] | None] = attrs.field(repr=lambda lazy: repr(lazy()))
    _status: Indexes
    _readings: Floats
    _index: Any = attrs.field(default=None, eq=False, repr=False)

    @property
    def stderr(self) -> Value:
        """The standard error of each x."""
        return self._known_uncertainty().stderr

    @property
    def lower(self) -> Value:
        """The lower end of each x's interval."""
        return self._known_uncertainty().lower

    @property
    def upper(self) -> Value:
        """The upper end of each x's interval."""
        return self._known_uncertainty().upper

    @property
    def status(self) -> Any:
        """For each reading: "ok", "below", "above", "ambiguous", "none" or "missing".

        With `limits`, it may also be "<LOD" or "<LOQ".
        """
        status = np.array(STATUSES)[self._status]
        return status if status.ndim else str(status)

    def table(self) -> Columns:
        """List the readings.

        Returns
        -------
        dict of ndarray
            Any pandas index, then "reading", "x", "stderr", "lower", "upper" and "status". An
            approximation has no uncertainties.
        """
        values: dict[str, Any] = {"reading": self._readings, "x": self.x}
        if self._uncertainty() is not None:
            values |= {"stderr": self.stderr, "lower": self.lower, "upper": self.upper}
        columns = {name: np.ravel(value).copy() for name, value in values.items()}
        columns["status"] = np.ravel(self.status)
        return index_columns(self._index, columns) | columns

    def _known_uncertainty(self) -> Uncertainty[Value]:
        if (uncertainty := self._uncertainty()) is None:
            raise InputError(NO_STATISTICS)
        return uncertainty

    def _report(self) -> Report:
        return Report("Readings, read back to x", show_columns(self.table()))


@attrs.frozen(eq=False)
class Readback(ScaledFit):
    """Reads a curve backwards, between `ends` on its scale of x."""

    fit: Invertible
    context: FitContext
    ends: tuple[float, float]

    def solve(self, readings: Floats, outside: str) -> tuple[Floats, Indexes]:
        """Return each reading's x on its scale, and its place in `STATUSES`."""
        y_scale = self.info.y_scale
        y = np.where(y_scale.refuses(readings), np.inf, y_scale.forward(readings))
        is_own = self.ends == self.fit.span
        branches = (
            self._own_branches if is_own else self.fit.branches(*self.ends, y[np.isfinite(y)])
        )
        u, status = solve_readings(self.fit, branches, y)
        if not (unclear := status != OK).any():
            return u, status
        if outside == "raise":
            raise self._refusal(branches, readings, y, unclear)
        if len(beyond := np.flatnonzero((status == NONE) & np.isfinite(y))):
            onward = self._onward(branches, y[beyond])
            u[beyond], status[beyond] = solve_readings(self.fit, onward, y[beyond])
            found = beyond[status[beyond] == OK]
            status[found] = np.where(u[found] <= self.ends[0], BELOW, ABOVE)
        if self.info.x_scale.is_reversed:
            status = np.select([status == BELOW, status == ABOVE], [ABOVE, BELOW], status)
        return u, status

    def solve_with_limits(
        self, readings: Floats, outside: str, detection: float, quantification: float
    ) -> tuple[Floats, Indexes]:
        """Do the same, and mark what is too little to measure. That is no error, even off range."""
        u, status = self.solve(readings, "flag")
        x = self.info.x_scale.back(u)
        blank, highest = self(np.array([0.0, self.info.x_scale.back(np.array(self.ends)).max()]))
        is_past_blank = (status == NONE) & ((readings - blank) * (highest - blank) <= 0)
        status[x < quantification] = UNQUANTIFIED
        status[(x < detection) | is_past_blank] = UNDETECTED
        if outside == "raise":
            is_marked = (status == UNDETECTED) | (status == UNQUANTIFIED)
            if (unclear := (status != OK) & ~is_marked).any():
                y = self.info.y_scale.forward(readings)
                branches = self.fit.branches(*self.ends, y[np.isfinite(y)])
                raise self._refusal(branches, readings, y, unclear)
        return u, status

    @cached_property
    def _own_branches(self) -> list[Branch]:
        return self.fit.branches(*self.ends, np.zeros(0))

    def limits(
        self, u: Floats, noise: float, quantile: float, new: Floats | None, method: str
    ) -> tuple[Floats, Floats, Floats]:
        """Return the standard errors of the solutions `u`, and how far down and up they may be."""
        y, errors = self.errors(u, noise, new)
        errors /= np.abs(self.fit.slope(u))
        # An exact fit's zero error over a zero slope: at a turning point, x is not pinned down.
        errors[np.isnan(errors) & ~np.isnan(u)] = np.inf
        if method == "wald":
            return errors, quantile * errors, quantile * errors
        guess = np.minimum(quantile * errors, np.ptp(self.fit.span) or 1.0)
        # Each reading gets two rows: one to search below its solution, and one above.
        sides = np.repeat([-1.0, 1.0], len(u))
        starts, readings = np.tile(u, 2), np.tile(y, 2)
        sigma = None if new is None else np.tile(new, 2)

        def misfit(distances: Floats, rows: Indexes | slice) -> Floats:
            """Return how far the readings are from the curve, in half-widths of its band."""
            own = None if sigma is None else sigma[rows]
            values, spread = self.errors(starts[rows] + sides[rows] * distances, noise, own)
            widths = np.abs(values - readings[rows]) / (quantile * spread)
            # An x at which the model has no value lies outside every interval.
            return np.where(np.isinf(spread), np.inf, widths)

        down, up = distance_to_edge(misfit, np.tile(guess, 2)).reshape(2, -1)
        return errors, down, up

    def _onward(self, branches: Sequence[Branch], y: Floats) -> list[Branch]:
        """Return the branches in which the calibrated ones go on beyond the `ends`."""
        onward, domain = [], self.info.x_scale.domain
        widest = max((np.ptp(branch.y) for branch in branches), default=0.0)
        for side, low, high in ((0, domain[0], self.ends[0]), (-1, self.ends[1], domain[1])):
            if branches and low < high and np.ptp(branches[side].y) >= MAIN_BRANCH_SHARE * widest:
                beyond = self.fit.branches(low, high, y)
                adjoining = beyond[-1:] if side == 0 else beyond[:1]
                onward += [branch for branch in adjoining if branch.rises == branches[side].rises]
        return onward

    def _refusal(
        self, branches: Sequence[Branch], readings: Floats, y: Floats, unclear: Flags
    ) -> InputError:
        row = int(unclear.argmax())
        which = f"the reading {readings[row]:.12g}" + (f" at position {row}" if len(y) > 1 else "")
        where = "for x from {} to {}".format(*self._show_x(self.ends))
        own = y[row : row + 1]
        if crossing := [branch for branch in branches if branch.covers(own)[0]]:
            found = [solve_branch(self.fit, b, own).item() for b in crossing[:LISTED_SOLUTIONS]]
            listed = ", ".join(self._show_x(found))
            rest = f" and {len(crossing) - len(found)} more" if len(crossing) > len(found) else ""
            problem = f"{len(crossing)} solutions {where}: {listed}{rest}"
            remedy = "choose one with within=(low, high)"
        else:
            reached = self.info.y_scale.back(np.concatenate([b.y for b in branches] or [own]))
            span = f"from {reached.min():.12g} to {reached.max():.12g}"
            problem = f"no solution {where}, where the curve runs {span}"
            remedy = "to extrapolate, widen the range with within=(low, high)"
        count = np.count_nonzero(unclear) - 1
        others = f" ({count:,} more readings have none or several)" if count else ""
        return InputError(
            f'{which} has {problem}; {remedy}, or mark such readings with outside="flag"{others}'
        )

    def _show_x(self, u: Sequence[float]) -> list[str]:
        return list(map(self.info.show_x, np.sort(self.info.x_scale.back(np.array(u))).tolist()))
