"""The fit of one degree to all the rows."""

import math
from collections.abc import Iterable

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats, all_finite, blocks
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import Design, TooFewDistinctX
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import MAX_CONDITION, MAX_SHARED_CONDITION, CheckedSolver, FactorStack
from polycv.core.lstsq.source import FullFactor, Source
from polycv.core.polynomial import extended
from polycv.core.polynomial.basis import TOO_UNEVEN
from polycv.core.polynomial.newton import NewtonForm
from polycv.core.polynomial.powers import aligned, power_errors
from polycv.core.record import Record
from polycv.errors import InputError, NumericalError

# Refinement costs several passes. Up to this many rows it is always worth it, and above that
# only for a coefficient between `ZERO` and `PRECISE` times its own rounding error.
ALWAYS_REFINE = 2048
ZERO = 4
PRECISE = 10**7


@attrs.frozen(eq=False)
class Fit(Record):
    """A least-squares polynomial, fitted to `count` rows with x from `low` to `high`.

    Its Newton coefficients have covariance `root @ root.T` if the residuals over sigma have unit
    variance. `residual_norm` and `total_norm` are the norms of y over sigma, about the fit and
    about the weighted mean (or about zero, through the origin).
    """

    form: NewtonForm
    root: Floats
    residual_norm: float
    total_norm: float
    count: int
    low: float
    high: float

    @property
    def dof(self) -> int:
        """The residual degrees of freedom."""
        return int(self.count - self.root.shape[1])

    @property
    def span(self) -> tuple[float, float]:
        """The fitted range. A line through the origin and a single x runs between the two."""
        single = self.low == self.high
        return (min(self.low, 0.0), max(self.high, 0.0)) if single else (self.low, self.high)


def factor_whole(source: Source, designs: Iterable[Design]) -> tuple[Design, FactorStack]:
    """Reduce all the rows in the first of `designs` that suits them."""
    for design in designs:
        system = FactorStack.of(source.factor(design)[None])
        if system.condition[0] <= MAX_SHARED_CONDITION:
            break
    if not system.condition[0] <= MAX_CONDITION:
        raise NumericalError(TOO_UNEVEN)
    return design, system


@np.errstate(all="ignore")
def fit_degree(
    source: Source,
    degree: int,
    through_origin: bool,
    solver: CheckedSolver,
    known: FullFactor | None = None,
) -> Fit:
    """Fit one curve. A `known` reduction saves the pass over the rows, unless they need refining.

    Only rows in memory are refined, and then the result does not depend on `known`.
    """
    data = source.data if isinstance(source, Rows) else None
    few = data is not None and len(data) <= ALWAYS_REFINE
    if known is not None and not few:
        design = known.design.narrowed(degree)
        if (system := FactorStack.of(known.factor(design.width))).condition[
            0
        ] <= MAX_SHARED_CONDITION:
            fit = _record(design, system, _solve(design, system, solver))
            if data is None or not _is_doubtful(fit):
                return fit
    # On few rows, the nodes for a lower degree are the first of those for a higher one.
    designs = [known.design.narrowed(degree)] if few and known else source.designs(degree)
    try:
        design, system = factor_whole(source, designs)
    except TooFewDistinctX as shortage:
        raise InputError(shortage.explain(degree, through_origin)) from None
    w = _solve(design, system, solver)
    if not few:
        fit = _record(design, system, w)
        if data is None or not _is_doubtful(fit):
            return fit
    assert data is not None
    return _record(design, system, w, _refine(data, design, system, w, solver))


def _solve(design: Design, system: FactorStack, solver: CheckedSolver) -> Floats:
    w = np.zeros(design.basis.degree + 1)
    w[design.through_origin :] = system.solve(solver, [design.width]).ravel()
    w[0] += design.centre[0]
    return w


def _record(
    design: Design, system: FactorStack, w: Floats, refinement: tuple[Floats, float] | None = None
) -> Fit:
    """Return the fit in the caller's units of y and sigma."""
    through_origin, projected = design.through_origin, system.factors[0, :, -1].tolist()
    step = np.zeros(len(w))
    step[through_origin:], residual_norm = refinement or (0.0, abs(projected[-1]))
    extent = design.extent
    unit = extent.unit.item()
    refined = w + step
    if not all_finite(coefficients := refined * unit):
        raise NumericalError("the fitted values are too large for float64; rescale y")
    root = np.zeros((len(w), design.width))
    root[through_origin:] = system.inverse[0] * extent.least_sigma
    return Fit(
        NewtonForm(design.basis, coefficients, (step - (refined - w)) * unit),
        root,
        residual_norm * unit / extent.least_sigma,
        math.hypot(*projected[not through_origin :]) * unit / extent.least_sigma,
        extent.count,
        extent.low,
        extent.high,
    )


def _is_doubtful(fit: Fit) -> bool:
    """Whether rounding in the QR leaves some coefficient of a power with too few digits."""
    if fit.count < 4 * fit.root.size:  # finding out would cost more than refining
        return True
    # That rounding acts like noise in y of this size.
    rounding = EPSILON * fit.total_norm
    if not math.isfinite(rounding):
        return False
    pairs = zip(power_errors(fit.form.basis, fit.root, rounding), fit.form.powers(), strict=True)
    sizes = (aligned(pair)[0] for pair in pairs)
    return any(ZERO * error < abs(power) < PRECISE * error for error, power in sizes)


def _refine(
    data: Dataset, design: Design, system: FactorStack, w: Floats, solver: CheckedSolver
) -> tuple[Floats, float] | None:
    """Return the correction to `w` that solves RᵀR·step = Vᵀr, and the residual norm after it."""
    parts: list[Floats] = []
    squares = 0.0
    for block in blocks(len(data), ALWAYS_REFINE):
        basis = extended.columns(design.basis, data.x[block])
        residual = weighted = extended.residuals(basis, w, data.y[0, block] / design.extent.unit)
        if data.sigma is not None:
            weights = (design.extent.least_sigma / data.sigma[block]) ** 2
            weighted = residual[0] * weights, residual[1] * weights
        parts += extended.gradient(basis, weighted)
        squares += float(residual[0] @ weighted[0])
    if not all_finite(sums := np.array(parts)):
        # A row of next to no weight lies so far out that its unweighted columns overflow.
        return None
    gradient = [math.fsum(column) for column in sums.T.tolist()]
    projected = gradient[design.through_origin :] @ system.inverse[0]
    left = math.sqrt(max(squares - projected @ projected, 0.0))
    return system.solve(solver, [design.width], projected[None, :, None]).ravel(), left
