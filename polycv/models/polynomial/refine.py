"""One step of iterative refinement, which gives a polynomial's coefficients their last digits."""

import math
from typing import TypeAlias

import numpy as np

from polycv.core.arrays import Floats, all_finite, blocks
from polycv.core.dataset import Dataset
from polycv.core.lstsq.fit import Solutions
from polycv.models.polynomial import extended
from polycv.models.polynomial.basis import in_newton_basis

# The correction to the coefficients, and the norm of the residuals after it.
Refinement: TypeAlias = tuple[Floats, float]
# Extended arithmetic keeps a dozen arrays for each column, so its blocks are short.
BLOCK_ROWS = 2048


@np.errstate(all="ignore")
def refine(solutions: Solutions, data: Dataset) -> Refinement | None:
    """Solve RᵀR·step = Vᵀr for a single curve, where the residuals r have extra digits."""
    design, degree = solutions.full.design, solutions.degrees[0]
    width = design.basis.width(degree)
    basis, [coefficients] = in_newton_basis(
        design.basis.up_to(degree), solutions.coefficients[0, :width]
    )
    parts: list[Floats] = []
    squares = 0.0
    for block in blocks(len(data), BLOCK_ROWS):
        columns = extended.columns(basis, data.x[block])
        y = data.y[0, block] / design.extent.unit
        residual = weighted = extended.residuals(columns, coefficients, y)
        if data.sigma is not None:
            weights = (design.extent.least_sigma / data.sigma[block]) ** 2
            weighted = residual[0] * weights, residual[1] * weights
        parts += extended.gradient(columns, weighted)
        squares += float(residual[0] @ weighted[0])
    if not all_finite(sums := np.array(parts)):
        # A row of next to no weight lies so far out that its unweighted columns overflow.
        return None
    gradient = [math.fsum(column) for column in sums.T.tolist()]
    stack, projected = solutions.full.stack, np.zeros(design.width)
    projected[:width] = gradient[-width:] @ stack.inverse[0, :width, :width]
    step = stack.solve(solutions.solver, [width], projected[None, :, None].copy()).ravel()
    return step[:width], math.sqrt(max(squares - float(projected @ projected), 0.0))
