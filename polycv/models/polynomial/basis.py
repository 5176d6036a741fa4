"""The Newton basis, with nodes picked from the data in Leja order.

Column `j` is `∏ (x - nodes[i]) * scales[i]` over `i < j`. Each node is the point where its column
is largest, and every later column is exactly zero there. That is Gaussian elimination with
partial pivoting, so the columns stay independent however the x values are spread.
"""

import math
from itertools import pairwise

import attrs
import numpy as np
from scipy.linalg.blas import dscal, idamax

from polycv.core.arrays import Floats, Indexes, read_only
from polycv.core.lstsq.design import TOO_UNEVEN, Basis
from polycv.core.record import Record
from polycv.errors import NumericalError

# `accumulate` is not vectorised, so on more points than this a loop over the columns is faster.
MAX_ACCUMULATED_POINTS = 100
# The largest power of two in float64. It keeps a scale finite when x is subnormal.
MAX_EXPONENT = 1023


@attrs.frozen(eq=False)
class NewtonBasis(Record):
    """A `Basis` of nested polynomials. The scales are powers of two, so they round nothing.

    For a padded batch, the nodes and the scales have a column for each, and x has a row.
    A fit through the origin has 0 as its first node, and leaves out the constant column.
    """

    nodes: Floats
    scales: Floats
    has_constant: bool = True

    @property
    def degree(self) -> int:
        return len(self.nodes)

    def width(self, degree: int) -> int:
        return degree + 1 if self.has_constant else degree

    def only(self, curves: Indexes) -> "NewtonBasis":
        if self.nodes.ndim == 1:
            return self
        own = curves if len(curves) > 1 else curves[0]
        return NewtonBasis(self.nodes[:, own], self.scales[:, own], self.has_constant)

    def up_to(self, degree: int) -> "NewtonBasis":
        if degree == self.degree:
            return self
        return NewtonBasis(self.nodes[:degree], self.scales[:degree], self.has_constant)

    def columns(
        self, x: Floats, weights: Floats | float = 1.0, out: Floats | None = None
    ) -> Floats:
        if not self.has_constant:
            first = x * self.scales[0, ..., None] * weights
            return NewtonBasis(self.nodes[1:], self.scales[1:]).columns(x, first, out)
        out = np.empty((self.degree + 1, *x.shape)) if out is None else out
        out[0] = weights
        factors = np.subtract(x, self.nodes[..., None], out[1:])
        factors *= self.scales[..., None]
        if x.size <= MAX_ACCUMULATED_POINTS:
            return np.multiply.accumulate(out, out=out)
        for previous, column in pairwise(out):
            column *= previous
        return out

    def slopes(self, x: Floats) -> Floats:
        """Return the derivatives of the columns at `x`, by the product rule."""
        columns = self.columns(x)
        slopes = np.zeros_like(columns)
        for j, (node, scale) in enumerate(zip(self.nodes, self.scales, strict=True)):
            slopes[j + 1] = slopes[j] * ((x - node) * scale) + columns[j] * scale
        return slopes

    def landmarks(self, low: float, high: float) -> Floats:
        """Return `low`, the nodes between, and `high`. Where x crowds, so do they."""
        return np.unique(np.append(self.nodes.clip(low, high), (low, high)))


def in_newton_basis(basis: Basis, *arrays: Floats) -> tuple[NewtonBasis, tuple[Floats, ...]]:
    """Return the basis with its constant, and `arrays` with a row for each of its columns."""
    assert isinstance(basis, NewtonBasis)
    if basis.has_constant:
        return basis, arrays
    padded = tuple(np.insert(array, 0, 0.0, axis=0) for array in arrays)
    return NewtonBasis(basis.nodes, basis.scales), padded


def leja(
    x: Floats, weights: Floats | None, degree: int, first_node: float | None = None
) -> tuple[NewtonBasis, list[int]]:
    """Return a basis for `x`, and the positions of the points at which its columns peak.

    The basis stops short of `degree` if the distinct x values run out.
    """
    column, step = np.empty(len(x)), np.empty(len(x))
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
    return NewtonBasis(read_only(np.array(nodes)), read_only(np.array(scales))), picks


def leja_together(
    x: Floats, weights: Floats, degree: int, through_origin: bool
) -> tuple[NewtonBasis, Indexes]:
    """Do the same for each row of a padded batch, whose padding has no weight.

    Return each curve's first pick. If a curve's distinct x run out, it must be fitted alone.
    """
    curves, column = np.arange(len(x)), weights.copy()
    is_real = weights > 0
    by_x = np.where(is_real, x, np.inf).argsort(axis=1)
    middles = by_x[curves, is_real.sum(axis=1) // 2]
    firsts = np.where((weights == is_real).all(axis=1), middles, weights.argmax(axis=1))
    node = np.zeros(len(x)) if through_origin else x[curves, firsts]
    nodes, scales = np.empty((2, degree, len(x)))
    for j in range(degree):
        column *= x - node[:, None]
        picks = np.abs(column).argmax(axis=1)
        if not (peaks := column[curves, picks]).all():
            raise NumericalError(TOO_UNEVEN)
        nodes[j] = node
        scales[j] = np.ldexp(1.0, np.minimum(-np.frexp(peaks)[1], MAX_EXPONENT))
        column *= scales[j, :, None]
        node = x[curves, picks]
    return NewtonBasis(read_only(nodes), read_only(scales)), firsts
