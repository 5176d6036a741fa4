"""A fitted polynomial in the caller's units of y, made from the solver's answer."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats
from polycv.core.dataset import Dataset
from polycv.core.inverse import Branch
from polycv.core.lstsq.fit import Solutions
from polycv.models.polynomial.basis import in_newton_basis
from polycv.models.polynomial.extended import Refinement, refine
from polycv.models.polynomial.newton import NewtonForm
from polycv.models.polynomial.powers import aligned, power_errors
from polycv.models.polynomial.roots import monotone_branches, narrow

# A fit whose residuals are below this share of y's variation is refined at once, as rounding would
# show in its residual norm. Any other is refined when its coefficients are first asked for.
NEARLY_EXACT = 1e-4
# A fit to at most this many rows is always refined. Refinement costs several passes over the rows,
# so longer data is first checked for whether it needs any.
ALWAYS_REFINE = 2048
# A coefficient within this many of its own rounding errors is zero, and has no digits to refine.
ZERO_ROUNDINGS = 4
# A coefficient this many times its rounding error has enough digits already.
PRECISE_ROUNDINGS = 10**7


@attrs.frozen(eq=False)
class Fit(NewtonForm):
    """A least-squares polynomial, fitted to `count` rows with x from `low` to `high`.

    Its Newton coefficients have covariance `root @ root.T` if the residuals over sigma have unit
    variance. `residual_norm` and `total_norm` are the norms of y over sigma, about the fit and
    about the weighted mean (or about zero, through the origin).
    """

    root: Floats
    residual_norm: float
    total_norm: float
    count: int
    low: float
    high: float

    @property
    def dof(self) -> int:
        return int(self.count - self.root.shape[1])

    @property
    def span(self) -> tuple[float, float]:
        """The fitted range. A line through the origin and a single x runs between the two."""
        single = self.low == self.high
        return (min(self.low, 0.0), max(self.high, 0.0)) if single else (self.low, self.high)

    def branches(self, low: float, high: float, readings: Floats) -> list[Branch]:
        """Cut `low..high` where the slope changes sign, leaving out what no reading can reach."""
        if not self.variation:
            return []
        self.check_slope()
        ends = (low, high) if (low, high) == self.span else narrow(self, readings, low, high)
        return monotone_branches(self, *ends)

    @property
    def marks(self) -> Floats:
        """Points over the range of x, which crowd where it does."""
        return self.basis.landmarks(self.low, self.high)

    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        columns = self.basis.columns(x)
        return self.coefficients @ columns, columns


@np.errstate(all="ignore")
def polynomial_fit(solutions: Solutions, data: Dataset | None) -> Fit:
    """Return the fit of a single curve. It can be refined only if its `data` is in memory."""
    design, extent = solutions.full.design, solutions.full.design.extent
    coefficients, root, residual_norm, total_norm = solutions.in_callers_units()
    basis = design.basis.up_to(solutions.degrees[0])
    basis, (coefficients, root) = in_newton_basis(basis, coefficients, root)
    figures = residual_norm, total_norm, extent.count, extent.low, extent.high

    def rough(remainders: Callable[[], Floats] | None = None) -> Fit:
        return Fit(basis, coefficients, remainders or np.zeros(len(coefficients)), root, *figures)

    if residual_norm > NEARLY_EXACT * total_norm:
        return rough(lambda: _refinement(rough(), solutions, data)[0])
    step, norm = _refinement(rough(), solutions, data)
    refined = coefficients + step
    remainders = step - (refined - coefficients)
    return attrs.evolve(rough(), coefficients=refined, remainders=remainders, residual_norm=norm)


def _refinement(rough: Fit, solutions: Solutions, data: Dataset | None) -> Refinement:
    refined = refine(solutions, data) if data is not None and _is_doubtful(rough) else None
    return refined or (rough.remainders, rough.residual_norm)


def _is_doubtful(fit: Fit) -> bool:
    """Whether rounding in the QR may leave some coefficient of a power with too few digits."""
    if fit.count <= max(ALWAYS_REFINE, 4 * fit.root.size):  # finding out would cost more
        return True
    # That rounding acts like noise in y of this size.
    rounding = EPSILON * fit.total_norm
    if not math.isfinite(rounding):
        return False
    pairs = zip(power_errors(fit.basis, fit.root, rounding), fit.powers(), strict=True)
    sizes = (aligned(pair)[0] for pair in pairs)
    return any(
        ZERO_ROUNDINGS * error < abs(power) < PRECISE_ROUNDINGS * error for error, power in sizes
    )
