"""The pipeline for many curves on the same rows, which share every factorisation of the basis."""

from collections.abc import Sequence

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Floats, Indexes, blocks
from polycv.core.crossval.rules import choose
from polycv.core.crossval.select import Method
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds, count_repeats
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.fit import factor_whole
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.segments import CAP
from polycv.core.lstsq.solver import MAX_SHARED_CONDITION, FactorStack

# A curve in flight needs about 4,000 numbers. Taking one for every `SHARE` values of y keeps that
# to half the size of y. Fewer than `FEWEST` would not repay the fixed cost, and with more than
# `MOST` NumPy's BLAS and SciPy's both start threads, which then compete.
SHARE = 8000
FEWEST, MOST = 32, 160
# With many folds, their scores are what fills memory.
FOLD_SCORES = 1 << 18


@attrs.frozen(eq=False)
class Batch:
    """Some curves' scores and standard errors on `candidates`, their degrees, and their fits."""

    candidates: tuple[int, ...]
    scores: Floats
    errors: Floats
    degrees: Indexes
    frame: Design
    coefficients: Floats

    @np.errstate(all="ignore")
    def predict(self, x: Floats, out: Floats, curves: Indexes) -> None:
        """Write the fitted values at `x` into the columns `curves` of `out`."""
        frame = self.frame
        for block in blocks(len(x), max(BLOCK * 8 // len(self.degrees), 1)):
            columns = frame.basis.columns(x[block]).clip(-CAP, CAP)[frame.through_origin :]
            out[block, curves] = (columns.T @ self.coefficients + frame.centre) * frame.extent.unit


def batch_size(values: int, parts: Sequence[Folds]) -> int:
    """Return how many curves to take at once, if all the curves hold so many `values`."""
    size = min(max(values // SHARE, FEWEST), MOST)
    return max(min(size, FOLD_SCORES // sum(map(len, parts))), 1)


@np.errstate(all="ignore")
def select_batch(data: Dataset, parts: Sequence[Folds], method: Method) -> Batch:
    """Choose and fit each curve's degree."""
    scores, whole = method.score(method.sources(data, parts), data.extent)
    choice = choose(scores, count_repeats(parts))
    degrees = np.take(scores.degrees, choice.picks[method.rule])
    used, which = np.unique(degrees, return_inverse=True)
    if whole is not None:
        frame = whole.design.narrowed(used[-1])
        system = FactorStack.of(whole.factor(frame.width))
    if whole is None or not system.condition[0] <= MAX_SHARED_CONDITION:
        rows = Rows(data, method.through_origin)
        frame, system = factor_whole(rows, rows.designs(used[-1]))
    solutions = system.solve(method.solver, (used + 1 - method.through_origin).tolist())[0]
    coefficients = solutions[:, which, np.arange(len(which))]
    figures = scores.unscaled(scores.mean), scores.unscaled(choice.errors)
    return Batch(scores.degrees, *figures, degrees, frame, coefficients)
