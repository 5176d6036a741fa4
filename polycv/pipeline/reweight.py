"""Fitting under weights that come from the fit: a noise model, or a robust loss."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import NO_ROWS, Floats, Indexes, dot
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.counts import Counts
from polycv.core.noise.loss import CUTOFFS, SETTLED, reweight, variance_factor, weights_of
from polycv.core.noise.residuals import estimate_noise, is_exact
from polycv.core.noise.weighting import NoiseModel
from polycv.core.scales import Scale
from polycv.models.candidates import Fitter
from polycv.models.info import DataInfo
from polycv.pipeline.options import FitOptions

Weights = TypeVar("Weights")
# The change in log(sigma) that a fit asks for, and a function that makes a share of that change.
Proposal: TypeAlias = tuple[Floats, Callable[[float], Weights]]

# The model of the noise and the fit are found in turn, at most this many times.
MAX_NOISE_ROUNDS = 6
# The weights have settled once no sigma changes by more than this share.
NOISE_SETTLED = 1e-3
# Weights by the fitted y are found to this share, which takes about five rounds.
WEIGHTS_SETTLED = 1e-8
# A curve that misses the data may take this many rounds.
MAX_WEIGHT_ROUNDS = 200
# A step this short no longer moves the weights, as when a fit's own rounding is all that is left.
MIN_WEIGHT_STEP = 1e-4
# A fitted y counts as at least this share of the least observed one, lest it get all the weight.
LEAST_FITTED_SHARE = 0.5
# The ratio under "auto" is itself uncertain, so only this share of the degrees of freedom counts.
NOISE_DOF_SHARE = 0.35
# A scale from the median residual is as uncertain as one from this share of the squares.
MEDIAN_DOF_SHARE = 0.45


@attrs.frozen(eq=False)
class Treated:
    """A `fit` to `data`, whose sigma has the weights of the noise but not those of the loss.

    `outliers` are positions in it, and `outlier_weights` are what the bisquare gives those rows.
    A fit by their likelihood keeps its `counts`.
    """

    fit: LeastSquares
    data: Dataset
    info: DataInfo
    allowance: Allowance = attrs.field(default=Allowance())
    outliers: Indexes = NO_ROWS
    outlier_weights: Floats | float = 1.0
    counts: Counts | None = None

    @property
    def inliers(self) -> Dataset:
        """The rows that were not set aside."""
        data, far = self.data, self.outliers
        return data.take(np.delete(np.arange(len(data)), far)) if len(far) else data


@np.errstate(all="ignore")
def treat(fitter: Fitter, data: Dataset, info: DataInfo, options: FitOptions) -> Treated:
    """Fit prepared `data`."""
    width = 0 if info.loss == "squared" else len(data) - fitter.fit(data).dof
    if options.weighs_by_y:
        data = _weighted_by_fit(fitter, data, info, width)
    treated = minimise_loss(fitter, data, info, width)
    if options.weighting != "auto":
        return treated

    def under(noise: NoiseModel | None, y: Floats) -> Treated:
        weighted = Dataset(data.x, data.y, noise.sigma(data.x, y) if noise else None)
        return minimise_loss(fitter, weighted, attrs.evolve(info, noise=noise), width)

    # An unweighted fit can be far off where y is small, so at first y stands in for it.
    y, sigma = info.y_scale.back(data.y[0]), np.ones(len(data))
    if len(treated.outliers) and y.any():
        # Rows may have been set aside only because the noise grows, and they are its evidence.
        growing = under(NoiseModel("auto", 1 / np.abs(y[y != 0]).min()), y)
        if len(growing.outliers) < len(treated.outliers):
            treated, sigma = growing, np.full(len(data), np.inf)
    for _ in range(MAX_NOISE_ROUNDS):
        noise = estimate_noise(treated.fit, treated.inliers, np.delete(y, treated.outliers))
        before, sigma = sigma, noise.sigma(data.x, y) if noise else np.ones(len(data))
        if np.abs(sigma / before - 1).max() < NOISE_SETTLED:
            break
        treated = under(noise, y)
        y = info.y_scale.back(treated.fit(data.x))
    if treated.info.noise is None:
        return treated
    dof = max(NOISE_DOF_SHARE * treated.fit.dof, 1.0)
    return attrs.evolve(treated, allowance=attrs.evolve(treated.allowance, dof=dof))


def settle_weights(weights: Weights, propose: Callable[[Weights], Proposal[Weights]]) -> Weights:
    """Return the weights whose own fit asks for no change. `propose` fits under given weights.

    Whole steps can swing to and fro for ever, so each is damped.
    """
    before: Floats | None = None
    step = 1.0
    for _ in range(MAX_WEIGHT_ROUNDS):
        change, move = propose(weights)
        if np.abs(change).max() < WEIGHTS_SETTLED:
            break
        if before is not None:
            step = _damped_step(step, before, change)
        if step < MIN_WEIGHT_STEP:
            break
        weights = move(step)
        before = change
    return weights


def _damped_step(step: float, before: Floats, change: Floats) -> float:
    """Return the next step, at most 1, where `step` along `before` left `change` to be made.

    This is Aitken's relaxation: the step that would have left the least, were the change linear.
    """
    removed = before - change
    progress = dot(before, removed)
    best = step * progress / dot(removed, removed) if progress > 0 else 2 * step
    return min(float(best), 1.0)


def sigma_by_fit(data: Dataset, info: DataInfo) -> Callable[[Floats, Floats], Floats]:
    """Return sigma as a function of x and a fit's values there. `data` must hold the least y."""
    assert info.noise is not None
    noise = info.noise
    least = LEAST_FITTED_SHARE * info.y_scale.back(data.y).min()
    return partial(_floored_sigma, noise, info.y_scale, least)


