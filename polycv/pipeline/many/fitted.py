"""Formulas that have been fitted, whose models, errors and notes are made when asked for."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, blocks
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Ordered, order_batch
from polycv.core.noise.counts import Counts
from polycv.core.noise.outliers import far_in_x, may_have_outliers
from polycv.core.noise.residuals import screen_batch
from polycv.errors import InputError
from polycv.inputs.points import Points
from polycv.inputs.tables import Curves
from polycv.models.formula.candidates import FormulaCandidate, search_notes
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.many.estimates import Estimates
from polycv.models.formula.many.values import Formulas
from polycv.models.formula.model import CurveFit
from polycv.models.formula.search.doubts import MIN_FLAT_SHARE
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.info import DataInfo
from polycv.pipeline.counts import treat_counts
from polycv.pipeline.notes import exceeds_sigma
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare, prepare_batch
from polycv.pipeline.reweight import Treated
from polycv.pipeline.select import given_model

# Residuals are screened about this many at a time, which bounds the memory that they take.
MAX_SCREENED_CELLS = 1 << 16
# This many sound curves are searched for a second solution, before the rest are taken to have none.
PROBES = 3


@attrs.frozen(eq=False)
class Alone:
    """The model of a curve that went alone."""

    members: Indexes
    own: CurveFit

    @property
    def point(self) -> Floats:
        return np.array([list(self.own.parameters.values())])

    @property
    def sse(self) -> Floats:
        return np.array([self.own.sse])

    def model(self, place: int, points: Points) -> CurveFit:
        return self.own

    def stderr(self) -> Floats:
        return _stderr_of(self.own)[None]

    def note_kinds(self) -> list[list[str]]:
        return [_kinds_of(self.own)]


@attrs.frozen(eq=False)
class Together:
    """The `estimates` of prepared `data`, whose curves are the `members` of `curves`.

    Most curves have the textbook's errors and no notes. A screen finds the others, and each of
    those is asked through its own model.
    """

    members: Indexes
    estimates: Estimates
    data: Dataset
    info: DataInfo
    spec: CurveSpec
    options: FitOptions
    curves: Curves

    @property
    def point(self) -> Floats:
        return self.estimates.point

    @property
    def sse(self) -> Floats:
        if self.options.family is None:
            return np.square(self.estimates.residual_norm)
        dispersion = self._dispersion
        return np.where(dispersion > 1, dispersion * self._dof, self.estimates.residual_norm**2)

    def model(self, place: int, points: Points) -> CurveFit:
        treated = self._treated(place, points)
        return given_model(treated, FormulaCandidate(self.spec, points), 0, points.rows)

    @np.errstate(all="ignore")
    def stderr(self) -> Floats:
        errors = self.estimates.errors
        if self.options.family is not None:
            noise = np.sqrt(self._dispersion)
        elif self.info.absolute_sigma:
            noise = np.ones(len(errors))
        else:
            noise = np.where(
                self._dof > 0, self.estimates.residual_norm / np.sqrt(self._dof), np.nan
            )
        is_lost = np.isinf(errors) & ~np.isnan(noise)[:, None]
        errors = np.where(is_lost, np.inf, errors * noise[:, None])
        for place in self._settled(self._screen[0]):
            errors[place] = _stderr_of(self._own(place))
        return errors

    @np.errstate(all="ignore")
    def note_kinds(self) -> list[list[str]]:
        estimates, (has_odd_noise, has_far_rows) = self.estimates, self._screen
        kinds: list[list[str]] = [[] for _ in self.members]
        is_suspect = has_odd_noise | has_far_rows
        is_weak = estimates.residual_norm**2 > MIN_FLAT_SHARE * estimates.total_norm**2
        is_on_bound = (self.point[..., None] == self.spec.ranges)[
            :, np.ptp(self.spec.ranges, 1) > 0
        ]
        is_doubtful = is_weak | is_on_bound.any(axis=(1, 2)) | estimates.undetermined.any(axis=1)
        is_doubtful |= ~np.isnan(estimates.pole)
        if self.options.family is not None:
            is_suspect |= is_doubtful | (self._dispersion > 1) | self._explains_little
        elif self.info.absolute_sigma:
            is_suspect |= exceeds_sigma(self.sse, self._dof)
        # A second solution comes from a symmetry of the formula, which a few curves will show.
        probes = self._settled(~is_doubtful)[:PROBES]
        if any("another-solution" in self._search_kinds(place) for place in probes):
            is_doubtful[:] = True
        for place in self._settled(is_doubtful & ~is_suspect):
            kinds[place] = self._search_kinds(place)
        for place in self._settled(is_suspect):
            kinds[place] = _kinds_of(self._own(place))
        return kinds

    @property
    def _dof(self) -> Indexes:
        return self.curves.counts[self.members] - self.spec.free

    def _settled(self, is_marked: Flags) -> list[int]:
        """Return the marked places, less those that went on to be fitted alone."""
        places: list[int] = np.flatnonzero(is_marked & self.estimates.converged).tolist()
        return places

    def _points(self, place: int) -> Points:
        return self.curves.points(self.members[place : place + 1])

    def _own(self, place: int) -> CurveFit:
        return self.model(place, self._points(place))

    def _search_kinds(self, place: int) -> list[str]:
        fit = self._treated(place, self._points(place)).fit
        assert isinstance(fit, Estimate)
        assert fit.findings is not None
        notes = search_notes(fit, fit.findings, may_evaluate=True)
        return list(dict.fromkeys(note.kind for note in notes))

    @np.errstate(all="ignore")
    def _treated(self, place: int, points: Points) -> Treated:
        data, info = prepare(points, self.options)
        if self.options.family is None:
            return Treated(self.estimates.one(place, data), data, info)
        fitted = self.spec.formula(data.x, self.point[place])
        weighted = attrs.evolve(data, sigma=Counts.of(data).sigma(fitted))
        return treat_counts(self.estimates.one(place, weighted), data, info)

    def _formulas(self, places: Indexes | slice) -> Formulas:
        return Formulas(self.spec.formula, self.point[places], broadcasts=True)

    @cached_property
    def _dispersion(self) -> Floats:
        counts = Counts.of_batch(self.data)
        return counts.dispersion(self._formulas(slice(None))(self.data.x), self.spec.free)

    @property
    def _explains_little(self) -> Flags:
        counts = Counts.of_batch(self.data)
        return counts.unexplained(self._formulas(slice(None))(self.data.x)) > MIN_FLAT_SHARE

    @cached_property
    @np.errstate(all="ignore")
    def _screen(self) -> tuple[Flags, Flags]:
        """Mark the curves whose noise may be uneven or dependent, and those with rows far out."""
        has_odd_noise, has_far_rows = np.full((2, len(self.members)), self.options.family is None)
        for places, ordered in self._ordered() if self.options.family is None else ():
            fitted, levels = self._formulas(places), ordered.levels()
            widths = np.full(len(places), self.spec.free)
            found = screen_batch(ordered, fitted, widths, self.info.y_scale)
            has_odd_noise[places] = found.any
            has_far_rows[places] = may_have_outliers(ordered.data, levels, fitted, widths)
            has_far_rows[places] |= far_in_x(levels).any(axis=1)
        return has_odd_noise & (not self.info.even), has_far_rows

    def _ordered(self) -> Iterator[tuple[Indexes, Ordered]]:
        """Yield the sets of curves whose levels fit in one array. Any other stays a suspect."""
        data, every = self.data, np.arange(len(self.members))
        is_single_x = self.spec.formula.layout.columns == 1
        for some in blocks(len(every), MAX_SCREENED_CELLS // len(data) + 2):
            places = every[some]
            if not data.is_padded and not self.curves.has_own_sigmas:
                yield places, Ordered.of(data.only(places))
            elif is_single_x and len(places) > 1:
                padded = self.curves.padded(self.members[places])
                batch = prepare_batch(self.curves.shared, padded, self.options)[0]
                for same, ordered in order_batch(batch):
                    yield places[same], ordered


def _stderr_of(model: CurveFit) -> Floats:
    with suppress(InputError):  # with no residual degrees of freedom there are none
        return np.array(list(model.stderr.values()))
    return np.full(len(model.parameters), np.nan)


def _kinds_of(model: CurveFit) -> list[str]:
    return list(dict.fromkeys(note.kind for note in model.notes))
