"""Held-out errors for a stack of curves, whose folds are all scored as one batch."""

from collections.abc import Iterator, Sequence

import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.by_factors import FoldErrors, score_batch
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.fit import FullFactor
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.stack import MAX_SHARED_CONDITION, FactorStack
from polycv.models.polynomial.stacked import FoldedStack


def score_by_stacking(
    source: FoldedStack, design: Design, degrees: Sequence[int], solver: CheckedSolver
) -> Iterator[FoldErrors]:
    """Score every fold. A curve scores NaN if its basis does not suit them all."""
    k, curves = len(source), len(design.centre)
    [batch] = source.fold_factors(design, np.arange(k))
    full = FullFactor(design, np.concatenate((batch.train[::k], batch.test[::k]), axis=1))
    stack = FactorStack.of(batch.train)
    conditions = np.maximum(stack.condition.reshape(curves, k).max(axis=1), full.stack.condition)
    if (unsuited := ~(conditions <= MAX_SHARED_CONDITION)).any():
        # The solver must never see those, so a harmless problem takes their place.
        full.stack.factors[unsuited] = stack.factors[unsuited.repeat(k)] = np.eye(design.width + 1)
        stack.inverse[unsuited.repeat(k)], stack.lengths[unsuited.repeat(k)] = 0.0, 1.0
    peak = design.extent.peak / design.extent.unit
    peak, centre = (values.repeat(k)[:, None] for values in (peak, design.centre))
    errors, floor, leverage = score_batch(
        batch, stack, peak, centre, design.widths(degrees), solver
    )

    def by_curve(values: Floats) -> Floats:
        return values.reshape(len(degrees), curves, k).swapaxes(0, 1)

    errors = np.where(unsuited[:, None, None], np.nan, by_curve(errors))
    full = FullFactor(design, full.stack.factors) if unsuited.any() else full
    yield FoldErrors(slice(None), errors, by_curve(floor).sum(axis=2), by_curve(leverage), full)
