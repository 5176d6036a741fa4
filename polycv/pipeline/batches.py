"""Choosing for many curves, in as few batches as their rows and folds allow."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Indexes, alike, blocks, ceil_div, similar_sizes
from polycv.core.crossval.choice import Choice, choose
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.folds.default import default_split
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import MAX_PROBES, Levels, order_batch
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE
from polycv.core.lstsq.padded import MAX_PADDED_FOLDS
from polycv.errors import InputError, NumericalError
from polycv.inputs.tables import Curves
from polycv.models.info import DataInfo
from polycv.models.polynomial.batch import Polynomials
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.pipeline.many.chosen import Finished, Unfinished
from polycv.pipeline.options import ChoiceOptions
from polycv.pipeline.prepare import arrange, planned_split, prepare, prepare_batch
from polycv.pipeline.scale import may_default_to_log, with_default_scale
from polycv.pipeline.select import select
from polycv.results.selections import ChosenTogether, Selections

# A curve needs about 4,000 numbers while it is scored. A batch has one curve for this many values
# of Y, which keeps that working memory to twice the size of Y.
VALUES_PER_CURVE = 2000
# Fewer curves at once would not repay the fixed cost of a batch.
MIN_BATCH_CURVES = 64
# With more curves at once, their arrays leave the cache.
MAX_BATCH_CURVES = 1000
# Fewer curves than this with the same rows are quicker in a padded batch with others.
MIN_SHARING_CURVES = 8
# A padded batch's folds stay in the cache with up to this many curves.
MAX_PADDED_CURVES = 128
# Longer curves would gain little from padding, and their levels are probed by sampling.
MAX_PADDED_ROWS = 2 * MAX_PROBES
# Curves are sorted into padded batches about this many points at a time.
MAX_SORTED_CELLS = 1 << 16


@attrs.frozen(eq=False)
class BatchChooser:
    """Chooses for all the `curves`. A curve that no batch can take goes alone."""

    curves: Curves
    candidates: PolynomialCandidates
    options: ChoiceOptions

    def select(self, is_lenient: bool, advance: Callable[[int], object]) -> Selections:
        """Return every curve's result, telling `advance` the number that each step completes.

        A curve that cannot be fitted is an error, unless `is_lenient`.
        """
        is_pending, batches, failures = np.ones(len(self.curves.names), dtype=bool), [], {}
        for batch in self._together() if self.options.fit.suits_batches else ():
            batches.append(batch)
            is_pending[batch.members] = False
            advance(len(batch.members))
        for curve in np.flatnonzero(is_pending).tolist():
            try:
                batches.append(self._alone(curve))
            except (InputError, NumericalError) as error:
                if not is_lenient:
                    raise type(error)(f"{self.curves.describe(curve)}: {error}") from None
                failures[curve] = str(error)
            advance(1)
        return Selections.of(
            self.curves,
            batches,
            failures,
            listed=self.candidates.degrees,
            rule=self.options.rule,
            is_scale_unasked=self.options.fit.x_scale is None,
        )

    def _together(self) -> Iterator[ChosenTogether]:
        curves, counts, to_pad = self.curves, self.curves.counts, []
        size = min(max(curves.y.size // VALUES_PER_CURVE, MIN_BATCH_CURVES), MAX_BATCH_CURVES)
        # On a scale of y, each curve's sigma depends on its own y.
        can_share = curves.sigma is None or self.options.fit.y_scale == "linear"
        can_share &= not curves.has_own_sigmas
        for members in curves.sharing_rows():
            is_short = 0 < counts[members[0]] <= MAX_PADDED_ROWS
            if is_short and not (can_share and len(members) >= MIN_SHARING_CURVES):
                to_pad += members.tolist()
            elif can_share and counts[members[0]]:
                for block in blocks(len(members), size):
                    yield from _by_halving(self._sharing_x, members[block])
        short = np.array(to_pad, dtype=np.intp)
        for members in similar_sizes(short, counts[short], MAX_SORTED_CELLS):
            yield from _by_halving(self._padded, members)

    def _alone(self, curve: int) -> ChosenTogether:
        if not self.curves.counts[curve]:
            raise InputError("every row has a missing value")
        members = np.array([curve])
        result = select(self.curves.points(members), self.candidates, self.options)
        polynomials = Polynomials.of_fit(result.model._fit, result.model._info)
        figures, details = (result.scores[None], result.standard_errors[None]), Finished(result)
        return ChosenTogether(
            members, [result.degree], result.candidates, figures, polynomials, details
        )

    def _sharing_x(self, members: Indexes) -> Iterator[ChosenTogether]:
        points = self.curves.points(members)
        data, info = prepare(points, self.options.fit)
        sample = arrange(data, points.rows, self.options.plan)
        return self._chosen(members, sample, info, np.arange(len(members)))

    def _padded(self, members: Indexes) -> Iterator[ChosenTogether]:
        data, info = prepare_batch(
            self.curves.shared, self.curves.padded(members), self.options.fit
        )
        for same_levels, ordered in order_batch(data):
            levels, own = ordered.levels(), members[same_levels]
            rows = ordered.data if self.options.plan is None else data.only(same_levels)
            splits = list(self._splits(own, rows, levels))
            sample = Sample(rows, levels, Split.of_batch(splits), ordered)
            chosen = partial(self._chosen, own, sample, info)
            for places in alike(map(_shape_of, splits)):
                if self._can_pad(splits[places[0]]):
                    for part in np.array_split(places, ceil_div(len(places), MAX_PADDED_CURVES)):
                        yield from _by_halving(chosen, part)

    def _splits(self, members: Indexes, batch: Dataset, levels: Levels) -> Iterator[Split]:
        """Yield each curve's folds, with the number of terms that all its training sets support."""
        plan = self.options.plan
        by_ties: dict[bytes, Split] = {}
        most = max(self.candidates.degrees or [DEFAULT_TOP_DEGREE]) + 1
        for place, count in enumerate(levels.rows.tolist()):
            x = batch.x[place, :count]
            if plan is not None:
                rows = self.curves.row_map(members[place])
                split = planned_split(Dataset(x, batch.y[place, :count]), rows, plan)
            else:
                if (ties := levels.sizes[place].tobytes()) not in by_ties:
                    by_ties[ties] = default_split(levels.only(np.array([place])))
                split = by_ties[ties]
            # x = 0 says nothing about a curve through the origin.
            useless = {0.0} if self.candidates.through_origin and 0.0 in x else set()
            if plan is not None or useless:
                most_held = max(np.diff(part.edges).max() for part in split.parts)
                supported = most
                if levels.count - len(useless) - most_held < most:
                    trained = (set(x[train].tolist()) - useless for train, _ in split.pairs())
                    supported = min(map(len, trained))
                split = attrs.evolve(split, training_levels=min(supported, most))
            yield split

    def _can_pad(self, split: Split) -> bool:
        needed = max(self.candidates.degrees or [0]) + 1
        are_plain = all(part.complete and len(part) <= MAX_PADDED_FOLDS for part in split.parts)
        return are_plain and needed <= (split.training_levels or 0)

    def _chosen(
        self, members: Indexes, sample: Sample, info: DataInfo, part: Indexes
    ) -> Iterator[ChosenTogether]:
        for places, plain in choose(self.candidates, sample.only(part), self.options.rule):
            own = members[part[places]]
            if self.options.fit.x_scale is None and may_default_to_log(self.candidates, info.axis):
                for curves, choice, scale in with_default_scale(plain, self.candidates):
                    yield self._batch(own[curves], choice, info.on_unasked_scale(scale))
            else:
                yield self._batch(own, plain, info)

    def _batch(
        self, members: Indexes, choice: Choice[ScoredDegrees], info: DataInfo
    ) -> ChosenTogether:
        scores = choice.scores
        ends = np.array([end(choice.sample.dataset.x, axis=-1) for end in (np.min, np.max)])
        polynomials = Polynomials.of_solutions(choice.scored.fitted(choice.labels), ends, info)
        figures = scores.unscaled(scores.mean), scores.unscaled(choice.errors)
        details = Unfinished(choice.without_figures(), self.candidates, info)
        return ChosenTogether(members, choice.labels, scores.labels, figures, polynomials, details)


def _shape_of(split: Split) -> Hashable:
    """Curves can be scored together if their splits agree in this."""
    return split.training_levels, *((len(part), part.complete) for part in split.parts)


def _by_halving(
    attempt: Callable[[Indexes], Iterable[ChosenTogether]], members: Indexes
) -> list[ChosenTogether]:
    """Return the batches of `members`, less the curves at fault, which are left to go alone."""
    if len(members) < 2:
        return []
    try:
        return list(attempt(members))
    except (InputError, NumericalError):
        first, second = np.array_split(members, 2)
        return _by_halving(attempt, first) + _by_halving(attempt, second)
