"""The best setting of a surface's columns."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats
from polycv.core.record import Record
from polycv.errors import InputError, InputTypeError
from polycv.inputs.columns import is_single
from polycv.models.report import Report, Reported, show_cell
from polycv.models.surface.experiment.search import Side, highest_point
from polycv.models.surface.features import Feature, Features, find_column
from polycv.models.surface.fit import SurfaceFit

Goal: TypeAlias = Literal["max", "min"]
Region: TypeAlias = Mapping[Any, Any] | Sequence[Any] | NDArray[Any]

GOALS = {"max": "Maximum", "min": "Minimum"}


@attrs.frozen(eq=False, repr=False)
class Optimum(Record, Reported):
    """The highest or the lowest point of a surface within a region.

    Attributes
    ----------
    names, x : tuple of str, ndarray
        The columns that are not categories, and the best value of each.
    value : float
        The surface there.
    lower, upper : float
        The confidence limits of the surface at that setting, or NaN if the noise is unknown.
    edges : tuple of str
        The columns that are at an end of their range, and were not held there.
    """

    names: tuple[str, ...]
    x: NDArray[Any]
    value: float
    lower: float
    upper: float
    edges: tuple[str, ...]
    _setting: tuple[tuple[str, Any], ...]
    _subject: str
    _level: float

    @property
    def on_edge(self) -> bool:
        """Whether some column is at an end of its range, so that going further may gain."""
        return bool(self.edges)

    @property
    def setting(self) -> dict[str, Any]:
        """The best value of every column, categories too, as a row that the surface takes."""
        return dict(self._setting)

    def __repr__(self) -> str:
        setting = ", ".join(f"{name} = {_show_value(value)}" for name, value in self._setting)
        return f"<Optimum {self.value:.6g} at {setting}>"

    def _report(self) -> Report:
        table = [("column", "setting")]
        for name, value in self._setting:
            table.append((name, _show_value(value) + (" (edge)" if name in self.edges else "")))
        remarks = []
        if not math.isnan(self.lower):
            limits = f"{self.lower:.6g} to {self.upper:.6g}"
            remarks.append(f"The {100 * self._level:g}% confidence interval there is {limits}.")
        if self.on_edge:
            remarks.append("It lies on the edge of the region, so a run beyond it may do better.")
        return Report(f"{self._subject}: {self.value:.6g}", table, remarks)


def _show_value(value: object) -> str:
    """Write one column's value in a report."""
    return show_cell(value, digits=8)


def describe_optimum(
    row: Floats,
    features: Features,
    sides: Sequence[Side],
    estimate: Sequence[float],
    subject: str,
    level: float,
) -> Optimum:
    """Put the best `row`, whose `estimate` is its value and limits, in the caller's terms."""
    setting: dict[str, Any] = {}
    numbers, edges = [], []
    for column, side, value in zip(features.columns, sides, row, strict=True):
        if column.categories:
            setting[column.name] = column.categories[int(value)]
            continue
        [answer] = column.axis.answer(np.array([value]))
        setting[column.name] = answer if column.axis.unit else float(answer)
        numbers.append(column)
        if side.is_continuous and value in side.ends:
            edges.append(column.name)
    names = tuple(column.name for column in numbers)
    has_times = any(column.axis.unit for column in numbers)
    x = np.array([setting[name] for name in names], object if has_times else np.float64)
    value, lower, upper = estimate
    return Optimum(
        names, x, value, lower, upper, tuple(edges), tuple(setting.items()), subject, level
    )


def read_region(within: Region | None, features: Features) -> list[Side]:
    """Return what each column may be: as `within` says, or else as in the data."""
    given: dict[int, Any] = {}
    if isinstance(within, Mapping):
        given = {find_column(key, features.names, "within"): own for key, own in within.items()}
    elif within is not None:
        numeric = [place for place, column in enumerate(features.columns) if not column.categories]
        if is_single(within) or len(within) != len(numeric):
            raise InputTypeError(
                "within must map columns to their (low, high), or list one for each of the "
                f"{len(numeric)} that are not categories, but is {reprlib.repr(within)}"
            )
        given = dict(zip(numeric, within, strict=True))
    return [_read_side(given.get(place), column) for place, column in enumerate(features.columns)]


def _read_side(given: Any, column: Feature) -> Side:
    where = f"within for {column.name!r}"
    if column.categories:
        codes = column.read(column.categories if given is None else given, "raise", where)
        if not len(codes) or np.isnan(codes).any():
            raise InputError(f"{where} must be one or more of its categories, but is {given!r}")
        return Side(np.unique(codes))
    if given is None:
        return Side.between(column.low, column.high)
    ends = column.read(given, "raise", where)
    if len(ends) not in (1, 2):
        raise InputError(f"{where} must be one value or (low, high), but is {reprlib.repr(given)}")
    low, high = np.where(np.isnan(ends), [column.low, column.high], ends).tolist()
    if low > high:
        raise InputError(f"{where} runs from high to low; pass (low, high)")
    return Side.between(low, high)


def best_row(fit: SurfaceFit, features: Features, sides: Sequence[Side], sign: float) -> Floats:
    """Return the row within `sides` at which `sign` times the fit is highest."""
    layout = features.layout
    for variable, place in enumerate(layout.curved if fit.basis.degree > 1 else ()):
        column = features.columns[place]
        is_lost = (variable, variable) not in fit.basis.terms and column.has_inner_values
        if is_lost and sides[place].is_continuous:
            raise InputError(
                f"the rows cannot tell {column.name}^2 from the other terms, so they do not say "
                "which column bends; measure at more settings, such as axial points, fit degree 1, "
                "or name a column that has no square in linear"
            )
    # Without the constant, a large level of y does not round the differences away.
    varying = attrs.evolve(fit, coefficients=sign * np.append(0.0, fit.coefficients[1:]))
    coupled = {*layout.curved, *layout.sloped, *layout.crossed}
    # A column that only adds to the surface is settled alone, however many categories it has.
    settled = list(sides)
    for place in set(range(len(sides))) - coupled:
        rows = features.reference[:, None].repeat(len(sides[place].ends), axis=1)
        rows[place] = sides[place].ends
        settled[place] = Side(rows[place, [varying(rows).argmax()]])
    return highest_point(varying, settled)
