"""The one step that describes a fit's noise: even or not, and independent or not."""

import math
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import MAX_PRODUCT, ROUNDING, Floats, all_finite, blocks, dot, thinned
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, Ordered, pool
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.dependence import allow_for_dependence
from polycv.core.noise.weighting import MAX_NOISE_ROWS, NoiseModel, candidate_spreads
from polycv.core.scales import Scale

# Residuals below this share of y's variation are rounding, or the tolerance of a search.
NEARLY_EXACT = 1e-9
# A spread must raise the restricted log-likelihood by this, as it does in 2% of even data sets.
MIN_GAIN = 3.0
# Weights that the caller chose have the benefit of the doubt, up to this gain.
MIN_GAIN_OVER_WEIGHTS = 8.0
# A spread is itself an estimate, so only this share of the degrees of freedom counts.
SPREAD_DOF_SHARE = 0.5
# Under "auto", the ratio of the noise's two parts is sought on a logarithmic grid of this size.
RATIOS = 32
# The grid starts where `ratio·y` is this at the largest y.
LEAST_GROWTH = 0.3
# The grid ends where `ratio·y` is this at the smallest y.
MOST_GROWTH = 5.0
# The smallest y counts as at least this share of the largest, since a blank has none.
LEAST_SHARE_OF_Y = 1e-7
# The growing part must gain this much in deviance, as it does by chance in 5% of even data sets.
MIN_DEVIANCE_GAIN = 2.5
# Of the ratios within this much of the lowest deviance, the least is taken. Otherwise a lone blank,
# which the curve can pass through, would seem to have no noise.
DEVIANCE_TIE = 0.2


@attrs.frozen(eq=False)
class Residuals:
    """A fit's residuals, pooled at each x.

    The means of `levels` are residuals. `scatter`, if known, is each level's part of their
    `within`. `fitted` is the curve at each level. A weight of 1 is a sigma of `least_sigma`.
    """

    levels: Levels
    scatter: Floats | None
    fitted: Floats
    least_sigma: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fit: LeastSquares, data: Dataset) -> Self:
        """Pool the residuals of `data`, which is on the fit's scales."""
        ordered = Ordered.of(Dataset(data.x, data.y - fit(data.x), data.sigma))
        levels, rows = ordered.levels(), ordered.data
        squares = pool(rows.y[0] / levels.unit, rows.weights, ordered.starts)[2]
        scatter = np.add.reduceat(squares, ordered.starts)
        return cls(levels, scatter, fit(levels.x), rows.extent.least_sigma)

    @classmethod
    def of_levels(
        cls, fit: LeastSquares, levels: Levels, scatter: Floats | None, least: float
    ) -> Self:
        """Do the same for rows that have been pooled already."""
        fitted = fit(levels.x)
        return cls(attrs.evolve(levels, means=levels.means - fitted), scatter, fitted, least)

    def columns(self, fit: LeastSquares, some: slice) -> Floats:
        """Return the weighted gradient at `some` levels. Over all of them it is orthonormal."""
        gradient = fit.linearise(self.levels.x[..., some])[1]
        return (fit.root.T / self.least_sigma) @ gradient * np.sqrt(self.levels.weights[some])

    @property
    def misfit(self) -> Floats:
        """The weighted mean residual at each level, in the levels' unit."""
        misfit: Floats = self.levels.residuals(np.zeros(1))[0]
        return misfit


def is_exact(fit: LeastSquares, peak: float) -> bool:
    """Whether `fit` leaves no noise to describe. `peak` is the largest |y| over its sigma."""
    floor = NEARLY_EXACT * fit.total_norm + ROUNDING * math.sqrt(fit.count) * peak
    return not (fit.dof and floor < fit.residual_norm < math.inf)


