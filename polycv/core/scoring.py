"""Held-out errors of every degree on every fold, from the folds' factors."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats, Indexes
from polycv.core.basis import TOO_UNEVEN
from polycv.core.frame import Frame
from polycv.core.solving import HOPELESS, SOUND, CheckedSolver, Systems
from polycv.core.source import FoldedSource, FoldFactors
from polycv.errors import NumericalError

# Residuals within this share of |y|, times their amplification by the fit, are only rounding.
ROUNDING = 32 * EPSILON


@attrs.frozen(eq=False)
class FoldErrors:
    """Mean squared errors of some folds, in the frame's unit, shaped (curves, degrees, folds).

    `noise`, shaped (curves, degrees), is what rounding alone could give, summed over the folds.
    """

    folds: Indexes | slice
    errors: Floats
    noise: Floats


def score_folds(
    source: FoldedSource,
    frame: Frame,
    pending: Indexes,
    widths: Sequence[int],
    solver: CheckedSolver,
) -> Iterator[FoldErrors]:
    """Score the `pending` folds in `frame` where it suits them, and the rest in new frames."""
    owner = None
    while len(pending):
        unsound = []
        for batch in source.fold_factors(frame, pending):
            systems = Systems.of(batch.train)
            sound = systems.condition <= SOUND
            if owner is not None and batch.folds[-1] == owner:
                if not systems.condition[-1] <= HOPELESS:
                    raise NumericalError(TOO_UNEVEN)
                sound[-1] = True
            if not sound.all():
                unsound.append(batch.folds[~sound])
                systems = systems.only(sound)
                batch = FoldFactors(*(part[sound] for part in attrs.astuple(batch, recurse=False)))
            if len(batch.folds):
                yield _score_batch(batch, systems, frame, widths, solver)
        if not unsound:
            return
        # A frame made for one fold often suits others, such as those before it in a series.
        pending = np.concatenate(unsound)
        owner = int(pending[-1])
        frame = source.training_frame(frame.basis.degree, owner)


def _score_batch(
    batch: FoldFactors, systems: Systems, frame: Frame, widths: Sequence[int], solver: CheckedSolver
) -> FoldErrors:
    width, count = frame.width, len(batch.folds)
    basis, y = batch.test[:, :, :width], batch.test[:, :, None, width:]
    w = systems.solve(solver, widths)
    residuals = (basis @ w.reshape(count, width, -1)).reshape(count, -1, *w.shape[2:])
    residuals -= y
    errors = np.einsum("srdt,srdt->tds", residuals, residuals) / batch.sizes

    # Rounding in the training y reaches a held-out row magnified by vᵀ(VᵀV)⁻¹v = ‖vᵀR⁻¹‖².
    reach = basis @ (systems.inverse * ROUNDING)
    leverage = np.einsum("src,src->sc", reach, reach).cumsum(axis=1) / batch.sizes[:, None]
    peak = frame.extent.peak / frame.extent.unit
    # Where the largest y is held out, the factor gives a tighter bound on the training y.
    trained = systems.lengths[:, width:] + systems.lengths[:, :1] * np.abs(frame.centre)
    magnified = np.minimum(trained, peak).T ** 2 @ leverage[:, np.subtract(widths, 1)]
    noise = magnified + count * (ROUNDING * peak[:, None]) ** 2
    # NaN can only be infinity less infinity, from a prediction that overflows.
    return FoldErrors(batch.folds, np.fmin(errors, np.inf), noise)
