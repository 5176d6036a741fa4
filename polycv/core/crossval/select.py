"""The whole pipeline for one curve: score, choose, refit, and look for leaks between folds."""

from collections.abc import Sequence

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.dependence import Dependence, find_leaks
from polycv.core.crossval.rules import Choice, Rule, choose, only_rounding
from polycv.core.crossval.scores import Scores, cross_validate
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.folds import Folds, count_repeats
from polycv.core.lstsq.fit import Fit, fit_degree
from polycv.core.lstsq.rows import FoldedRows, Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import FoldedSource, FullFactor, Source

DEFAULT_TOP_DEGREE = 10


@attrs.frozen
class Method:
    """How to choose and fit. With no `degrees`, all that the data supports are tried, up to 10.

    Under `pooled_weights` a fold's score is Σwr²/Σw with w = 1/sigma², in place of the mean of wr².
    """

    degrees: tuple[int, ...] | None
    rule: Rule
    through_origin: bool
    solver: CheckedSolver
    pooled_weights: bool = False

    def score(
        self, sources: Sequence[FoldedSource], extent: Extent
    ) -> tuple[Scores, FullFactor | None]:
        """Cross-validate, keeping each fold's score."""
        first = int(self.through_origin)
        top = min(DEFAULT_TOP_DEGREE, max(extent.count - 2, 0) + first)
        degrees = self.degrees or range(first, top + 1)
        return cross_validate(
            sources,
            extent,
            degrees,
            self.through_origin,
            self.solver,
            keep_folds=True,
            shrink=self.degrees is None,
        )

    def fit(self, source: Source, degree: int, known: FullFactor | None = None) -> Fit:
        """Fit one degree to all the rows."""
        return fit_degree(source, degree, self.through_origin, self.solver, known)

    def sources(self, data: Dataset, parts: Sequence[Folds]) -> list[FoldedRows]:
        """Pair rows in memory with their folds."""
        return [FoldedRows(data, self.through_origin, folds=folds) for folds in parts]


@attrs.frozen(eq=False)
class Outcome:
    """What the pipeline found for one curve."""

    scores: Scores
    choice: Choice
    fit: Fit
    leaks: Dependence = attrs.Factory(Dependence)


def select(data: Dataset, parts: Sequence[Folds], method: Method) -> Outcome:
    """Choose and fit the degree of rows in memory."""
    rows = Rows(data, method.through_origin)
    scores, whole = method.score(method.sources(data, parts), data.extent)
    if method.pooled_weights and data.sigma is not None:
        scores = _pool_weights(scores, data.sigma, parts)
    choice = choose(scores, count_repeats(parts))
    pick = choice.picks[method.rule].item()
    fit = method.fit(rows, scores.degrees[pick], whole)
    if only_rounding(scores)[0, pick]:
        return Outcome(scores, choice, fit)
    return Outcome(scores, choice, fit, find_leaks(rows, parts[0], fit))


@np.errstate(all="ignore")
def _pool_weights(scores: Scores, sigma: Floats, parts: Sequence[Folds]) -> Scores:
    assert scores.by_fold is not None
    weights = (sigma.min() / sigma) ** 2
    typical = np.concatenate(
        [
            np.add.reduceat(weights[p.order[: p.edges[-1]]], p.edges[:-1]) / np.diff(p.edges)
            for p in parts
        ]
    )
    by_fold, noise = scores.by_fold / typical, scores.noise * np.mean(1 / typical)
    return Scores(scores.degrees, by_fold.mean(axis=2), noise, by_fold, scores.unit * sigma.min())
