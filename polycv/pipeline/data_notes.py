"""Notes on the data itself: rows that are far from the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Flags, Floats, Indexes, thinned
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, Ordered
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.loss import ROUGH_FIT, Reweighted, reweight
from polycv.core.noise.outliers import far_in_x, far_in_y, may_have_outliers
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates, Fitter
from polycv.models.info import Note
from polycv.models.report import name_rows

# The robust fit that confirms outliers looks at this many rows at most.
MAX_ROBUST_ROWS = 2000
# So few rows that differ from all the others are outliers, however coarse y is.
FEW_OUTLIERS = 1
# On long data so is this share of them.
FEW_OUTLIERS_SHARE = 0.002
# Otherwise an outlier is further from the trend than this many of y's smallest steps.
MAX_ORDINARY_STEPS = 4.5


@attrs.frozen(eq=False)
class FittedCurves:
    """Curves with equal numbers of rows, and their fits, which have `widths` coefficients."""

    ordered: Ordered
    levels: Levels
    fitted: Callable[[Floats], Floats]
    widths: Indexes

    @cached_property
    def values(self) -> Floats:
        """The fitted values, as an array (curves, rows) in order of x."""
        return np.atleast_2d(self.fitted(self.ordered.data.x))

    @cached_property
    def residuals(self) -> Floats:
        """The weighted residuals of those rows, in each curve's unit."""
        data = self.ordered.data
        return (data.y - self.values) / self.levels.unit[:, None] * np.sqrt(data.weights)


def outlier_notes(
    curves: FittedCurves, candidates: Candidates[Any], labels: Sequence[int], rows: RowMap
) -> Iterator[tuple[int, Note]]:
    """Yield the curves that have outlying rows. `labels` say which candidates were fitted."""
    levels, residuals = curves.levels, curves.residuals
    by_level = levels.residuals(curves.fitted(levels.x)) if levels.has_replicates else residuals
    is_suspect = may_have_outliers(levels, residuals, by_level, curves.widths)
    is_remote = far_in_x(levels)
    for curve in np.flatnonzero(is_suspect | is_remote.any(axis=1)).tolist():
        remarks, own = [], curves.ordered.only(np.array([curve]))
        if is_suspect[curve]:
            fitters = map(candidates.fitter, candidates.simpler(labels[curve]))
            if len(far := own.order[0, _confirm_outliers(own.data, fitters)]):
                remarks.append(
                    f"y is far from the trend at {name_rows(rows.numbers(far))}. Check it there, "
                    'or use loss="bisquare", which sets outliers aside.'
                )
        sizes = np.diff(own.starts, append=len(own.data))
        if len(far := own.order[0, is_remote[curve].repeat(sizes)]):
            remarks.append(
                f"x is far from all the rest at {name_rows(rows.numbers(far))}, so the "
                "curve out there rests on little. Check it, measure in between, or leave it out."
            )
        if remarks:
            yield curve, Note("outliers", " ".join(remarks))


def rough_robust_fit(fitter: Fitter, data: Dataset) -> Reweighted[LeastSquares]:
    """Fit by the bisquare, well enough to tell outliers."""
    width = len(data) - fitter.fit(data).dof
    robust = reweight(lambda rows: (None, fitter.values(rows)), data, "bisquare", width, ROUGH_FIT)
    return Reweighted(fitter.fit(robust.data), robust.data, robust.residuals, robust.scale)


def _confirm_outliers(data: Dataset, fitters: Iterable[Fitter]) -> Flags:
    """Mark the rows far from a robust fit."""
    sample = data.take(np.arange(len(data))[thinned(len(data), MAX_ROBUST_ROWS)])
    fits = []
    for fitter in fitters:
        with suppress(InputError, NumericalError):
            fits.append(rough_robust_fit(fitter, sample))
    if not fits:
        return np.zeros(len(data), dtype=bool)
    robust = min(fits, key=lambda fit: fit.scale / (fit.fitted.dof + 1))
    fitted = robust.fitted(data.x) / data.extent.unit
    residuals = (data.y[0] / data.extent.unit - fitted) * np.sqrt(data.weights)
    outliers = far_in_y(residuals, fitted, len(sample) - robust.fitted.dof)
    outliers &= np.abs(residuals) > ROUNDING
    values = np.unique(sample.y)
    are_many = outliers.sum() > max(FEW_OUTLIERS, FEW_OUTLIERS_SHARE * len(data))
    if are_many and 2 * len(values) <= len(sample):
        # Where most of y is tied, as counts and rounded readings are, a step or two is not far.
        step = np.diff(values).min(initial=np.inf)
        outliers &= np.abs(data.y[0] - fitted * data.extent.unit) > MAX_ORDINARY_STEPS * step
    return outliers
