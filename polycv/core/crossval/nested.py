"""The family of nested degrees, which all come from the same factors."""

import sys
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from polycv.core.arrays import Floats, dots
from polycv.core.crossval.by_downdating import score_by_downdating, suits_downdating
from polycv.core.crossval.by_factors import FoldErrors, score_by_factors
from polycv.core.crossval.by_stacking import score_by_stacking
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.design import Design, TooFewDistinctX
from polycv.core.lstsq.fit import Solutions, factor_all, solve_all
from polycv.core.lstsq.rows import FoldedRows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import FoldedSource, Source
from polycv.models.polynomial.stacked import FoldedStack

# An exact fit misses its own rows by rounding too, which is within this factor of the folds'.
MAX_EXACT_TRAINING = 1e4


@attrs.frozen
class Nested:
    """Ascending `degrees` of a source's terms. With none, as many as the rows support are tried.

    Without `keep_folds` only the mean scores are kept, so that memory does not grow with the folds.
    """

    source: Source
    degrees: tuple[int, ...] | None
    solver: CheckedSolver
    keep_folds: bool = True
    most_terms: int = sys.maxsize

    @np.errstate(all="ignore")
    def score(self, split: Split) -> Scores:
        """Score the degrees. Given ones that some training set cannot support are an error."""
        terms = self.source.terms
        usable = min(split.training_levels or self.source.extent.count - 1, self.most_terms)
        wanted = self.degrees or tuple(terms.default_degrees(usable))
        scores, shortages = self._score_supported(wanted, split)
        if scores is None:
            raise terms.refusal(shortages[-1], wanted[-1 if self.degrees else 0])
        if shortages and self.degrees is not None:
            if not split.keeps_replicates or shortages[-1].is_inexact:
                raise terms.refusal(shortages[-1], wanted[-1])
            if shortages[0].fold is None:
                raise terms.refusal(shortages[0], wanted[-1])
            # The caller did not ask for folds that lack an x, so those are no cause to refuse.
            scores = self._at_degrees(scores, wanted)
        return self._with_full_factor(scores)

    def _score_supported(
        self, degrees: tuple[int, ...], split: Split
    ) -> tuple[Scores | None, list[TooFewDistinctX]]:
        """Score `degrees`, or else all that the poorest training set supports, and say why."""
        parts = self.source.folded(split)
        shortages: list[TooFewDistinctX] = []
        while degrees:
            try:
                return self._score_parts(parts, degrees, split), shortages
            except TooFewDistinctX as found:
                # Another fold may be poorer still, so only a run that succeeds shows the limit.
                shortages.append(found)
                degrees = tuple(range(self.source.terms.lowest_degree, found.highest + 1))
        return None, shortages

    @np.errstate(all="ignore")
    def in_sample(self, scores: Scores, levels: Levels) -> InSample:
        """Describe each degree's fit to all the rows."""
        full, widths = scores.full, scores.widths
        assert full is not None
        (probes, weights), gaps = levels.probes(), levels.gap_points()
        leverage = full.leverage(np.concatenate((probes, gaps), axis=-1), widths)
        return InSample(
            levels,
            full.squares(widths),
            dots(leverage[..., : weights.shape[-1]], weights[..., None, :]),
            leverage[..., weights.shape[-1] :].max(axis=-1, initial=0.0),
            levels.overshoot(full.values(gaps, widths)),
            np.equal(scores.labels, 0),
        )

    def fit(self, labels: Sequence[int], scores: Scores) -> Solutions:
        """Fit each curve's degree to all the rows."""
        return solve_all(self.source, labels, self.solver, scores.full)

    def _with_full_factor(self, scores: Scores) -> Scores:
        if not self.keep_folds:
            return scores
        full = factor_all(self.source, scores.labels[-1], scores.full)
        # A lone fold can be predicted exactly by chance, as the middle of a line is by a constant.
        training = full.squares(scores.widths) / self.source.extent.count
        is_chance = training > MAX_EXACT_TRAINING * scores.rounding_floor
        floor = np.where(is_chance, -np.inf, scores.rounding_floor)
        return attrs.evolve(scores, rounding_floor=floor, full=full)

    def _at_degrees(self, scores: Scores, degrees: tuple[int, ...]) -> Scores:
        """Return the scores of `degrees`, which are infinite for any that has none."""
        places = [scores.labels.index(d) for d in degrees if d in scores.labels]

        def padded(values: Floats) -> Floats:
            missing = np.full_like(values[:, :1], np.inf).repeat(len(degrees) - len(places), 1)
            return np.concatenate((values[:, places], missing), axis=1)

        widths = tuple(next(self.source.designs(degrees[-1])).widths(degrees))
        mean, floor, by_fold = map(padded, (scores.mean, scores.rounding_floor, scores.folds))
        leverage = padded(scores.tested_leverage)
        return Scores(degrees, widths, mean, floor, by_fold, scores.unit, leverage)

    def _score_parts(
        self, parts: Sequence[FoldedSource], degrees: tuple[int, ...], split: Split
    ) -> Scores:
        extent, count = self.source.extent, sum(map(len, parts))
        design, inner = next(self.source.designs(degrees[-1])), split.inner(count)
        total, floor = np.zeros((2, len(extent.peak), len(degrees)))
        leverage = np.zeros((1, len(degrees)))
        by_fold = np.empty((*total.shape, count)) if self.keep_folds else None
        first, full = 0, None
        for part in parts:
            try:
                for batch in self._score_part(part, design, degrees):
                    total += np.add.reduce(batch.errors, 2)
                    floor += batch.rounding_floor
                    full = full or batch.full
                    if by_fold is not None:
                        by_fold[:, :, first:][:, :, batch.folds] = batch.errors
                        counted = inner[first:][batch.folds]
                        leverage = leverage + np.add.reduce(batch.leverage, -1, where=counted)
            except TooFewDistinctX as shortage:
                fold = None if shortage.fold is None else first + shortage.fold
                raise attrs.evolve(shortage, fold=fold) from None
            first += len(part)
        widths, unit = tuple(design.widths(degrees)), extent.unit / extent.least_sigma
        leverage /= max(count - len(split.extrapolating), 1)
        return Scores(degrees, widths, total / count, floor / count, by_fold, unit, leverage, full)

    def _score_part(
        self, part: FoldedSource, design: Design, degrees: Sequence[int]
    ) -> Iterator[FoldErrors]:
        if isinstance(part, FoldedStack):
            return score_by_stacking(part, design, degrees, self.solver)
        if isinstance(part, FoldedRows) and suits_downdating(part, design.width):
            return score_by_downdating(part, design, degrees, self.solver)
        folds = np.arange(len(part), dtype=np.int32)
        return score_by_factors(part, design, folds, degrees, self.solver)
