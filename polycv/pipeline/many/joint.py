"""The models of curves that were fitted with some parameters in common."""

import math
from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, read_only
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Allowance
from polycv.inputs.points import Points
from polycv.models.formula.candidates import FormulaCandidate
from polycv.models.formula.estimate import Estimate, Findings
from polycv.models.formula.many.shared import SharedProblem
from polycv.models.formula.model import CurveFit
from polycv.models.formula.search.doubts import find_pole
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.info import FitContext
from polycv.pipeline.many.fits import BatchFitter
from polycv.pipeline.notes import note_on_dispersion
from polycv.pipeline.prepare import prepare


@attrs.frozen(eq=False)
class Joint:
    """One fit to all the `members`. Each model's covariance and noise are those of the whole fit.

    A model keeps no data, since a profile of its own rows would let the shared parameters go.
    """

    members: Indexes
    point: Floats
    sse: Floats
    roots: Floats
    is_lost: Flags
    problem: SharedProblem
    allowance: Allowance
    fitter: BatchFitter

    @np.errstate(all="ignore")
    def model(self, place: int, points: Points) -> CurveFit:
        spec, pooled = self.problem.spec, self.allowance.residual_sd
        _, info = prepare(points, self.fitter.options)
        data = self._rows[place][0].curve(self._rows[place][1])
        own, point = Problem(spec.formula, data, spec.ranges, Budget()), self.point[place]
        pole = find_pole(own, point[own.is_free])
        fit = Estimate(
            spec.formula,
            read_only(point.copy()),
            spec.ranges,
            errors=read_only(self._errors[place].copy()),
            steps=read_only(self._steps[place] * own.is_free),
            root=read_only(self.roots[place].copy()),
            residual_norm=math.sqrt(self.sse[place]),
            total_norm=math.sqrt(own.sse_of_mean) * own.unit,
            count=len(data),
            marks=own.marks,
            findings=Findings(0, True, "", self.is_lost[place], pole=pole),
        )
        is_overdispersed = self.fitter.options.family is not None and pooled is not None
        notes = (note_on_dispersion(pooled**2),) if pooled and is_overdispersed else ()
        info = attrs.evolve(info, absolute_sigma=info.absolute_sigma and pooled is None)
        context = FitContext(info, self.allowance, notes)
        return FormulaCandidate(spec, points, pooled=self.allowance).model(0, fit, context)

    @np.errstate(all="ignore")
    def stderr(self) -> Floats:
        noise = self.allowance.residual_sd
        if noise is None:
            noise = 1.0 if self.fitter.options.absolute_sigma else math.nan
        return np.where(self.is_lost, np.inf, self._errors * noise)

    def note_kinds(self) -> list[list[str]]:
        points = (self.fitter.curves.points(np.array([curve])) for curve in self.members)
        models = (self.model(place, own) for place, own in enumerate(points))
        return [list(dict.fromkeys(note.kind for note in model.notes)) for model in models]

    @cached_property
    def _errors(self) -> Floats:
        return np.where(self.is_lost, np.inf, np.hypot.reduce(self.roots, axis=-1))

    @cached_property
    def _steps(self) -> Floats:
        return self.problem.steps(self.point)

    @cached_property
    def _rows(self) -> list[tuple[Dataset, int]]:
        """Each member's batch, and its place in that."""
        return [(batch, row) for batch in self.problem.batches for row in range(len(batch.y))]
