"""What differs between the kinds of model that are fitted by degree."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import attrs

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import Terms
from polycv.core.lstsq.fit import FullFactor, Solutions, solve_all
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.polynomial.fit import polynomial_fit
from polycv.core.polynomial.omitted import OMITTED_SHARES, next_terms
from polycv.notes.note import Note
from polycv.results.info import DataInfo
from polycv.results.model import FittedModel
from polycv.results.polynomial import Polynomial

Model = TypeVar("Model", bound=FittedModel, covariant=True)


class ModelKind(Protocol[Model]):
    """How to turn the solver's answers into a model."""

    def fit(self, solutions: Solutions, curve: int, data: Dataset | None) -> LeastSquares:
        """Return one curve's fit. With the `data` of a single curve, it may be refined."""

    def degree_ahead(self, degree: int, highest_tried: int) -> int:
        """Return the highest degree whose terms count as the uncertainty of choosing `degree`."""

    def next_terms(
        self, wider: FullFactor, curve: int, degree: int, fit: Any
    ) -> Callable[[Floats], Floats] | None:
        """Return the size at any x of those terms."""

    def model(
        self,
        fit: Any,
        info: DataInfo,
        allowance: Allowance,
        notes: tuple[Note, ...],
        outliers: Indexes,
    ) -> Model:
        """Return the public model."""


@attrs.frozen
class PolynomialKind:
    """Polynomials in one x."""

    fit = staticmethod(polynomial_fit)
    next_terms = staticmethod(next_terms)
    model = Polynomial

    def degree_ahead(self, degree: int, highest_tried: int) -> int:
        return degree + len(OMITTED_SHARES)


@attrs.frozen
class DegreeFitter:
    """Fits one degree of some terms."""

    kind: ModelKind[Any]
    terms: Terms
    degree: int
    solver: CheckedSolver

    def fit(self, data: Dataset) -> LeastSquares:
        """Return the fit, with all its digits."""
        return self.kind.fit(self._solve(data), 0, data)

    def values(self, data: Dataset) -> Floats:
        """Return the fit's values at the rows."""
        values: Floats = self._solve(data)(data.x)[0]
        return values

    def _solve(self, data: Dataset) -> Solutions:
        return solve_all(Rows(data, self.terms), [self.degree], self.solver)
