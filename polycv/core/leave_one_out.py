"""Leave-one-out from a single fit: a row's held-out residual is `residual / (1 - leverage)`."""

from collections.abc import Iterator, Sequence

import numpy as np

from polycv.core.arrays import BLOCK, blocks
from polycv.core.fitting import factor_whole
from polycv.core.rows import FoldedRows
from polycv.core.scoring import ROUNDING, FoldErrors, score_folds
from polycv.core.solving import CheckedSolver
from polycv.core.source import Reduction

# Dividing by 1 - leverage magnifies rounding, so rows above this are refitted as ordinary folds.
# Leverages sum to the width, so there are at most twice that many such rows.
HIGH_LEVERAGE = 0.5


def score_single_rows(
    source: FoldedRows, degree: int, widths: Sequence[int], solver: CheckedSolver
) -> Iterator[FoldErrors]:
    """Score folds that each hold out one row and train on all the others."""
    frame, system = factor_whole(source, source.frames(degree))
    width, curves = frame.width, len(source.data.y)
    w = system.solve(solver, widths)[0].T.reshape(-1, width)
    nested = (np.arange(width) < np.array(widths)[:, None]).astype(np.float64)
    rounding = (ROUNDING * frame.extent.peak / frame.extent.unit)[:, None] ** 2
    whole = Reduction(frame, (system.factors[0],))
    refits = []
    for block in blocks(len(source), max(16, BLOCK // 4 // curves)):
        design = frame.design(source.data, source.folds.order[block])
        basis, y = design[:width], design[width:, None]
        orthonormal = system.inverse[0].T @ basis
        leverage = nested @ np.square(orthonormal, out=orthonormal)
        high = leverage[-1] > HIGH_LEVERAGE
        growth = np.reciprocal(np.subtract(1, leverage, out=leverage), out=leverage)
        errors = (w @ basis).reshape(curves, len(widths), -1)
        errors -= y
        errors *= growth
        errors *= errors
        if high.any():
            folds = np.arange(block.start, block.stop)
            refits.append(folds[high])
            noise = rounding * growth[:, ~high].sum(axis=1)
            yield FoldErrors(folds[~high], errors[:, :, ~high], noise, whole)
        else:
            yield FoldErrors(block, errors, rounding * growth.sum(axis=1), whole)
    if refits:
        yield from score_folds(source, frame, np.concatenate(refits), widths, solver)
