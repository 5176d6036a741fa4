"""Picking a Newton basis's nodes from the data, in Leja order."""

import math

import numpy as np
from scipy.linalg.blas import dscal, idamax

from polycv.core.arrays import Floats
from polycv.core.lstsq.design import TOO_UNEVEN
from polycv.core.record import read_only
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import NewtonBasis

# The largest power of two in float64. It keeps a scale finite when x is subnormal.
MAX_EXPONENT = 1023


def leja(
    x: Floats, weights: Floats | None, degree: int, first_node: float | None = None
) -> tuple[NewtonBasis, list[int]]:
    """Return a basis for `x`, and the positions of the points at which its columns peak.

    The basis stops short of `degree` if the distinct x values run out.
    """
    column, step = np.empty((2, len(x)))
    column[:] = 1.0 if weights is None else weights
    if first_node is None:
        # Starting in the bulk keeps the second column apart from the constant one.
        middle = len(x) // 2
        picks = [int(x.argpartition(middle)[middle] if weights is None else weights.argmax())]
        node = x.item(picks[0])
    else:
        picks, node = [], first_node
    nodes: list[float] = []
    scales: list[float] = []
    for _ in range(degree):
        column *= np.subtract(x, node, step)
        pick = idamax(column)
        if (peak := column.item(pick)) == 0:
            if not np.isin(x, [*nodes, node]).all():
                raise NumericalError(TOO_UNEVEN)
            break
        scale = math.ldexp(1.0, min(-math.frexp(peak)[1], MAX_EXPONENT))
        column = dscal(scale, column)
        nodes.append(node)
        scales.append(scale)
        picks.append(pick)
        node = x.item(pick)
    return NewtonBasis(*read_only(np.array([nodes, scales]))), picks
