"""A curve that is linear in its coefficients on scales of x and y, and its slope off them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Protocol, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.distance.descent import SmoothFit
from polycv.core.inverse import Invertible, Sampled
from polycv.core.scales import LINEAR, Scale
from polycv.errors import InputError
from polycv.models.calibration import Calibration
from polycv.models.info import FitContext
from polycv.models.view import ScaledFit


class SmoothBasis(Protocol):
    """Functions of one x. Both methods give an array (functions, points)."""

    def columns(self, x: Floats, /) -> Floats: ...

    def slopes(self, x: Floats, /) -> Floats: ...


class LinearFit(SmoothFit, Invertible, Protocol):
    """A sum of the functions of a `basis`. Its `marks` run over its data."""

    @property
    def basis(self) -> SmoothBasis: ...

    @property
    def coefficients(self) -> Floats: ...

    @property
    def marks(self) -> Floats: ...


@attrs.frozen(eq=False)
class ScaledSlope(Sampled):
    """dy/dx in the caller's units, of a `fit` on scales."""

    fit: LinearFit
    x_scale: Scale
    y_scale: Scale
    marks: Floats

    @property
    def root(self) -> Floats:
        return self.fit.root

    def __call__(self, x: Floats) -> Floats:
        return self.linearise(x)[0]

    @np.errstate(all="ignore")
    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the slopes and their gradient in the coefficients, by the chain rule."""
        u, basis = self.x_scale.forward(x), self.fit.basis
        fitted, slopes = self.fit(u), basis.slopes(u)
        slope = self.fit.coefficients @ slopes
        y, stretch = self.y_scale.back(fitted), self._stretch(x, fitted)
        # A change in the fitted value also changes how much y's scale stretches the slope.
        restretch = self.y_scale.bend / (y * self.y_scale.slope(y)) if self.y_scale.bend else 0.0
        return slope * stretch, (slopes + basis.columns(u) * slope * restretch) * stretch

    def omitted(self, slopes: Callable[[Floats], Floats], x: Floats) -> Floats:
        """Return the size in the caller's units of the `slopes` of omitted terms."""
        u = self.x_scale.forward(x)
        return slopes(u) * np.abs(self._stretch(x, self.fit(u)))

    def _stretch(self, x: Floats, fitted: Floats) -> Floats:
        return self.x_scale.slope(x) / self.y_scale.slope(self.y_scale.back(fitted))


@attrs.frozen(eq=False, repr=False)
class ScaledCalibration(Calibration):
    """The base of `Polynomial` and `Spline`. With a scale, a derivative keeps the same fit."""

    _fit: LinearFit
    _context: FitContext
    _derivatives: int = 0

    @property
    def _is_scaled(self) -> bool:
        return not (self._info.x_scale.is_linear and self._info.y_scale.is_linear)

    def _scaled_derivative(self) -> Self:
        if self._derivatives:
            raise InputError(
                "a model with a scale has only its first derivative; for others, fit with "
                'x_scale="linear" and y_scale="linear"'
            )
        return attrs.evolve(self, derivatives=1)

    @cached_property
    def _curve(self) -> LinearFit | ScaledSlope:
        if self._is_scaled and self._derivatives:
            return ScaledSlope(self._fit, self._info.x_scale, self._info.y_scale, self._marks)
        return self._fit

    @cached_property
    def _scaled(self) -> ScaledFit:
        if not isinstance(slope := self._curve, ScaledSlope):
            return ScaledFit(self._fit, self._context)
        linear = attrs.evolve(self._info, x_scale=LINEAR, y_scale=LINEAR)
        return ScaledFit(slope, attrs.evolve(self._slope_context(slope), info=linear))

    def _slope_context(self, slope: ScaledSlope) -> FitContext:
        """Return what the model knows, as it applies to its `slope`."""
        return self._context.omitting(lambda rivals: partial(slope.omitted, rivals.slopes()))

    @property
    def _marks(self) -> Floats:
        return np.sort(self._info.x_scale.back(self._fit.marks))
