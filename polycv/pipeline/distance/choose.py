"""Choosing a degree by the distances of held-out points."""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from polycv.core.crossval.by_refitting import Refitted
from polycv.core.crossval.choice import Choice, Choices
from polycv.core.crossval.joined import Joined, Member
from polycv.core.crossval.scores import InSample, Sample
from polycv.core.dataset import Dataset
from polycv.core.distance.descent import Descent
from polycv.core.distance.nearest import Projector
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.fit import factor_all, widen
from polycv.core.lstsq.rows import Rows
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates, Fitter
from polycv.models.info import DataInfo, FitContext, Note
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.omitted import OMITTED_SHARES, NextTerms, next_terms
from polycv.pipeline.distance.fit import descend_polynomial, no_minimum
from polycv.pipeline.options import ChoiceOptions
from polycv.pipeline.prepare import choose_one
from polycv.pipeline.reweight import Treated


@attrs.frozen(eq=False)
class ScoredDistances(Joined):
    """Degrees side by side, with the `ends` of their descents on all the rows."""

    ends: Mapping[int, Descent[Fit]]

    def in_sample(self, levels: Levels) -> InSample:
        is_constant = np.array(self.scores.labels) == 0
        return attrs.evolve(Joined.in_sample(self, levels), is_constant=is_constant)


@attrs.frozen(eq=False)
class DistanceCandidates(Candidates[Polynomial, Fit, ScoredDistances]):
    """The `degrees` of some `polynomials`, fitted to `data` and scored by the distance in x and y.

    They are scored on a sample of the same rows, whose sigma has the errors of x folded into it.
    The rules and the notes read that sample, as they would any weighted data. The degree `pilot`
    is the one that won when x was taken as exact.
    """

    polynomials: PolynomialCandidates
    degrees: Sequence[int]
    data: Dataset
    ends: Mapping[int, Descent[Fit]]
    pilot: int

    def score(self, sample: Sample) -> ScoredDistances:
        ordered = sample.ordered
        is_sorted = ordered is not None and sample.data is ordered.data
        data = self.data.take(ordered.order[0]) if ordered and is_sorted else self.data
        members = {}
        for degree in self.degrees:
            end = self.ends[degree]
            fit = end.fit if end.converged else attrs.evolve(end.fit, residual_norm=math.inf)
            unit = sample.dataset.extent.residual_unit.item()
            errors = list(self._held_out_errors(degree, data, sample.split, unit))
            members[degree] = Member(Refitted.of(fit, sample.dataset, errors), 0)
        return ScoredDistances(members, {}, self.ends)

    def _held_out_errors(
        self, degree: int, data: Dataset, split: Split, unit: float
    ) -> Iterator[float]:
        """Yield each fold's mean squared distance. A degree that has no fit cannot win."""
        for train, test in split.pairs():
            if not self.ends[degree].converged:
                yield math.inf
                continue
            rows = data.take(np.sort(train))
            curve = descend_polynomial(self.polynomials, degree, rows, thorough=False).fit
            yield Projector(data.take(test)).feet(curve).squares(unit) / len(test)

    @np.errstate(all="ignore")
    def reconsider(
        self, choice: Choice[ScoredDistances], sample: Sample
    ) -> Choices[ScoredDistances]:
        """Under "auto", charge each degree for being steeper than the pilot's.

        A steep curve that folds through the points is near them all, whatever their shape. Their
        likelihood counts that against it, as it adds the log of each variance to the distance.
        """
        labels = choice.scores.labels
        log_variances = {d: 2 * np.log(self.ends[d].feet.sigma).mean() for d in labels}
        # A constant has no slope, and against it every line would be charged, so the next is used.
        usual = log_variances[min((d for d in labels if d >= max(self.pilot, 1)), default=0)]
        charges = np.exp(np.fmax([log_variances[degree] - usual for degree in labels], 0.0))
        pick = choice.scores.lowest(choice.risks.total * charges).argmax()
        if pick != choice.picks_by("auto").item():
            choice = choice.overruled("auto", [labels[pick]], "steep")
        return [(np.arange(1), choice)]

    def fitter(self, label: int) -> Fitter:
        return self.polynomials.fitter(label)

    def fit(self, scored: ScoredDistances, label: int) -> Fit:
        return scored.ends[label].fit

    def model(self, label: int, fit: Fit, context: FitContext) -> Polynomial:
        return self.polynomials.model(label, fit, context)

    @property
    def listed(self) -> tuple[int, ...] | None:
        return self.polynomials.listed

    def simpler(self, label: int) -> Sequence[int]:
        return self.polynomials.simpler(label)

    def notes(self, choice: Choice) -> Iterator[tuple[int, Note]]:
        return self.polynomials.notes(choice)

    def omitted(self, choice: Choice[ScoredDistances], fit: Fit) -> NextTerms | None:
        [degree] = choice.labels
        levels = choice.sample.levels
        source = Rows(self.ends[degree].feet.linearised(), self.polynomials.terms)
        ahead = min(degree + len(OMITTED_SHARES), levels.count - 1)
        return next_terms(widen(source, factor_all(source, degree), ahead), degree, fit, levels.x)


def choose_by_distance(
    data: Dataset,
    info: DataInfo,
    rows: RowMap,
    polynomials: PolynomialCandidates,
    pilot: Choice,
    options: ChoiceOptions,
) -> tuple[DistanceCandidates, Choice, Treated]:
    """Choose among the degrees that a `pilot` choice tried, which took x as exact."""
    degrees = pilot.scores.labels
    ends = {degree: descend_polynomial(polynomials, degree, data) for degree in degrees}
    candidates = DistanceCandidates(polynomials, degrees, data, ends, pilot.labels[0])
    weighted = ends[pilot.labels[0]].feet.along_curve(data)
    choice = choose_one(candidates, weighted, rows, options)
    [degree] = choice.labels
    if not (end := ends[degree]).converged:
        raise no_minimum(degree)
    return candidates, choice, Treated(end.fit, end.feet.residual_rows(end.fit), info)
