"""The fit of one degree to all the rows."""

import math
from decimal import Decimal, localcontext

import attrs
import numpy as np

from polycv.core import extended
from polycv.core.arrays import EPSILON, Floats, blocks
from polycv.core.basis import TOO_UNEVEN, Basis
from polycv.core.dataset import Dataset
from polycv.core.frame import Frame, Shortage
from polycv.core.newton import ARITHMETIC, NewtonForm, expand
from polycv.core.record import Record
from polycv.core.rows import Rows
from polycv.core.solving import HOPELESS, SOUND, CheckedSolver, Systems
from polycv.core.source import Source
from polycv.errors import InputError, NumericalError

# Refinement costs several passes. Up to this many rows it is always worth it, and above that
# only if some coefficient's relative error could otherwise exceed `DOUBTFUL`.
ALWAYS_REFINE = 2048
DOUBTFUL = Decimal("1e-8")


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


def factor_whole(source: Source, degree: int) -> tuple[Frame, Systems]:
    """Reduce all the rows in the first frame that suits them."""
    for frame in source.frames(degree):
        system = Systems.of(source.factor(frame)[None])
        if system.condition[0] <= SOUND:
            break
    if not system.condition[0] <= HOPELESS:
        raise NumericalError(TOO_UNEVEN)
    return frame, system


@np.errstate(all="ignore")
def fit_degree(source: Source, degree: int, through_origin: bool, solver: CheckedSolver) -> Fit:
    """Fit one curve. Rows in memory get a step of refinement."""
    try:
        frame, system = factor_whole(source, degree)
    except Shortage as shortage:
        raise InputError(shortage.explain(degree, through_origin)) from None
    w, step = np.zeros((2, degree + 1))
    w[through_origin:] = system.solve(solver, [frame.width]).ravel()
    w[0] += frame.centre[0]
    projected = system.factors[0, :, -1].tolist()
    residual_norm = abs(projected[-1])
    if isinstance(source, Rows) and _needs_refining(frame, system, w):
        step[through_origin:], residual_norm = _refine(source.data, frame, system, w, solver)

    extent = frame.extent
    unit = extent.unit.item()
    refined = w + step
    if not np.isfinite(coefficients := refined * unit).all():
        raise NumericalError("the fitted values are too large for float64; rescale y")
    root = np.zeros((degree + 1, frame.width))
    root[through_origin:] = system.inverse[0] * extent.least_sigma
    return Fit(
        NewtonForm(frame.basis, coefficients, (step - (refined - w)) * unit),
        root,
        residual_norm * unit / extent.least_sigma,
        math.hypot(*projected[not through_origin :]) * unit / extent.least_sigma,
        extent.count,
        extent.low,
        extent.high,
    )


def _needs_refining(frame: Frame, system: Systems, w: Floats) -> bool:
    if frame.extent.count <= ALWAYS_REFINE:
        return True
    # Expanding the coefficients' errors with no cancellation bounds those of the powers.
    errors = np.zeros(len(w))
    errors[frame.through_origin :] = np.linalg.norm(system.inverse[0], axis=1)
    errors *= EPSILON * system.lengths[0, -1]
    worst_case = Basis(-np.abs(frame.basis.nodes), frame.basis.scales)
    with localcontext(ARITHMETIC):
        bounds = expand(worst_case, list(map(Decimal, errors.tolist())))
        powers = expand(frame.basis, list(map(Decimal, w.tolist())))
        return any(b > DOUBTFUL * abs(p) for b, p in zip(bounds, powers, strict=True))


def _refine(
    data: Dataset, frame: Frame, system: Systems, w: Floats, solver: CheckedSolver
) -> tuple[Floats, float]:
    """Return the correction to `w` that solves RᵀR·step = Vᵀr, and the residual norm after it."""
    parts: list[Floats] = []
    squares = 0.0
    for block in blocks(len(data), ALWAYS_REFINE):
        basis = extended.columns(frame.basis, data.x[block])
        residual = weighted = extended.residuals(basis, w, data.y[0, block] / frame.extent.unit)
        if data.sigma is not None:
            weights = (frame.extent.least_sigma / data.sigma[block]) ** 2
            weighted = residual[0] * weights, residual[1] * weights
        parts += extended.gradient(basis, weighted)
        squares += float(residual[0] @ weighted[0])
    if not np.isfinite(sums := np.array(parts)).all():
        # A row of next to no weight lies so far out that its unweighted columns overflow.
        return np.zeros(frame.width), abs(system.factors[0, -1, -1])
    gradient = [math.fsum(column) for column in sums.T.tolist()]
    projected = gradient[frame.through_origin :] @ system.inverse[0]
    left = math.sqrt(max(squares - projected @ projected, 0.0))
    return system.solve(solver, [frame.width], projected[None, :, None]).ravel(), left
