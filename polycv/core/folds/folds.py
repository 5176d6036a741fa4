"""Which rows are held out, and which are trained on."""

from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.record import Record


@attrs.frozen(eq=False)
class Folds(Record):
    """Folds as consecutive stretches of one ordering of the rows.

    Attributes
    ----------
    order, edges : ndarray of int
        Fold ``i`` holds out ``order[edges[i]:edges[i + 1]]``, and trains on the rest of `order`.
    gap : int
        The number of rows on each side of the held-out ones that are not trained on.
    forward : bool
        Whether a fold trains only on what comes before it.
    partial : bool
        Whether `order` may leave rows out or repeat them.
    """

    order: Indexes
    edges: Indexes
    gap: int = 0
    forward: bool = False
    partial: bool = False

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def complete(self) -> bool:
        """Whether each fold trains on all the rows that it does not hold out."""
        return not (self.gap or self.forward or self.partial)

    def spans(self, folds: Indexes) -> Indexes:
        """Return four positions in `order` for each fold, as an array of shape (4, folds).

        They are where training stops, where the held-out rows start and stop, and where
        training resumes.
        """
        start, stop = self.edges[folds], self.edges[folds + 1]
        spans = np.array((start, start, stop, stop), dtype=np.intp)
        if self.gap:
            spans[0] = np.maximum(spans[0] - self.gap, 0)
            spans[3] = np.minimum(spans[3] + self.gap, len(self.order))
        if self.forward:
            spans[3] = len(self.order)
        return spans

    def test(self, fold: int) -> Indexes:
        """Return the rows that `fold` holds out."""
        return self.order[self.edges[fold] : self.edges[fold + 1]]

    def fold_means(self, values: Floats) -> Floats:
        """Return the mean of each fold's held-out `values`, of which there is one for each row."""
        held = values[self.order[: self.edges[-1]]]
        means: Floats = np.add.reduceat(held, self.edges[:-1]) / np.diff(self.edges)
        return means

    def train(self, fold: int) -> Indexes:
        """Return the rows that `fold` trains on."""
        gap_start, _, _, gap_stop = self.spans(np.array([fold]))[:, 0]
        return np.concatenate((self.order[:gap_start], self.order[gap_stop:]))


@attrs.frozen(eq=False)
class Split:
    """What a plan made of some rows: the folds of each repeat, and what kind they are.

    `serial` folds are stretches of x. There are no `parts` if the rows are not in one place, and
    then their source assigns the folds. `extrapolating` lists the folds that test x beyond the
    range that they train on.

    Only the default folds set `keeps_replicates`, and `stretches`, which gives the folds to use
    if neighbouring errors are correlated. `training_levels` is the number of distinct x in the
    smallest training set, if that is known. In a padded batch, each curve has its `own` split.
    """

    parts: tuple[Folds, ...]
    description: str
    serial: bool = False
    is_default: bool = False
    extrapolating: tuple[int, ...] = ()
    keeps_replicates: bool = False
    training_levels: int | None = None
    stretches: "Callable[[], Split] | None" = None
    own: tuple["Split", ...] = ()

    @staticmethod
    def of_batch(splits: Sequence["Split"]) -> "Split":
        """Join the splits of a padded batch's curves, which have the same numbers of folds."""
        if len(splits) == 1:
            return splits[0]
        extrapolating = tuple({fold for split in splits for fold in split.extrapolating})
        return attrs.evolve(splits[0], extrapolating=extrapolating, own=tuple(splits))

    def only(self, curves: Indexes) -> "Split":
        """Return the split of some of the curves."""
        return Split.of_batch([self.own[curve] for curve in curves.tolist()]) if self.own else self

    def on_stretches(self) -> "Split":
        """Return the stretches of x that replace the default folds."""
        assert self.stretches is not None
        if self.own:
            return Split.of_batch([own.on_stretches() for own in self.own])
        return self.stretches()

    @property
    def forward(self) -> bool:
        """Whether the folds predict later x from earlier x."""
        return any(part.forward for part in self.parts)

    def inner(self, count: int) -> Flags:
        """Mark the folds that do not extrapolate, as an array (1 or curves, `count` folds)."""
        splits = self.own or (self,)
        inner = np.ones((len(splits), count), dtype=bool)
        for row, split in zip(inner, splits, strict=True):
            row[list(split.extrapolating)] = False
        return inner

    @property
    def repeats(self) -> int:
        """How many times over the parts partition the rows, or 1 if they do something else."""
        sizes = {len(part) for part in self.parts}
        partitions = all(part.complete and part.edges[-1] == len(part.order) for part in self.parts)
        return len(self.parts) if partitions and len(sizes) == 1 else 1

    def pairs(self) -> Iterator[tuple[Indexes, Indexes]]:
        """Yield each fold's training rows and test rows."""
        for part in self.parts:
            for fold in range(len(part)):
                yield part.train(fold), part.test(fold)


def count_folds(count: int) -> str:
    """Write a number of folds for a report."""
    return "1 fold" if count == 1 else f"{count:,} folds"
