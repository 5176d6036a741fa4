"""The powers of one x, as the terms of a fit and as candidates."""

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Floats, Indexes, alike, blocks
from polycv.core.crossval.auto import ORDINARY_WIDTH
from polycv.core.crossval.choice import Choice, Choices
from polycv.core.crossval.criterion import highest_degree, raise_degrees
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset, Extent
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE, Design, TooFewDistinctX
from polycv.core.lstsq.fit import Solutions, widen
from polycv.core.lstsq.rows import SAMPLE_SIZE
from polycv.errors import InputError
from polycv.models.candidates import DegreeCandidates
from polycv.models.info import FitContext
from polycv.models.polynomial.basis import NewtonBasis, leja, leja_together
from polycv.models.polynomial.fit import Fit, polynomial_fit
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.omitted import OMITTED_SHARES, NextTerms, next_terms

# With fewer residual degrees of freedom than this, a close fit of many terms is often luck.
MIN_RESIDUAL_DOF = 3


@attrs.frozen
class Powers:
    """The `Terms` 1, x, x² and so on. `through_origin` leaves out the 1."""

    through_origin: bool = False

    @property
    def lowest_degree(self) -> int:
        return 1 if self.through_origin else 0

    def default_degrees(self, count: int) -> range:
        top = min(DEFAULT_TOP_DEGREE, self.lowest_degree + max(count - 1, 0))
        return range(self.lowest_degree, top + 1)

    def design(
        self, sample: Dataset, extent: Extent, degree: int, fold: int | None = None
    ) -> Design:
        if sample.counts is None:
            basis, first = self._basis(sample.x, sample.sigma, degree, fold)
            centre = sample.y[:, first]
        else:
            weights = np.sqrt(sample.weights)
            basis, firsts = leja_together(sample.x, weights, degree, self.through_origin)
            centre = sample.y[np.arange(len(firsts)), firsts]
        if self.through_origin:
            return Design(attrs.evolve(basis, has_constant=False), np.zeros(len(sample.y)), extent)
        # No row is heavier than the first node's, so centring cannot enlarge the weighted y much.
        return Design(basis, centre / extent.unit, extent)

    def sample_design(self, data: Dataset, degree: int) -> Design:
        """Sample evenly spaced rows, and those in the tails of x that they would miss."""
        spaced = np.arange(0, len(data), len(data) // SAMPLE_SIZE)
        x = np.sort(data.x[spaced])
        tails: Indexes = np.flatnonzero((data.x < x[1]) | (data.x > x[-2]))
        if len(tails) > BLOCK:
            tails = self.shortlist(data, tails, degree)
        heaviest = np.array([0 if data.sigma is None else data.sigma.argmin()])
        return self.design(
            data.take(np.concatenate((spaced, tails, heaviest))), data.extent, degree
        )

    def shortlist(self, data: Dataset, rows: Indexes, degree: int) -> Indexes:
        """Return the few of `rows` that could serve as nodes: each block's, then the winners'.

        This is tournament pivoting, so shortlists of separate parts can be joined and cut again.
        """
        winners = []
        for block in blocks(len(rows)):
            entrants = rows[block].astype(np.intp)
            sigma = None if data.sigma is None else data.sigma[entrants]
            _, picks = self._leja(data.x.take(entrants), sigma, degree)
            # Where every x is the origin nothing is picked, but the block still needs one row.
            winners.append(entrants[picks or [0]])
        rows = np.concatenate(winners)
        return rows if len(winners) == 1 else self.shortlist(data, rows, degree)

    def refusal(self, shortage: TooFewDistinctX, degree: int) -> Exception:
        needed, found = (top + 1 - self.lowest_degree for top in (degree, shortage.highest))
        values = "nonzero x values" if self.through_origin else "x values"
        remedy = f"use degrees up to {shortage.highest}" if found else "fit with an intercept"
        if shortage.fold is None:
            where = f"the data has only {found}; {remedy}"
        else:
            where = f"only {found} remain when fold {shortage.fold} is held out; {remedy}"
            where += ", or folds that train on more of the data"
        return InputError(f"degree {degree} needs {needed} distinct {values}, but {where}")

    def _basis(
        self, x: Floats, sigma: Floats | None, degree: int, fold: int | None
    ) -> tuple[NewtonBasis, int]:
        """Return one curve's basis, and the row of the first node that was picked."""
        basis, picks = self._leja(x, sigma, degree)
        if basis.degree < degree:
            raise TooFewDistinctX(basis.degree, fold)
        return basis, picks[0]

    def _leja(self, x: Floats, sigma: Floats | None, degree: int) -> tuple[NewtonBasis, list[int]]:
        weights = None if sigma is None else sigma.min() / sigma
        return leja(x, weights, degree, 0.0 if self.through_origin else None)


@attrs.frozen
class PolynomialCandidates(DegreeCandidates[Polynomial, Fit]):
    """Degrees of the powers of one x."""

    @property
    def is_open(self) -> bool:
        """Whether the caller has left every polynomial open."""
        return self.degrees is None and not self.through_origin

    def score(self, sample: Sample) -> ScoredDegrees:
        rows = int(sample.levels.row_counts.min())
        most = max(ORDINARY_WIDTH - self.terms.lowest_degree, rows - MIN_RESIDUAL_DOF)
        limited = self.limited(most) if most <= DEFAULT_TOP_DEGREE else self
        return DegreeCandidates.score(limited, sample)

    def reconsider(self, choice: Choice[ScoredDegrees], sample: Sample) -> Choices[ScoredDegrees]:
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
        levels = sample.levels.only(doubtful)
        earned, causes = raise_degrees(levels, self.terms, degrees, degree[doubtful])
        is_raised = earned > degree[doubtful]
        raised, earned, causes = doubtful[is_raised], earned[is_raised], causes[is_raised]
        kept = np.delete(np.arange(len(picks)), raised)
        choices: Choices[ScoredDegrees] = [(kept, choice.only(kept))] if len(kept) else []
        # A degree that was not scored yet is, with the further ones that its intervals allow for.
        tops = np.where(earned > labels[-1], earned + len(OMITTED_SHARES), labels[-1]).tolist()
        for same in alike(zip(causes.tolist(), tops, strict=True)):
            curves, cause, top = raised[same], causes.item(same[0]), tops[same[0]]
            own = choice.only(curves)
            if cause == "white" or top > labels[-1]:  # stretches cannot judge these
                rows = sample.only(curves)
                wider = self.among([degree for degree in degrees if degree <= top])
                own = Choice(rows, wider.score(rows), choice.rule)
            choices.append((curves, own.overruled("auto", earned[same].tolist(), cause)))
        return choices

    def to_fit(self, solutions: Solutions, data: Dataset | None) -> Fit:
        return polynomial_fit(solutions, data)

    def model(self, label: int, fit: Fit, context: FitContext) -> Polynomial:
        return Polynomial(fit, context)

    def omitted(self, choice: Choice[ScoredDegrees], fit: Fit) -> NextTerms | None:
        scored = choice.scored
        [degree] = choice.labels
        ahead = min(degree + len(OMITTED_SHARES), choice.sample.levels.count)
        return next_terms(
            widen(scored.source, scored.full, ahead), degree, fit, choice.sample.levels.x
        )
