"""The candidates of `find_curve`, each fitted once, from the best to the worst."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import attrs

from polycv.core.arrays import Floats, dot
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Ordered
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.scales import LINEAR, Scale
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import Points
from polycv.models.candidates import Candidates
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.ready.screen import (
    SettledFormula,
    Variant,
    is_spike,
    is_vague,
    quick_estimate,
    settled_estimate,
    variants,
    with_uncertainty,
)
from polycv.models.info import DataInfo
from polycv.models.polynomial.candidates import PolynomialCandidates, Powers
from polycv.models.spline.candidates import SplineCandidate
from polycv.models.spline.fit import SplineFit
from polycv.pipeline.find.criterion import MAX_MEANS, Criterion, serial_order
from polycv.pipeline.find.seasons import follows_season
from polycv.pipeline.scale import has_zero, logarithm_for
from polycv.results.finding import FoundModel

Kind: TypeAlias = Candidates[FoundModel, Any, Any]
# A formula is first scored without its uncertainty, which can only add to a score. A contender is
# then judged in full, and the leader descends to a minimum. Other kinds are final at once.
Stage: TypeAlias = Literal["quick", "judged", "final"]

# The degrees that are always tried, with their names.
LOW_DEGREES = {0: "constant", 1: "line", 2: "quadratic", 3: "cubic"}
# These are tried only against a spline that leads, or that dependent errors may have misled.
HIGH_DEGREES = {degree: f"degree {degree}" for degree in range(4, 11)}
# A high degree swings between the points, unless it has this many for each of its terms.
MEANS_PER_TERM = 2
# What is taken off the scores of degrees 0 and 1. So many shapes are tried that one of them often
# fits pure noise, or the noise about a line.
HEAD_STARTS = {0: 6.0, 1: 2.0}
# A spline or a high degree has no parameters to read, so it must beat a formula by this much.
SPLINE_HANDICAP = 2.0
# So must a formula whose parameters say little, as the data does not show what they describe.
VAGUE_HANDICAP = 2.0
# A spline needs this many distinct x to be more than a cubic.
MIN_SPLINE_LEVELS = 5
# Over a smaller ratio of x than this, a spline in log x is all but the one in x.
MIN_LOG_RATIO = 2.5
# A rival contends if its score is less than this above the leader's.
MAX_CONTENDER_GAP = 8.0


@attrs.frozen(eq=False)
class Entry:
    """The candidate that has this `label` among its `kind`, and its `fit` to x on `x_scale`.

    `squares` sums its squared residuals at the means. If it `follows_season`, it cannot win.
    """

    name: str
    kind: Kind
    label: int
    fit: LeastSquares
    x_scale: Scale
    width: float
    score: float
    squares: float
    follows_season: bool
    stage: Stage = "final"

    def __call__(self, x: Floats) -> Floats:
        """Return the values at plain `x`, on the scale of y."""
        return self.fit(self.x_scale.forward(x))


@attrs.frozen(eq=False)
class Contest:
    """Fits and judges candidates on `data`, which holds the `points` prepared and in order of x."""

    points: Points
    data: Dataset
    info: DataInfo
    criterion: Criterion
    solver: CheckedSolver

    @classmethod
    def of(cls, points: Points, data: Dataset, info: DataInfo, solver: CheckedSolver) -> "Contest":
        """Put the prepared `data` in order, and gather it into means."""
        ordered = Ordered.of(data)
        criterion = Criterion.of(ordered.data, ordered.levels(), info.absolute_sigma)
        return cls(points, ordered.data, info, criterion, solver)

    def ranked(self) -> list[Entry]:
        """Return the candidates that could be judged, the best first and any seasons last."""
        splines = list(self._splines())
        entries = [*self._polynomials(LOW_DEGREES), *self._formulas(), *splines]
        least = min((entry.score for entry in entries), default=math.inf)
        count = len(self.criterion.means)
        if any(_is_misled(spline, count) or spline.score == least for spline in splines):
            most = count // MEANS_PER_TERM
            entries += self._polynomials({d: name for d, name in HIGH_DEGREES.items() if d < most})
        while True:
            entries = [entry for entry in entries if entry.score < math.inf]
            if not entries:
                raise NumericalError("no curve has finite values in float64; rescale x or y")
            entries.sort(key=lambda entry: (entry.follows_season, entry.score))
            if (entry := _next_to_advance(entries)) is None:
                return entries
            entries.remove(entry)
            entries += self._advanced(entry)

    def _advanced(self, entry: Entry) -> Iterator[Entry]:
        """Yield a formula's entry at its next stage, unless it fails there."""
        assert isinstance(entry.kind, SettledFormula)
        variant, means = entry.kind.variant, self.criterion.means
        if entry.stage == "quick":
            return self._formula(variant, with_uncertainty(variant, means), "judged")
        return self._formula(variant, settled_estimate(variant, means), "final")

    def _polynomials(self, degrees: Mapping[int, str]) -> Iterator[Entry]:
        kind = PolynomialCandidates(Powers(), None, self.solver)
        for degree, name in degrees.items():
            with suppress(InputError, NumericalError):  # x may be too few, or too close together
                fit = kind.fitter(degree).fit(self.criterion.means)
                handicap = SPLINE_HANDICAP if degree in HIGH_DEGREES else 0.0
                handicap -= HEAD_STARTS.get(degree, 0.0)
                yield self._judge(name, kind, degree, fit, degree + 1, handicap)

    def _formulas(self) -> Iterator[Entry]:
        means, extent = self.criterion.means, self.data.extent
        for variant in variants(extent.low, extent.high, self.info.y_scale):
            # With a parameter for each x, every formula would fit alike.
            if variant.spec.free < len(means):
                yield from self._formula(variant, quick_estimate(variant, means), "quick")

    def _formula(self, variant: Variant, fit: Estimate | None, stage: Stage) -> Iterator[Entry]:
        if fit is None or is_spike(fit, self.criterion.means.x):
            return
        variant = variant.starting_at(fit.point)
        kind = SettledFormula(variant.spec, self.points, variant)
        handicap = VAGUE_HANDICAP if is_vague(fit) else 0.0
        entry = self._judge(variant.name, kind, 0, fit, fit.width, handicap)
        yield attrs.evolve(entry, stage=stage)

    def _splines(self) -> Iterator[Entry]:
        means, extent = self.criterion.means, self.data.extent
        if len(means) < MIN_SPLINE_LEVELS:
            return
        scales = {"spline": LINEAR}
        least, most = sorted((abs(extent.low), abs(extent.high)))
        is_wide = has_zero(self.info.axis) and most > MIN_LOG_RATIO * least
        if is_wide and (log := logarithm_for(means.x, extent.low, extent.high)):
            scales["spline in log x"] = log
        # Replicates tell a spline how large the noise is, but on long data the means are enough.
        data = self.data if self.criterion.within_dof or len(self.data) <= MAX_MEANS else means
        kind = SplineCandidate(self.solver, self.info.absolute_sigma, self.info.even)
        for name, scale in scales.items():
            with suppress(InputError, NumericalError):
                fit = kind.fitter(0).fit(attrs.evolve(data, x=scale.forward(data.x)))
                yield self._judge(name, kind, 0, fit, fit.effective_width, SPLINE_HANDICAP, scale)

    def _judge(
        self,
        name: str,
        kind: Kind,
        label: int,
        fit: LeastSquares,
        width: float,
        handicap: float,
        x_scale: Scale = LINEAR,
    ) -> Entry:
        criterion = self.criterion
        fitted = fit(x_scale.forward(criterion.means.x))
        residuals = criterion.residuals(fitted)
        is_spline = isinstance(kind, SplineCandidate)
        order = 0 if self.info.even else serial_order(len(residuals), width, is_spline)
        score = criterion.score(fit, x_scale, residuals, width, order) + handicap
        may_be_season = score < math.inf and isinstance(kind, SettledFormula) and not self.info.even
        is_season = may_be_season and follows_season(criterion, fitted)
        squares = dot(residuals, residuals)
        return Entry(name, kind, label, fit, x_scale, width, score, squares, is_season)


def _is_misled(spline: Entry, count: int) -> bool:
    """Whether a spline met correlated errors, or ran through errors that all `count` means have."""
    is_trend = isinstance(spline.fit, SplineFit) and spline.fit.is_trend
    return is_trend or spline.width > count - 1


def _next_to_advance(entries: Sequence[Entry]) -> Entry | None:
    """Return the leader if its fit is not final, or else a contender that is not yet judged."""
    leader = entries[0]
    if leader.stage != "final":
        return leader
    quick = (entry for entry in contenders(entries) if entry.stage == "quick")
    return next(quick, None)


def contenders(entries: Sequence[Entry]) -> list[Entry]:
    """Return the rivals that come near the first of some ranked `entries`."""
    leader, *others = entries
    most = leader.score + MAX_CONTENDER_GAP
    return [entry for entry in others if entry.score < most and not entry.follows_season]
