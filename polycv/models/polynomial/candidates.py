"""The degrees of a polynomial in one x, as candidates."""

from typing import cast

import attrs
import numpy as np

from polycv.core.arrays import alike
from polycv.core.crossval.choice import Choice, Choices
from polycv.core.crossval.criterion import highest_degree, raise_degrees
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE
from polycv.core.lstsq.fit import Solutions, widen
from polycv.models.degrees import DegreeCandidates
from polycv.models.info import FitContext
from polycv.models.polynomial.fit import Fit, polynomial_fit
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.omitted import OMITTED_SHARES, NextTerms, next_terms

# A default degree above this one must leave `MIN_RESIDUAL_DOF` residual degrees of freedom.
ORDINARY_DEGREE = 4
MIN_RESIDUAL_DOF = 3


@attrs.frozen
class PolynomialCandidates(DegreeCandidates[Polynomial]):
    """Degrees of the powers of one x."""

    def score(self, sample: Sample) -> ScoredDegrees:
        rows = int(sample.levels.row_counts.min())
        most = max(ORDINARY_DEGREE + 1 - self.terms.lowest_degree, rows - MIN_RESIDUAL_DOF)
        return DegreeCandidates.score(
            self.limited(most) if most <= DEFAULT_TOP_DEGREE else self, sample
        )

    def reconsider(self, choice: Choice, sample: Sample) -> Choices:
        """Where errors are correlated or the highest degree won, raise the degree if earned."""
        if sample.split.stretches is None:
            return super().reconsider(choice, sample)
        labels, picks = choice.scores.labels, choice.picks_by("auto")
        is_doubtful = choice.sample.split.serial | (picks == len(labels) - 1)
        is_doubtful &= ~choice.at_picks(choice.scores.exact, "auto")
        if not len(doubtful := np.flatnonzero(is_doubtful)):
            return super().reconsider(choice, sample)

        lowest, degree = self.terms.lowest_degree, np.take(labels, picks)
        top = min(highest_degree(sample.levels.count), self.most_terms + lowest - 1)
        degrees = labels if self.degrees else tuple(range(lowest, top + 1))
        earned, causes = raise_degrees(
            sample.levels.only(doubtful), self.terms, degrees, degree[doubtful]
        )
        is_raised = earned > degree[doubtful]
        raised, earned, causes = doubtful[is_raised], earned[is_raised], causes[is_raised]
        kept = np.delete(np.arange(len(picks)), raised)
        choices: Choices = [(kept, choice.only(kept))] if len(kept) else []
        # A degree that was not scored yet is, with the further ones that its intervals allow for.
        tops = np.where(earned > labels[-1], earned + len(OMITTED_SHARES), labels[-1]).tolist()
        for same in alike(zip(causes.tolist(), tops, strict=True)):
            own, cause = choice.only(raised[same]), causes.item(same[0])
            if cause == "white" or tops[same[0]] > labels[-1]:  # stretches cannot judge these
                rows, wider = (
                    sample.only(raised[same]),
                    tuple(d for d in degrees if d <= tops[same[0]]),
                )
                own = Choice(rows, attrs.evolve(self, degrees=wider).score(rows), choice.rule)
            choices.append((raised[same], own.raised(earned[same], cause)))
        return choices

    def to_fit(self, solutions: Solutions, data: Dataset | None) -> Fit:
        return polynomial_fit(solutions, data)

    def model(self, fit: Fit, context: FitContext) -> Polynomial:
        return Polynomial(fit, context)

    def omitted(self, choice: Choice, fit: Fit) -> NextTerms | None:
        scored, [degree] = cast(ScoredDegrees, choice.scored), choice.labels
        ahead = min(degree + len(OMITTED_SHARES), choice.sample.levels.count)
        return next_terms(widen(scored.source, scored.full, ahead), 0, degree, fit)
