"""Degrees that have been chosen, whose results, errors and notes are made when asked for."""

from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, alike
from polycv.core.crossval.choice import Choice
from polycv.core.crossval.nested import ScoredDegrees
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import Points, RowMap
from polycv.models.info import DataInfo, FitContext
from polycv.models.polynomial.batch import textbook_errors
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.model import Polynomial
from polycv.pipeline.describe import BatchNoise
from polycv.pipeline.select import Decision, conclude
from polycv.results.selection import Selection


@attrs.frozen(eq=False)
class Unfinished:
    """A batch's choice, from which results and notes are made when they are asked for."""

    choice: Choice[ScoredDegrees]
    candidates: PolynomialCandidates
    info: DataInfo

    def result(self, place: int, points: Points) -> Selection:
        info = attrs.evolve(self.info, names=points.names, dropped=points.rows.dropped)
        return conclude(
            Decision(self.choice.only(np.array([place])), info), self.candidates, points
        )

    def note_kinds(self) -> list[list[str]]:
        kinds: list[list[str]] = [[] for _ in self.choice.labels]
        for places, noise in self._noises:
            found = noise.notes(RowMap(self._counts.item(places[0])))
            for place, notes in zip(places.tolist(), found, strict=True):
                kinds[place] += dict.fromkeys(note.kind for note in notes)
        return kinds

    @np.errstate(all="ignore")
    def uncertainty(self) -> tuple[Floats, Floats]:
        full, widths, info = self.choice.scored.full, self.choice.widths, self.info
        errors = textbook_errors(full, widths, float(info.axis.shift))
        dof = np.full(len(widths), np.inf)
        if not info.absolute_sigma:
            dof[:] = np.where(self._counts > widths, self._counts - widths, np.nan)
            squares = self.choice.at_picks(full.squares(self.choice.scores.widths))
            errors *= (np.sqrt(squares / dof) * full.design.extent.residual_unit)[:, None]
        for places, noise in self._noises:
            for curve in np.flatnonzero(noise.suspected.any).tolist():
                fit, found = noise.describe(curve)
                if found.allowance.findings:
                    assert isinstance(fit, Fit)
                    own, dof[places[curve]] = _own(
                        Polynomial(fit, FitContext(info, found.allowance))
                    )
                    errors[places[curve], : len(own)] = own
        return errors, dof

    @cached_property
    def _counts(self) -> Indexes:
        return np.broadcast_to(self.choice.sample.levels.rows, len(self.choice.labels))

    @cached_property
    def _noises(self) -> list[tuple[Indexes, BatchNoise]]:
        """The sets of curves that have as many rows, each with their noise."""
        return [
            (places, BatchNoise(self.choice.only(places), self.candidates, self.info))
            for places in alike(self._counts.tolist())
        ]


def _own(model: Polynomial) -> tuple[Floats, float]:
    """Return a model's standard errors and their degrees of freedom, or NaN if it has none."""
    try:
        return model._stderr, model._noise_dof(model._stderr_allowance) or np.inf
    except (InputError, NumericalError):
        return np.full(model.degree + 1, np.nan), np.nan


@attrs.frozen(eq=False)
class Finished:
    """The result of a curve that went alone."""

    selection: Selection

    def result(self, place: int, points: Points) -> Selection:
        return self.selection

    def note_kinds(self) -> list[list[str]]:
        return [list(dict.fromkeys(note.kind for note in self.selection.notes))]

    def uncertainty(self) -> tuple[Floats, Floats]:
        errors, dof = _own(self.selection.model)
        return errors[None], np.array([dof])
