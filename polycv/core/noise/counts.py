"""Counts, whose noise follows from their mean: Poisson's, and binomial ones out of some trials."""

from typing import Literal, Self, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.record import Record

Family: TypeAlias = Literal["poisson", "binomial"]

# A row that holds none of some outcome is expected to hold at least this many, which keeps its
# weight finite. The likelihood changes by no more than this.
LEAST_EXPECTED = 1e-7
# A row that does hold the outcome has no such floor, except to keep its logarithm finite.
TINY = 1e-200
# Rows whose count has a smaller variance than this are all but certain, and show no dispersion.
MIN_TELLING_VARIANCE = 0.1
# True counts are called overdispersed in about this share of data sets.
DISPERSION_P = 0.01


def unit_variance(family: Family, mean: Floats) -> Floats:
    """Return the variance of one count, or of the outcome of one trial, that has this `mean`."""
    variance = mean if family == "poisson" else mean * (1 - mean)
    return np.maximum(variance, LEAST_EXPECTED)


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

    def first_sigma(self) -> Floats:
        """Return a sigma that needs no fit, from the counts with half of each outcome added."""
        if self.trials is None:
            return self.sigma(self.observed + 0.5)
        return self.sigma((self.observed * self.trials + 0.5) / (self.trials + 1))

    def sigma(self, fitted: Floats) -> Floats:
        """Return the standard deviation of each observed value, if its mean is `fitted`."""
        variance = np.ones(1)
        for seen, expected in self._outcomes(fitted):
            variance = variance * np.fmax(expected, np.where(seen > 0, TINY, LEAST_EXPECTED))
        # A share's variance is p·q/n, which is (n·p)·(n·q)/n³.
        return np.sqrt(variance if self.trials is None else variance / self.trials**3)

    @np.errstate(all="ignore")
    def deviances(self, fitted: Floats) -> Floats:
        """Return twice each row's loss of log-likelihood. It is infinite at an impossible mean."""
        total = np.zeros(1)
        for seen, expected in self._outcomes(fitted):
            excess = (expected - seen) / seen
            if_seen = seen * (excess - np.log1p(excess))  # o·log(o/e) - (o - e), with its digits
            if_seen = np.where(excess > -0.5, if_seen, seen * (excess - np.log(expected / seen)))
            # A negative mean of an empty row costs what the floor on its variance makes it cost.
            if_unseen = np.where(expected >= 0, expected, expected**2 / (2 * LEAST_EXPECTED))
            total = total + 2 * np.where(
                seen > 0, np.where(expected <= 0, np.inf, if_seen), if_unseen
            )
        return total

    def deviance_residuals(self, fitted: Floats) -> Floats:
        """Return the signed roots of `deviances`. `fitted` is (rows,), or (..., rows, members)."""
        if fitted.ndim == 1:
            return np.copysign(np.sqrt(self.deviances(fitted)), self.observed - fitted)
        members = fitted.swapaxes(-1, -2)
        roots = np.copysign(np.sqrt(self.deviances(members)), self.observed - members)
        return roots.swapaxes(-1, -2)

    def mean(self) -> Floats:
        """Return the likeliest constant."""
        weights = None if self.trials is None else np.broadcast_to(self.trials, self.observed.shape)
        mean: Floats = np.average(self.observed, axis=-1, weights=weights, keepdims=True)
        return mean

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

    def _outcomes(self, fitted: Floats) -> list[tuple[Floats, Floats]]:
        """Return the counts seen and expected of the events, or of successes and of failures."""
        if self.trials is None:
            return [(self.observed, fitted)]
        shares = (self.observed, fitted), (1 - self.observed, 1 - fitted)
        return [(seen * self.trials, expected * self.trials) for seen, expected in shares]
