"""Counts, whose noise follows from their mean: Poisson's, and binomial ones out of some trials."""

from typing import Literal, Self, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.record import Record

Family: TypeAlias = Literal["poisson", "binomial"]

# A row's variance counts as at least this, which keeps its weight finite where its mean is zero.
LEAST_VARIANCE = 1e-7
# An expected count is taken to be at least this, to keep its logarithm finite.
TINY = 1e-300
# Rows whose count has a smaller variance than this are all but certain, and show no dispersion.
MIN_TELLING_VARIANCE = 0.1
# True counts are called overdispersed in about this share of data sets.
DISPERSION_P = 0.01


def unit_variance(family: Family, mean: Floats) -> Floats:
    """Return the variance of one count, or of the outcome of one trial, that has this `mean`."""
    variance = mean if family == "poisson" else mean * (1 - mean)
    return np.maximum(variance, LEAST_VARIANCE)


@attrs.frozen(eq=False)
class Counts(Record):
    """The `observed` counts, or with `trials` the shares of them that succeeded.

    Rows run along the last axis. Several curves may lie along the others.
    """

    observed: Floats
    trials: Floats | None = None

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Return the counts of one curve. Shares come with a sigma of `1 / sqrt(trials)`."""
        return cls(data.y[0], None if data.sigma is None else np.rint(data.sigma**-2))

    @classmethod
    def of_batch(cls, data: Dataset) -> Self:
        """Return the counts of many curves, with NaN in place of any padding."""
        observed = np.where(data.is_real, data.y, np.nan) if data.is_padded else data.y
        return cls(observed, cls.of(data).trials)

    def first_sigma(self) -> Floats:
        """Return a sigma that needs no fit, from the counts with half of each outcome added."""
        if self.trials is None:
            return self.sigma(self.observed + 0.5)
        return self.sigma((self.observed * self.trials + 0.5) / (self.trials + 1))

    def sigma(self, fitted: Floats) -> Floats:
        """Return the standard deviation of each observed value, if its mean is `fitted`."""
        if self.trials is None:
            return np.sqrt(unit_variance("poisson", fitted))
        return np.sqrt(unit_variance("binomial", fitted) / self.trials)

    @np.errstate(all="ignore")
    def deviances(self, fitted: Floats) -> Floats:
        """Return twice each row's loss of log-likelihood, against a curve through every point."""
        if self.trials is None:
            return _deviances(self.observed, fitted)
        successes = _deviances(self.observed, fitted)
        return self.trials * (successes + _deviances(1 - self.observed, 1 - fitted))

    def deviance_residuals(self, fitted: Floats) -> Floats:
        """Return the signed roots of `deviances`. `fitted` is (rows,), or (..., rows, members)."""
        if fitted.ndim == 1:
            return np.copysign(np.sqrt(self.deviances(fitted)), self.observed - fitted)
        members = fitted.swapaxes(-1, -2)
        roots = np.copysign(np.sqrt(self.deviances(members)), self.observed - members)
        return roots.swapaxes(-1, -2)

    def deviance(self, fitted: Floats) -> Floats:
        """Return each curve's sum of `deviances`. A row of NaN is not counted."""
        total: Floats = self.deviances(fitted).sum(axis=-1, where=~np.isnan(self.observed))
        return total

    @np.errstate(all="ignore")
    def unexplained(self, fitted: Floats) -> Floats:
        """Return each curve's `deviance`, as a share of that of the likeliest constant."""
        trials = np.where(np.isnan(self.observed), 0.0, 1.0 if self.trials is None else self.trials)
        total = np.nansum(self.observed * trials, axis=-1, keepdims=True)
        return self.deviance(fitted) / self.deviance(total / trials.sum(axis=-1, keepdims=True))

    @np.errstate(all="ignore")
    def dispersion(self, fitted: Floats, width: int) -> Floats:
        """Return Pearson's χ² over its degrees of freedom if it is clearly above 1, and else 1.

        Small counts make χ² vary more than its usual table allows, so it is judged by the gamma
        distribution that has its true mean and variance. A row of NaN is not counted.
        """
        from scipy.special import gammaincc  # slow to import, and not needed until now

        sigma = self.sigma(fitted)
        trials = np.inf if self.trials is None else self.trials
        variance = (sigma if self.trials is None else sigma * self.trials) ** 2  # of the count
        # The outcome of a single trial has no room for more variance than the binomial's.
        tells = (variance > MIN_TELLING_VARIANCE) & (trials > 1) & ~np.isnan(self.observed)
        rows = tells.sum(axis=-1)
        dof = rows - width
        chi_squared = np.sum(((self.observed - fitted) / sigma) ** 2, axis=-1, where=tells)
        # A squared residual's variance is 2 plus the count's excess kurtosis.
        spread = np.sum(2 + 1 / variance - 6 / trials, axis=-1, where=tells) / rows
        p = gammaincc(dof / spread, chi_squared / spread)
        return np.where((dof > 0) & (p < DISPERSION_P), chi_squared / dof, 1.0)


def _deviances(seen: Floats, expected: Floats) -> Floats:
    """Return `2·(o·log(o/e) - (o - e))` for one outcome.

    A negative mean is impossible. It costs what the floor on its variance makes it cost, which
    leads a descent back.
    """
    mean = np.maximum(expected, TINY)
    excess = (mean - seen) / seen
    # Near a perfect fit the two terms cancel, and only log1p keeps the digits.
    log_ratio = np.where(np.abs(excess) < 0.5, np.log1p(excess), np.log(mean / seen))
    loss = np.where(seen > 0, seen * (excess - log_ratio), mean)
    deviances: Floats = 2 * loss + np.minimum(expected, 0) ** 2 / LEAST_VARIANCE
    return deviances
