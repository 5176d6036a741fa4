"""Fold plans: frozen descriptions of how to split rows, before there are any rows."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, SupportsIndex

import attrs
import numpy as np
from numpy.typing import ArrayLike

from polycv.core.arrays import Indexes, read_only
from polycv.core.dataset import Dataset
from polycv.core.folds import assign
from polycv.core.folds.folds import Folds, Split
from polycv.errors import InputError
from polycv.inputs.labels import read_labels
from polycv.inputs.metadata import shared_index
from polycv.inputs.options import read_integer, read_seed
from polycv.inputs.points import RowMap, unequal

# Each repeat keeps an ordering of the rows, and a few dozen already average out the shuffle.
MAX_REPEATS = 1000


class FoldPlan(ABC):
    """The base of all plans. Pass a plan as `folds`; its methods are for polycv's own use."""

    __slots__ = ()
    # Whether the folds are stretches of x.
    serial: ClassVar[bool] = False

    def resolve(self, data: Dataset, rows: RowMap | None = None) -> Split:
        """Return the folds of `data`, with their description."""
        if not (parts := self.split(data, rows)):
            raise InputError("folds gives no usable (train, test) pair; pass at least one")
        return Split(tuple(parts), self.describe(sum(map(len, parts))), self.serial)

    @abstractmethod
    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        """Return the folds of each repeat. `rows` relates `data` to the caller's own rows."""

    def describe(self, k: int) -> str:
        """Name the plan for a report, given that it made `k` folds in all."""
        return repr(self)


def _read_k(k: SupportsIndex) -> int:
    return read_integer(k, "k, the number of folds,", 2)


def _read_repeats(repeats: SupportsIndex) -> int:
    return read_integer(repeats, "repeats", 1, MAX_REPEATS)


def _read_gap(gap: SupportsIndex) -> int:
    return read_integer(gap, "gap", 0)


def check_enough(k: int, count: int, reserved: int = 0, things: str = "points") -> None:
    """Refuse more folds than `count` things can fill, if `reserved` of them are never held out."""
    if count < 2 + reserved:
        raise InputError(
            f"cross-validation needs at least {2 + reserved} {things}, but there is only {count}; "
            f"add more {things}"
        )
    if k + reserved > count:
        raise InputError(
            f"k={k} folds need {k + reserved} {things}, but there are {count}; "
            f"use k from 2 to {count - reserved}"
        )


@attrs.frozen
class KFold(FoldPlan):
    """Shuffle the rows and deal them into `k` folds, as `cv_degree` does.

    Parameters
    ----------
    k : int
        The number of folds, at least 2 and no more than there are points.
    seed : int, default 0
        Repeat `r` shuffles with `seed + r`, or with `r` where `seed < 0 < seed + r`.
    repeats : int, default 1
        The number of shuffles to average over, up to 1,000.

    Examples
    --------
    >>> import polycv
    >>> polycv.select_degree(*polycv.make_wave(40, 1), folds=KFold(5, repeats=3)).degree
    3
    """

    k: int = attrs.field(converter=_read_k)
    seed: int = attrs.field(default=0, converter=read_seed)
    repeats: int = attrs.field(default=1, converter=_read_repeats)

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        check_enough(self.k, len(data))
        # A seed's sign makes no difference to the shuffle, so counting up through 0 would repeat.
        seeds = (r if self.seed < 0 < self.seed + r else self.seed + r for r in range(self.repeats))
        return [assign.shuffled_folds(len(data), self.k, seed) for seed in seeds]


@attrs.frozen
class LeaveOneOut(FoldPlan):
    """Hold out each row in turn.

    Examples
    --------
    >>> import polycv
    >>> polycv.select_degree(*polycv.make_wave(40, 1), folds=LeaveOneOut()).degree
    3
    """

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        check_enough(2, len(data))
        return [assign.single_folds(len(data))]


@attrs.frozen
class Hashed(FoldPlan):
    """Give each run of `k` consecutive rows one row in each fold, in an order fixed by `seed`.

    A row's fold depends only on its number, so the data need not be in one place.

    Parameters
    ----------
    k : int
        The number of folds, at least 2 and no more than there are points.
    seed : int, default 0
        The seed of the hash.

    Examples
    --------
    >>> import polycv
    >>> polycv.select_degree(*polycv.make_wave(40, 1), folds=Hashed(5)).degree
    3
    """

    k: int = attrs.field(converter=_read_k)
    seed: int = attrs.field(default=0, converter=read_seed)

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        check_enough(self.k, len(data))
        hashed = assign.labelled_folds(self.labels(rows or RowMap(len(data))), self.k)
        check_enough(2, len(hashed), things="folds with complete rows")
        return [hashed]

    def labels(self, rows: RowMap, start: int = 0) -> Indexes:
        """Return the fold of each kept row, where the first of `rows` is row number `start`."""
        labels = assign.hashed_labels(start, rows.count, self.k, self.seed)
        return labels if rows.kept is None else labels[rows.kept]


