"""Held-out errors on short data, with one call of the solver for every fold and the final fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from polycv.core.arrays import Indexes
from polycv.core.crossval.by_factors import FoldErrors, held_out_errors, score_by_factors
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.design import TOO_UNEVEN, Design, TooFewDistinctX
from polycv.core.lstsq.fit import FullFactor
from polycv.core.lstsq.padded import padded_factors
from polycv.core.lstsq.rows import FoldedRows, Rows
from polycv.core.lstsq.solver import MAX_SHARED_CONDITION, CheckedSolver, FactorStack
from polycv.errors import NumericalError


def score_by_padding(
    rows: Rows,
    folds: Sequence[Folds],
    design: Design,
    degrees: Sequence[int],
    solver: CheckedSolver,
) -> FoldErrors:
    """Score every fold. `folds` has an entry for each curve of a padded batch, or one for all."""
    batch, widths = padded_factors(rows.data, design, folds), design.widths(degrees)
    stack, whole = FactorStack.of(batch.train), slice(-len(folds), None)
    is_suited = stack.condition <= MAX_SHARED_CONDITION
    if all_suited := np.count_nonzero(is_suited) == len(is_suited):
        solved = stack.solve(solver, widths)
    else:
        solved = np.zeros(
            (len(is_suited), len(widths), len(rows.data.y) // len(folds), design.width)
        )
        stack.inverse[~is_suited] = stack.lengths[~is_suited] = 0.0
        if is_suited.any():
            solved[is_suited] = stack.only(is_suited).solve(solver, widths)
    errors, floor = held_out_errors(batch, stack, solved, design, widths)
    if not all_suited:
        # A fold that needs a basis of its own is scored again, from the streaming source.
        unsuited = ~is_suited.reshape(-1, len(folds))[:-1].T
        for entry in np.flatnonzero(unsuited.any(axis=1)).tolist():
            curves = slice(entry, entry + 1) if len(folds) > 1 else slice(None)
            redone = np.flatnonzero(unsuited[entry])
            for found in _streamed(rows, folds, entry, redone, design, degrees, solver):
                errors[curves, :, found.folds] = found.errors
                floor[curves] += found.rounding_floor
        if not is_suited[whole].all():
            return FoldErrors(slice(None), errors, floor)
    if len(errors) == 1:
        return FoldErrors(
            slice(None), errors, floor, FullFactor(design, stack.only(whole)), solved[-1]
        )
    # A batch is kept for long, so it gets a copy that lets go of the folds' factors.
    full = FullFactor(design, stack.only(np.arange(-len(folds), 0)))
    return FoldErrors(slice(None), errors, floor, full)


def _streamed(
    rows: Rows,
    folds: Sequence[Folds],
    entry: int,
    redone: Indexes,
    design: Design,
    degrees: Sequence[int],
    solver: CheckedSolver,
) -> Iterator[FoldErrors]:
    data = rows.data
    if data.is_padded:
        data = data.only(curves := np.array([entry]))
        design = design.only(curves, data)
    try:
        yield from score_by_factors(
            FoldedRows(data, rows.terms, folds[entry]), design, redone, degrees, solver
        )
    except TooFewDistinctX:
        if rows.data.is_padded:  # one curve's shortage must not lower the degrees of the others
            raise NumericalError(TOO_UNEVEN) from None
        raise
