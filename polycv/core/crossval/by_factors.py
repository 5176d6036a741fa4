"""Held-out errors of every degree on every fold, from the folds' factors."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, Indexes
from polycv.core.lstsq.design import TOO_UNEVEN, Design, TooFewDistinctX
from polycv.core.lstsq.fit import FullFactor
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import FoldedSource, FoldFactors
from polycv.core.lstsq.stack import MAX_CONDITION, MAX_SHARED_CONDITION, FactorStack
from polycv.errors import NumericalError


@attrs.frozen(eq=False)
class FoldErrors:
    """Mean squared errors of some folds, in the design's unit, shaped (curves, degrees, folds).

    `rounding_floor`, shaped (curves, degrees), is what rounding alone could give, summed over the
    folds. `leverage`, shaped (degrees, folds), is the mean of vᵀ(VᵀV)⁻¹v over the held-out rows v,
    where V are the training rows. `full` is the factor of all the rows, if it came for free.
    """

    folds: Indexes | slice
    errors: Floats
    rounding_floor: Floats
    leverage: Floats
    full: FullFactor | None


def score_by_factors(
    source: FoldedSource,
    shared: Design,
    folds: Indexes,
    degrees: Sequence[int],
    solver: CheckedSolver,
) -> Iterator[FoldErrors]:
    """Score `folds` from their factors. A degree is infinite on a fold that loses a term of it."""
    for design, batch, stack in conditioned_folds(source, shared, folds):
        determined = [degree for degree in degrees if degree <= design.basis.degree]
        if not determined:
            raise TooFewDistinctX(-1, int(batch.folds[0]))
        peak, widths = design.extent.peak / design.extent.unit, design.widths(determined)
        errors, floor, leverage = score_batch(batch, stack, peak, design.centre, widths, solver)
        floor = floor.sum(axis=2)
        if lost := len(degrees) - len(determined):
            errors = np.pad(errors, ((0, 0), (0, lost), (0, 0)), constant_values=np.inf)
            floor, leverage = (
                np.pad(floor, ((0, 0), (0, lost))),
                np.pad(leverage, ((0, lost), (0, 0))),
            )
        full = None
        if source.complete and design is shared:
            full = FullFactor(design, np.concatenate((batch.train[0], batch.test[0])))
        yield FoldErrors(batch.folds, errors, floor, leverage, full)


def conditioned_folds(
    source: FoldedSource, shared: Design, folds: Indexes
) -> Iterator[tuple[Design, FoldFactors, FactorStack]]:
    """Yield batches of `folds`, in the `shared` design where it suits them, or else in new ones."""
    design, owner = shared, None
    while len(folds):
        unsuited = []
        # A design that has lost terms is of use only to the fold that lost them.
        alone = design.basis.degree < shared.basis.degree
        if alone and len(folds) > 1:
            unsuited.append(folds[:-1])
        for batch in source.fold_factors(design, folds[-1:] if alone else folds):
            stack = FactorStack.of(batch.train)
            suited = stack.condition <= MAX_SHARED_CONDITION
            if owner is not None and batch.folds[-1] == owner:
                if not stack.condition[-1] <= MAX_CONDITION:
                    raise NumericalError(TOO_UNEVEN)
                suited[-1] = True
            if np.count_nonzero(suited) < len(suited):
                unsuited.append(batch.folds[~suited])
                batch, stack = batch.only(suited), stack.only(suited)
            if len(batch.folds):
                yield design, batch, stack
        if not unsuited:
            return
        # A design made for one fold often suits others, such as those before it in a series.
        folds = np.concatenate(unsuited)
        owner = int(folds[-1])
        design = _with_every_term(source.training_design(shared.basis.degree, owner), shared, owner)


def _with_every_term(design: Design, shared: Design, fold: int) -> Design:
    """Cut a `fold`'s design below the first degree at which it lacks a term of all the rows."""
    for degree in range(shared.basis.degree + 1):
        if design.basis.width(degree) < shared.basis.width(degree):
            if not degree:
                raise TooFewDistinctX(-1, fold)
            return design.up_to(degree - 1)
        if design.basis.width(degree) > shared.basis.width(degree):
            raise TooFewDistinctX(degree - 1, fold, is_inexact=True)
    return design


def score_batch(
    batch: FoldFactors,
    stack: FactorStack,
    peak: Floats,
    centre: Floats,
    widths: Sequence[int],
    solver: CheckedSolver,
) -> tuple[Floats, Floats, Floats]:
    """Return errors and rounding floors as (curves, widths, folds), and leverages without curves.

    `peak` and `centre` are those of y in the design's unit, for each curve or each fold.
    """
    count, width, _ = stack.inverse.shape
    basis, y = batch.test[:, :, :width], batch.test[:, :, None, width:]
    w = stack.solve(solver, widths)
    residuals = (basis @ w.reshape(count, width, -1)).reshape(count, -1, *w.shape[2:])
    residuals -= y
    errors = np.einsum("srdt,srdt->tds", residuals, residuals) / batch.sizes

    # Rounding in the training y reaches a held-out row magnified by vᵀ(VᵀV)⁻¹v = ‖vᵀR⁻¹‖².
    reach = (basis @ (stack.inverse * ROUNDING)).mT
    rounding = np.add.accumulate(np.vecdot(reach, reach).T / batch.sizes)[np.subtract(widths, 1)]
    # Where the largest y is held out, the factor gives a tighter bound on the training y.
    trained = stack.lengths[:, width:] + stack.lengths[:, :1] * np.abs(centre)
    magnified = rounding[:, :, None] * np.square(np.minimum(trained, peak))
    floor = (magnified + np.square(ROUNDING * peak)).transpose(2, 0, 1)
    # NaN can only be infinity less infinity, from a prediction that overflows.
    return np.fmin(errors, np.inf), floor, rounding / ROUNDING**2
