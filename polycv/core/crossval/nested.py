"""The family of nested degrees, which all come from the same factors."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from polycv.core.crossval.by_downdating import score_by_downdating, suits_downdating
from polycv.core.crossval.by_factors import FoldErrors, score_by_factors
from polycv.core.crossval.scores import Scores
from polycv.core.folds.folds import Split
from polycv.core.lstsq.design import Design, TooFewDistinctX
from polycv.core.lstsq.fit import Solutions, solve_all
from polycv.core.lstsq.rows import FoldedRows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import FoldedSource, Source
from polycv.errors import InputError


@attrs.frozen
class Nested:
    """Ascending `degrees` of a source's terms. With none, as many as the rows support are tried.

    Without `keep_folds` only the mean scores are kept, so that memory does not grow with the folds.
    """

    source: Source
    degrees: tuple[int, ...] | None
    solver: CheckedSolver
    keep_folds: bool = True

    @np.errstate(all="ignore")
    def score(self, split: Split) -> Scores:
        """Score the degrees. Given ones that some training set cannot support are an error."""
        terms, parts = self.source.terms, self.source.folded(split)
        wanted = tried = self.degrees or terms.default_degrees(self.source.extent.count)
        shortage = None
        while tried:
            try:
                scores = self._score_parts(parts, tuple(tried))
            except TooFewDistinctX as found:
                # Another fold may be poorer still, so only a run that succeeds shows the limit.
                shortage, tried = found, range(terms.lowest_degree, found.highest + 1)
                continue
            if shortage is None or self.degrees is None:
                return scores
            break
        assert shortage is not None
        raise InputError(terms.explain(shortage, wanted[-1] if self.degrees else wanted[0]))

    def fit(self, labels: Sequence[int], scores: Scores) -> Solutions:
        """Fit each curve's degree to all the rows."""
        return solve_all(self.source, labels, self.solver, scores.full)

    def _score_parts(self, parts: Sequence[FoldedSource], degrees: tuple[int, ...]) -> Scores:
        extent, count = self.source.extent, sum(map(len, parts))
        design = next(self.source.designs(degrees[-1]))
        total, floor = np.zeros((2, len(extent.peak), len(degrees)))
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
            except TooFewDistinctX as shortage:
                fold = None if shortage.fold is None else first + shortage.fold
                raise TooFewDistinctX(shortage.highest, fold) from None
            first += len(part)
        widths, unit = tuple(design.widths(degrees)), extent.unit / extent.least_sigma
        return Scores(degrees, widths, total / count, floor / count, by_fold, unit, full)

    def _score_part(
        self, part: FoldedSource, design: Design, degrees: Sequence[int]
    ) -> Iterator[FoldErrors]:
        if isinstance(part, FoldedRows) and suits_downdating(part, design.width):
            return score_by_downdating(part, design, degrees, self.solver)
        folds = np.arange(len(part), dtype=np.int32)
        return score_by_factors(part, design, folds, degrees, self.solver)
