"""What differs between the kinds of model that are fitted by degree."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import attrs

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import Terms
from polycv.core.lstsq.fit import FullFactor, Solutions, solve_all
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.loss import weighted_values
from polycv.models.base import FittedModel
from polycv.models.info import FitContext
from polycv.models.polynomial.fit import polynomial_fit
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.omitted import OMITTED_SHARES, next_terms
from polycv.models.surface.features import Features
from polycv.models.surface.fit import SurfaceFit, next_degree, surface_fit
from polycv.models.surface.model import Surface

Model = TypeVar("Model", bound=FittedModel, covariant=True)

# Columns of up to so many entries are quicker to keep between rounds of reweighting than to remake.
MAX_KEPT_ENTRIES = 8192
# A chosen fit is refined if it misses y by less than this share. More noise buries its rounding.
NEARLY_EXACT = 1e-6


class ModelKind(Protocol[Model]):
    """How to turn the solver's answers into a model."""

    def fit(self, solutions: Solutions, curve: int, data: Dataset | None) -> LeastSquares:
        """Return one curve's fit. With the `data` of a single curve, it may be refined."""

    def is_rough(self, fit: Any) -> bool:
        """Whether a fit from the folds' factors should be made again from the rows."""

    def degree_ahead(self, degree: int, highest_tried: int) -> int:
        """Return the highest degree whose terms count as the uncertainty of choosing `degree`."""

    def next_terms(
        self, wider: FullFactor, curve: int, degree: int, fit: Any
    ) -> Callable[[Floats], Floats] | None:
        """Return the size at any x of those terms."""

    def model(self, fit: Any, context: FitContext) -> Model:
        """Return the public model."""


@attrs.frozen
class PolynomialKind:
    """Polynomials in one x."""

    fit = staticmethod(polynomial_fit)
    next_terms = staticmethod(next_terms)
    model = Polynomial

    def is_rough(self, fit: LeastSquares) -> bool:
        return fit.residual_norm <= NEARLY_EXACT * fit.total_norm

    def degree_ahead(self, degree: int, highest_tried: int) -> int:
        return degree + len(OMITTED_SHARES)


@attrs.frozen
class SurfaceKind:
    """Polynomials in several `features`."""

    features: Features
    fit = staticmethod(surface_fit)
    next_terms = staticmethod(next_degree)

    def is_rough(self, fit: SurfaceFit) -> bool:
        """Plain monomials may do for the chosen degree, though they did not for the highest."""
        return not fit.basis.is_plain

    def degree_ahead(self, degree: int, highest_tried: int) -> int:
        return min(degree + 1, highest_tried)

    def model(self, fit: SurfaceFit, context: FitContext) -> Surface:
        return Surface(fit, context, self.features)


@attrs.define
class DegreeFitter:
    """Fits one degree of some terms, always to the same rows."""

    kind: ModelKind[Any]
    terms: Terms
    degree: int
    solver: CheckedSolver
    _columns: Floats | None = None

    def fit(self, data: Dataset) -> LeastSquares:
        """Return the fit, with all its digits."""
        return self.kind.fit(self._solve(data), 0, data)

    def values(self, data: Dataset) -> Floats:
        """Return the fit's values at the rows. Short data keeps its first columns for later."""
        if self._columns is not None:
            return weighted_values(self._columns, data)
        solutions = self._solve(data)
        if len(data) * solutions.full.design.width <= MAX_KEPT_ENTRIES:
            self._columns = solutions.full.design.basis.columns(data.x)
        values: Floats = solutions(data.x)[0]
        return values

    def _solve(self, data: Dataset) -> Solutions:
        return solve_all(Rows(data, self.terms), [self.degree], self.solver)
