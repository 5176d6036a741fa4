"""The one likelihood by which spreads are judged: the restricted one of normal noise."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import MAX_PRODUCT, Floats, blocks
from polycv.core.lstsq.factors import reduce
from polycv.core.noise.weighting import Spread

# Stronger spreads of a form are passed over once its deviance has risen this far above its lowest.
CLEAR_RISE = 20.0


@attrs.frozen(eq=False)
class Evidence:
    """What a fit's residuals say about its noise, at points `x` whose fitted values are `y`.

    The rows of `basis` are orthonormal, and span the fit's weighted gradient. Each `misfit` is the
    weighted mean residual of `sizes` rows, whose squares about it sum to `scatter`.
    """

    x: Floats
    y: Floats
    basis: Floats
    misfit: Floats
    sizes: Floats
    scatter: Floats

    @classmethod
    def of_rows(cls, x: Floats, y: Floats, gradient: Floats, residuals: Floats) -> Self:
        """Take each row singly."""
        scaled = residuals / np.abs(residuals).max()
        return cls(x, y, orthonormal(gradient), scaled, np.ones(len(y)), np.zeros(len(y)))

    @property
    def dof(self) -> float:
        """The residual degrees of freedom."""
        return float(self.sizes.sum()) - len(self.basis)

    def likeliest(self, spreads: Sequence[Spread], tie: float = 0.0) -> tuple[Spread, float]:
        """Return the best of `spreads`, and its gain in log-likelihood over the first.

        Those of one form run from mild to strong, and the mildest within `tie` of the lowest
        deviance is taken.
        """
        deviances = self._deviances(spreads)
        best = int(deviances.argmin())
        tied = np.flatnonzero(deviances <= deviances[best] + tie).tolist()
        mildest = next(spreads[i] for i in tied if spreads[i].form == spreads[best].form)
        return mildest, float(deviances[0] - deviances[best]) / 2

    def weighted_basis(self, sigma: Floats) -> Floats:
        """Return `basis` for a fit that is weighted by `sigma`."""
        return orthonormal(self.basis / sigma)

    def _deviances(self, spreads: Sequence[Spread]) -> Floats:
        """Return -2 times the log-likelihood under each of `spreads`, less a constant.

        Where each takes long, those that are too strong to win are left infinite.
        """
        columns, width = np.vstack((self.basis, self.misfit)).T, len(self.basis)
        deviances, at_once = np.full(len(spreads), np.inf), math.ceil(MAX_PRODUCT / columns.size)
        for block in blocks(len(spreads), at_once):
            if at_once == 1 and _has_risen(spreads, deviances, block.start):
                continue
            sigma = np.array([each.sigma(self.x, self.y) for each in spreads[block]])
            stack = columns / sigma[..., None]
            is_large = at_once == 1 and len(columns) > width
            factors = reduce(stack, width) if is_large else np.asarray(np.linalg.qr(stack, "r"))
            pivots = np.abs(factors.diagonal(axis1=1, axis2=2))
            squares = np.sum(pivots[:, width:] ** 2, axis=1) + sigma**-2 @ self.scatter
            log_volume = np.log(sigma) @ self.sizes + np.log(pivots[:, :width]).sum(axis=1)
            deviances[block] = self.dof * np.log(squares) + 2 * log_volume
        return np.where(np.isnan(deviances), np.inf, deviances)


def _has_risen(spreads: Sequence[Spread], deviances: Floats, place: int) -> bool:
    """Whether the milder spreads of the form at `place` have clearly passed their best."""
    milder = [deviances[i] for i in range(place) if spreads[i].form == spreads[place].form]
    return bool(milder) and milder[-1] > min(deviances[0], *milder) + CLEAR_RISE


def orthonormal(rows: Floats) -> Floats:
    """Return orthonormal rows that span `rows`."""
    return np.asarray(np.linalg.qr(rows.T)[0].T, dtype=np.float64)
