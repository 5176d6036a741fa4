"""Monotone polynomials as candidates: free fits, moved until their slope keeps one sign."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtrtri

from polycv.core.arrays import Floats, all_finite
from polycv.core.crossval.choice import Choice, Choices
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.crossval.scores import InSample, Sample
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.uncertainty import f_test
from polycv.core.noise.residuals import is_exact
from polycv.core.scales import Scale
from polycv.models.info import FitContext, Monotone, Note
from polycv.models.polynomial.basis import in_newton_basis
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.model import Polynomial
from polycv.models.polynomial.monotone.constraint import Slopes

# A constraint is at odds with the points if an F test against the free fit has a p below this.
FORCED_P = 0.002
# On long data any cost is significant, so the residuals must also grow by this factor.
MIN_FORCED_RATIO = 1.5


@attrs.frozen(eq=False)
class ScoredMonotone(ScoredDegrees):
    """Degrees whose scores and fits are those under the constraint on their `slopes`."""

    slopes: Slopes = attrs.field(kw_only=True)

    def with_held_folds(self, split: Split) -> Self:
        """Score again each fold and degree whose free fit turns."""
        scores, design, first = self.scores, self.full.design, 0
        by_fold = scores.by_fold.copy()
        for part in self.source.folded(split):
            for batch in part.fold_factors(design, np.arange(len(part), dtype=np.int32)):
                for place, fold in enumerate((first + batch.folds).tolist()):
                    errors = by_fold[0, :, fold]
                    self._rescore(errors, batch.train[place], batch.test[place], batch.sizes[place])
            first += len(part)
        is_changed = (by_fold != scores.by_fold).any(axis=2)
        mean = np.where(is_changed, by_fold.mean(axis=2), scores.mean)
        return attrs.evolve(self, scores=attrs.evolve(scores, mean=mean, by_fold=by_fold))

    @np.errstate(all="ignore")
    def in_sample(self, levels: Levels) -> InSample:
        free, factor = ScoredDegrees.in_sample(self, levels), self.full.stack.factors[0]
        costs = [cost for _, cost in self._hold(factor, self.scores.widths)]
        in_gaps = [self.fitted([label])(levels.gap_points()) for label in self.scores.labels]
        overshoot = levels.overshoot(np.stack(in_gaps, axis=1) / levels.unit)
        return attrs.evolve(free, squares=free.squares + costs, overshoot=overshoot)

    @np.errstate(all="ignore")
    def fitted(self, labels: Sequence[int]) -> Solutions:
        design = self.full.design
        [width] = design.widths(labels)
        [(held, cost)] = self._hold(self.full.stack.factors[0], [width])
        if not cost:
            return ScoredDegrees.fitted(self, labels)
        centred = np.pad(held, (0, design.width - width))[None]
        return Solutions.of(self.full, labels, centred, self.solver)

    def _rescore(self, errors: Floats, train: Floats, test: Floats, size: int) -> None:
        """Replace one fold's `errors`. Rows that need a design of their own keep the free fit's."""
        places = np.flatnonzero(errors < np.inf).tolist()
        widths = [self.scores.widths[place] for place in places]
        for place, (held, cost) in zip(places, self._hold(train, widths), strict=True):
            if 0 < cost < np.inf:
                residuals = test[:, : len(held)] @ held - test[:, -1]
                errors[place] = residuals @ residuals / size

    def _hold(self, factor: Floats, widths: Sequence[int]) -> Iterator[tuple[Floats, float]]:
        """Yield the monotone coefficients at `widths`, and what each adds to the squares."""
        widest = max(widths, default=1)
        inverse, is_singular = dtrtri(factor[:widest, :widest])
        for width in widths:
            root = inverse[:width, :width]
            free = root @ factor[:width, -1]
            if is_singular or not all_finite(free):
                yield free, math.inf
                continue
            z = self.slopes.shift_on_grid(*in_newton_basis(self.full.design.basis, free, root)[1])
            yield free + root @ z, float(z @ z)


@attrs.frozen
class MonotoneCandidates(PolynomialCandidates):
    """Degrees that are `monotone` in the caller's x and y, which the scales may each reverse."""

    monotone: Monotone = attrs.field(kw_only=True)
    reverses_x: bool = attrs.field(default=False, kw_only=True)
    reverses_y: bool = attrs.field(default=False, kw_only=True)

    def on_scales(self, x_scale: Scale, y_scale: Scale | None = None) -> Self:
        reverses_y = self.reverses_y if y_scale is None else y_scale.is_reversed
        return attrs.evolve(self, reverses_x=x_scale.is_reversed, reverses_y=reverses_y)

    @property
    def _direction(self) -> float:
        rises = (self.monotone == "increasing") == (self.reverses_x == self.reverses_y)
        return 1.0 if rises else -1.0

    @np.errstate(all="ignore")
    def score(self, sample: Sample) -> ScoredDegrees:
        free = PolynomialCandidates.score(self, sample)
        basis, extent = in_newton_basis(free.full.design.basis)[0], free.source.extent
        slopes = Slopes.over(basis, (extent.low, extent.high), self._direction, is_rough=True)
        held = ScoredMonotone(**attrs.asdict(free, recurse=False), slopes=slopes)
        return held.with_held_folds(sample.split)

    def reconsider(self, choice: Choice[ScoredDegrees], sample: Sample) -> Choices[ScoredDegrees]:
        """A degree is earned by its free fit, which the reason for the choice must say."""
        [(curves, revised)] = PolynomialCandidates.reconsider(self, choice, sample)
        if revised.override is not None and revised.override.cause == "white":
            revised = attrs.evolve(revised, override=attrs.evolve(revised.override, cause="free"))
        return [(curves, revised)]

    def fit(self, scored: ScoredDegrees, label: int) -> Fit:
        """Return the free fit, whose residuals show the noise. `model` then holds its slope."""
        free = ScoredDegrees(
            scored.source, scored.solver, scored.scores, scored.full, scored.solved
        )
        return PolynomialCandidates.fit(self, free, label)

    @np.errstate(all="ignore")
    def model(self, label: int, fit: Fit, context: FitContext) -> Polynomial:
        info = attrs.evolve(context.info, monotone=self.monotone)
        direction = self.on_scales(info.x_scale, info.y_scale)._direction
        slopes = Slopes.over(fit.basis, fit.span, direction)
        if not (z := slopes.shift(fit.coefficients, fit.root, fit.residual_norm)).any():
            return Polynomial(fit, attrs.evolve(context, info=info))
        held, is_level = _moved(fit, z), math.hypot(fit.residual_norm, *z) >= fit.total_norm
        is_forced = _is_forced(fit, held)
        own = []
        if is_level:
            own.append(_note_on_direction(self.monotone))
        elif is_forced:
            own.append(_note_on_force(self.monotone, fit, held))
        # The free fit's noise would leave the points outside the bands of a forced curve.
        noise = fit.residual_norm / math.sqrt(fit.dof) if fit.dof and not is_forced else None
        about_held = attrs.evolve(
            context,
            info=info,
            allowance=lambda: attrs.evolve(context.allowance, residual_sd=noise),
            notes=lambda: (*own, *context.notes),
        )
        return Polynomial(_levelled(fit) if is_level else held, about_held)


