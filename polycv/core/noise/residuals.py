"""The one step that describes a fit's noise: even or not, and independent or not."""

import math
from collections.abc import Callable
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Flags, Floats, Indexes, all_finite, blocks, dot, thinned
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, Ordered, pool
from polycv.core.lstsq.rows import block_length
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.dependence import allow_for_dependence
from polycv.core.noise.likelihood import Evidence, orthonormal
from polycv.core.noise.screen import Suspicions, screen_noise
from polycv.core.noise.weighting import MAX_NOISE_ROWS, NoiseModel, Spread, candidate_spreads
from polycv.core.scales import Scale

# Residuals below this share of y's variation are rounding, or the tolerance of a search.
NEARLY_EXACT = 1e-9
# A spread must raise the restricted log-likelihood by this, as it does in 2% of even data sets.
MIN_GAIN = 3.0
# Weights that the caller chose have the benefit of the doubt, up to this gain.
MIN_GAIN_OVER_WEIGHTS = 8.0
# Weights that agree to this share are even, as those of a line with sigma_x are, but for rounding.
SAME_WEIGHT = 1e-6
# On long data any spread is significant, so the noise must also change by this factor.
MIN_NOISE_RATIO = 1.25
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
# Weights that were asked for need only this gain, which 5% of even data sets have by chance.
MIN_GAIN_IF_ASKED = 1.25
# A blank that the curve passes through would seem to have no noise. Where that can happen, the
# mildest spread within this much of the lowest deviance is taken.
DEVIANCE_TIE = 0.2


@attrs.frozen(eq=False)
class Residuals:
    """A fit's residuals, pooled at each x.

    The means of `levels` are residuals. `scatter`, if known, is each level's part of their
    `within`. `fitted` is the curve at each level. A weight of 1 is a sigma of `least_sigma`.
    `had_pinned` says that levels which the curve meets by construction have been left out.
    """

    levels: Levels
    scatter: Floats | None
    fitted: Floats
    least_sigma: float
    had_pinned: bool = False

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fit: LeastSquares, data: Dataset) -> Self:
        """Pool the residuals of `data`, which is on the fit's scales."""
        ordered = Ordered.of(Dataset(data.x, data.y - fit(data.x), data.sigma))
        levels = ordered.levels()
        scatter = _scatter_by_level(ordered, levels)[0]
        return cls(levels, scatter, fit(levels.x), ordered.data.extent.least_sigma)

    @classmethod
    def of_levels(
        cls, fit: LeastSquares, levels: Levels, scatter: Floats | None, least: float
    ) -> Self:
        """Do the same for rows that have been pooled already."""
        fitted = fit(levels.x)
        return cls(attrs.evolve(levels, means=levels.means - fitted), scatter, fitted, least)

    def informative(self, fit: LeastSquares) -> Self:
        """Return the levels that say something about the noise, which pinned ones do not."""
        levels = self.levels
        pinned = is_pinned(fit, levels.x, levels.means[0], self.fitted)
        if self.scatter is not None:
            pinned &= self.scatter == 0
        if not pinned.any():
            return self
        kept = ~pinned
        others = attrs.evolve(
            levels,
            x=levels.x[..., kept],
            means=levels.means[:, kept],
            sizes=levels.sizes[kept],
            weights=levels.weights[kept],
            count=levels.count - int(pinned.sum()),
            rows=levels.rows - int(levels.sizes[pinned].sum()),
        )
        scatter = None if self.scatter is None else self.scatter[kept]
        return type(self)(others, scatter, self.fitted[kept], self.least_sigma, had_pinned=True)

    def columns(self, fit: LeastSquares, some: slice) -> Floats:
        """Return the weighted gradient at `some` levels. Over all of them it is orthogonal."""
        gradient = fit.linearise(self.levels.x[..., some])[1]
        return (fit.root.T / self.least_sigma) @ gradient * np.sqrt(self.levels.weights[some])

    @property
    def misfit(self) -> Floats:
        """The weighted mean residual at each level, in the levels' unit."""
        misfit: Floats = self.levels.residuals(np.zeros(1))[0]
        return misfit


def _scatter_by_level(ordered: Ordered, levels: Levels) -> Floats:
    """Return the weighted squares of each level's rows about their mean, as (curves, levels)."""
    if not levels.has_replicates:
        return np.zeros(levels.means.shape)
    y = ordered.data.y / levels.unit[:, None]
    # The curves are laid end to end. Padding joins the last level, and has no weight.
    starts = (ordered.starts + y.shape[1] * np.arange(len(y))[:, None]).ravel()
    squares = pool(y.ravel(), np.broadcast_to(ordered.data.weights, y.shape).ravel(), starts)[2]
    return np.add.reduceat(squares, starts).reshape(len(y), -1)


