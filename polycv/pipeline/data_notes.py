"""Notes on the data itself: outlying rows, uneven noise, and a better scale for x."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from polycv.core.arrays import ROUNDING, Flags, Indexes, thinned
from polycv.core.crossval.choice import Choice
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels
from polycv.core.folds.ordered import Ordered
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.loss import ROUGH_FIT, Reweighted, reweight
from polycv.core.noise.outliers import count_far_levels, far_in_y, may_have_outliers
from polycv.core.noise.shape import better_scales
from polycv.core.noise.spread import noise_ratios
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates, Fitter
from polycv.models.note import Note
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.report import name_rows

# The robust fit that confirms outliers looks at this many rows at most.
MAX_ROBUST_ROWS = 2000
# So few rows that differ from all the others are outliers, however coarse y is.
FEW_OUTLIERS = 1
# On long data so is this share of them.
FEW_OUTLIERS_SHARE = 0.002
# Otherwise an outlier is further from the trend than this many of y's smallest steps.
MAX_ORDINARY_STEPS = 4.5
# A larger ratio of noise than this comes from points that fit exactly, and its size means little.
MAX_STATED_RATIO = 1e4


def data_notes(
    choice: Choice, candidates: Candidates[Any], labels: Sequence[int], rows: RowMap
) -> Iterator[tuple[int, Note]]:
    """Yield the curves whose data calls for a note, each with its note.

    The curves have equal numbers of rows, and `labels` are their winners among the `candidates`.
    """
    levels, ordered = choice.sample.levels, choice.sample.ordered
    assert ordered is not None
    fitted = choice.fitted(levels.x)
    level_residuals = residuals = levels.residuals(fitted)
    if levels.has_replicates:
        fitted = choice.fitted(ordered.data.x)
        residuals = (ordered.data.y - fitted) / levels.unit[:, None] * np.sqrt(ordered.data.weights)

    along_y, along_x = noise_ratios(residuals, fitted)
    # Without an order of x, no residuals are neighbours.
    in_order = level_residuals if levels.has_order else level_residuals[:, :0]
    suspect = may_have_outliers(residuals, in_order, choice.widths, choice.dependence.correlation)
    is_polynomial = isinstance(candidates, PolynomialCandidates)
    scales = better_scales(levels, choice.widths) if is_polynomial else None
    is_positive = np.broadcast_to(levels.x[..., 0] > 0 if levels.has_order else False, len(labels))
    for curve in np.flatnonzero(~choice.is_exact).tolist():
        remarks, order = [], ordered.order[curve if len(ordered.order) > 1 else 0]
        if suspect[curve]:
            fitters = map(candidates.fitter, candidates.simpler(labels[curve]))
            outliers, ratios = _confirm_outliers(ordered.data.only(np.array([curve])), fitters)
            if outliers.any():
                along_y[curve], along_x[curve] = ratios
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
        with_x = along_x[curve] if levels.has_order else 1.0
        if message := _describe_noise(along_y[curve], with_x, is_positive[curve]):
            yield curve, Note("uneven-noise", message)
        if scales and (scale := scales[curve]):
            yield curve, Note("scale", _describe_scale(scale))


def rough_robust_fit(fitter: Fitter, data: Dataset) -> Reweighted[LeastSquares]:
    """Fit by the bisquare, well enough to tell outliers."""
    width = len(data) - fitter.fit(data).dof
    robust = reweight(lambda rows: (None, fitter.values(rows)), data, "bisquare", width, ROUGH_FIT)
    return Reweighted(fitter.fit(robust.data), robust.data, robust.residuals, robust.scale)


def _confirm_outliers(
    data: Dataset, fitters: Iterable[Fitter]
) -> tuple[Flags, tuple[float, float]]:
    """Mark the rows far from a robust fit. Also return the ratios of noise among the others."""
    sample = data.take(np.arange(len(data))[thinned(len(data), MAX_ROBUST_ROWS)])
    fits = []
    for fitter in fitters:
        with suppress(InputError, NumericalError):
            fits.append(rough_robust_fit(fitter, sample))
    if not fits:
        return np.zeros(len(data), dtype=bool), (1.0, 1.0)
    robust = min(fits, key=lambda fit: fit.scale / (fit.fitted.dof + 1) ** 2)
    fitted = robust.fitted(data.x) / data.extent.unit
    residuals = (data.y[0] / data.extent.unit - fitted) * np.sqrt(data.weights)
    outliers = far_in_y(residuals, fitted, len(sample) - robust.fitted.dof)
    outliers &= np.abs(residuals) > ROUNDING
    if np.count_nonzero(outliers) > max(FEW_OUTLIERS, FEW_OUTLIERS_SHARE * len(data)):
        # Where most of y is tied, as counts and rounded readings are, a step or two is not far.
        step = np.diff(np.unique(sample.y)).min(initial=np.inf)
        outliers &= np.abs(data.y[0] - fitted * data.extent.unit) > MAX_ORDINARY_STEPS * step
    along_y, along_x = noise_ratios(residuals[None, ~outliers], fitted[None, ~outliers])
    return outliers, (along_y.item(), along_x.item())


def _far_in_x(levels: Levels, ordered: Ordered, order: Indexes, curve: int) -> Indexes:
    x, starts = levels.x, ordered.starts
    if levels.is_padded:
        x, starts = x[curve], starts[curve]
    low, high = count_far_levels(x[::-1]), count_far_levels(x)
    return np.concatenate((order[: starts[low]], order[starts[-high] :] if high else order[:0]))


def _describe_noise(along_y: float, along_x: float, x_is_positive: bool) -> str | None:
    if along_y > 1:
        size, where, remedy = along_y, "y is large as where it is small", 'weighting="auto"'
    elif along_x > 1:
        size, where = along_x, "x is high as where it is low"
        remedy = 'sigma or weighting="1/x"' if x_is_positive else "sigma"
    elif along_x < 1:
        size, where, remedy = 1 / along_x, "x is low as where it is high", "sigma"
    else:
        return None
    times = f"about {size:.0f}" if size < MAX_STATED_RATIO else "very many"
    return (
        f"The noise is {times} times as large where {where}, so the quiet points count too little "
        f"and their intervals are too wide. Fit with {remedy}."
    )


def _describe_scale(scale: str) -> str:
    name = "logarithm" if scale == "log" else "square root"
    return f'A polynomial in the {name} of x fits far better. Use x_scale="{scale}", or "auto".'
