"""Rival accounts of the noise, for a fit so flexible that its residuals cannot choose one."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite
from polycv.core.noise.residuals import Residuals
from polycv.core.noise.weighting import candidate_spreads
from polycv.core.scales import Scale

# The error that replicates share may have these multiples of the variance of their mean.
SHARED_RATIOS = np.geomspace(2, 256, 8)
# Neighbouring levels may have these correlations.
CORRELATIONS = (0.3, 0.55, 0.75, 0.9)
# Each kind of noise has this prior probability, beside 1 for even and independent noise.
SHARED_PRIOR = 1.0
UNEVEN_PRIOR = 1.0
SERIAL_PRIOR = 0.25


@attrs.frozen(eq=False)
class Account:
    """Level means have the errors `sd`, up to one factor, and neighbours have this `correlation`.

    Up to the same factor, rows have the squares `within` about their means, and the log-determinant
    of those deviations' covariance is `log_within`.
    """

    prior: float
    sd: Floats
    within: float
    log_within: float = 0.0
    correlation: float = 0.0

    @property
    def log_determinant(self) -> float:
        """That of the covariance of all the rows."""
        serial = (len(self.sd) - 1) * math.log(1 - self.correlation**2)
        return float(2 * np.log(self.sd).sum() + serial + self.log_within)

    def whiten(self, rows: Floats) -> Floats:
        """Return `rows`, one for each level, with their errors made even and independent."""
        even = rows / self.sd[:, None]
        innovations = (even[1:] - self.correlation * even[:-1]) / math.sqrt(1 - self.correlation**2)
        return np.vstack((even[:1], innovations))


def accounts_of(residuals: Residuals, y_scale: Scale) -> Iterator[Account]:
    """Yield even and independent noise, and then shared, serial and uneven."""
    assert residuals.scatter is not None
    levels, scatter = residuals.levels, residuals.scatter
    sd = levels.weights**-0.5
    within = levels.within.item()
    yield Account(1.0, sd, within)
    if levels.has_replicates and not levels.by_rows:
        for ratio in SHARED_RATIOS:
            yield Account(SHARED_PRIOR / len(SHARED_RATIOS), sd * math.sqrt(1 + ratio), within)
    for correlation in CORRELATIONS:
        yield Account(SERIAL_PRIOR / len(CORRELATIONS), sd, within, correlation=correlation)
    y = y_scale.back(residuals.fitted)
    spreads = candidate_spreads(levels.x, y)
    for spread in spreads:
        sigma = spread.sigma(levels.x, y)
        sigma /= sigma.min()
        if all_finite(log_sigma := np.log(sigma)):
            log_within = 2 * log_sigma @ (levels.sizes - 1)
            prior = UNEVEN_PRIOR / len(spreads)
            yield Account(prior, sd * sigma, np.sum(scatter / sigma**2), log_within)
