"""Cross-validation from end to end: folds in, one score per degree out."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.by_downdating import score_by_downdating, suits_downdating
from polycv.core.crossval.by_factors import FoldErrors, score_folds
from polycv.core.dataset import Extent
from polycv.core.lstsq.design import TooFewDistinctX
from polycv.core.lstsq.rows import FoldedRows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import FoldedSource, FullFactor
from polycv.core.record import Record, read_only
from polycv.errors import InputError


@attrs.frozen(eq=False)
class Scores(Record):
    """Scores by curve and ascending degree, scaled so that they neither overflow nor underflow.

    `noise` is the score that rounding alone could give. `by_fold`, if it was kept, has a last
    axis of folds. A curve's scores times the square of its `unit` are in the caller's units.
    """

    degrees: tuple[int, ...]
    mean: Floats
    noise: Floats
    by_fold: Floats | None
    unit: Floats

    @np.errstate(all="ignore")
    def unscaled(self, values: Floats) -> Floats:
        """Return scores, or their standard errors, in the caller's units. Curves come first."""
        unit = self.unit.reshape(-1, *[1] * (values.ndim - 1))
        unscaled = values * unit
        unscaled *= unit
        return unscaled


@np.errstate(all="ignore")
def cross_validate(
    sources: Sequence[FoldedSource],
    extent: Extent,
    degrees: Sequence[int],
    through_origin: bool,
    solver: CheckedSolver,
    *,
    keep_folds: bool = False,
    shrink: bool = False,
) -> tuple[Scores, FullFactor | None]:
    """Score `degrees` on the folds of all `sources`, which split the same rows.

    Degrees that some training set cannot support are an error, or are left out under `shrink`.
    The reduction of all the rows is returned too, if it came for free.
    """
    wanted = tried = sorted(degrees)
    shortage = None
    while tried:
        try:
            tally = _tally(sources, extent, tried, through_origin, solver, keep_folds)
        except TooFewDistinctX as found:
            # Another fold may be poorer still, so only a run that succeeds shows the limit.
            shortage, tried = found, list(range(through_origin, found.highest + 1))
            continue
        if shortage is None or shrink:
            return tally
        break
    assert shortage is not None
    raise InputError(shortage.explain(wanted[0 if shrink else -1], through_origin))


def _tally(
    sources: Sequence[FoldedSource],
    extent: Extent,
    degrees: list[int],
    through_origin: bool,
    solver: CheckedSolver,
    keep_folds: bool,
) -> tuple[Scores, FullFactor | None]:
    widths = [degree + 1 - through_origin for degree in degrees]
    count = sum(map(len, sources))
    total, noise = sums = np.zeros((2, len(extent.peak), len(degrees)))
    by_fold = np.empty((*total.shape, count)) if keep_folds else None
    done, whole = 0, None
    for source in sources:
        try:
            for batch in _score(source, degrees[-1], widths, solver):
                total += np.add.reduce(batch.errors, 2)
                noise += batch.noise
                whole = whole or batch.whole
                if by_fold is not None:
                    by_fold[:, :, done:][:, :, batch.folds] = batch.errors
        except TooFewDistinctX as found:
            raise TooFewDistinctX(
                found.highest, None if found.fold is None else done + found.fold
            ) from None
        done += len(source)
    kept = None if by_fold is None else read_only(by_fold)
    unit = extent.unit / extent.least_sigma
    mean, noise = read_only(sums / count)
    return Scores(tuple(degrees), mean, noise, kept, read_only(unit)), whole


def _score(
    source: FoldedSource, degree: int, widths: Sequence[int], solver: CheckedSolver
) -> Iterator[FoldErrors]:
    if isinstance(source, FoldedRows) and suits_downdating(source, widths[-1]):
        return score_by_downdating(source, degree, widths, solver)
    shared = next(source.designs(degree))
    return score_folds(source, shared, np.arange(len(source), dtype=np.int32), widths, solver)
