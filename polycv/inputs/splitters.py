"""The `folds` argument: a plan, a number, a scikit-learn splitter or (train, test) index pairs."""

import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Flags, Indexes, read_only
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds, count_folds
from polycv.errors import InputError, InputTypeError, PolycvError
from polycv.inputs.arrays import SupportsArray
from polycv.inputs.plans import FoldPlan, Grouped, KFold
from polycv.inputs.points import RowMap

RowNumbers: TypeAlias = Sequence[SupportsIndex] | SupportsArray


class Splitter(Protocol):
    """A cross-validator in scikit-learn's style."""

    def split(self, x: Any, y: Any, /) -> Iterable[tuple[RowNumbers, RowNumbers]]: ...


FoldsLike: TypeAlias = FoldPlan | SupportsIndex | Splitter | Iterable[tuple[RowNumbers, RowNumbers]]


def blank_rows(folds: object) -> Flags | None:
    """Mark the caller's rows that `folds` cannot place, if there are any."""
    return folds.codes < 0 if isinstance(folds, Grouped) and (folds.codes < 0).any() else None


def read_folds(folds: Any, count: int) -> FoldPlan | None:
    """Return the plan that `folds` stands for, where the caller has `count` rows."""
    if folds is None or isinstance(folds, FoldPlan):
        return folds
    if not isinstance(folds, str | bytes | type):
        if hasattr(folds, "test_fold"):  # PredefinedSplit, which numbers the caller's own rows
            return IndexPairs(tuple(_gather(folds.split(), count)))
        if hasattr(folds, "split"):
            return SplitterPlan(folds)
        if np.iterable(folds):
            return IndexPairs(tuple(_gather(folds, count)))
        if hasattr(folds, "__index__"):
            return KFold(folds)
    raise InputTypeError(
        "folds must be an integer, a plan such as KFold(5), a scikit-learn splitter or "
        f"(train, test) index pairs, not {reprlib.repr(folds)}"
    )


@attrs.frozen
class SplitterPlan(FoldPlan):
    """A splitter, which sees only the rows that are kept."""

    splitter: Splitter

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        try:
            return _gather(self.splitter.split(np.atleast_2d(data.x).T, data.y[0]), len(data))
        except PolycvError:
            raise
        except ValueError as error:
            raise InputError(
                f"{self.splitter!r} cannot split these {len(data)} rows: {error} "
                "(for groups, use the plan Grouped(labels))"
            ) from error

    def describe(self, k: int) -> str:
        return f"{count_folds(k)} from {type(self.splitter).__name__}"


@attrs.frozen
class IndexPairs(FoldPlan):
    """Index pairs, which number the caller's rows before any is dropped."""

    parts: tuple[Folds, ...]

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        if rows is None or rows.kept is None:
            return list(self.parts)
        return [kept for part in self.parts if len(kept := _restrict(part, rows.kept))]

    def describe(self, k: int) -> str:
        return f"{count_folds(k)}, as given"


def _restrict(folds: Folds, kept: Flags) -> Folds:
    """Renumber `folds` over the `kept` rows. A fold with nothing left to hold out goes."""
    stays = kept[folds.order]
    order = (kept.cumsum() - 1)[folds.order[stays]]
    edges = np.unique(np.append(0, stays.cumsum())[folds.edges])
    if (np.diff(edges) == len(order)).any():
        raise InputError("a fold has no training rows once incomplete rows are dropped")
    return Folds(read_only(order), edges, partial=folds.partial)


def _gather(pairs: Iterable[Any], count: int) -> list[Folds]:
    """Join consecutive k-fold style pairs into one `Folds`, to share a pass over the rows."""
    parts: list[Folds] = []
    # The test rows of the pairs that are waiting to be joined, and the rows that none holds out.
    tests: list[Indexes] = []
    is_free = np.ones(count, dtype=bool)

    def join() -> None:
        if tests:
            order = read_only(np.concatenate((*tests, is_free.nonzero()[0])))
            parts.append(Folds(order, np.cumsum([0, *map(len, tests)])))
            tests.clear()
            is_free.fill(True)

    for number, pair in enumerate(pairs):
        train, test, is_partition = _read_pair(pair, number, count)
        if not (is_partition and is_free[test].all()):
            join()
        if is_partition:
            tests.append(test)
            is_free[test] = False
        else:
            order = read_only(np.concatenate((test, train)))
            parts.append(Folds(order, np.array([0, len(test)]), partial=True))
    join()
    return parts


def _read_pair(pair: Any, number: int, count: int) -> tuple[Indexes, Indexes, bool]:
    """Return the training and test rows, and whether together they hold every row just once."""
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise InputTypeError(
            f"fold {number} is {reprlib.repr(pair)}, not a (train, test) pair; "
            "for one label per row, pass folds=Grouped(labels)"
        ) from None
    train = _read_rows(train, f"the training rows of fold {number}", count)
    test = _read_rows(test, f"the test rows of fold {number}", count)
    is_used = np.zeros(count, dtype=bool)
    is_used[train] = True
    if (is_shared := is_used[test]).any():
        raise InputError(
            f"fold {number} both trains and tests on row {test[is_shared.argmax()]}; "
            "remove the test rows from the training rows"
        )
    is_used[test] = True
    return train, test, len(train) + len(test) == count and bool(is_used.all())


def _read_rows(numbers: Any, name: str, count: int) -> Indexes:
    is_nested = isinstance(numbers, list | tuple) and {list, tuple} & set(map(type, numbers))
    rows = np.asarray(numbers, dtype=object if is_nested else None)
    if rows.dtype == bool and rows.shape == (count,):
        rows = rows.nonzero()[0]
    if not rows.size:
        raise InputError(f"{name} are empty; give every fold at least one of each")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise InputTypeError(f"{name} must be a list of row numbers, not {reprlib.repr(numbers)}")
    for row in (rows.min(), rows.max()):
        if not 0 <= row < count:
            raise InputError(f"{name} include {row}, but rows are numbered from 0 to {count - 1}")
    return rows.astype(np.intp)
