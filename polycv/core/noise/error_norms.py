"""What an analysis of variance needs from the rows, beyond their fit."""

import math
from typing import Self

import attrs
import numpy as np

from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import LeastSquares, unit_errors
from polycv.core.noise.residuals import Residuals

# A row whose leverage is this close to 1 alone determines a term, so the others cannot predict it.
MIN_SPARE_LEVERAGE = 1e-8


@attrs.frozen
class ErrorNorms:
    """Norms of errors over sigma, for rows with `levels` distinct x.

    `pure` is that of the replicates about their means. `held_out` is the root of PRESS, the sum of
    the squared leave-one-out errors, if every row has one.
    """

    levels: int
    pure: float
    held_out: float | None

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fit: LeastSquares, data: Dataset) -> Self:
        """Measure a linear fit's errors on its own `data`."""
        pooled = Residuals.of(fit, data)
        levels = pooled.levels
        pure = math.sqrt(levels.within.item()) * levels.unit.item() / pooled.least_sigma
        sigma = 1.0 if data.sigma is None else data.sigma
        fitted, errors = unit_errors(fit, data.x, None)
        spare = 1 - np.square(errors / sigma)  # 1 less the leverage
        if not spare.min() > MIN_SPARE_LEVERAGE:
            return cls(levels.count, pure, None)
        return cls(levels.count, pure, float(np.hypot.reduce((data.y[0] - fitted) / sigma / spare)))