def _moved(fit: Fit, z: Floats) -> Fit:
    return attrs.evolve(
        fit,
        coefficients=fit.coefficients + fit.root @ z,
        remainders=np.zeros(len(fit.coefficients)),
        residual_norm=math.hypot(fit.residual_norm, *z),
    )


def _is_forced(free: Fit, held: Fit) -> bool:
    """Whether the constraint keeps the curve off the points by clearly more than their noise.

    The F test counts every term but the constant as held, so it errs towards no.
    """
    if not (free.dof and held.residual_norm > MIN_FORCED_RATIO * free.residual_norm):
        return False
    if is_exact(held, peak=0.0):
        return False
    left, terms = (free.residual_norm / held.residual_norm) ** 2, free.count - free.dof
    return bool(f_test(1 - left, max(terms - 1, 1), left, free.dof)[1] < FORCED_P)


def _levelled(fit: Fit) -> Fit:
    """Return the best constant in the basis of `fit`, which through the origin is zero."""
    coefficients = np.zeros(len(fit.coefficients))
    if fit.root[0].any():
        # The root is triangular, so its first column alone fits the constant.
        coefficients[0] = fit.root[0, 0] * solve_triangular(fit.root, fit.coefficients)[0]
    level = _moved(fit, np.zeros(fit.root.shape[1]))
    return attrs.evolve(level, coefficients=coefficients, residual_norm=fit.total_norm)


def _note_on_direction(monotone: Monotone) -> Note:
    message = f"The best {monotone} curve is a constant. Check the direction of monotone."
    return Note("no-better-than-mean", message)


def _note_on_force(monotone: Monotone, free: Fit, held: Fit) -> Note:
    share = free.residual_norm / held.residual_norm
    message = (
        f"A curve of this degree that may turn has only {share:.0%} of the residual SD, so the "
        f"constraint keeps this one off the points. If y is not {monotone} throughout, leave out "
        "monotone or narrow the range; if it is, try a higher degree or find_curve."
    )
    return Note("not-monotone", message)
