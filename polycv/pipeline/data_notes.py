"""Notes on the data itself: outlying rows, and a better scale for x."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Flags, Floats, Indexes, thinned
from polycv.core.crossval.choice import Choice
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, Ordered
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.dependence import Dependence
from polycv.core.noise.loss import ROUGH_FIT, Reweighted, reweight
from polycv.core.noise.outliers import count_far_levels, far_in_y, may_have_outliers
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
    is_exact: Flags
    dependence: Dependence

    @classmethod
    def of_choice(cls, choice: Choice) -> Self:
        """Return the winners of a choice that was made in memory."""
        ordered, levels = choice.sample.ordered, choice.sample.levels
        assert ordered is not None
        return cls(
            ordered, levels, choice.fitted, choice.widths, choice.is_exact, choice.dependence
        )

    @classmethod
    def of_fit(cls, fit: LeastSquares, data: Dataset) -> Self:
        """Return one curve, whose fit is not exact."""
        ordered, widths, is_exact = (
            Ordered.of(data),
            np.array([fit.count - fit.dof]),
            np.array([False]),
        )
        levels = ordered.levels()
        dependence = Dependence.of(levels, fit(levels.x), widths, is_exact)
        return cls(ordered, levels, lambda x: fit(x)[None], widths, is_exact, dependence)

    @cached_property
    def values(self) -> Floats:
        """The fitted values, as an array (curves, rows) in order of x."""
        return self.fitted(self.ordered.data.x)

    @cached_property
    def residuals(self) -> Floats:
        """The weighted residuals of those rows, in each curve's unit."""
        data = self.ordered.data
        return (data.y - self.values) / self.levels.unit[:, None] * np.sqrt(data.weights)


def outlier_notes(
    curves: FittedCurves, candidates: Candidates[Any], labels: Sequence[int], rows: RowMap
) -> Iterator[tuple[int, Note]]:
    """Yield the curves that have outlying rows. `labels` say which candidates were fitted."""
    levels, ordered, residuals = curves.levels, curves.ordered, curves.residuals
    by_level = levels.residuals(curves.fitted(levels.x)) if levels.has_replicates else residuals
    # Without an order of x, no residuals are neighbours.
    in_order = by_level if levels.has_order else by_level[:, :0]
    suspect = may_have_outliers(residuals, in_order, curves.widths, curves.dependence.correlation)
    for curve in np.flatnonzero(~curves.is_exact).tolist():
        remarks, order = [], ordered.order[curve if len(ordered.order) > 1 else 0]
        if suspect[curve]:
            fitters = map(candidates.fitter, candidates.simpler(labels[curve]))
            outliers = _confirm_outliers(ordered.data.only(np.array([curve])), fitters)
            if outliers.any():
                remarks.append(
                    f"y is far from the trend at {name_rows(rows.numbers(order[outliers]))}. Check "
                    'it there, or use loss="bisquare", which sets outliers aside.'
                )
        if levels.has_order and len(far := _far_in_x(levels, ordered, order, curve)):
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


def _far_in_x(levels: Levels, ordered: Ordered, order: Indexes, curve: int) -> Indexes:
    x, starts = levels.x, ordered.starts
    if levels.is_padded:
        x, starts = x[curve], starts[curve]
    low, high = count_far_levels(x[::-1]), count_far_levels(x)
    return np.concatenate((order[: starts[low]], order[starts[-high] :] if high else order[:0]))
