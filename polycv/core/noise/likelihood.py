"""The one likelihood by which spreads are judged: the restricted one of normal noise."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import MAX_PRODUCT, Floats, blocks
from polycv.core.noise.weighting import Spread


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
        deviances = self._deviances(np.array([each.sigma(self.x, self.y) for each in spreads]))
        best = int(deviances.argmin())
        tied = np.flatnonzero(deviances <= deviances[best] + tie).tolist()
        mildest = next(spreads[i] for i in tied if spreads[i].form == spreads[best].form)
        return mildest, float(deviances[0] - deviances[best]) / 2

    def weighted_basis(self, sigma: Floats) -> Floats:
        """Return `basis` for a fit that is weighted by `sigma`."""
        return orthonormal(self.basis / sigma)

    def _deviances(self, sigmas: Floats) -> Floats:
        """Return -2 times the log-likelihood under each row of `sigmas`, less a constant."""
        columns, width = np.vstack((self.basis, self.misfit)).T, len(self.basis)
        deviances = np.empty(len(sigmas))
        for block in blocks(len(sigmas), math.ceil(MAX_PRODUCT / columns.size)):
            sigma = sigmas[block]
            factors = np.asarray(np.linalg.qr(columns / sigma[..., None], "r"))
            pivots = np.abs(factors.diagonal(axis1=1, axis2=2))
            squares = np.sum(pivots[:, width:] ** 2, axis=1) + sigma**-2 @ self.scatter
            log_volume = np.log(sigma) @ self.sizes + np.log(pivots[:, :width]).sum(axis=1)
            deviances[block] = self.dof * np.log(squares) + 2 * log_volume
        return np.where(np.isnan(deviances), np.inf, deviances)


def orthonormal(rows: Floats) -> Floats:
    """Return orthonormal rows that span `rows`."""
    return np.asarray(np.linalg.qr(rows.T)[0].T, dtype=np.float64)
