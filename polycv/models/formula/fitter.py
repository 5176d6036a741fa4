"""Fitting a formula under any treatment."""

import attrs

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.inputs.points import Points
from polycv.models.formula.estimate import Estimate, Findings, fit_formula
from polycv.models.formula.model import CurveFit
from polycv.models.formula.notes import search_notes
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.info import FitContext
from polycv.pipeline.reweight import Treated


@attrs.define
class FormulaFitter:
    """Searches the first time, and afterwards descends from the fit before. It counts them all."""

    spec: CurveSpec
    _last: tuple[Estimate, Findings] | None = None
    _spent: int = 0

    @property
    def findings(self) -> Findings:
        """How the last fit went."""
        assert self._last is not None
        return attrs.evolve(self._last[1], evaluations=self._spent)

    def fit(self, data: Dataset) -> Estimate:
        """Return the lowest valley under the weights of `data`."""
        return self._search(data, thorough=True)

    def values(self, data: Dataset) -> Floats:
        """Return the values of the nearest valley."""
        return self._search(data, thorough=self._last is None)(data.x)

    def _search(self, data: Dataset, thorough: bool) -> Estimate:
        spec = self.spec
        if self._last is not None:
            if spec.limit is not None and self._spent >= spec.limit:
                reason = f"the limit of {spec.limit:,} evaluations was reached"
                self._last = (
                    self._last[0],
                    attrs.evolve(self._last[1], converged=False, reason=reason),
                )
                return self._last[0]
            left = spec.limit and spec.limit - self._spent
            spec = attrs.evolve(spec, start=self._last[0].point, limit=left)
        self._last = fit_formula(spec, data, thorough=thorough)
        self._spent += self._last[1].evaluations
        return self._last[0]


def curve_model(treated: Treated[Estimate], findings: Findings, points: Points) -> CurveFit:
    """Return the public model of a formula's fit, with the notes on its search."""
    fit, info = treated.fit, treated.info
    notes, outliers = (
        tuple(search_notes(fit, findings, info.x_scale)),
        points.rows.numbers(treated.outliers),
    )
    context = FitContext(info, treated.allowance, notes, outliers, points)
    return CurveFit(fit, context, findings.evaluations, findings.converged)