@np.errstate(all="ignore")
def describe_noise(
    fit: LeastSquares, residuals: Residuals, y_scale: Scale, is_sigma_absolute: bool
) -> Allowance:
    """Return what intervals must allow for. It is empty if the noise is even and independent."""
    levels, width, y = residuals.levels, fit.count - fit.dof, y_scale.back(residuals.fitted)
    if is_exact(fit, np.abs(residuals.fitted * levels.weights**0.5).max() / residuals.least_sigma):
        return Allowance()
    even = allow_for_dependence(levels, residuals.misfit, width)
    if is_sigma_absolute or residuals.scatter is None:  # there is no spread to find, or no way to
        return even

    some = thinned(len(y), max(MAX_NOISE_ROWS, 4 * width))
    columns, misfit = residuals.columns(fit, some), residuals.misfit[some]
    sizes, scatter = levels.sizes[some].astype(float), residuals.scatter[some]
    if (dof := sizes.sum() - len(columns)) < 2 or not (all_finite(columns) and all_finite(y)):
        return even
    if scatter.any():
        # Replicates that agree exactly were rounded or cut off, and are not free of noise.
        own = scatter / (sizes - 1)
        scatter = np.maximum(scatter, own[scatter > 0].min() * (sizes - 1))

    spreads = candidate_spreads(levels.x, y)
    sigmas = np.array([spread.sigma(levels.x[..., some], y[some]) for spread in spreads])
    basis = np.linalg.qr(columns.T)[0].T
    deviances = _restricted_deviances(basis, misfit, sigmas, sizes, scatter)
    best = int(deviances.argmin())
    is_weighted = (levels.weights != levels.sizes).any()
    needed = MIN_GAIN_OVER_WEIGHTS if is_weighted else MIN_GAIN
    if not (gain := (deviances[0] - deviances[best]) / 2) > needed:
        return even

    # The residuals of a weighted refit, since the loud points have pulled the curve off the quiet.
    sigma = sigmas[best]
    weighted = np.linalg.qr((basis / sigma).T)[0]
    misfit, scatter = misfit / sigma, scatter / sigma**2
    misfit -= weighted @ (misfit @ weighted)
    found = even
    if len(misfit) == len(y):
        refitted = attrs.evolve(levels, within=scatter.sum(keepdims=True))
        found = allow_for_dependence(refitted, misfit, width)
    variance = (dot(misfit, misfit) + scatter.sum()) / dof
    # Heavy tails and dependent errors make a likelihood overstate its evidence by these factors.
    dispersion = np.sum(((misfit**2 + scatter) / variance - sizes) ** 2) / (2 * sizes.sum())
    if gain < needed * max(dispersion, found.inflation):
        return even
    sd = math.sqrt(variance) * levels.unit.item() / residuals.least_sigma
    spread = attrs.evolve(spreads[best], size=sd * math.sqrt(fit.dof) / fit.residual_norm)
    return attrs.evolve(
        found,
        dof=min(max(SPREAD_DOF_SHARE * fit.dof, 1.0), found.dof or math.inf),
        spread=spread,
        sandwich=_sandwich(fit, residuals, spread.sigma(levels.x, y)),
    )


def _sandwich(fit: LeastSquares, residuals: Residuals, sigma: Floats) -> Floats:
    """Return `S`, where `S @ S.T` is `G diag(sigma²) G.T` for the orthonormal gradient `G`."""
    bread, meat = np.zeros((2, fit.root.shape[1], fit.root.shape[1]))
    for block in blocks(len(sigma)):
        columns = residuals.columns(fit, block)
        bread += columns @ columns.T
        meat += (columns * sigma[block] ** 2) @ columns.T
    # `bread` is the identity, unless the levels are a sample or leave out outliers.
    return np.linalg.pinv(_square_root(bread)) @ _square_root(meat)


def _square_root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(values.clip(min=0.0)) @ vectors.T, dtype=np.float64)


@np.errstate(all="ignore")
def estimate_noise(fit: LeastSquares, data: Dataset, y: Floats) -> NoiseModel | None:
    """Return the likeliest model "auto" of noise that grows with `y`, or None for even noise."""
    # A reading of exactly zero was rounded or cut off there, and would pass for one without noise.
    rows = np.flatnonzero(data.y[0])
    rows = rows[thinned(len(rows), MAX_NOISE_ROWS)]
    fitted, gradient = fit.linearise(data.x[..., rows])
    gradient, residuals, size = fit.root.T @ gradient, data.y[0, rows] - fitted, np.abs(y[rows])
    if len(rows) - len(gradient) < 2 or not (size.any() and residuals.any() and all_finite(y)):
        return None
    least = max(size.min(), LEAST_SHARE_OF_Y * size.max())
    ratios = np.append(0.0, np.geomspace(LEAST_GROWTH / size.max(), MOST_GROWTH / least, RATIOS))
    sigma = np.hypot(1.0, ratios[:, None] * size)
    basis, sizes = np.linalg.qr(gradient.T)[0].T, np.ones(len(rows))
    residuals = residuals / np.abs(residuals).max()
    deviance = _restricted_deviances(basis, residuals, sigma, sizes, np.zeros(len(rows)))
    best = int(np.argmax(deviance <= deviance.min() + DEVIANCE_TIE))
    if not deviance[0] - deviance.min() > MIN_DEVIANCE_GAIN:
        return None
    free = 1 - np.sum(np.linalg.qr((basis / sigma[best]).T)[0] ** 2, axis=1)  # 1 - leverage
    a = sigma[best] ** -2
    information = np.array([a * a, a * (1 - a), (1 - a) ** 2]) @ free
    return NoiseModel("auto", ratios.item(best), information.tolist())


def _restricted_deviances(
    gradient: Floats, residuals: Floats, sigmas: Floats, sizes: Floats, scatter: Floats
) -> Floats:
    """Return -2 times the restricted log-likelihood under each row of `sigmas`, less a constant.

    Each residual is the weighted mean of `sizes` rows, whose squares about it sum to `scatter`.
    """
    columns, deviances, width = np.vstack((gradient, residuals)).T, [], len(gradient)
    for block in blocks(len(sigmas), math.ceil(MAX_PRODUCT / columns.size)):
        sigma = sigmas[block]
        factors = np.asarray(np.linalg.qr(columns / sigma[..., None], "r"))
        pivots = np.abs(factors.diagonal(axis1=1, axis2=2))
        squares = np.sum(pivots[:, width:] ** 2, axis=1) + sigma**-2 @ scatter
        log_volume = np.log(sigma) @ sizes + np.log(pivots[:, :width]).sum(axis=1)
        deviances += list((sizes.sum() - width) * np.log(squares) + 2 * log_volume)
    return np.nan_to_num(deviances, nan=np.inf)
