"""The textbook statistics of nested fits to all the rows."""

import math

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.choice import penalty
from polycv.core.lstsq.uncertainty import f_test
from polycv.core.record import Record


@attrs.frozen(eq=False)
class Anova(Record):
    """Fits with ascending `widths` to `rows` rows. `squares` times `unit` squared are their SSEs.

    `log_sigma` is the sum of the logarithms of the rows' sigma.
    """

    widths: tuple[int, ...]
    squares: Floats
    unit: float
    rows: int
    log_sigma: float

    @np.errstate(all="ignore")
    def columns(self) -> dict[str, Floats]:
        """Return each fit's mean squared error, AIC and BIC, and its F test against the one before.

        The criteria are those of statsmodels. F takes the noise from the widest fit, as R does.
        """
        widths, mean_square = np.array(self.widths), self.squares / self.rows
        log_variance = np.log(2 * math.pi * mean_square) + 2 * math.log(self.unit)
        deviance = self.rows * (log_variance + 1) + 2 * self.log_sigma
        gain, added = -np.diff(self.squares, prepend=np.nan), np.diff(widths, prepend=np.nan)
        f, p = f_test(gain, added, self.squares[-1], self.rows - widths[-1])
        return {
            "training_error": mean_square * self.unit * self.unit,
            "aic": deviance + penalty("aic", self.rows) * widths,
            "bic": deviance + penalty("bic", self.rows) * widths,
            "f": f,
            "p": p,
        }
