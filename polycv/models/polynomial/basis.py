"""The Newton basis, with nodes picked from the data in Leja order.

Column `j` is `∏ (x - nodes[i]) * scales[i]` over `i < j`. Each node is the point where its column
is largest, and every later column is exactly zero there. That is Gaussian elimination with
partial pivoting, so the columns stay independent however the x values are spread.
"""

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.lstsq.design import Basis
from polycv.core.record import Record


@attrs.frozen(eq=False)
class NewtonBasis(Record):
    """Nested polynomials up to some degree. The scales are powers of two, so they round nothing.

    For a stack of curves, the nodes and the scales have a column for each, and x has a row.
    """

    nodes: Floats
    scales: Floats

    @property
    def degree(self) -> int:
        """The degree of the last column."""
        return len(self.nodes)

    @property
    def has_constant(self) -> bool:
        """The first column is all ones."""
        return True

    def width(self, degree: int) -> int:
        """Return how many columns a fit of `degree` uses."""
        return degree + 1

    def up_to(self, degree: int) -> "NewtonBasis":
        """Return the basis of a lower degree."""
        return NewtonBasis(self.nodes[:degree], self.scales[:degree])

    def columns(
        self, x: Floats, weights: Floats | float = 1.0, out: Floats | None = None
    ) -> Floats:
        """Return the weighted columns at `x`, each as one row of an array (degree + 1, points)."""
        out = np.empty((self.degree + 1, *x.shape)) if out is None else out
        out[0] = weights
        np.subtract(x, self.nodes[..., None], out=out[1:])
        out[1:] *= self.scales[..., None]
        previous = out[0]
        for column in out[1:]:
            column *= previous
            previous = column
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


@attrs.frozen(eq=False)
class OriginBasis:
    """A Newton basis whose first node is 0, less its constant. Every column is zero at x = 0."""

    newton: NewtonBasis

    @property
    def degree(self) -> int:
        """The degree of the last column."""
        return self.newton.degree

    @property
    def has_constant(self) -> bool:
        """No column is constant."""
        return False

    def width(self, degree: int) -> int:
        """Return how many columns a fit of `degree` uses."""
        return degree

    def up_to(self, degree: int) -> "OriginBasis":
        """Return the basis of a lower degree."""
        return OriginBasis(self.newton.up_to(degree))

    def columns(
        self, x: Floats, weights: Floats | float = 1.0, out: Floats | None = None
    ) -> Floats:
        """Return the weighted columns at `x`, as an array (degree, points)."""
        nodes, scales = self.newton.nodes, self.newton.scales
        return NewtonBasis(nodes[1:], scales[1:]).columns(x, x * scales[0] * weights, out)


def in_newton_basis(basis: Basis, *arrays: Floats) -> tuple[NewtonBasis, tuple[Floats, ...]]:
    """Return the whole Newton basis, and `arrays` with a row for each of its columns."""
    if isinstance(basis, OriginBasis):
        return basis.newton, tuple(np.insert(array, 0, 0.0, axis=0) for array in arrays)
    assert isinstance(basis, NewtonBasis)
    return basis, arrays
