"""Choosing for many curves: together where they share rows or a row count, and else one by one."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Flags, Indexes, blocks, ceil_div
from polycv.core.crossval.method import Method
from polycv.core.folds.default import default_split
from polycv.core.folds.levels import MAX_PROBES, MIN_LEVELS
from polycv.core.folds.ordered import order_stack
from polycv.errors import InputError, NumericalError
from polycv.inputs.plans import FoldPlan
from polycv.inputs.points import Points, RowMap
from polycv.models.info import DataInfo
from polycv.pipeline.arrangement import Arrangement, arrange
from polycv.pipeline.batches import Alone, Together
from polycv.pipeline.choose import choose
from polycv.pipeline.kinds import PolynomialKind
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare
from polycv.pipeline.run import run_in_memory
from polycv.results.found import Batch, Curves

# A curve in flight needs about 4,000 numbers. Taking one for so many values of Y keeps that to
# half the size of Y.
VALUES_PER_CURVE = 8000
# Fewer curves at once would not repay the fixed cost of a batch.
MIN_BATCH_CURVES = 64
# With more curves at once NumPy's BLAS and SciPy's both start threads, which then compete.
MAX_BATCH_CURVES = 250
# Fewer curves than this with the same rows are quicker in a stack with others.
MIN_SHARING_CURVES = 8
# A stack's folds stay in the cache with up to this many curves.
MAX_STACKED_CURVES = 48
# Longer curves would gain little from a stack, and their levels are probed by sampling.
MAX_STACKED_ROWS = 2 * MAX_PROBES


@attrs.define
class Chooser:
    """Works through `curves`, and tells `advance` how many more are done each time.

    A later batch overrules an earlier one for its curves. Unless `lenient`, a failure is raised.
    """

    curves: Curves
    plan: FoldPlan | None
    method: Method
    options: FitOptions
    lenient: bool
    advance: Callable[[int], object]
    batches: list[Batch] = attrs.Factory(list)
    failures: dict[int, str] = attrs.Factory(dict)

    def run(self) -> None:
        """Take the quickest way that is open to each curve."""
        counts = self.curves.counts()[0]
        for curve in np.flatnonzero(counts == 0).tolist():
            self._fail(curve, InputError("every row has a missing value"))
        pending = counts > 0
        if self.options.ignores_y:
            self._attempt(self._sharing_rows(pending, MIN_SHARING_CURVES), self._together, pending)
            if self.plan is None and not self.method.terms.lowest_degree:
                self._attempt(self._as_long(pending, counts), self._stacked, pending)
            self._attempt(self._sharing_rows(pending, 2), self._together, pending)
        for members in np.flatnonzero(pending)[:, None]:
            try:
                self._alone(members)
                self.advance(1)
            except (InputError, NumericalError) as error:
                self._fail(members.item(), error)

    def _attempt(
        self, sets: Iterator[Indexes], way: Callable[[Indexes], Indexes], pending: Flags
    ) -> None:
        """Whatever fails here is left pending, so that the fault is pinned on the right curve."""
        for members in sets:
            with suppress(InputError, NumericalError):
                pending[done := way(members)] = False
                self.advance(len(done))

    def _sharing_rows(self, pending: Flags, fewest: int) -> Iterator[Indexes]:
        size = min(max(self.curves.y.size // VALUES_PER_CURVE, MIN_BATCH_CURVES), MAX_BATCH_CURVES)
        for alike in self.curves.sharing_rows() if pending.any() else ():
            if len(alike) >= fewest and len(alike := alike[pending[alike]]) >= fewest:
                yield from (alike[block] for block in blocks(len(alike), size))

    def _as_long(self, pending: Flags, counts: Indexes) -> Iterator[Indexes]:
        for count in np.unique(counts[pending & (counts <= MAX_STACKED_ROWS)]):
            alike = np.flatnonzero(pending & (counts == count))
            yield from np.array_split(alike, ceil_div(len(alike), MAX_STACKED_CURVES))

    def _alone(self, members: Indexes) -> None:
        if self.options.ignores_y:
            self._together(members)
            return
        points = self.curves.points(members)
        result = choose(points, self.plan, self.method, self.options, PolynomialKind())
        self.batches.append(Alone(members, result))

    def _together(self, members: Indexes) -> Indexes:
        points = self.curves.points(members)
        data, info = prepare(points, self.options)
        return self._keep(arrange(data, points.rows, self.plan), members, info)

    def _stacked(self, members: Indexes) -> Indexes:
        stack, numbers = self.curves.stack(members)
        rows, done = RowMap(len(stack)), [members[:0]]
        data, info = prepare(Points(stack, self.curves.axis, rows, ("x", "y")), self.options)
        for curves, ordered in order_stack(data, numbers):
            levels = ordered.levels()
            if len(curves) == 1 or levels.count < MIN_LEVELS:
                continue
            split = default_split(levels)
            if max(self.method.degrees or [0]) < (split.training_levels or 0):
                arranged = Arrangement(ordered.data, ordered, levels, split, rows, is_default=True)
                done.append(self._keep(arranged, members[curves], info))
        return np.concatenate(done)

    def _keep(self, arranged: Arrangement, members: Indexes, info: DataInfo) -> Indexes:
        """Choose for the `members`, and return those that got scores."""
        is_scored = np.ones(len(members), dtype=bool)
        for run in run_in_memory(arranged, self.method, PolynomialKind()):
            self.batches.append(Together(members[run.outcome.curves], info, run))
            is_scored[run.outcome.curves] &= ~np.isnan(run.outcome.selected.scores.mean[:, 0])
        return members[is_scored]

    def _fail(self, curve: int, error: Exception) -> None:
        if not self.lenient:
            raise type(error)(f"{self.curves.describe(curve)}: {error}") from None
        self.failures[curve] = str(error)
        self.advance(1)