@np.errstate(all="ignore")
def screen_batch(
    ordered: Ordered, fitted: Callable[[Floats], Floats], widths: Indexes, y_scale: Scale
) -> Suspicions:
    """Take the first step of `describe_noise` for all the `fitted` curves of a batch at once."""
    data = ordered.data
    residuals = attrs.evolve(ordered, data=attrs.evolve(data, y=data.y - fitted(data.x)))
    levels = residuals.levels()
    y = y_scale.back(fitted(levels.x))
    return screen_noise(levels, _scatter_by_level(residuals, levels), y, widths)


def fitted_part(fit: LeastSquares) -> slice:
    """Return the columns of `root` that the data settles. A penalty settles any after them."""
    return slice(fit.count - fit.dof)


def is_pinned(fit: LeastSquares, x: Floats, residuals: Floats, fitted: Floats) -> Flags:
    """Mark the points that the curve meets whatever its coefficients, as k·x meets (0, 0)."""
    pinned: Flags = np.abs(residuals) <= ROUNDING * np.abs(fitted)
    if pinned.any():
        pinned[pinned] = ~(fit.root.T @ fit.linearise(x[..., pinned])[1]).any(axis=0)
    return pinned


def is_exact(fit: LeastSquares, peak: float) -> bool:
    """Whether `fit` leaves no noise to describe. `peak` is the largest |y| over its sigma."""
    floor = NEARLY_EXACT * fit.total_norm + ROUNDING * math.sqrt(fit.count) * peak
    return not (fit.dof and floor < fit.residual_norm < math.inf)


@np.errstate(all="ignore")
def describe_noise(
    fit: LeastSquares,
    residuals: Residuals,
    y_scale: Scale,
    is_sigma_absolute: bool,
    suspected: Suspicions | None = None,
) -> Allowance:
    """Return what intervals must allow for. It is empty if the noise is even and independent.

    A curve of a batch has been screened already, and comes with what was `suspected`.
    """
    levels, width, y = residuals.levels, fit.count - fit.dof, y_scale.back(residuals.fitted)
    if is_exact(fit, np.abs(residuals.fitted * levels.weights**0.5).max() / residuals.least_sigma):
        return Allowance()
    if suspected is None:
        # Under an absolute sigma there is no spread to find.
        known = None if is_sigma_absolute or residuals.scatter is None else residuals.scatter[None]
        suspected = screen_noise(levels, known, y[None], np.array([width]))
    if not suspected.any.item():
        return Allowance()
    residuals = residuals.informative(fit)
    if residuals.levels.rows <= width:
        return Allowance()
    even = Allowance()
    if (suspected.shared | suspected.serial).item():
        even = allow_for_dependence(residuals.levels, residuals.misfit, width)
    if not suspected.uneven.item():
        return even
    return _allow_for_spread(fit, residuals, y_scale.back(residuals.fitted), even) or even


def _allow_for_spread(
    fit: LeastSquares, residuals: Residuals, y: Floats, even: Allowance
) -> Allowance | None:
    """Return the allowance under the likeliest spread, if that is clearly better than `even`."""
    levels, width = residuals.levels, fit.count - fit.dof
    if (evidence := _evidence(fit, residuals, y)) is None:
        return None
    tie = DEVIANCE_TIE if residuals.had_pinned else 0.0
    spread, gain = evidence.likeliest(candidate_spreads(levels.x, y), tie)
    sigma = spread.sigma(evidence.x, evidence.y)
    is_weighted = not np.allclose(levels.weights, levels.sizes, rtol=SAME_WEIGHT, atol=0)
    needed = MIN_GAIN_OVER_WEIGHTS if is_weighted else MIN_GAIN
    if not (gain > needed and sigma.max() > MIN_NOISE_RATIO * sigma.min()):
        return None

    # The residuals of a weighted refit, since the loud points have pulled the curve off the quiet.
    basis, sizes = evidence.weighted_basis(sigma), evidence.sizes
    misfit, scatter = evidence.misfit / sigma, evidence.scatter / sigma**2
    misfit -= (basis @ misfit) @ basis
    found = even
    if len(misfit) == len(y):
        refitted = attrs.evolve(levels, within=scatter.sum(keepdims=True))
        found = allow_for_dependence(refitted, misfit, width)
    variance = (dot(misfit, misfit) + scatter.sum()) / evidence.dof
    # Heavy tails and dependent errors make a likelihood overstate its evidence by these factors.
    dispersion = np.sum(((misfit**2 + scatter) / variance - sizes) ** 2) / (2 * sizes.sum())
    if gain < needed * max(dispersion, found.inflation):
        return None
    sd = math.sqrt(variance) * levels.unit.item() / residuals.least_sigma
    spread = attrs.evolve(spread, size=sd * math.sqrt(fit.dof) / fit.residual_norm)
    return attrs.evolve(
        found,
        dof=min(max(SPREAD_DOF_SHARE * fit.dof, 1.0), found.dof or math.inf),
        spread=spread,
        sandwich=_sandwich(fit, residuals, spread.sigma(levels.x, y)),
    )


