"""A fit on scales, which answers in the caller's units."""

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.lstsq.uncertainty import Linearised, prediction_stderr
from polycv.models.info import FitContext


@attrs.frozen(eq=False)
class ScaledFit:
    """`fit` relates x and y on the scales of its `context`.

    The methods that take `u` work on the scales, and those that take `x` in the caller's units.
    """

    fit: Linearised
    context: FitContext

    def __call__(self, x: Floats) -> Floats:
        """Return the fitted values."""
        info = self.context.info
        return info.y_scale.back(self.fit(info.x_scale.forward(x)))

    def sigma(self, u: Floats) -> Floats:
        """Return how a measurement's noise varies, by the weighting and by any spread found."""
        info, spread = self.context.info, self.context.allowance.spread
        if info.noise is None and spread is None:
            return np.ones(1)
        y = info.y_scale.back(self.fit(u))
        weighted = info.noise.sigma(info.x_scale.back(u), y) if info.noise else np.ones(1)
        return weighted * spread.sigma(u, y) if spread else weighted

    def errors(self, u: Floats, noise: float, new: Floats | None) -> tuple[Floats, Floats]:
        """Return the fitted values and their standard errors, for residuals of SD `noise`.

        With `new`, they are for new measurements whose sigma is `new` times the model's `sigma`.
        """
        sigma = None if new is None else new * self.sigma(u)
        return prediction_stderr(self.fit, self.context.allowance, noise, u, sigma)

    def band(
        self, x: Floats, noise: float, quantile: float, new: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the values less and plus `quantile` of their `errors`."""
        info = self.context.info
        values, errors = self.errors(info.x_scale.forward(x), noise, new)
        errors *= quantile
        ends = info.y_scale.back(values - errors), info.y_scale.back(values + errors)
        return ends[::-1] if info.y_scale.is_reversed else ends
