"""How noise in y carries into the values of any fit, linear or not."""

import math
import sys
from collections.abc import Callable
from typing import Any, Protocol

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite, blocks, product_rows
from polycv.core.noise.weighting import Spread
from polycv.core.record import Record


class Linearised(Protocol):
    """A fit seen as linear in its coefficients, which is all that intervals need."""

    @property
    def root(self) -> Floats:
        """`root @ root.T` is their covariance, if the residuals over sigma have unit variance."""

    def __call__(self, x: Floats) -> Floats:
        """Return the fitted values."""

    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the fitted values, and their gradient as an array (coefficients, points)."""


class LeastSquares(Linearised, Protocol):
    """A fit to `count` rows. The norms are those of y over sigma, about the fit and its mean."""

    @property
    def residual_norm(self) -> float: ...

    @property
    def total_norm(self) -> float: ...

    @property
    def count(self) -> int: ...

    @property
    def dof(self) -> int:
        """The residual degrees of freedom."""


@attrs.frozen(eq=False)
class Allowance(Record):
    """What a fit's textbook uncertainty leaves out.

    `omitted` gives the size at any x of the terms that a choice passed over, in the units of y.
    `inflation` multiplies the variance of the coefficients, whose degrees of freedom are `dof` if
    that is given. `shared` is the part of a measurement's variance that its replicates share.
    Under uneven noise, with this `spread`, the covariance root is multiplied by `sandwich`.
    That also widens a spline for errors which it may have followed, and then needs no `spread`.
    `is_serial` says that some of the `inflation` is for errors that neighbours share.
    A `residual_sd` replaces the fit's own. It comes from a shared fit, or a monotone's free fit.
    """

    omitted: Callable[[Floats], Floats] | None = None
    inflation: float = 1.0
    dof: float | None = None
    shared: float = 0.0
    spread: Spread | None = None
    sandwich: Floats | None = None
    is_serial: bool = False
    residual_sd: float | None = None

    @property
    def findings(self) -> list[str]:
        """What was found in the noise, in words. With nothing, the noise changes no figure."""
        found = {
            "uneven noise": self.spread is not None,
            "errors that replicates share": self.shared > 0,
            "correlated errors": self.is_serial,
        }
        seen = [words for words, is_found in found.items() if is_found]
        if not seen and self.sandwich is not None:
            return ["errors that the curve may have followed"]
        return seen

    def widen(self, root: Floats) -> Floats:
        """Return a covariance root with the noise allowed for."""
        return (root if self.sandwich is None else root @ self.sandwich) * math.sqrt(self.inflation)

    def joined(self, other: "Allowance") -> "Allowance":
        """Return this allowance with the product of both inflations, and the lower `dof`."""
        dof = min(filter(None, (self.dof, other.dof)), default=None)
        return attrs.evolve(self, inflation=self.inflation * other.inflation, dof=dof)


def quantile(level: float, dof: float | None) -> float:
    """Return the half-width of a central interval: Student's t, or the normal one with no `dof`."""
    from scipy.special import ndtri, stdtrit  # slow to import, and not needed until now

    tail = (1 - level) / 2
    return -float(ndtri(tail) if dof is None else stdtrit(dof, tail))


def chi_squared_test(chi_squared: Any, dof: Any) -> Any:
    """Return the chance of a χ² at least this large."""
    from scipy.special import chdtrc  # slow to import, and not needed until now

    return chdtrc(dof, chi_squared)


def f_test(gain: Any, added: Any, left: Any, dof: Any) -> tuple[Any, Any]:
    """Return F and its p-value, for `added` terms that `gain` squares and leave `left` on `dof`."""
    from scipy.special import fdtrc  # slow to import, and not needed until now

    f = np.divide(gain, added) / np.divide(left, dof)
    return f, fdtrc(added, dof, f)


@np.errstate(all="ignore")
def prediction_stderr(
    fit: Linearised, allowance: Allowance, noise: float, x: Floats, sigma: Floats | None
) -> tuple[Floats, Floats]:
    """Return the fitted values and their standard errors, for residuals over sigma of SD `noise`.

    With `sigma`, the errors are those of new measurements of that uncertainty.
    """
    values, errors = unit_errors(fit, x, sigma, allowance.widen(fit.root))
    errors *= noise
    if allowance.omitted is not None:
        errors = np.hypot(errors, allowance.omitted(x))
    if not (all_finite(errors) and all_finite(x)):
        # So far out that the columns overflow, nothing is known.
        lost = ~np.isfinite(errors + values)
        values[lost], errors[lost] = 0.0, np.inf
        asked = np.atleast_2d(x) if sigma is None else np.vstack((x, sigma))
        errors[np.isnan(asked).any(axis=0)] = np.nan
    return values, errors


def unit_errors(
    fit: Linearised, x: Floats, sigma: Floats | None, root: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return the fitted values, and their standard errors for unit noise, by default the fit's."""
    root = fit.root if root is None else root
    values, errors = np.empty((2, x.shape[-1]))
    # Squares are taken in this unit, so that they neither overflow nor underflow.
    size = np.abs(root).max(initial=0.0) or 1.0
    scaled = root.T / size
    for block in blocks(len(values), product_rows(max(root.size, 1))):
        values[block], gradient = fit.linearise(x[..., block])
        parts = scaled @ gradient
        variance = np.einsum("cr,cr->r", parts, parts)
        if sigma is not None:
            variance += np.square(sigma[block] / size)
        errors[block] = np.sqrt(variance) * size
        # A parameter that has run away dwarfs the curve, whose squares then do underflow.
        if (is_lost := variance < sys.float_info.min).any():
            own = 0.0 if sigma is None else sigma[block]
            lengths = np.hypot.reduce(root.T @ gradient, axis=0, initial=0.0)
            errors[block] = np.where(is_lost, np.hypot(lengths, own), errors[block])
    return values, errors
