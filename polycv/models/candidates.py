"""The seam between the one pipeline and each kind of model, and its form for nested degrees."""

import math
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import MAX_DEGREE, Floats, blocks
from polycv.core.crossval.by_refitting import FitT
from polycv.core.crossval.choice import Choice, ScoredT, Scoring
from polycv.core.crossval.nested import ScoredDegrees, score_degrees
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE, Terms
from polycv.core.lstsq.fit import Solutions, solve_all
from polycv.core.lstsq.rows import Rows, block_length
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.loss import robust_sample_size, weighted_values
from polycv.core.scales import Scale
from polycv.models.base import FittedModel
from polycv.models.info import DataInfo, FitContext, Note

Model = TypeVar("Model", bound=FittedModel, covariant=True)
# Columns of up to this many entries are kept between rounds of reweighting, and not built again.
MAX_KEPT_ENTRIES = 1 << 18
# The note on the highest degree suggests this many more.
MORE_DEGREES = 5
# It keeps to the degrees that this share of the distinct x supports, since folds hold out the rest.
TRAINED_SHARE = 0.75


class Fitter(Protocol):
    """Fits one candidate to the same rows, again and again under new weights."""

    def fit(self, data: Dataset) -> LeastSquares:
        """Return the fit, with all its digits and its uncertainty."""

    def values(self, data: Dataset) -> Floats:
        """Return only the fit's values at the rows, as quickly as may be."""


@attrs.frozen
class Description:
    """One scored candidate, as a report shows it.

    `form` tells apart candidates that share a degree. An F test against the candidate before is
    valid only if this one `extends_previous`, by having all its terms.
    """

    name: str
    degree: int = 0
    form: str = ""
    extends_previous: bool = True


@cache
def _describe_degree(degree: int) -> Description:
    return Description(f"degree {degree}", degree)


class Candidates(Scoring[ScoredT], Generic[Model, FitT, ScoredT]):
    """Models of one kind, each known by a label such as its degree.

    The type parameters are the public model, the fit inside it, and what `score` gives.
    """

    __slots__ = ()

    @abstractmethod
    def fitter(self, label: int) -> Fitter:
        """Return what fits one candidate to given rows."""

    @abstractmethod
    def fit(self, scored: ScoredT, label: int) -> FitT:
        """Return one candidate's fit to all the rows of one curve, from what `score` gave."""

    @abstractmethod
    def model(self, label: int, fit: FitT, context: FitContext) -> Model:
        """Return the public model of one candidate's fit."""

    def on_own_scale(
        self, label: int, fit: FitT, data: Dataset, info: DataInfo
    ) -> tuple[FitT, Dataset, DataInfo]:
        """Restate a fit and its rows on its model's scale of x, if the folds had another."""
        return fit, data, info

    def on_scales(self, x_scale: Scale, y_scale: Scale | None = None) -> Self:
        """Return these candidates for rows on these scales. With no `y_scale`, that stays."""
        return self

    def among(self, labels: Sequence[int]) -> Self:
        """Return only the candidates with these `labels`."""
        return self

    def narrowed(self, choice: Choice[ScoredT]) -> tuple["AnyCandidates", Choice]:
        """Return the candidates of the winner's own kind, and the same choice among them alone."""
        return self, choice

    def describe(self, scored: ScoredT) -> list[Description]:
        """Describe each label of `scored`, in the order of its scores."""
        return list(map(_describe_degree, scored.scores.labels))

    def describe_folds(self, split: Split) -> str:
        """Name the folds on which `score` tests these candidates, when it is given `split`."""
        return split.description

    @property
    def listed(self) -> tuple[int, ...] | None:
        """The labels in the caller's order, if the caller listed them."""
        return None

    def labels(self, levels: int) -> Sequence[int]:
        """Return the labels to try on a number of distinct x, from simple to complex."""
        return (0,)

    def limited(self, most_terms: int) -> Self:
        """Return these candidates, of which those tried by default have at most `most_terms`."""
        return self

    def simpler(self, label: int) -> Sequence[int]:
        """Return `label`, and simpler candidates that outliers could not have bent."""
        return (label,)

    def omitted(self, choice: Choice[ScoredT], fit: FitT) -> Callable[[Floats], Floats] | None:
        """Return the size at any x of the terms that one curve's `choice` passed over."""
        return None

    def allow_for_absorbed(
        self, label: int, fit: FitT, data: Dataset, info: DataInfo, seen: Allowance
    ) -> Allowance:
        """Add errors that `fit` may have followed to those that were `seen` in its residuals."""
        return seen

    def notes(self, choice: Choice[ScoredT]) -> Iterator[tuple[int, Note]]:
        """Yield the curves for which other candidates should be tried, each with its note."""
        return iter(())


