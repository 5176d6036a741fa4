"""Held-out errors of every degree on every fold, from the folds' factors."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, Indexes
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.design import TOO_UNEVEN, Design, FoldedSource, FoldFactors, TooFewDistinctX
from polycv.core.lstsq.factors import reduce
from polycv.core.lstsq.fit import FullFactor
from polycv.core.lstsq.padded import padded_factors
from polycv.core.lstsq.rows import FoldedRows, Rows
from polycv.core.lstsq.solver import MAX_CONDITION, MAX_SHARED_CONDITION, CheckedSolver, FactorStack
from polycv.errors import NumericalError

# Rounding can matter to a score only if a training set's residual norm is below this share of |y|.
NEARLY_EXACT = 1e-9


@attrs.frozen(eq=False)
class FoldErrors:
    """Mean squared errors of some folds, in the design's unit, shaped (curves, degrees, folds).

    `rounding_floor`, shaped (curves, degrees), is what rounding alone could give, summed over the
    folds. `full` is the factor of all the rows and `solved` a single curve's coefficients at each
    degree, if they came for free.
    """

    folds: Indexes | slice
    errors: Floats
    rounding_floor: Floats
    full: FullFactor | None = None
    solved: Floats | None = None


def score_by_factors(
    source: FoldedSource,
    shared: Design,
    folds: Indexes,
    degrees: Sequence[int],
    solver: CheckedSolver,
) -> Iterator[FoldErrors]:
    """Score `folds` from their factors. A degree is infinite on a fold that loses a term of it."""
    has_full = False
    for design, batch, stack in conditioned_folds(source, shared, folds):
        determined = [degree for degree in degrees if degree <= design.basis.degree]
        if not determined:
            raise TooFewDistinctX(-1, int(batch.folds[0]))
        widths = design.widths(determined)
        errors, floor = held_out_errors(batch, stack, stack.solve(solver, widths), design, widths)
        if lost := len(degrees) - len(determined):
            errors = np.pad(errors, ((0, 0), (0, lost), (0, 0)), constant_values=np.inf)
            floor = np.pad(floor, ((0, 0), (0, lost)))
        full = None
        if source.complete and design is shared and not has_full:
            rows = np.concatenate((batch.train[:1], batch.test[:1]), axis=1)
            full, has_full = FullFactor.of(design, reduce(rows, design.width)), True
        yield FoldErrors(batch.folds, errors, floor, full)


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


def held_out_errors(
    batch: FoldFactors, stack: FactorStack, solved: Floats, design: Design, widths: Sequence[int]
) -> tuple[Floats, Floats]:
    """Return mean squared errors, and their rounding floors summed over the folds.

    They are (curves, widths, folds) and (curves, widths). `stack` has the training factors and
    `solved` their solutions, or for many curves those of the `identity`.
    Any beyond the folds are ignored.
    """
    count, width, k = len(batch.test), design.width, len(batch.folds)
    test, sizes = batch.test.mT, batch.sizes[:, None, None]
    predicted = solved[:count].reshape(count, -1, width) @ test[:, :width]
    residuals = predicted.reshape(count, len(widths), -1, test.shape[2])
    if residuals.shape[2] == test.shape[1] - width:
        residuals -= test[:, None, width:]
        squares = np.vecdot(residuals, residuals)
    else:
        # Fold by fold, so that the residuals of all the curves stay in the cache.
        squares = np.empty((count, len(widths), test.shape[1] - width))
        for fold, maps in enumerate(residuals.mT):
            own = maps @ stack.factors[fold, :width, width:]
            own -= np.ascontiguousarray(batch.test[fold, :, width:])
            np.einsum("drc,drc->dc", own, own, out=squares[fold])
    # NaN can only be infinity less infinity, from a prediction that overflows.
    errors = np.fmin(squares / sizes, np.inf)

    def by_curve(values: Floats) -> Floats:
        by_fold = values.reshape(k, count // k, len(widths), -1)
        return by_fold.transpose(1, 3, 2, 0).reshape(-1, len(widths), k)

    peak = design.extent.peak / design.extent.unit
    floor = (k * ROUNDING**2 * peak * peak)[:, None].repeat(len(widths), axis=1)
    if np.count_nonzero(np.abs(stack.factors[:count, width, width:]) < NEARLY_EXACT):
        # Rounding in the training y reaches a held-out row v magnified by its leverage, ‖vᵀR⁻¹‖².
        reach = (stack.inverse[:count].mT * ROUNDING) @ test[:, :width]
        leverage = np.vecdot(reach, reach).cumsum(axis=1)[:, np.subtract(widths, 1), None]
        # Where the largest y is held out, the factor gives a tighter bound on the training y.
        lengths = stack.lengths[:count].reshape(k, count // k, -1)
        centre = np.abs(design.centre).reshape(count // k, -1)
        trained = (lengths[..., width:] + lengths[..., :1] * centre).reshape(k, -1)
        largest = np.minimum(trained, peak).reshape(count, 1, -1)
        floor += by_curve(leverage * (np.square(largest) / sizes)).sum(axis=2)
    return by_curve(errors), floor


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
        are_many = len(rows.data.y) // len(folds) > design.width
        solved = stack.solve(solver, widths, stack.identity if are_many else None)
    else:
        curves = len(rows.data.y) // len(folds)
        solved = np.zeros((len(is_suited), len(widths), curves, design.width))
        stack.inverse[~is_suited] = stack.lengths[~is_suited] = 0.0
        if is_suited.any():
            solved[is_suited] = stack.only(is_suited).solve(solver, widths)
    errors, floor = held_out_errors(batch, stack, solved, design, widths)
    if not all_suited:
        # A fold that needs a basis of its own is scored again, from the streaming source.
        for entry, unsuited in enumerate(~is_suited.reshape(-1, len(folds))[:-1].T):
            own = slice(entry, entry + 1) if len(folds) > 1 else slice(None)
            if len(redone := np.flatnonzero(unsuited)):
                for found in _streamed(rows, folds, entry, redone, design, degrees, solver):
                    errors[own, :, found.folds] = found.errors
                    floor[own] += found.rounding_floor
        if not is_suited[whole].all():
            return FoldErrors(slice(None), errors, floor)
    # A batch is kept for long, so it gets a copy that lets go of the folds' factors.
    is_single = len(errors) == 1
    full = FullFactor(design, stack.only(whole if is_single else np.arange(-len(folds), 0)))
    return FoldErrors(slice(None), errors, floor, full, solved[-1] if is_single else None)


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
    source = FoldedRows(data, rows.terms, folds[entry])
    try:
        yield from score_by_factors(source, design, redone, degrees, solver)
    except TooFewDistinctX:
        if rows.data.is_padded:  # one curve's shortage must not lower the degrees of the others
            raise NumericalError(TOO_UNEVEN) from None
        raise
