"""A fitted surface as coefficients of monomials, and what those say about its shape."""

import math
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.models.surface.basis import Term
from polycv.models.surface.fit import SurfaceFit
from polycv.models.surface.layout import Layout


@attrs.frozen(eq=False)
class Expansion:
    """Coefficients of `terms` in the variables less `origin`, with their covariance `root`.

    `sizes` is how large each term gets over the range of x. The surface lies near `level`, and
    moves by about `variation`.
    """

    terms: list[Term]
    origin: Floats
    coefficients: Floats
    root: Floats
    sizes: Floats
    level: float
    variation: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fit: SurfaceFit, layout: Layout, origin: Floats, shifts: Floats) -> Self:
        """Expand `fit`, whose variables are the caller's less `shifts`, about `origin`."""
        basis, variables = fit.basis, fit.basis.variables
        every, kept = layout.terms(basis.degree), set(basis.terms)
        matrix = basis.monomials(every, origin - shifts).T
        # Orthogonal columns can hold a little of a dropped term, and then it must be shown.
        used = [term in kept or row.any() for term, row in zip(every, matrix, strict=True)]
        terms = [term for term, is_used in zip(every, used, strict=True) if is_used]
        coefficients = matrix[used] @ fit.coefficients
        reach = (np.abs(variables.centres + shifts - origin) + 1 / variables.scales).tolist()
        sizes = np.abs(coefficients) * [math.prod(reach[v] for v in term) for term in terms]
        level, variation = fit.coefficients.item(0), np.abs(fit.coefficients[1:]).max(initial=0.0)
        return cls(terms, origin, coefficients, matrix[used] @ fit.root, sizes, level, variation)

    def curvature(self, count: int) -> Floats:
        """Return the symmetric B of the part xᵀBx, in the first `count` variables."""
        curvature = np.zeros((count, count))
        for term, value in zip(self.terms, self.coefficients, strict=True):
            if len(term) == 2 and term[1] < count:
                curvature[term] += value / 2
                curvature[term[::-1]] += value / 2
        return curvature
