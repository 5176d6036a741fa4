"""What the results of many curves share: names, failures, indexing, prediction and export."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Protocol, SupportsIndex, TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from polycv.core.arrays import Flags, Floats, Indexes, blocks, read_only, thinned
from polycv.core.record import Record
from polycv.errors import InputError, InputTypeError, needs_extra
from polycv.inputs.arrays import Scalar, Table, Time, Values
from polycv.inputs.options import read_integer
from polycv.inputs.queries import Shape, read_query
from polycv.inputs.tables import MAX_EVALUATED_CELLS, Curves
from polycv.models.info import Note
from polycv.models.report import Columns, Reported

if TYPE_CHECKING:
    from xarray import Dataset as XarrayDataset
else:
    XarrayDataset = Any

# Finding notes takes longer than fitting, so a report on more curves than this looks at a sample.
MAX_NOTED_CURVES = 500
SAMPLED_CURVES = 50


class Noted(Protocol):
    """One curve's full result."""

    @property
    def notes(self) -> tuple[Note, ...]: ...


Member = TypeVar("Member", bound=Noted, covariant=True)
# Arrays by name. Each has the shape of the curves, and then any further dimensions that it names.
Arrays: TypeAlias = dict[str, tuple[tuple[str, ...], NDArray[Any]]]


def _is_position(key: object) -> bool:
    return isinstance(key, SupportsIndex) and not isinstance(key, bool | np.bool_)


def as_column(names: Sequence[Hashable]) -> NDArray[Any]:
    """Give names of one plain type its dtype, by which frames can join and write them."""
    first, *others = set(map(type, names))
    if not others and issubclass(first, int | float | str | np.generic):
        return np.array(names)
    if not others and issubclass(first, datetime.date) and not getattr(names[0], "tzinfo", None):
        unit = "us" if issubclass(first, datetime.datetime) else "D"
        return np.array(names, f"datetime64[{unit}]")
    return np.fromiter(names, object, len(names))


