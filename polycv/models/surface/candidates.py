"""The total degrees of a polynomial in several x, as candidates."""

from collections.abc import Iterator
from typing import cast

import attrs

from polycv.core.crossval.choice import Choice
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.dataset import Dataset
from polycv.core.lstsq.fit import Solutions, solve_all
from polycv.core.lstsq.solver import CheckedSolver
from polycv.models.degrees import DegreeCandidates
from polycv.models.info import FitContext
from polycv.models.note import Note
from polycv.models.surface.features import Features
from polycv.models.surface.fit import NextDegree, SurfaceFit, next_degree, surface_fit
from polycv.models.surface.model import Surface
from polycv.models.surface.terms import TotalDegree


@attrs.frozen
class SurfaceCandidates(DegreeCandidates[Surface]):
    """Total degrees of the monomials of `features`."""

    features: Features

    @staticmethod
    def of(
        features: Features, data: Dataset, degrees: tuple[int, ...] | None, solver: CheckedSolver
    ) -> "SurfaceCandidates":
        """Return the candidates for `data`, unless they would have too many terms."""
        terms = TotalDegree.of(features.layout, data.x)
        terms.check_size(max(degrees or terms.default_degrees(len(data))))
        return SurfaceCandidates(terms, degrees, solver, features)

    def to_fit(self, solutions: Solutions, data: Dataset | None) -> SurfaceFit:
        return surface_fit(solutions)

    def fit(self, scored: ScoredDegrees, label: int) -> SurfaceFit:
        fit = surface_fit(scored.fitted([label]))
        # Plain monomials may suit the chosen degree, though they did not suit the highest.
        return (
            fit
            if fit.basis.is_plain
            else surface_fit(solve_all(scored.source, [label], self.solver))
        )

    def model(self, fit: SurfaceFit, context: FitContext) -> Surface:
        return Surface(fit, context, self.features)

    def omitted(self, choice: Choice, fit: SurfaceFit) -> NextDegree | None:
        return next_degree(cast(ScoredDegrees, choice.scored).full, 0, choice.labels[0], fit)

    def notes(self, choice: Choice) -> Iterator[tuple[int, Note]]:
        is_flat = self.degrees is None and choice.scores.labels[-1] < 2
        if not is_flat or len(self.features.layout.curved) < 2 or choice.is_exact[0]:
            yield from super().notes(choice)
            return
        message = (
            "There are too few rows for each term to try any curvature by default. Pass "
            "degrees=range(3), or have fewer terms with interactions=False or linear."
        )
        yield 0, Note("highest-degree", message)
