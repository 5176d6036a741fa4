"""A spline as a candidate. Its smoothness is chosen again in every fit, and so on every fold."""

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.by_refitting import Refitted, score_by_refitting
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.uncertainty import Allowance
from polycv.models.candidates import Candidates
from polycv.models.info import DataInfo, FitContext, Note
from polycv.models.spline.doubt import allow_for_absorbed_errors
from polycv.models.spline.fit import SplineFit, solve_spline
from polycv.models.spline.model import Spline
from polycv.models.spline.pooled import LINE, Pooled
from polycv.models.spline.smoothness import likeliest_spline, without_needless_bends
from polycv.models.spline.trend import trend_within

TREND_NOTE = Note(
    "correlated-residuals",
    "The points seem to have seasons or drift, so the spline is only their trend. If that pattern "
    'is part of the curve, fit with weighting="even", which follows it.',
)


@attrs.frozen
class SplineCandidate(Candidates[Spline, SplineFit, Refitted[SplineFit]]):
    """The one candidate that is a spline.

    With `absolute_sigma`, its noise is at least sigma. `even` is the caller's word that errors are
    independent, which gives plain REML.
    """

    solver: CheckedSolver
    absolute_sigma: bool = False
    even: bool = False

    def score(self, sample: Sample) -> Refitted[SplineFit]:
        refit, data = self.fitter(0).fit, sample.dataset
        return score_by_refitting(refit(data), refit, data, sample.split, least_rows=LINE)

    @np.errstate(all="ignore")
    def deviance(self, data: Dataset) -> float:
        """Return REML's deviance, in a form that compares between scales of x."""
        closest = likeliest_spline(Pooled.of(data, self.absolute_sigma))
        return closest.deviance - closest.smoother.line_volume

    def fitter(self, label: int) -> "SplineFitter":
        return SplineFitter(self.solver, self.absolute_sigma, self.even)

    def fit(self, scored: Refitted[SplineFit], label: int) -> SplineFit:
        return scored.fit

    def allow_for_absorbed(
        self, label: int, fit: SplineFit, data: Dataset, info: DataInfo, seen: Allowance
    ) -> Allowance:
        if info.even or info.absolute_sigma:
            return seen
        return allow_for_absorbed_errors(fit, data, info.y_scale, seen)

    def model(self, label: int, fit: SplineFit, context: FitContext) -> Spline:
        if not fit.is_trend:
            return Spline(fit, context)

        def notes() -> tuple[Note, ...]:
            return TREND_NOTE, *(note for note in context.notes if note.kind != TREND_NOTE.kind)

        return Spline(fit, attrs.evolve(context, notes=notes))


@attrs.frozen
class SplineFitter:
    """Chooses a spline's smoothness and fits it."""

    solver: CheckedSolver
    absolute_sigma: bool
    even: bool

    @np.errstate(all="ignore")
    def fit(self, data: Dataset) -> SplineFit:
        """Return the spline under the weights of `data`."""
        spline = likeliest_spline(Pooled.of(data, self.absolute_sigma))
        if not self.even:
            spline = trend_within(spline) or without_needless_bends(spline)
        return solve_spline(spline, self.solver)

    def values(self, data: Dataset) -> Floats:
        """Return its values at the rows."""
        return self.fit(data)(data.x)