AnyCandidates: TypeAlias = Candidates[Any, Any, Any]


@attrs.frozen
class DegreeCandidates(Candidates[Model, FitT, ScoredDegrees]):
    """`degrees` of `terms`, in the caller's order, or by default as many as the rows support."""

    terms: Terms
    degrees: tuple[int, ...] | None
    solver: CheckedSolver
    most_terms: int = attrs.field(default=sys.maxsize, kw_only=True)

    @abstractmethod
    def to_fit(self, solutions: Solutions, data: Dataset | None) -> FitT:
        """Turn the solver's answer for one curve into a fit. `data` is absent if partitioned."""

    @property
    def listed(self) -> tuple[int, ...] | None:
        return self.degrees

    @property
    def through_origin(self) -> bool:
        """Whether every candidate is forced through the origin."""
        return self.terms.lowest_degree > 0

    def labels(self, levels: int) -> tuple[int, ...]:
        usable = min(levels, self.most_terms)
        return tuple(sorted(self.degrees or self.terms.default_degrees(usable)))

    def among(self, labels: Sequence[int]) -> Self:
        return attrs.evolve(self, degrees=tuple(labels))

    def limited(self, most_terms: int) -> Self:
        return attrs.evolve(self, most_terms=min(most_terms, self.most_terms))

    def simpler(self, label: int) -> Sequence[int]:
        return sorted({min(label, 1), min(label, 2), label})

    def score(self, sample: Sample) -> ScoredDegrees:
        data, split = sample.data, sample.split
        source = Rows(data, self.terms) if isinstance(data, Dataset) else data
        degrees = self.labels(split.training_levels or source.extent.count - 1)
        return score_degrees(source, degrees, split, self.solver, are_given=bool(self.degrees))

    def fitter(self, label: int) -> "DegreeFitter":
        return DegreeFitter(self.terms, label, self.solver, self.to_fit)

    def fit(self, scored: ScoredDegrees, label: int) -> FitT:
        data = scored.source.data if isinstance(scored.source, Rows) else None
        return self.to_fit(scored.fitted([label]), data)

    def notes(self, choice: Choice[ScoredDegrees]) -> Iterator[tuple[int, Note]]:
        tried = choice.scores.labels
        is_cut_short = self.degrees is None and tried[-1] < DEFAULT_TOP_DEGREE
        if len(tried) == 1 and not is_cut_short:
            return
        trained = math.ceil(TRAINED_SHARE * choice.sample.levels.count)
        supported = self.terms.default_degrees(trained)[-1]
        advised = min(tried[-1] + MORE_DEGREES, MAX_DEGREE)
        if supported < DEFAULT_TOP_DEGREE:  # the rows limit the degree
            advised = min(advised, supported)
        is_cut_short |= advised <= tried[-1]
        remedy = (
            f"Try degrees=range({self.terms.lowest_degree}, {advised + 1}), "
            "or another kind of curve with "
            + ("find_curve." if choice.sample.levels.has_order else "fit_curve.")
        )
        has_order = choice.sample.levels.has_order
        if is_cut_short and (not has_order or choice.scores.widths[-1] >= self.most_terms):
            remedy = (
                "There are too few rows, or too many terms, to try one by default; pass degrees."
            )
        elif is_cut_short:
            remedy = (
                "The folds cannot test a higher degree; measure at more distinct x values, or use "
                "folds that train on more of the data."
            )
        finding = f"Degree {tried[-1]} is the highest tried, so a higher one may do better."
        for curve in np.flatnonzero((choice.picks == len(tried) - 1) & ~choice.is_exact).tolist():
            yield curve, Note("highest-degree", f"{finding} {remedy}")


@attrs.define
class DegreeFitter:
    """Fits one degree of some terms, always to the same rows."""

    terms: Terms
    degree: int
    solver: CheckedSolver
    to_fit: Callable[[Solutions, Dataset], LeastSquares]
    _columns: Floats | None = None

    def fit(self, data: Dataset) -> LeastSquares:
        return self.to_fit(self._solve(data), data)

    def values(self, data: Dataset) -> Floats:
        """Return the fit's values at the rows. Short data keeps its first columns for later."""
        if self._columns is not None:
            return weighted_values(self._columns, data)
        solutions = self._solve(data)
        design = solutions.full.design
        if len(data) <= max(MAX_KEPT_ENTRIES // design.width, robust_sample_size(design.width)):
            self._columns = np.empty((design.width, len(data)))
            for rows in blocks(len(data), block_length(design.width)):
                self._columns[:, rows] = design.basis.columns(data.x[..., rows])
        values: Floats = solutions(data.x)[0]
        return values

    def _solve(self, data: Dataset) -> Solutions:
        return solve_all(Rows(data, self.terms), [self.degree], self.solver)
