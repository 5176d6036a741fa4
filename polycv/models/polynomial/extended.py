"""Residuals with half as many digits again as float64, and iterative refinement from them.

A float splits into a high half of 26 bits and a small rest. Products of high halves are exact and
are summed exactly, and everything else is 2⁻²⁶ of the size, so that its rounding hardly matters.
`numpy.longdouble` would be shorter, but on some platforms it is only float64.
"""

import math
from typing import TypeAlias

import numpy as np

from polycv.core.arrays import Floats, all_finite, blocks
from polycv.core.dataset import Dataset
from polycv.core.lstsq.fit import Solutions
from polycv.models.polynomial.basis import NewtonBasis, in_newton_basis

Pair = tuple[Floats, Floats]

# With `s = x * VELTKAMP_FACTOR`, `s - (s - x)` is the top 26 bits of the float x.
VELTKAMP_FACTOR = 2.0**27 + 1
# The correction to the coefficients, and the residual norm after it, in the caller's units.
Refinement: TypeAlias = tuple[Floats, float]
# Extended arithmetic keeps a dozen arrays for each column, so its blocks are short.
BLOCK_ROWS = 2048


def split(values: Floats) -> Pair:
    """Return the high halves of `values` and the rest, by Veltkamp's method."""
    scaled = values * VELTKAMP_FACTOR
    high = scaled - (scaled - values)
    return high, values - high


def total(terms: Floats, axis: int) -> Pair:
    """Sum `terms` as an exact part and a small part, by rounding them all to one grid."""
    grid = np.add.reduce(np.abs(terms), axis, keepdims=True) * 4.0
    coarse = terms + grid
    coarse -= grid
    return np.add.reduce(coarse, axis), np.add.reduce(terms - coarse, axis)


def columns(basis: NewtonBasis, x: Floats) -> Pair:
    """Return the basis columns at `x`, as high halves and the rest."""
    rounded = basis.columns(x)
    high, rest = split(rounded)
    # Knuth's two-sum recovers what rounding took from each x - node.
    nodes, scales = basis.nodes[:, None], basis.scales[:, None]
    step = x - nodes
    shift = step - x
    lost = (x - (step - shift)) - (nodes + shift)
    step *= scales
    step_high, step_rest = split(step)
    step_rest += lost * scales
    # What each multiplication got wrong. The relative errors add up along the product.
    defect = high[:-1] * step_high - rounded[1:]
    defect += high[:-1] * step_rest + rest[:-1] * step
    products = rounded[1:]
    rest[1:] += products * np.add.accumulate(defect / np.where(products, products, 1.0))
    return high, rest


def residuals(basis: Pair, coefficients: Floats, y: Floats) -> Pair:
    """Return `y - coefficients @ basis`, rounded to float64, and what the rounding left over."""
    high, rest = basis
    leading, trailing = split(coefficients)
    exact, small = total(np.concatenate((y[None], high * -leading[:, None])), axis=0)
    small -= trailing @ high + coefficients @ rest
    rounded = exact + small
    return rounded, (exact - rounded) + small


def gradient(basis: Pair, residual: Pair) -> Pair:
    """Return `basis @ residual` as a large and a small part."""
    high, rest = basis
    leading, trailing = split(residual[0])
    exact, small = total(high * leading, axis=1)
    return exact, small + high @ (trailing + residual[1]) + rest @ residual[0]


@np.errstate(all="ignore")
def refine(solutions: Solutions, data: Dataset) -> Refinement | None:
    """Solve RᵀR·step = Vᵀr for a single curve, where the residuals r have extra digits."""
    design, degree = solutions.full.design, solutions.degrees[0]
    width = design.basis.width(degree)
    solved = solutions.coefficients[0, :width]
    basis, [coefficients] = in_newton_basis(design.basis.up_to(degree), solved)
    parts: list[Floats] = []
    squares = 0.0
    for block in blocks(len(data), BLOCK_ROWS):
        at_block = columns(basis, data.x[block])
        y = data.y[0, block] / design.extent.unit
        residual = weighted = residuals(at_block, coefficients, y)
        if data.sigma is not None:
            weights = (design.extent.least_sigma / data.sigma[block]) ** 2
            weighted = residual[0] * weights, residual[1] * weights
        parts += gradient(at_block, weighted)
        squares += float(residual[0] @ weighted[0])
    if not all_finite(sums := np.array(parts)):
        # A row of next to no weight lies so far out that its unweighted columns overflow.
        return None
    moments = [math.fsum(column) for column in sums.T.tolist()]
    stack, projected = solutions.full.stack, np.zeros(design.width)
    projected[:width] = moments[-width:] @ stack.inverse[0, :width, :width]
    step = stack.solve(solutions.solver, [width], projected[None, :, None].copy()).ravel()
    _, [step] = in_newton_basis(design.basis, step[:width] * design.extent.unit)
    norm = math.sqrt(max(squares - float(projected @ projected), 0.0))
    return step, solutions.in_callers_units(norm)[2]