def _floored_sigma(
    noise: NoiseModel, y_scale: Scale, least: float, x: Floats, fitted: Floats
) -> Floats:
    return noise.sigma(x, np.fmax(y_scale.back(fitted), least))


def _weighted_by_fit(fitter: Fitter, data: Dataset, info: DataInfo, width: int) -> Dataset:
    """Return `data` with sigma from the fitted y, since the observed y favours low readings."""
    sigma_of = sigma_by_fit(data, info)

    def propose(present: Dataset) -> Proposal[Dataset]:
        weighted = present
        if info.loss != "squared":
            weighted = reweight(fitter.values, present, info.loss, width, SETTLED)[0]
        sigma = sigma_of(data.x, data.y[0]) if present is data else present.sigma
        assert sigma is not None
        change = np.log(sigma_of(data.x, fitter.values(weighted)) / sigma)
        return change, lambda step: Dataset(data.x, data.y, sigma * np.exp(step * change))

    return settle_weights(data, propose)


def minimise_loss(
    fitter: Fitter, data: Dataset, info: DataInfo, width: int, settled: float = SETTLED
) -> Treated:
    """Fit `width` coefficients under fixed weights. A robust scale replaces the residuals' own."""
    if info.loss == "squared":
        return Treated(fitter.fit(data), data, info)
    weighted, residuals, scale = reweight(fitter.values, data, info.loss, width, settled)
    fit: Any = fitter.fit(weighted)
    fit = attrs.evolve(fit, residual_norm=scale * math.sqrt(fit.dof))
    is_rounding = is_exact(fit, weighted.extent.peak.item() / weighted.extent.least_sigma)
    inflation = 1.0 if is_rounding else variance_factor(residuals / scale, info.loss, fit.dof)
    allowance = Allowance(inflation=inflation, dof=max(MEDIAN_DOF_SHARE * fit.dof, 1.0))
    far = np.flatnonzero(np.abs(residuals / scale) > CUTOFFS["bisquare"])
    return Treated(fit, data, info, allowance, far, weights_of(residuals[far] / scale, "bisquare"))
