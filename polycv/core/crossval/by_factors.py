"""Held-out errors of every degree on every fold, from the folds' factors."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats, Indexes
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.solver import MAX_CONDITION, MAX_SHARED_CONDITION, CheckedSolver, FactorStack
from polycv.core.lstsq.source import FoldedSource, FoldFactors, FullFactor
from polycv.core.polynomial.basis import TOO_UNEVEN
from polycv.errors import NumericalError

# Residuals within this share of |y|, times their amplification by the fit, are only rounding.
ROUNDING = 32 * EPSILON


@attrs.frozen(eq=False)
class FoldErrors:
    """Mean squared errors of some folds, in the design's unit, shaped (curves, degrees, folds).

    `noise`, shaped (curves, degrees), is what rounding alone could give, summed over the folds.
    `whole` is a by-product that can spare the final fit its own pass over the rows.
    """

    folds: Indexes | slice
    errors: Floats
    noise: Floats
    whole: FullFactor | None


def score_folds(
    source: FoldedSource,
    design: Design,
    pending: Indexes,
    widths: Sequence[int],
    solver: CheckedSolver,
) -> Iterator[FoldErrors]:
    """Score the `pending` folds in `design` where it suits them, and the rest in new designs."""
    owner, shared = None, source.complete
    while len(pending):
        unsound = []
        for batch in source.fold_factors(design, pending):
            systems = FactorStack.of(batch.train)
            sound = systems.condition <= MAX_SHARED_CONDITION
            if owner is not None and batch.folds[-1] == owner:
                if not systems.condition[-1] <= MAX_CONDITION:
                    raise NumericalError(TOO_UNEVEN)
                sound[-1] = True
            if np.count_nonzero(sound) < len(sound):
                unsound.append(batch.folds[~sound])
                systems = systems.only(sound)
                batch = FoldFactors(*(part[sound] for part in attrs.astuple(batch, recurse=False)))
            if len(batch.folds):
                errors, noise = _score_batch(batch, systems, design, widths, solver)
                whole = FullFactor(design, (batch.train[0], batch.test[0])) if shared else None
                yield FoldErrors(batch.folds, errors, noise, whole)
        if not unsound:
            return
        # A design made for one fold often suits others, such as those before it in a series.
        pending = np.concatenate(unsound)
        owner, shared = int(pending[-1]), False
        design = source.training_design(design.basis.degree, owner)


def _score_batch(
    batch: FoldFactors,
    systems: FactorStack,
    design: Design,
    widths: Sequence[int],
    solver: CheckedSolver,
) -> tuple[Floats, Floats]:
    width, count = design.width, len(batch.folds)
    basis, y = batch.test[:, :, :width], batch.test[:, :, None, width:]
    w = systems.solve(solver, widths)
    residuals = (basis @ w.reshape(count, width, -1)).reshape(count, -1, *w.shape[2:])
    residuals -= y
    errors = np.einsum("srdt,srdt->tds", residuals, residuals) / batch.sizes

    # Rounding in the training y reaches a held-out row magnified by vᵀ(VᵀV)⁻¹v = ‖vᵀR⁻¹‖².
    reach = (basis @ (systems.inverse * ROUNDING)).mT
    leverage = np.add.accumulate(np.vecdot(reach, reach).T / batch.sizes)
    peak = design.extent.peak / design.extent.unit
    # Where the largest y is held out, the factor gives a tighter bound on the training y.
    trained = systems.lengths[:, width:] + systems.lengths[:, :1] * np.abs(design.centre)
    magnified = leverage.take([w - 1 for w in widths], 0) @ np.square(np.minimum(trained, peak))
    noise = (magnified + count * ROUNDING**2 * peak * peak).T
    # NaN can only be infinity less infinity, from a prediction that overflows.
    return np.fmin(errors, np.inf), noise