def _evidence(fit: LeastSquares, residuals: Residuals, y: Floats) -> Evidence | None:
    """Return a sample of the levels, unless they are too few to show a spread."""
    assert residuals.scatter is not None
    levels = residuals.levels
    some = thinned(len(y), max(MAX_NOISE_ROWS, 4 * (fit.count - fit.dof)))
    columns, misfit = residuals.columns(fit, some)[fitted_part(fit)], residuals.misfit[some]
    sizes, scatter = levels.sizes[some].astype(float), residuals.scatter[some]
    if sizes.sum() - len(columns) < 2 or not (all_finite(columns) and all_finite(y)):
        return None
    if scatter.any():
        # Replicates that agree exactly were rounded or cut off, and are not free of noise.
        own = scatter / (sizes - 1)
        scatter = np.maximum(scatter, own[scatter > 0].min() * (sizes - 1))
    return Evidence(levels.x[..., some], y[some], orthonormal(columns), misfit, sizes, scatter)


def _sandwich(fit: LeastSquares, residuals: Residuals, sigma: Floats) -> Floats:
    """Return `S`, where `S @ S.T` is `G diag(sigma²) G.T` for the orthonormal gradient `G`."""
    sandwich, own = np.eye(fit.root.shape[1]), fitted_part(fit)
    bread, meat = np.zeros((2, *sandwich[own, own].shape))
    for block in blocks(len(sigma), block_length(len(sandwich))):
        columns = residuals.columns(fit, block)[own]
        bread += columns @ columns.T
        meat += (columns * sigma[block] ** 2) @ columns.T
    # `bread` is the identity, unless the levels are a sample or leave out outliers.
    sandwich[own, own] = np.linalg.pinv(square_root(bread)) @ square_root(meat)
    return sandwich


def square_root(matrix: Floats) -> Floats:
    """Return the symmetric root of a symmetric `matrix`, less any negative part."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(values.clip(min=0.0)) @ vectors.T, dtype=np.float64)


@np.errstate(all="ignore")
def estimate_noise(fit: LeastSquares, data: Dataset, y: Floats) -> NoiseModel | None:
    """Return the likeliest model "auto" of noise that grows with `y`, or None for even noise."""
    # A reading of exactly zero was rounded or cut off there, and would pass for one without noise.
    rows = np.flatnonzero(data.y[0])
    rows = rows[thinned(len(rows), MAX_NOISE_ROWS)]
    evidence = evidence_of_rows(fit, data.x[..., rows], data.y[0, rows], y[rows])
    if evidence is None or not evidence.y.any():
        return None
    size = np.abs(evidence.y)
    least = max(size.min(), LEAST_SHARE_OF_Y * size.max())
    ratios = np.geomspace(LEAST_GROWTH / size.max(), MOST_GROWTH / least, RATIOS).tolist()
    spread, gain = evidence.likeliest([Spread(2, ratio) for ratio in (0.0, *ratios)], DEVIANCE_TIE)
    if not gain > MIN_GAIN_IF_ASKED:
        return None
    sigma = spread.sigma(evidence.x, evidence.y)
    free = 1 - np.sum(evidence.weighted_basis(sigma) ** 2, axis=0)  # 1 - leverage
    a = sigma**-2
    information = np.array([a * a, a * (1 - a), (1 - a) ** 2]) @ free
    return NoiseModel("auto", spread.rate, information.tolist())


def evidence_of_rows(
    fit: LeastSquares, x: Floats, measured: Floats, y: Floats, weights: Floats | float = 1.0
) -> Evidence | None:
    """Return what rows `measured` at `x` say of noise that goes with `y`, if they are enough."""
    fitted, gradient = fit.linearise(x)
    kept = ~is_pinned(fit, x, measured - fitted, fitted)
    gradient = (fit.root.T @ gradient * np.sqrt(weights))[fitted_part(fit), kept]
    residuals = ((measured - fitted) * np.sqrt(weights))[kept]
    is_usable = residuals.any() and all_finite(y) and all_finite(gradient)
    if len(residuals) - len(gradient) < 2 or not is_usable:
        return None
    return Evidence.of_rows(x[..., kept], y[kept], gradient, residuals)
