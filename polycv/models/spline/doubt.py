"""What a spline's intervals must allow for if it may have followed its errors.

A spline absorbs errors that are shared, uneven or correlated, and its residuals then cannot show
them. So REML is run under each such account of the noise, at every smoothness. Each of these rival
splines has a posterior probability, and the band is widened until it probably holds the true curve.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Allowance, quantile
from polycv.core.noise.accounts import Account, accounts_of
from polycv.core.noise.residuals import Residuals, is_exact, square_root
from polycv.core.scales import Scale
from polycv.errors import NumericalError
from polycv.models.spline.fit import SplineFit
from polycv.models.spline.pooled import LINE, Pooled
from polycv.models.spline.smoother import Smoother
from polycv.models.spline.trend import season_share

# With more levels than this, the residuals show enough of the noise.
MAX_DOUBTED_LEVELS = 200
# The prior is even in log(effective number of bends + this), which favours smooth curves.
PRIOR_BENDS = 0.05
# A rival with less than this share of the likeliest one's probability is left out.
MIN_ODDS = 1e-4
# The band that is judged has this level.
LEVEL = 0.95
# It is widened until it holds the curve with this probability, on average over the levels. Asking
# for the full level would also widen bands that are right, as some rivals are always wrong.
MIN_COVER = 0.94
# These multiples of the covariance that the band lacks are tried.
SHARES = np.append(0.0, np.geomspace(1e-4, 4, 24))
# A direction with less than this share of the largest standard error is lost in rounding.
MIN_ROOT_SHARE = 1e-7


@attrs.frozen(eq=False)
class Rivals:
    """The splines of one account of the noise, with their log probabilities up to a constant.

    Each has a column of `misses`, which are its coefficients less the fit's, and a column of
    `variances`, which are those of its independent weights on the `modes`.
    """

    logs: Floats
    misses: Floats
    modes: Floats
    variances: Floats

    @classmethod
    def of(cls, smoother: Smoother, account: Account, coefficients: Floats) -> Self:
        """Weigh the splines of a `smoother`, whose rows the `account` has whitened."""
        penalties, dof = smoother.penalties, smoother.pooled.levels.rows - LINE
        squares = account.within + smoother.penalised_squares(penalties)
        deviances = dof * np.log(squares) + smoother.volumes(penalties) + account.log_determinant
        prior = np.gradient(np.log(smoother.widths(penalties) - LINE + PRIOR_BENDS)).clip(min=0.0)
        variances = np.ones((len(coefficients), len(penalties)))
        variances[LINE:] = 1 / (penalties + smoother.lengths[:, None] ** 2)
        return cls(
            logs=np.log(account.prior * prior) - deviances / 2,
            misses=smoother.coefficients(penalties) - coefficients[:, None],
            modes=smoother.modes,
            variances=variances * squares / dof,
        )

    def relative_to(self, log_probability: float) -> Self:
        """Return those that are not far less likely, with `logs` measured from that."""
        logs = self.logs - log_probability
        kept = logs > math.log(MIN_ODDS)
        return type(self)(logs[kept], self.misses[:, kept], self.modes, self.variances[:, kept])

    def squared_error(self) -> Floats:
        """Return the expected outer product of the fit's errors, summed with the rivals' odds."""
        odds = np.exp(self.logs)
        scatter = (self.modes * (self.variances @ odds)) @ self.modes.T
        return (self.misses * odds) @ self.misses.T + scatter


@np.errstate(all="ignore")
def allow_for_absorbed_errors(
    fit: SplineFit, data: Dataset, y_scale: Scale, seen: Allowance
) -> Allowance:
    """Widen the allowance for what was `seen` in the residuals, if it probably falls short."""
    if is_exact(fit, data.extent.peak.item() / data.extent.least_sigma):
        return seen
    residuals = Residuals.of(fit, data)
    levels = residuals.levels
    if not LINE < levels.count <= MAX_DOUBTED_LEVELS:
        return seen
    if fit.is_trend and season_share(residuals.misfit) > 0:
        return seen  # no account has seasons, so every rival would follow them
    columns = fit.basis.columns(levels.x).T
    if not (rivals := _likely_rivals(fit, columns, residuals, y_scale)):
        return seen
    error = np.sum([some.squared_error() for some in rivals], axis=0)
    error /= sum(np.exp(some.logs).sum() for some in rivals)

    if not all_finite(error):
        return seen

    # These are roots of covariances of the coefficients, in the levels' unit.
    noise = fit.residual_norm / levels.unit.item() / math.sqrt(fit.dof)
    stated = seen.widen(fit.root) * noise
    lacking = _root_of_excess(error, stated @ stated.T)

    variances = np.sum((columns @ stated) ** 2, axis=1)
    variances = variances + SHARES[:, None] * np.sum((columns @ lacking) ** 2, axis=1)
    half_widths = quantile(LEVEL, seen.dof or fit.dof) * np.sqrt(variances)
    covers = _covers(rivals, columns, half_widths, levels.rows - LINE)
    if not (share := np.interp(MIN_COVER, covers, SHARES)) > 0:
        return seen
    widened = np.hstack((stated, math.sqrt(share) * lacking))
    sandwich = np.linalg.solve(fit.root * noise, widened) / math.sqrt(seen.inflation)
    # QR makes it square, and keeps its product with its own transpose.
    return attrs.evolve(seen, sandwich=np.linalg.qr(sandwich.T)[1].T.copy())


def _root_of_excess(covariance: Floats, other: Floats) -> Floats:
    """Return a root of `covariance - other`, in those directions in which that is positive."""
    # Their sum is made the identity, so that the directions do not depend on the basis.
    total = square_root(covariance + other)
    inverse = np.linalg.pinv(total, MIN_ROOT_SHARE, hermitian=True)
    return total @ square_root(inverse @ (covariance - other) @ inverse)


def _likely_rivals(
    fit: SplineFit, columns: Floats, residuals: Residuals, y_scale: Scale
) -> list[Rivals]:
    """Return the rivals of `fit` on its own knots, in the unit of the `residuals`."""
    means = residuals.levels.means + columns @ fit.coefficients
    levels = attrs.evolve(residuals.levels, means=means)
    pooled = Pooled.of_levels(levels, residuals.least_sigma, is_sigma_absolute=False)
    rows = np.column_stack((columns, pooled.y))
    coefficients = fit.coefficients / levels.unit - pooled.centre
    rivals = []
    for account in accounts_of(residuals, y_scale):
        with suppress(NumericalError):  # a spread can make the weights too uneven
            smoother = Smoother.of_rows(pooled, fit.basis, account.whiten(rows))
            rivals.append(Rivals.of(smoother, account, coefficients))
    best = max((some.logs.max() for some in rivals), default=0.0)
    return [likely for some in rivals if len((likely := some.relative_to(best)).logs)]


def _covers(rivals: Sequence[Rivals], columns: Floats, half_widths: Floats, dof: int) -> Floats:
    """Return the probability that each band holds the curve, on average over the levels."""
    from scipy.special import ndtr  # slow to import, and not needed until now

    misses = np.hstack([columns @ some.misses for some in rivals])
    errors = np.sqrt(np.hstack([(columns @ some.modes) ** 2 @ some.variances for some in rivals]))
    # Student's t is taken as the normal distribution that has the same interval.
    errors *= quantile(LEVEL, dof) / quantile(LEVEL, None)
    odds = np.exp(np.concatenate([some.logs for some in rivals]))
    held = [
        np.mean(ndtr((half - misses) / errors) - ndtr((-half - misses) / errors), axis=0)
        for half in half_widths[:, :, None]
    ]
    covers: Floats = np.average(held, axis=1, weights=odds)
    return covers
