"""A fit whose weights come from the fit itself: a model of the noise, and a robust loss."""

import math
from typing import Any, Generic, Protocol, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, thinned
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.loss import CUTOFFS, reweight, variance_factor
from polycv.core.noise.weighting import MAX_MEASURED_ROWS, NoiseModel, noise_ratio
from polycv.core.record import NO_ROWS
from polycv.models.info import DataInfo
from polycv.pipeline.options import FitOptions

Fit_co = TypeVar("Fit_co", bound=LeastSquares, covariant=True)

# The model of the noise and the fit are found in turn, at most this many times.
MAX_NOISE_ROUNDS = 6
# The weights have settled once no sigma changes by more than this share.
NOISE_SETTLED = 1e-3
# The ratio under "auto" is itself uncertain, so only this share of the degrees of freedom counts.
NOISE_DOF_SHARE = 0.35
# A scale from the median residual is as uncertain as one from this share of the squares.
MEDIAN_DOF_SHARE = 0.45


class Fitter(Protocol[Fit_co]):
    """Fits one model to the same rows under any weights."""

    def fit(self, data: Dataset) -> Fit_co:
        """Return the fit, with all its digits and its uncertainty."""

    def values(self, data: Dataset) -> Floats:
        """Return only the fit's values at the rows, as quickly as may be."""


@attrs.frozen(eq=False)
class Treated(Generic[Fit_co]):
    """A `fit` to `data`, whose sigma has all the weights. `outliers` are positions in it."""

    fit: Fit_co
    data: Dataset
    info: DataInfo
    allowance: Allowance = attrs.field(factory=Allowance)
    outliers: Indexes = NO_ROWS

    @property
    def spread(self) -> float:
        """The size of a typical residual, which compares across models of the noise."""
        info, x = self.info, self.data.x
        sigma = (
            info.noise.sigma(info.x_scale.back(x), info.y_scale.back(self.fit(x)))
            if info.noise
            else 1
        )
        return self.fit.residual_norm * math.exp(np.mean(np.log(sigma)))


@np.errstate(all="ignore")
def treat(
    fitter: Fitter[Fit_co], data: Dataset, info: DataInfo, options: FitOptions
) -> Treated[Fit_co]:
    """Fit prepared `data`."""
    treated = _minimise_loss(fitter, data, info)
    if options.weighting != "auto":
        return treated

    def under(ratio: float, y: Floats) -> Treated[Fit_co]:
        noise = NoiseModel("auto", ratio) if ratio else None
        weighted = Dataset(data.x, data.y, noise.sigma(data.x, y) if noise else None)
        return _minimise_loss(fitter, weighted, attrs.evolve(info, noise=noise))

    # An unweighted fit can be far off where y is small, so at first y stands in for it.
    y, sigma = info.y_scale.back(data.y[0]), np.ones(len(data))
    if len(treated.outliers) and y.any():
        # Rows may have been set aside only because the noise grows, and they are its evidence.
        growing = under(1 / np.abs(y[y != 0]).min(), y)
        if len(growing.outliers) < len(treated.outliers):
            treated, sigma = growing, np.full(len(data), np.inf)
    for _ in range(MAX_NOISE_ROUNDS):
        ratio = _measure_noise(treated, y)
        before, sigma = sigma, NoiseModel("auto", ratio).sigma(data.x, y)
        if np.abs(sigma / before - 1).max() < NOISE_SETTLED:
            break
        treated = under(ratio, y)
        y = info.y_scale.back(treated.fit(data.x))
    if treated.info.noise is None:
        return treated
    dof = max(NOISE_DOF_SHARE * treated.fit.dof, 1.0)
    return attrs.evolve(treated, allowance=attrs.evolve(treated.allowance, dof=dof))


def _measure_noise(treated: Treated[LeastSquares], y: Floats) -> float:
    data = treated.data
    rows = np.delete(np.arange(len(data)), treated.outliers)
    # A reading of exactly zero was rounded or cut off there, and would pass for one without noise.
    rows = rows[data.y[0, rows] != 0]
    if not len(rows := rows[thinned(len(rows), MAX_MEASURED_ROWS)]):
        return 0.0
    fitted, gradient = treated.fit.linearise(data.x[..., rows])
    return noise_ratio(treated.fit.root.T @ gradient, data.y[0, rows] - fitted, y[rows])


def _minimise_loss(fitter: Fitter[Fit_co], data: Dataset, info: DataInfo) -> Treated[Fit_co]:
    if info.loss == "squared":
        return Treated(fitter.fit(data), data, info)
    robust = reweight(lambda weighted: (None, fitter.values(weighted)), data, info.loss)
    fit: Any = fitter.fit(robust.data)
    scaled = robust.residuals / robust.scale
    # The robust scale takes the place of the residuals' own.
    fit = attrs.evolve(fit, residual_norm=robust.scale * math.sqrt(fit.dof))
    dof = max(MEDIAN_DOF_SHARE * fit.dof, 1.0)
    allowance = Allowance(inflation=variance_factor(scaled, info.loss, fit.dof), dof=dof)
    outliers = np.flatnonzero(np.abs(scaled) > CUTOFFS["bisquare"])
    return Treated(fit, robust.data, info, allowance, outliers)
