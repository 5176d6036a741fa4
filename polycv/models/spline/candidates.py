"""A spline as a candidate. Its smoothness is chosen again in every fit, and so on every fold."""

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.by_refitting import Refitted, score_by_refitting
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.lstsq.solver import CheckedSolver
from polycv.models.candidates import Candidates
from polycv.models.info import FitContext
from polycv.models.spline.fit import SplineFit, solve_spline
from polycv.models.spline.model import Spline
from polycv.models.spline.smoother import LINE, Pooled
from polycv.models.spline.smoothness import likeliest_spline, trend_within


@attrs.frozen
class SplineCandidate(Candidates[Spline, SplineFit, Refitted[SplineFit]]):
    """The one candidate that is a spline.

    With `absolute_sigma`, its noise is at least sigma. `even` is the caller's word that errors are
    independent.
    """

    solver: CheckedSolver
    absolute_sigma: bool = False
    even: bool = False

    def score(self, sample: Sample) -> Refitted[SplineFit]:
        refit, data = self.fitter(0).fit, sample.dataset
        return score_by_refitting(refit(data), refit, data, sample.split, least_rows=LINE)

    def fitter(self, label: int) -> "SplineFitter":
        return SplineFitter(self.solver, self.absolute_sigma, self.even)

    def fit(self, scored: Refitted[SplineFit], label: int) -> SplineFit:
        return scored.fit

    def model(self, label: int, fit: SplineFit, context: FitContext) -> Spline:
        return Spline(fit, context)


@attrs.frozen
class SplineFitter:
    """Chooses a spline's smoothness and fits it."""

    solver: CheckedSolver
    absolute_sigma: bool
    even: bool

    @np.errstate(all="ignore")
    def fit(self, data: Dataset) -> SplineFit:
        """Return the spline under the weights of `data`."""
        closest = likeliest_spline(Pooled.of(data, self.absolute_sigma))
        trend = None if self.even else trend_within(closest)
        return solve_spline(trend or closest, self.solver)

    def values(self, data: Dataset) -> Floats:
        """Return its values at the rows."""
        return self.fit(data)(data.x)
