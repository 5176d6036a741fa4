"""The degrees of a polynomial in one x, as candidates."""

from typing import cast

import attrs

from polycv.core.crossval.choice import Choice
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.dataset import Dataset
from polycv.core.lstsq.fit import Solutions, widen
from polycv.models.degrees import DegreeCandidates
from polycv.models.info import FitContext
from polycv.models.polynomial.fit import Fit, polynomial_fit
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.omitted import OMITTED_SHARES, NextTerms, next_terms


@attrs.frozen
class PolynomialCandidates(DegreeCandidates[Polynomial]):
    """Degrees of the powers of one x."""

    def to_fit(self, solutions: Solutions, data: Dataset | None) -> Fit:
        return polynomial_fit(solutions, data)

    def model(self, fit: Fit, context: FitContext) -> Polynomial:
        return Polynomial(fit, context)

    def omitted(self, choice: Choice, fit: Fit) -> NextTerms | None:
        scored, [degree] = cast(ScoredDegrees, choice.scored), choice.labels
        ahead = min(degree + len(OMITTED_SHARES), choice.sample.levels.count)
        return next_terms(widen(scored.source, scored.full, ahead), 0, degree, fit)
