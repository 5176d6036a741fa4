"""A formula among polynomials: the folds hold x on their scale, but a formula takes x itself."""

from collections.abc import Callable

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.by_refitting import Refitted
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.scales import LINEAR, Scale
from polycv.models.candidates import Candidates
from polycv.models.formula.candidates import FormulaCandidate, FormulaFitter
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.model import CurveFit
from polycv.models.info import DataInfo, FitContext


@attrs.frozen(eq=False)
class ScaledEstimate:
    """An `estimate` as a function of x on a scale, which `to_x` undoes for its formula."""

    estimate: Estimate
    to_x: Callable[[Floats], Floats]
    residual_norm: float = attrs.Factory(lambda self: self.estimate.residual_norm, takes_self=True)

    @property
    def root(self) -> Floats:
        return self.estimate.root

    @property
    def total_norm(self) -> float:
        return self.estimate.total_norm

    @property
    def count(self) -> int:
        return self.estimate.count

    @property
    def dof(self) -> int:
        return self.estimate.dof

    def __call__(self, x: Floats) -> Floats:
        return self.estimate(self.to_x(x))

    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        return self.estimate.linearise(self.to_x(x))


@attrs.frozen
class InPlainX(Candidates[CurveFit, ScaledEstimate, Refitted[ScaledEstimate]]):
    """A `formula` that is handed rows with x on a `scale`, and is fitted to x itself."""

    formula: FormulaCandidate
    scale: Scale

    def score(self, sample: Sample) -> Refitted[ScaledEstimate]:
        scored = self.formula.score(attrs.evolve(sample, data=self.plain(sample.dataset)))
        return Refitted(scored.scores, ScaledEstimate(scored.fit, self.to_x), scored.data)

    def fitter(self, label: int) -> "_PlainFitter":
        return _PlainFitter(self.formula.fitter(label), self)

    def fit(self, scored: Refitted[ScaledEstimate], label: int) -> ScaledEstimate:
        return scored.fit

    def on_own_scale(
        self, label: int, fit: ScaledEstimate, data: Dataset, info: DataInfo
    ) -> tuple[ScaledEstimate, Dataset, DataInfo]:
        in_x = attrs.evolve(fit, to_x=LINEAR.back)
        return in_x, self.plain(data), attrs.evolve(info, x_scale=LINEAR)

    def model(self, label: int, fit: ScaledEstimate, context: FitContext) -> CurveFit:
        return self.formula.model(label, fit.estimate, context)

    def plain(self, data: Dataset) -> Dataset:
        """Return `data` with x off the scale."""
        return attrs.evolve(data, x=self.to_x(data.x))

    def to_x(self, u: Floats) -> Floats:
        """Undo the scale. The caller's own x come back exactly, where exp(log(x)) would round."""
        x = np.unique(self.formula.points.data.x)[:: -1 if self.scale.is_reversed else 1]
        known = self.scale.forward(x)
        places = known.searchsorted(u).clip(max=len(known) - 1)
        return np.where(known[places] == u, x[places], self.scale.back(u))


@attrs.frozen
class _PlainFitter:
    fitter: FormulaFitter
    owner: InPlainX

    def fit(self, data: Dataset) -> ScaledEstimate:
        return ScaledEstimate(self.fitter.fit(self.owner.plain(data)), self.owner.to_x)

    def values(self, data: Dataset) -> Floats:
        return self.fitter.values(self.owner.plain(data))
