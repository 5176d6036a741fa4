"""Some of many curves, with what the pipeline found for them."""

import attrs
import numpy as np

from polycv.core.arrays import Indexes
from polycv.inputs.points import Points
from polycv.models.info import DataInfo
from polycv.models.note import Note
from polycv.models.polynomial.basis import in_newton_basis
from polycv.models.polynomial.many import NewtonForms
from polycv.models.polynomial.model import Polynomial, newton_forms
from polycv.pipeline.run import Run
from polycv.results.found import Choices
from polycv.results.selection import Selection


@attrs.frozen(eq=False)
class Together:
    """The curves of one run, whose models and notes are made when they are asked for."""

    members: Indexes
    info: DataInfo
    run: Run[Polynomial]

    def choices(self) -> Choices:
        selected = self.run.outcome.selected
        scores = selected.scores
        figures = scores.unscaled(scores.mean), scores.unscaled(selected.evidence.errors)
        return Choices(selected.fitted.degrees, scores.labels, *figures)

    def forms(self) -> NewtonForms:
        solutions, arranged = self.run.outcome.selected.fitted, self.run.arranged
        assert arranged is not None
        design, data = solutions.full.design, arranged.ordered.data
        scaled = solutions.coefficients.T * design.extent.unit
        basis, [coefficients] = in_newton_basis(design.basis, scaled)
        ends = data.x[..., [0, -1]]
        return NewtonForms.of(
            basis, coefficients, ends[self.run.outcome.curves].T if data.own_x else ends
        )

    def notes(self, place: int) -> tuple[Note, ...]:
        return self.run.notes(self.info, place)

    def selection(self, place: int, points: Points) -> Selection:
        info = attrs.evolve(self.info, names=points.names, dropped=points.rows.dropped)
        result: Selection = self.run.selection(self.run.model(info, place), info, points, place)
        return result


@attrs.frozen(eq=False)
class Alone:
    """A curve whose weights or scales are its own, and its finished result."""

    members: Indexes
    result: Selection

    @property
    def info(self) -> DataInfo:
        return self.result.model.view().info

    def choices(self) -> Choices:
        result = self.result
        figures = result.scores[None], result.standard_errors[None]
        return Choices(np.array([result.degree]), result.candidates, *figures)

    def forms(self) -> NewtonForms:
        return newton_forms(self.result.model)

    def notes(self, place: int) -> tuple[Note, ...]:
        return self.result.notes

    def selection(self, place: int, points: Points) -> Selection:
        return self.result
