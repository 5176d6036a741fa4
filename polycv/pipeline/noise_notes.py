"""Notes on the noise: that it is uneven, dependent, or larger than the caller stated."""

from collections.abc import Iterator

import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.lstsq.uncertainty import Allowance
from polycv.core.noise.residuals import Residuals
from polycv.core.noise.spread import noise_ratios
from polycv.models.info import DataInfo
from polycv.models.note import Note
from polycv.pipeline.data_notes import FittedCurves

# A larger ratio of noise than this comes from points that fit exactly, and its size means little.
MAX_STATED_RATIO = 1e4
# A true sigma gets the note on chi-squared in this share of data sets.
CHI_SQUARED_P = 0.002
# On long data any excess is significant, so noise or errors must also be off by this factor.
MIN_UNDERSTATEMENT = 1.1


def described_notes(noise: Allowance, residuals: Residuals, info: DataInfo) -> Iterator[Note]:
    """Yield what the description of its `noise` says about a fit with textbook standard errors."""
    # No combination of the coefficients has its error widened by more than the largest stretch.
    stretch = 1.0 if noise.sandwich is None else np.linalg.norm(noise.sandwich, 2)
    times = stretch * noise.inflation**0.5
    effect = " Intervals allow for that, but the standard errors are the textbook ones"
    effect += f", and are up to {times:.1f} times too small." if times > MIN_UNDERSTATEMENT else "."
    if noise.inflation > MIN_UNDERSTATEMENT**2:
        alike = "Replicates" if noise.shared else "Neighbouring points"
        yield Note(
            "correlated-residuals",
            f"{alike} miss the curve in the same direction, so they share an error, or the curve "
            f"has the wrong shape. Look at the residuals with plot.{effect}",
        )
    elif noise.spread is not None:  # only now, since a wrong shape also looks like uneven noise
        y = info.y_scale.back(residuals.fitted)
        sigma, size = noise.spread.sigma(residuals.levels.x, y), np.abs(y)
        along_y, along_x = sigma[size.argmax()] / sigma[size.argmin()], sigma[-1] / sigma[0]
        is_of_y = noise.spread.power or along_y > 1 or not residuals.levels.has_order
        note = _uneven(along_y, "y", info) if is_of_y else _uneven(along_x, "x", info)
        yield Note(note.kind, note.message + effect)


def screened_notes(curves: FittedCurves, info: DataInfo) -> Iterator[tuple[int, Note]]:
    """Yield the chosen curves that would gain from weights, by one test for a whole batch."""
    if info.noise is not None or info.even:
        return
    along_y, along_x = noise_ratios(curves.residuals, curves.values)
    for curve in np.flatnonzero(~curves.is_exact).tolist():
        if along_y[curve] > 1:
            yield curve, _uneven(along_y[curve], "y", info)
        elif along_x[curve] != 1 and curves.levels.has_order:
            yield curve, _uneven(along_x[curve], "x", info)


def _uneven(ratio: float, variable: str, info: DataInfo) -> Note:
    """Return the note that the noise changes by `ratio` from low to high values of `variable`."""
    low, high = ("small", "large") if variable == "y" else ("low", "high")
    size, quiet, loud = (ratio, low, high) if ratio > 1 else (1 / ratio, high, low)
    times = f"about {size:.0f}" if size < MAX_STATED_RATIO else "very many"
    noise, remedy = "noise", 'weighting="auto"' if variable == "y" and ratio > 1 else "sigma"
    if info.weighted or info.noise is not None:
        noise, remedy = "weighted noise", "other weights"
    return Note(
        "uneven-noise",
        f"The {noise} is {times} times as large where {variable} is {loud} as where it is {quiet}, "
        f"so the quiet points count too little. For a closer curve, fit with {remedy}.",
    )


def chi_squared_notes(info: DataInfo, sse: Floats, dof: Indexes) -> Iterator[tuple[int, Note]]:
    """Yield the curves whose residuals are too large for an absolute sigma."""
    if not info.absolute_sigma:
        return
    from scipy.special import chdtrc  # slow to import, and not needed until now

    times = np.sqrt(sse / dof)
    is_excessive = (chdtrc(dof, sse) < CHI_SQUARED_P) & (times > MIN_UNDERSTATEMENT) & (dof > 0)
    for curve in np.flatnonzero(is_excessive).tolist():
        message = (
            f"Chi-squared is {sse[curve]:,.4g} on {dof[curve]:,} degrees of freedom, so the "
            f"residuals are {times[curve]:.3g} times as large as sigma says. Check sigma and the "
            "model, or leave out absolute_sigma, since the uncertainties are too small."
        )
        yield curve, Note("chi-squared", message)
