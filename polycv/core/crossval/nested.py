"""Scoring nested degrees, which all come from the same triangular factors."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, dots
from polycv.core.crossval.by_downdating import score_by_downdating, suits_downdating
from polycv.core.crossval.by_factors import FoldErrors, score_by_factors, score_by_padding
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.design import Design, Source, TooFewDistinctX
from polycv.core.lstsq.fit import FullFactor, Solutions, factor_all, solve_factor
from polycv.core.lstsq.padded import can_pad
from polycv.core.lstsq.rows import FoldedRows, Rows
from polycv.core.lstsq.solver import CheckedSolver

# An exact fit's training error is rounding too, and is within this factor of the folds' floor.
MAX_EXACT_TRAINING = 1e4
# An end of x with more leverage than this has no neighbours that could show it to be a slip.
MAX_SLIP_LEVERAGE = 0.5


@attrs.frozen(eq=False)
class ScoredDegrees:
    """The `scores` of some degrees on a `source`, and the `full` factor of all its rows.

    `solved` has a single curve's coefficients at every degree, if scoring found them on the way.
    """

    source: Source
    solver: CheckedSolver
    scores: Scores
    full: FullFactor
    solved: Floats | None = None

    def in_sample(self, levels: Levels) -> InSample:
        return describe_fits(self.full, self.scores.labels, levels)

    def fitted(self, labels: Sequence[int]) -> Solutions:
        if self.solved is None:
            with np.errstate(all="ignore"):
                return solve_factor(self.full, labels, self.solver)
        centred = self.solved[self.scores.labels.index(labels[0])].copy()
        return Solutions.of(self.full, labels, centred, self.solver)

    def only(self, curves: Indexes, data: Dataset) -> "ScoredDegrees":
        source, full = Rows(data, self.source.terms), self.full.only(curves, data)
        return ScoredDegrees(source, self.solver, self.scores.only(curves), full)


@np.errstate(all="ignore")
def describe_fits(full: FullFactor, degrees: Sequence[int], levels: Levels) -> InSample:
    """Describe the fit of each of `degrees` to all the rows."""
    widths, is_constant = full.design.widths(degrees), np.equal(degrees, 0)
    if not levels.has_order:  # several columns have no gaps, and their rule needs no probes
        zeros = np.zeros((1, len(widths)))
        return InSample(full.squares(widths), zeros, zeros, zeros, is_constant)
    probes, weights = levels.probes()
    ends = slice(None, None, max(levels.x.shape[-1] - 1, 1))
    x = np.concatenate((probes, levels.gap_points(), levels.x[..., ends]), axis=-1)
    in_gaps, at_ends = weights.shape[-1], slice(-levels.means[:, ends].shape[1], None)
    values, leverage = full.predict(x, widths, slice(in_gaps, None))
    # Leaving out a level lowers the sum of squares by r²/(1 − h), for its weighted residual r.
    end_weights = levels.weights[..., None, ends]
    residuals = (levels.means[:, ends] / levels.unit[:, None])[:, None] - values[..., at_ends]
    pull = leverage[..., at_ends] * end_weights
    gains = np.where(pull < MAX_SLIP_LEVERAGE, residuals**2 * end_weights / (1 - pull), 0.0)
    return InSample(
        full.squares(widths),
        dots(leverage[..., :in_gaps], weights[..., None, :]),
        leverage[..., in_gaps : at_ends.start].max(axis=-1, initial=0.0),
        levels.overshoot(values[..., : at_ends.start]),
        is_constant,
        gains.max(axis=-1),
    )


@np.errstate(all="ignore")
def score_degrees(
    source: Source,
    degrees: tuple[int, ...],
    split: Split,
    solver: CheckedSolver,
    *,
    are_given: bool = True,
    keep_folds: bool = True,
) -> ScoredDegrees:
    """Score ascending `degrees`, or those that the smallest training set supports.

    Degrees that `are_given` by the caller may not be left out. Without `keep_folds` only the mean
    scores are kept, so that memory does not grow with the number of folds.
    """
    terms, supported, scored = source.terms, degrees, None
    shortages: list[TooFewDistinctX] = []
    while supported and scored is None:
        try:
            scored = _score_supported(source, supported, split, solver, keep_folds)
        except TooFewDistinctX as shortage:
            # Another fold may support fewer still, so only a run that succeeds shows the limit.
            shortages.append(shortage)
            supported = tuple(range(terms.lowest_degree, shortage.highest + 1))
    if scored is None:
        raise terms.refusal(shortages[-1], degrees[-1 if are_given else 0])
    if shortages and are_given:
        if not split.keeps_replicates or shortages[-1].is_inexact:
            raise terms.refusal(shortages[-1], degrees[-1])
        if shortages[0].fold is None:
            raise terms.refusal(shortages[0], degrees[-1])
        # The default folds leave out a whole x. That was not the caller's wish, so it is no error.
        scored = _with_infinite_scores(scored, degrees)
    return _without_chance_exactness(scored) if keep_folds else scored


def _score_supported(
    source: Source, degrees: tuple[int, ...], split: Split, solver: CheckedSolver, keep_folds: bool
) -> ScoredDegrees:
    design, extent = next(source.designs(degrees[-1])), source.extent
    total: Any = 0.0
    floor: Any = 0.0
    by_part, count, full, solved = [], 0, None, None
    try:
        for k, batches in _score_parts(source, design, degrees, split, solver):
            by_fold = np.empty((len(extent.peak), len(degrees), k if keep_folds else 0))
            for batch in batches:
                total = total + np.add.reduce(batch.errors, axis=2)
                floor = floor + batch.rounding_floor
                if full is None:
                    full, solved = batch.full, batch.solved
                if keep_folds:
                    by_fold[:, :, batch.folds] = batch.errors
            by_part.append(by_fold)
            count += k
    except TooFewDistinctX as shortage:
        fold = None if shortage.fold is None else count + shortage.fold
        raise attrs.evolve(shortage, fold=fold) from None
    kept = by_part[0] if len(by_part) == 1 else np.concatenate(by_part, axis=2)
    widths, unit = tuple(design.widths(degrees)), extent.residual_unit
    scores = Scores(degrees, widths, total / count, floor / count, kept, unit)
    if full is None or solved is None:
        full = factor_all(source, degrees[-1], full)
    return ScoredDegrees(source, solver, scores, full, solved)


def _score_parts(
    source: Source, design: Design, degrees: Sequence[int], split: Split, solver: CheckedSolver
) -> Iterator[tuple[int, Iterable[FoldErrors]]]:
    """Yield each repeat's number of folds and their errors, found in the quickest way."""
    for place, part in enumerate(source.folded(split)):
        if isinstance(part, FoldedRows):
            folds = [own.parts[place] for own in split.own or (split,)]
            if split.own or can_pad(part.folds, design.width, len(part.data.y)):
                yield len(part), [score_by_padding(part, folds, design, degrees, solver)]
                continue
            if suits_downdating(part, design.width):
                yield len(part), score_by_downdating(part, design, degrees, solver)
                continue
        every = np.arange(len(part), dtype=np.int32)
        yield len(part), score_by_factors(part, design, every, degrees, solver)


