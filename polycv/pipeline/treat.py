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
from polycv.inputs.treatment import Treatment
from polycv.results.info import DataInfo

Fit_co = TypeVar("Fit_co", bound=LeastSquares, covariant=True)

# The model of the noise and the fit are found in turn, at most this many times.
MAX_NOISE_ROUNDS = 6
# They have settled once no sigma changes by more than this share.
NOISE_SETTLED = 1e-3
# The ratio in the model of the noise is itself uncertain, which costs this share of the freedom.
NOISE_DOF_SHARE = 0.35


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


@np.errstate(all="ignore")
def treat(
    fitter: Fitter[Fit_co], data: Dataset, info: DataInfo, treatment: Treatment
) -> Treated[Fit_co]:
    """Fit prepared `data`."""
    treated = _minimise_loss(fitter, data, info)
    if treatment.weighting != "auto":
        return treated
    # An unweighted fit can be far off where y is small, so at first y stands in for it.
    y, sigma = info.y_scale.back(data.y[0]), np.ones(len(data))
    for _ in range(MAX_NOISE_ROUNDS):
        noise = NoiseModel("auto", _measure_noise(treated, y))
        before, sigma = sigma, noise.sigma(data.x, y)
        if np.abs(sigma / before - 1).max() < NOISE_SETTLED:
            break
        weighted = Dataset(data.x, data.y, sigma if noise.ratio else None)
        treated = _minimise_loss(
            fitter, weighted, attrs.evolve(info, noise=noise if noise.ratio else None)
        )
        y = info.y_scale.back(treated.fit(data.x))
    if treated.info.noise is None:
        return treated
    dof = max(NOISE_DOF_SHARE * treated.fit.dof, 1.0)
    return attrs.evolve(treated, allowance=attrs.evolve(treated.allowance, dof=dof))


def _measure_noise(treated: Treated[LeastSquares], y: Floats) -> float:
    data = treated.data
    rows = np.delete(np.arange(len(data)), treated.outliers)
    rows = rows[thinned(len(rows), MAX_MEASURED_ROWS)]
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
    allowance = Allowance(inflation=variance_factor(scaled, info.loss, fit.dof))
    outliers = np.flatnonzero(np.abs(scaled) > CUTOFFS["bisquare"])
    return Treated(fit, robust.data, info, allowance, outliers)