@attrs.frozen(eq=False, repr=False)
class ManyResults(Record, Reported, Generic[Member]):
    """The base of `Selections` and `CurveFits`. `reasons` are those of the curves that failed."""

    _curves: Curves
    _reasons: tuple[tuple[int, str], ...]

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
        """The fitted values, in the shape of y. A polynomial fills only gaps within its range."""
        return self._curves.as_given(read_only(self._curves.at_rows(self._at_own_x)))

    @property
    def residuals(self) -> Floats:
        """y less `fitted`."""
        return self._curves.as_given(self._curves.y) - self.fitted

    def __call__(self, x: Scalar | Time | Values | Table | ArrayLike) -> Floats:
        """Evaluate every curve at the same new x.

        Parameters
        ----------
        x : scalar or array_like
            Numbers, dates or durations, like the fit's. A missing x gives NaN.

        Returns
        -------
        ndarray
            The values, laid out as `Y` was, with `x` in place of its points. Groups give
            (points, groups). A curve that has no fit, or no value at an x, gives NaN.

        Examples
        --------
        >>> from polycv import select_each
        >>> select_each(range(9), [[1, 2 * x] for x in range(9)])([10, 20]).round(9).tolist()
        [[1.0, 20.0], [1.0, 40.0]]
        """
        points, shape = self._read_x(x)
        count, every = points.shape[-1], np.arange(len(self))
        values = np.empty((len(self), count))
        for some in blocks(len(self), MAX_EVALUATED_CELLS // max(count, 1) + 1):
            rows = (*points.shape[:-1], len(every[some]), count)
            values[some] = self._at(every[some], np.broadcast_to(points[..., None, :], rows))
        grid, along = self._curves.shape, self._curves.along
        moved = np.moveaxis(values.reshape(*grid, count), -1, along)
        return moved.reshape((*grid[:along], *shape, *grid[along:]))

    def to_xarray(self) -> XarrayDataset:
        """Gather the arrays of the result. This needs the extra `xarray`.

        Returns
        -------
        xarray.Dataset
            Its dimensions and coordinates are those of `Y`, less the points'. Groups, and the
            columns of a table, lie along "curve".

        Raises
        ------
        MissingExtraError
            If xarray is not installed.

        Examples
        --------
        >>> from polycv import select_each
        >>> select_each(range(9), [[1, 2 * x] for x in range(9)]).to_xarray()["degree"].values
        array([0, 1])
        """
        with needs_extra("xarray"):
            import xarray
        dims, coordinates = self._curves.dims, self._curves.coordinates
        if not dims and len(self._curves.shape) == 1:
            dims, coordinates = ("curve",), {"curve": as_column(self.names)}
        dims = dims or tuple(f"dim_{axis}" for axis in range(len(self._curves.shape)))
        arrays = {name: ((*dims, *more), own) for name, (more, own) in self._arrays().items()}
        return xarray.Dataset(arrays, {**coordinates, **self._coordinates()}).copy(deep=True)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Member]:
        """Yield the results of the curves that have one."""
        return map(self._select, np.flatnonzero(self._has_fit).tolist())

    def __contains__(self, name: Hashable) -> bool:
        return name in self._by_name

    def __getitem__(self, key: Hashable) -> Member:
        """Return the result of the curve at this position, or of this name if it is no integer."""
        return self._select(self._position(key))

    def named(self, name: Hashable) -> Member:
        """Return the result of the curve with this name, which may be a number.

        Parameters
        ----------
        name : hashable
            One of `names`.

        Returns
        -------
        Selection or CurveFit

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
        return self._select(self._position_of_name(name))

    def _find(self, key: Hashable) -> int:
        """Return the flat position of the curve that has this name, or else this position.

        Where names are integers, one that is absent is a slip, and must not find another curve.
        """
        is_name = key in self or (_is_position(key) and self._is_numbered)
        return self._position_of_name(key) if is_name else self._position(key)

    def _position(self, key: Hashable) -> int:
        shape = self._curves.shape
        if isinstance(key, tuple) and len(shape) > 1 and all(map(_is_position, key)):
            if len(key) != len(shape):
                raise IndexError(f"a curve has {len(shape)} positions, not {len(key)}")
            places = [range(size)[place] for size, place in zip(shape, key, strict=True)]
            return int(np.ravel_multi_index(places, shape))
        if not _is_position(key):
            return self._position_of_name(key)
        position = read_integer(key, "a curve's position")
        if not -len(self) <= position < len(self):
            raise IndexError(
                f"there is no position {position} among {len(self)} curves; for a curve that is "
                f"named by a number, use .named({position})"
            )
        return position % len(self)

    def _position_of_name(self, name: Hashable) -> int:
        if any(isinstance(part, slice) for part in (name if isinstance(name, tuple) else [name])):
            raise InputTypeError("results cannot be sliced; slice their arrays, such as fitted")
        # Equal dates of different libraries do not hash alike.
        places = self._by_name.get(name) or [i for i, own in enumerate(self.names) if own == name]
        if len(places) != 1:
            raise KeyError(f"{len(places)} curves are named {name!r}")
        return places[0]

    def _select(self, curve: int) -> Member:
        if not self._has_fit[curve]:
            reason = dict(self._reasons)[curve]
            raise InputError(f"{self._curves.describe(curve)} has no fit: {reason}")
        return self._member(curve)

    @cached_property
    def _has_fit(self) -> Flags:
        has_fit = np.ones(len(self), dtype=bool)
        has_fit[[curve for curve, _ in self._reasons]] = False
        return has_fit

    @cached_property
    def _is_numbered(self) -> bool:
        """Whether the curves are named by integers other than their positions."""
        return any(_is_position(name) and name != place for place, name in enumerate(self.names))

    @cached_property
    def _by_name(self) -> dict[Hashable, list[int]]:
        places: dict[Hashable, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return places

    def _table(self, columns: Columns) -> Columns:
        """Return `columns` between the curves' names and their notes and failures."""
        reasons = dict(self._reasons)
        return {
            "name": as_column(self.names),
            **columns,
            "notes": np.array([", ".join(kinds) for kinds in self._kinds_of_notes]),
            "failure": np.array([reasons.get(curve, "") for curve in range(len(self))]),
        }

    def _remarks(self) -> list[str]:
        """Return the paragraphs that a report ends with."""
        remarks, dropped = [], self._curves.dropped
        heading, ending = "Notes", "Each curve's own result has their text."
        if len(self) <= MAX_NOTED_CURVES:
            kinds = self._kinds_of_notes
        else:
            fitted = np.flatnonzero(self._has_fit)
            sample = map(self._member, fitted[thinned(len(fitted), SAMPLED_CURVES)].tolist())
            kinds = [list(dict.fromkeys(note.kind for note in each.notes)) for each in sample]
            heading, ending = f"Notes on {len(kinds)} of the curves", "table() has those of all."
            remarks += [] if any(kinds) else [f"{heading}: none. {ending}"]
        if counts := Counter(kind for own in kinds for kind in own):
            listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
            remarks.append(f"{heading}: {listed}. {ending}")
        if count := np.count_nonzero(dropped):
            remarks.append(f"{count:,} had incomplete rows, {dropped.sum():,} in all.")
        if self._reasons:
            remarks.append(f"{len(self._reasons):,} could not be fitted; failures says why.")
        return remarks

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        """Return new x as a dataset would hold it, and the shape of one curve's answer."""
        return read_query(x, "x", self._curves.shared.axis, gaps=True)

    def _member(self, curve: int) -> Member:
        """Return the full result of a curve that has one."""
        raise NotImplementedError

    def _at(self, curves: Indexes, x: Floats) -> Floats:
        """Evaluate each of `curves` at its row of `x`."""
        raise NotImplementedError

    def _at_own_x(self, curves: Indexes, x: Floats) -> Floats:
        return self._at(curves, x)

    @property
    def _kinds_of_notes(self) -> list[list[str]]:
        raise NotImplementedError

    def _arrays(self) -> Arrays:
        raise NotImplementedError

    def _coordinates(self) -> dict[str, Any]:
        """Return the coordinates of the further dimensions of `_arrays`."""
        return {}