@attrs.frozen
class Blocked(FoldPlan):
    """Hold out `k` stretches of x in turn, for data whose neighbouring errors are correlated.

    Parameters
    ----------
    k : int
        The number of folds, at least 2 and no more than there are points.
    gap : int, default 0
        The number of rows beside a held-out stretch that are left out of training.

    Examples
    --------
    >>> import polycv
    >>> polycv.select_degree(*polycv.make_wave(40, 1), folds=Blocked(5, gap=1)).degree
    5
    """

    serial: ClassVar[bool] = True
    k: int = attrs.field(converter=_read_k)
    gap: int = attrs.field(default=0, converter=_read_gap)

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        check_enough(self.k, len(data))
        edges = assign.even_edges(len(data), self.k)
        _check_gap(self.gap, np.maximum(edges[:-1], len(data) - edges[1:]).min())
        return [Folds(assign.x_order(data.x), edges, self.gap)]


@attrs.frozen
class Forward(FoldPlan):
    """Predict `k` stretches of x, each from the rows before it, as in forecasting.

    Parameters
    ----------
    k : int
        The number of folds, at least 2 and no more than there are points.
    gap : int, default 0
        The number of rows beside a held-out stretch that are left out of training.

    Examples
    --------
    >>> import polycv
    >>> polycv.select_degree(*polycv.make_wave(40, 1), folds=Forward(3)).degree
    1
    """

    serial: ClassVar[bool] = True
    k: int = attrs.field(converter=_read_k)
    gap: int = attrs.field(default=0, converter=_read_gap)

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        check_enough(self.k, len(data), reserved=1)
        edges = len(data) - len(data) // (self.k + 1) * np.arange(self.k, -1, -1)
        _check_gap(self.gap, edges[0])
        return [Folds(assign.x_order(data.x), edges, self.gap, forward=True)]


def _check_gap(gap: int, room: int) -> None:
    if gap >= room:
        raise InputError(f"gap={gap} leaves a fold with no training rows; use a gap below {room}")


@attrs.frozen
class _GroupCodes(FoldPlan):
    """The fields of `Grouped`, apart because Jedi ignores the `__init__` of an attrs class."""

    # The number of each row's group, or -1 where its label is missing.
    codes: Indexes = attrs.field(repr=False, eq=attrs.cmp_using(np.array_equal), hash=False)
    k: int | None
    index: Any = attrs.field(repr=False, eq=False)


class Grouped(_GroupCodes):
    """Keep the rows that share a label together.

    Parameters
    ----------
    labels : array_like, shape (n,)
        Each row's group, as a number, text, a date or a tuple.
    k : int, optional
        The number of folds of similar size to spread whole groups over. By default each group is
        held out once, in sorted order.

    Examples
    --------
    >>> import polycv
    >>> polycv.select_degree(*polycv.make_wave(40, 1), folds=Grouped([1, 2, 3, 4] * 10)).degree
    3
    """

    __slots__ = ()

    def __init__(
        self, labels: Sequence[Hashable] | ArrayLike, k: SupportsIndex | None = None
    ) -> None:
        codes, index = read_only(read_labels(labels)), shared_index({"labels": labels})
        super().__init__(codes, None if k is None else _read_k(k), index)

    def describe(self, k: int) -> str:
        return f"{k:,} folds of whole groups"

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        rows = rows or RowMap(len(data))
        if len(self.codes) != rows.count:
            raise unequal("x", rows.count, "labels", len(self.codes))
        shared_index({"the data": rows, "labels": self})
        codes = self.codes if rows.kept is None else self.codes[rows.kept]
        sizes = np.bincount(codes)
        present = np.flatnonzero(sizes)
        check_enough(self.k or 2, len(present), things="groups")
        if self.k is None:
            return [assign.labelled_folds(codes, len(sizes))]
        fold_of = np.zeros(len(sizes), dtype=np.intp)
        fold_of[present] = assign.spread_groups(sizes[present], self.k)
        return [assign.labelled_folds(fold_of[codes], self.k)]