def _with_infinite_scores(scored: ScoredDegrees, degrees: tuple[int, ...]) -> ScoredDegrees:
    """Return the scores of `degrees`, which are infinite for any that `scored` lacks."""
    scores, full = scored.scores, factor_all(scored.source, degrees[-1])
    places = [scores.labels.index(degree) for degree in degrees if degree in scores.labels]

    def padded(values: Floats) -> Floats:
        missing = np.full_like(values[:, :1], np.inf).repeat(len(degrees) - len(places), axis=1)
        return np.concatenate((values[:, places], missing), axis=1)

    mean, floor, by_fold = map(padded, (scores.mean, scores.rounding_floor, scores.by_fold))
    scores = Scores(degrees, tuple(full.design.widths(degrees)), mean, floor, by_fold, scores.unit)
    return ScoredDegrees(scored.source, scored.solver, scores, full)


def _without_chance_exactness(scored: ScoredDegrees) -> ScoredDegrees:
    """A lone fold can be predicted exactly by chance, as the middle of a line is by a constant."""
    scores = scored.scores
    if not scores.exact.any():
        return scored
    training = scored.full.squares(scores.widths) / scored.source.extent.count
    is_chance = training > MAX_EXACT_TRAINING * scores.rounding_floor
    floor = np.where(is_chance, -np.inf, scores.rounding_floor)
    return attrs.evolve(scored, scores=attrs.evolve(scores, rounding_floor=floor))
