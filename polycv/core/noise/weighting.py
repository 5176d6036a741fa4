"""Models of how the size of the noise changes along a curve."""

import math
from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.noise.counts import Family, unit_variance

Weighting: TypeAlias = Literal["1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"]
CurveWeighting: TypeAlias = Weighting | Literal["poisson"]

# The variance at any one y has at least this many degrees of freedom, which keeps limits finite.
MIN_LOCAL_DOF = 2.0
# The noise is measured on at most this many rows or levels, which give its size to 2%.
MAX_NOISE_ROWS = 2000
# The ratios of loudest to quietest noise that are tried, for noise that grows with y. An unweighted
# fit is too rough to locate noise that is quieter still.
SPREADS = np.geomspace(1.4, 300, 12).tolist()
# The ratios that are tried for a change along x.
TRENDS = np.geomspace(1.4, 30, 8).tolist()


@attrs.frozen
class NoiseModel:
    """A rule for each point's sigma. Under "auto" the variance is `1 + (ratio·y)²`.

    `information` measures how well those two parts are known. It holds the sums of `a·a`, `a·b`
    and `b·b` over the residual degrees of freedom, where `a` and `b` are the parts' shares.
    """

    weighting: Weighting | Family
    ratio: float = 0.0
    information: tuple[float, ...] = attrs.field(default=(), converter=tuple)

    @property
    def is_of_counts(self) -> bool:
        """Whether the noise is that of a count, or of the outcome of one trial."""
        return self.weighting in ("poisson", "binomial")

    @property
    def highest_count(self) -> float:
        """The largest y that counts can have, which is 1 if they are shares of their trials."""
        return 1.0 if self.weighting == "binomial" else np.inf

    def dof_at(self, y: float) -> float:
        """Return Satterthwaite's degrees of freedom for the variance at `y`."""
        if not self.information:
            return math.inf
        (aa, ab, bb), a = self.information, 1 / (1 + (self.ratio * y) ** 2)
        spread = a * a * bb - 2 * a * (1 - a) * ab + (1 - a) ** 2 * aa
        return max((aa * bb - ab * ab) / spread, MIN_LOCAL_DOF) if spread > 0 else math.inf

    def sigma(self, x: Floats, y: Floats) -> Floats:
        """Return the relative sigma of points, whose x and y are in the caller's units."""
        if self.weighting == "auto":
            return np.hypot(1.0, self.ratio * y)
        if self.weighting == "poisson" or self.weighting == "binomial":
            return np.sqrt(unit_variance(self.weighting, y))
        size = np.abs(x if "x" in self.weighting else y)
        return size if self.weighting.endswith("^2") else np.sqrt(size)

    def describe(self) -> str:
        """Write `sigma` as a formula."""
        if self.weighting == "auto":
            return f"sqrt(1 + ({self.ratio:.4g}*y)^2)"
        if self.weighting == "binomial":
            return "sqrt(y*(1 - y)/trials)"
        variable = "x" if "x" in self.weighting else "y"
        return variable if self.weighting.endswith("^2") else f"sqrt({variable})"


@attrs.frozen
class Spread:
    """The noise's standard deviation at any point, over the fit's own `residual_sd` times sigma.

    It is `size·√(1 + |rate·y|^power)`: relative noise with power 2, and counts with power 1. With
    power 0 it is `size·exp(rate·t)`, where t runs from 0 to 1 as x goes from `low` to `high`.
    """

    power: float = 0.0
    rate: float = 0.0
    low: float = 0.0
    high: float = 1.0
    size: float = 1.0

    @property
    def form(self) -> tuple[float, bool]:
        """What it has in common with the spreads that differ from it only in strength."""
        return self.power, self.rate < 0

    def sigma(self, x: Floats, y: Floats) -> Floats:
        """Return it for x on its scale, and fitted y in the caller's units."""
        if self.power:
            return self.size * np.sqrt(1 + np.abs(self.rate * y) ** self.power)
        place = (along(x, y) - self.low) / (self.high - self.low)
        trend: Floats = np.exp(self.rate * place.clip(0, 1))
        return self.size * trend


def along(x: Floats, y: Floats) -> Floats:
    """Return x, or the fitted y in its place if x has several columns."""
    return x.ravel() if x.size == y.size else y


def candidate_spreads(x: Floats, y: Floats) -> list[Spread]:
    """Return the family of spreads for points at `x` whose fitted values are `y`.

    Even noise comes first, and then each form at several ratios of loudest to quietest.
    """
    places = along(x, y)
    ends, peak = (float(places.min()), float(places.max())), float(np.abs(y).max())
    spreads = [Spread()]
    if peak:
        spreads += [
            Spread(p, (ratio**2 - 1) ** (1 / p) / peak) for p in (2, 1) for ratio in SPREADS
        ]
    if ends[0] < ends[1]:
        spreads += [
            Spread(0, sign * math.log(ratio), *ends) for sign in (1, -1) for ratio in TRENDS
        ]
    return spreads
