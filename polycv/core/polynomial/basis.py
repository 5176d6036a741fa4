"""The Newton basis, with nodes picked from the data in Leja order.

Column `j` is `∏ (x - nodes[i]) * scales[i]` over `i < j`. Each node is the point where its column
is largest, and every later column is exactly zero there. That is Gaussian elimination with
partial pivoting, so the columns stay independent however the x values are spread.
"""

import math

import attrs
import numpy as np
from scipy.linalg.blas import dscal, idamax

from polycv.core.arrays import Floats
from polycv.core.record import Record
from polycv.errors import NumericalError

TOO_UNEVEN = (
    "the points are spread over too many orders of magnitude for float64 at this degree; "
    "use lower degrees, rescale x, or fit against log(x)"
)


@attrs.frozen(eq=False)
class NewtonBasis(Record):
    """Nested polynomials up to some degree. The scales are powers of two, so they round nothing."""

    nodes: Floats
    scales: Floats

    @property
    def degree(self) -> int:
        """The degree of the last column."""
        return len(self.nodes)

    def columns(
        self, x: Floats, weights: Floats | float = 1.0, out: Floats | None = None
    ) -> Floats:
        """Return the weighted columns at `x`, each as one row of an array (degree + 1, points)."""
        out = np.empty((self.degree + 1, len(x))) if out is None else out
        out[0] = weights
        np.subtract(x, self.nodes[:, None], out=out[1:])
        out[1:] *= self.scales[:, None]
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


def subdivide(points: Floats, steps: int) -> Floats:
    """Cut each stretch between ascending `points` into equal `steps`."""
    inner = np.linspace(points[:-1], points[1:], steps, endpoint=False, axis=1)
    return np.append(inner, points[-1])


def leja(
    x: Floats, weights: Floats | None, degree: int, through_origin: bool
) -> tuple[NewtonBasis, list[int]]:
    """Return a basis for `x`, and the positions of the points at which its columns peak.

    The basis stops short of `degree` if the distinct x values run out.
    """
    column = np.empty(len(x))
    column[:] = 1.0 if weights is None else weights
    if through_origin:
        picks, node = [], 0.0
    else:
        # Starting in the bulk keeps the second column apart from the constant one.
        middle = len(x) // 2
        picks = [int(x.argpartition(middle)[middle] if weights is None else weights.argmax())]
        node = x.item(picks[0])
    nodes: list[float] = []
    scales: list[float] = []
    for _ in range(degree):
        column *= x - node
        pick = idamax(column)
        if (peak := column.item(pick)) == 0:
            if not np.isin(x, [*nodes, node]).all():
                raise NumericalError(TOO_UNEVEN)
            break
        # The limit keeps the scale finite when x is subnormal.
        scale = math.ldexp(1.0, min(-math.frexp(peak)[1], 1023))
        column = dscal(scale, column)
        nodes.append(node)
        scales.append(scale)
        picks.append(pick)
        node = x.item(pick)
    return NewtonBasis(np.array(nodes), np.array(scales)), picks
