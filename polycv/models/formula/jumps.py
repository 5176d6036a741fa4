"""Reading a formula backwards where it jumps between two points of its data."""

from typing import cast

import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.inverse import AMBIGUOUS, OK
from polycv.errors import InputError
from polycv.models.formula.estimate import Estimate
from polycv.models.inverse import Readback

# An undetermined curve jumps where a quarter of a gap in x holds this share of its whole range.
JUMP = 0.8


class JumpReadback(Readback):
    """A reading at a jump is ambiguous, as the data does not say where the jump lies."""

    __slots__ = ()

    def solve(self, readings: Floats, outside: str) -> tuple[Floats, Indexes]:
        (u, status), fit = super().solve(readings, outside), cast(Estimate, self.fit)
        if not (fit.findings.undetermined if fit.findings else np.isinf(fit.errors)).any():
            return u, status
        x = fit.marks if fit.data is None else np.unique(fit.data.x)
        eighths = fit(np.linspace(x[:-1], x[1:], 9).ravel()).reshape(9, -1)
        quarters = np.abs(eighths[2:] - eighths[:-2]).max(axis=0)
        jumping = np.flatnonzero(quarters > JUMP * np.ptp(fit(x)))
        is_jump = (status == OK) & np.isin(x.searchsorted(u) - 1, jumping)
        if outside == "raise" and is_jump.any():
            raise InputError(
                f"the reading {readings[is_jump][0]:.12g} lies where the curve jumps between two "
                'of its points; add standards there, or mark such readings with outside="flag"'
            )
        return np.where(is_jump, np.nan, u), np.where(is_jump, AMBIGUOUS, status)
