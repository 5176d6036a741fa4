"""A fit on scales, which answers in the caller's units."""

import attrs

from polycv.core.arrays import Floats
from polycv.core.lstsq.uncertainty import Allowance, Linearised, prediction_stderr
from polycv.core.noise.weighting import NoiseModel
from polycv.core.scales import Scale


@attrs.frozen(eq=False)
class ScaledFit:
    """`fit` relates x and y on their scales. Its sigma comes from the `noise` model, if it has one.

    The methods that take `u` work on the scales, and those that take `x` in the caller's units.
    """

    fit: Linearised
    allowance: Allowance
    x_scale: Scale
    y_scale: Scale
    noise: NoiseModel | None

    def __call__(self, x: Floats) -> Floats:
        """Return the fitted values."""
        return self.y_scale.back(self.fit(self.x_scale.forward(x)))

    def errors(self, u: Floats, noise: float, new: Floats | None) -> tuple[Floats, Floats]:
        """Return the fitted values and their standard errors, for residuals of SD `noise`.

        With `new`, they are for new measurements whose sigma is that times the noise model's.
        """
        if new is not None and self.noise is not None:
            new = new * self.noise.sigma(self.x_scale.back(u), self.y_scale.back(self.fit(u)))
        return prediction_stderr(self.fit, self.allowance, noise, u, new)

    def band(
        self, x: Floats, noise: float, quantile: float, new: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the values less and plus `quantile` of their `errors`."""
        values, errors = self.errors(self.x_scale.forward(x), noise, new)
        errors *= quantile
        ends = self.y_scale.back(values - errors), self.y_scale.back(values + errors)
        return ends[::-1] if self.y_scale.is_reversed else ends
