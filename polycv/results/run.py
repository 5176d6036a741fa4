"""What the pipeline found for some curves, from which each one's result is read."""

from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Indexes
from polycv.core.crossval.adapt import Outcome, select_adaptively
from polycv.core.crossval.method import Method
from polycv.core.crossval.select import Family
from polycv.core.lstsq.fit import FullFactor, Solutions, solve_all, widen
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.source import Source
from polycv.core.polynomial.fit import polynomial_fit
from polycv.core.polynomial.omitted import OMITTED_SHARES, next_terms
from polycv.notes.choice import degree_notes, leak_notes, misfit_notes
from polycv.notes.data import data_notes
from polycv.notes.note import Note
from polycv.plans.arrangement import Arrangement
from polycv.results.info import DataInfo
from polycv.results.polynomial import Polynomial

# A chosen fit is refined if it misses y by less than this share. More noise buries its rounding.
NEARLY_EXACT = 1e-6


@attrs.frozen(eq=False)
class Run:
    """An outcome, with the `source` of its curves. Rows in memory were `arranged` for it."""

    outcome: Outcome[Solutions]
    method: Method
    source: Source
    arranged: Arrangement | None = None

    @cached_property
    @np.errstate(all="ignore")
    def notes(self) -> list[tuple[Note, ...]]:
        """Each curve's notes."""
        selected = self.outcome.selected
        curves = range(len(selected.picks))
        notes = [list(degree_notes(selected, self.method, curve)) for curve in curves]
        found = list(misfit_notes(self.outcome))
        if self.arranged is not None:
            found += leak_notes(self.arranged, self.outcome)
            found += data_notes(self.arranged, self.outcome, self.method)
        for curve, note in found:
            notes[curve].append(note)
        return list(map(tuple, notes))

    def polynomial(self, curve: int, info: DataInfo) -> Polynomial:
        """Return one curve's model, which allows for the choice and for dependent errors."""
        selected = self.outcome.selected
        scores, rows = selected.scores, self.source
        fit, omitted = polynomial_fit(selected.fitted, curve), None
        if fit.residual_norm <= NEARLY_EXACT * fit.total_norm and isinstance(rows, Rows):
            own = Rows(rows.data.only(np.array([curve])), rows.terms)
            solutions = solve_all(own, [fit.form.basis.degree], self.method.solver)
            fit = polynomial_fit(solutions, data=own.data)
        if len(scores.labels) > 1 and not scores.exact[curve, selected.picks[curve]]:
            omitted = next_terms(self._wider, curve, fit.form.basis.degree, fit)
        allowance = self.outcome.dependence.allowance(curve, omitted)
        return Polynomial(fit, info, allowance, self.notes[curve])

    @cached_property
    def _wider(self) -> FullFactor:
        selected = self.outcome.selected
        assert selected.scores.full is not None
        degree = int(selected.fitted.degrees.max()) + len(OMITTED_SHARES)
        distinct = selected.evidence.in_sample.levels.count
        return widen(self.source, selected.scores.full, min(degree, distinct))


def run_in_memory(arranged: Arrangement, method: Method) -> list[Run]:
    """Choose each curve's degree. A later run overrules an earlier one for its curves."""

    def family_of(curves: Indexes) -> Family[Solutions]:
        return method.family(Rows(arranged.data.only(curves), method.terms))

    return [
        Run(outcome, method, Rows(arranged.data.only(outcome.curves), method.terms), arranged)
        for outcome in select_adaptively(family_of, arranged.split, arranged.levels, method.rule)
    ]
