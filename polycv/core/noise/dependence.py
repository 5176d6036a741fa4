"""Errors that rows share with their replicates or their neighbours, and what that costs a fit."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, dots
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.uncertainty import Allowance

# Replicates share an error if the lack-of-fit test has a p-value below this.
LACK_OF_FIT_P = 0.01
# Neighbours are correlated if that is so many standard errors above zero, as 0.6% are.
MIN_CORRELATION_Z = 2.5
# On long data any correlation is significant, so it must also be large enough to matter.
MIN_CORRELATION = 0.1
# A correlation cannot be measured with fewer levels than this to spare.
MIN_SPARE_LEVELS = 6
# However correlated the levels, their noise is taken to have this many degrees of freedom.
MIN_SERIAL_DOF = 2.0


@attrs.frozen(eq=False)
class Dependence:
    """For each curve, how its errors depend on each other.

    `correlation` is that of neighbouring levels' residuals, or 0 if it may be chance, and
    `run_length` how many such levels are worth one independent level. `shared` is the
    share of a row's variance that its replicates have too. `inflation` multiplies the fit's
    textbook variance, which then has `dof` degrees of freedom.
    """

    correlation: Floats
    run_length: Floats
    shared: Floats
    inflation: Floats
    dof: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, levels: Levels, fitted: Floats, widths: Indexes, exact: Flags) -> Self:
        """Test the residuals of fits with so many coefficients. An `exact` fit has no errors."""
        residuals = levels.residuals(fitted)
        residuals[exact] = 0.0
        shared, inflation, dof = _of_replicates(levels, residuals, widths)
        correlation = lag_correlation(residuals, widths) if levels.has_order else 0 * shared
        run = np.ones(len(widths))
        if correlation.any():
            # In a sample of the levels, each stands for its unseen neighbours.
            unseen = levels.count / residuals.shape[1]
            is_serial = correlation > 0
            run[is_serial] = (
                unseen * _run_length(correlation, widths, residuals.shape[1])[is_serial]
            )
            dof[is_serial] = np.maximum((levels.count - widths) / run, MIN_SERIAL_DOF)[is_serial]
        return cls(correlation, run, shared, inflation * run, dof)

    def allowance(self, curve: int, omitted: Callable[[Floats], Floats] | None = None) -> Allowance:
        """Return what one curve's intervals must allow for."""
        figures = self.inflation, self.dof, self.shared
        return Allowance(omitted, *(figure.item(curve) for figure in figures))


def _of_replicates(
    levels: Levels, residuals: Floats, widths: Indexes
) -> tuple[Floats, Floats, Floats]:
    """Return `shared`, `inflation` and `dof`. On a lack of fit, the level means set the noise."""
    dof, spare = levels.rows - widths.astype(np.float64), levels.count - widths
    if not levels.has_replicates:
        return np.zeros(len(dof)), np.ones(len(dof)), dof
    between = dots(residuals, residuals) * levels.count / residuals.shape[1]
    is_shared = (
        lack_of_fit(between, spare, levels.within, levels.rows - levels.count)[1] < LACK_OF_FIT_P
    )
    variance, own = (between + levels.within) / dof, levels.within / (levels.rows - levels.count)
    return (
        np.where(is_shared, 1 - own / variance, 0.0),
        np.where(is_shared, between / spare / variance, 1.0),
        np.where(is_shared, spare, dof),
    )


def lack_of_fit(between: Any, between_dof: Any, within: Any, within_dof: int) -> tuple[Any, Any]:
    """Return F and its p-value, for the level means' squares against the replicates' own."""
    from scipy.special import fdtrc  # slow to import, and only replicates need it

    f = np.divide(between, between_dof) / np.divide(within, within_dof)
    return f, fdtrc(between_dof, within_dof, f)


def lag_correlation(residuals: Floats, widths: Indexes) -> Floats:
    """Return the correlation of neighbouring residuals, or 0 where it may be chance."""
    count = residuals.shape[1]
    products, squares = residuals[:, 1:] * residuals[:, :-1], dots(residuals, residuals)
    total = products.sum(axis=1)
    # Fitting smooth columns takes some correlation out, which is put back. Dividing by the
    # products' own size keeps the test fair where the noise varies along x.
    total += widths * squares / count
    z = total / np.sqrt(dots(products, products))
    is_real = (z > MIN_CORRELATION_Z) & (total > MIN_CORRELATION * squares)
    is_real &= count - widths >= MIN_SPARE_LEVELS
    return np.where(is_real, np.minimum(total / squares, 1.0), 0.0)


def _run_length(correlation: Floats, widths: Indexes, count: int) -> Floats:
    """Return how many correlated levels are worth one independent level: (1 + ρ) / (1 − ρ)."""
    # The fit absorbs the slowest part of the errors, and the more of it the more alike they are.
    rho = correlation * (1 + (widths + 2) / count)
    longest = count / widths
    return np.where(rho < 1, np.minimum((1 + rho) / (1 - rho), longest), longest)
