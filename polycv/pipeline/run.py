"""What the pipeline found for some curves, from which each one's result is read."""

from functools import cached_property
from typing import Any, Generic

import attrs
import numpy as np

from polycv.core.arrays import Indexes
from polycv.core.crossval.adapt import Outcome, select_adaptively
from polycv.core.crossval.anova import Anova
from polycv.core.crossval.method import Method
from polycv.core.lstsq.fit import FullFactor, Solutions, widen
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.source import Source
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.inputs.points import Points
from polycv.models.info import DataInfo, FitContext
from polycv.models.note import Note
from polycv.models.polynomial.stacked import Stack, unstack, unstack_solutions
from polycv.models.polynomial.terms import Powers
from polycv.pipeline.arrangement import Arrangement
from polycv.pipeline.choice_notes import degree_notes, leak_notes, misfit_notes
from polycv.pipeline.data_notes import data_notes
from polycv.pipeline.kinds import DegreeFitter, Model, ModelKind
from polycv.results.selection import Selection


@attrs.frozen(eq=False)
class Run(Generic[Model]):
    """An outcome, with the `source` of its curves. Rows in memory were `arranged` for it.

    `log_sigma` is the sum of the logarithms of the rows' sigma, which a likelihood needs.
    """

    outcome: Outcome[Solutions]
    method: Method
    kind: ModelKind[Model]
    source: Source
    log_sigma: float
    arranged: Arrangement | None = None

    def selection(
        self, model: Any, info: DataInfo, points: Points | None, curve: int = 0
    ) -> Selection[Model]:
        """Return the result for one curve, which has this `model`."""
        selected, own = self.outcome.selected, self._own_rows(curve)
        extent, place = (self.source.extent, curve) if own is None else (own.extent, 0)
        anova = Anova(
            selected.scores.widths,
            selected.evidence.in_sample.squares[curve],
            extent.unit.item(place) / extent.least_sigma,
            extent.count,
            self.log_sigma if own is None else own.data.log_sigma,
        )
        return Selection.of(selected, curve, self.method.degrees, model, anova, info, points)

    def model(self, info: DataInfo, curve: int = 0) -> Model:
        """Return one curve's model, which allows for the choice and for dependent errors."""
        fitted, rows = self.outcome.selected.fitted, self.source
        if (own := self._own_rows(curve)) is None:
            fit = self.kind.fit(fitted, curve, None)
        else:
            fit = self.kind.fit(unstack_solutions(fitted, own.data, curve), 0, None)
        if self.kind.is_rough(fit) and isinstance(rows, Rows | Stack):
            fitter = DegreeFitter(
                self.kind, rows.terms, int(fitted.degrees[curve]), self.method.solver
            )
            fit = fitter.fit(rows.data.curve(curve))
        return self.kind.model(
            fit, FitContext(info, self.allowance(fit, curve), self.notes(info, curve))
        )

    def allowance(self, fit: LeastSquares, curve: int = 0) -> Allowance:
        """Return what the intervals of one curve's `fit` must allow for."""
        selected, omitted = self.outcome.selected, None
        if (
            len(selected.scores.labels) > 1
            and not selected.scores.exact[curve, selected.picks[curve]]
        ):
            degree, full = int(selected.fitted.degrees[curve]), selected.scores.full
            assert full is not None
            if (own := self._own_rows(curve)) is None:
                omitted = self.kind.next_terms(self._wider, curve, degree, fit)
            else:
                wider = self._widen(own, unstack(full, own.data, curve), degree)
                omitted = self.kind.next_terms(wider, 0, degree, fit)
        return self.outcome.dependence.allowance(curve, omitted)

    def notes(self, info: DataInfo, curve: int = 0) -> tuple[Note, ...]:
        """Return one curve's notes, less any whose remedy is in use."""
        in_use = {"scale": not info.x_scale.is_linear, "uneven-noise": info.noise is not None}
        return tuple(note for note in self._notes[curve] if not in_use.get(note.kind))

    @cached_property
    @np.errstate(all="ignore")
    def _notes(self) -> list[list[Note]]:
        selected = self.outcome.selected
        curves = range(len(selected.picks))
        notes = [list(degree_notes(selected, self.method, curve)) for curve in curves]
        found = list(misfit_notes(self.outcome))
        if self.arranged is not None:
            found += leak_notes(self.arranged, self.outcome)
            found += data_notes(self.arranged, self.outcome, self.method)
        for curve, note in found:
            notes[curve].append(note)
        return notes

    @cached_property
    def _wider(self) -> FullFactor:
        selected = self.outcome.selected
        assert selected.scores.full is not None
        return self._widen(self.source, selected.scores.full, int(selected.fitted.degrees.max()))

    def _widen(self, source: Source, full: FullFactor, chosen: int) -> FullFactor:
        selected = self.outcome.selected
        degree = self.kind.degree_ahead(chosen, selected.scores.labels[-1])
        return widen(source, full, min(degree, selected.evidence.in_sample.levels.count))

    def _own_rows(self, curve: int) -> Rows | None:
        """Return the rows of one curve of a stack, or None if the curves share theirs."""
        source = self.source
        return Rows(source.data.curve(curve), source.terms) if isinstance(source, Stack) else None


def run_in_memory(
    arranged: Arrangement, method: Method, kind: ModelKind[Model]
) -> list[Run[Model]]:
    """Choose each curve's degree. A later run overrules an earlier one for its curves."""

    def rows_of(curves: Indexes) -> Source:
        data = arranged.data.only(curves)
        return Stack(data, Powers()) if data.own_x else Rows(data, method.terms)

    outcomes = select_adaptively(
        lambda curves: method.family(rows_of(curves)), arranged.split, arranged.levels, method.rule
    )
    log_sigma = arranged.data.log_sigma
    return [Run(each, method, kind, rows_of(each.curves), log_sigma, arranged) for each in outcomes]
