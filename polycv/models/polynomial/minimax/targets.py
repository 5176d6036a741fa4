"""What is approximated: the rows of a table, or a function over a whole range."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

import attrs
import numpy as np
from numpy.polynomial.chebyshev import chebpts2

from polycv.core.arrays import EPSILON, Floats
from polycv.core.scales import Scale
from polycv.models.polynomial.minimax.exchange import Attempt, minimax
from polycv.models.polynomial.minimax.levels import Levels
from polycv.models.polynomial.newton import NewtonForm

# A function is first read at this many Chebyshev points, at most 1e-4 of the range apart.
GRID_POINTS = 2**14 + 1
# A peak's bracket is cut into this many steps, of which the two beside the highest point are kept.
ZOOM_STEPS = 16
# This many cuts take a step of the grid down to the spacing of floats, as a cusp or a jump needs.
ZOOMS = 15
# Only rounding noise has more peaks than this, and then the highest stand for the rest.
MAX_PEAKS = 200
# The grid is fine enough when the error between its points is within this share of that on them.
SETTLED = 1e-9
# A smooth function settles in two rounds. The error that is stated is measured in any case.
MAX_REFINEMENTS = 8
# Between the x that were tried, the function and the polynomial may round this many times worse.
UNSEEN_ROUNDINGS = 2


@attrs.frozen(eq=False)
class Tabulated:
    """Rows, with x in the caller's units. The polynomial is one in x on its `scale`."""

    x: Floats
    y: Floats
    scale: Scale
    relative: bool

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.scale.forward(self.x), self.y, self.relative)

    @property
    def units(self) -> Floats:
        """What each row's error is measured in."""
        return np.abs(self.y) if self.relative else np.ones(len(self.y))

    def errors(self, form: NewtonForm) -> Floats:
        """Return each row's error, without its sign."""
        return np.abs(form(self.scale.forward(self.x)) - self.y) / self.units

    def approximate(self, degree: int, limit: float = math.inf) -> tuple[Attempt, Self]:
        """Return the best polynomial, and the rows that its error was measured on.

        The error is infinite if it is sure to be above `limit`.
        """
        attempt = minimax(self.levels, degree, limit)
        error = math.inf if attempt.least > limit else float(self.errors(attempt.form).max())
        return attrs.evolve(attempt, error=error), self

    def unseen_error(self, form: NewtonForm) -> float:
        """Return what must be added to the measured error, for the x that were not tried."""
        return 0.0


@attrs.frozen(eq=False)
class Continuous(Tabulated):
    """A `function`, with its values on an ascending grid that holds both ends of its range."""

    function: Callable[[Floats], Floats]

    @classmethod
    def of(
        cls, function: Callable[[Floats], Floats], ends: Floats, scale: Scale, relative: bool
    ) -> Self:
        """Read `function` between its ascending `ends`."""
        first, last = scale.forward(ends)
        inner = scale.back(first + (last - first) * ((chebpts2(GRID_POINTS)[1:-1] + 1) / 2))
        # Floats crowd at zero, where no zoom could reach the tip of a cusp.
        x = np.unique(np.concatenate((ends, inner, [0.0])).clip(*ends))
        return cls(x, function(x), scale, relative, function)

    def approximate(self, degree: int, limit: float = math.inf) -> tuple[Attempt, Self]:
        """Solve on the grid, and add the error's peaks between its points until it settles."""
        grid = self
        for _ in range(MAX_REFINEMENTS):
            attempt = Tabulated.approximate(grid, degree, limit)[0]
            if not math.isfinite(on_grid := attempt.error):
                break
            grid = grid.with_peaks(partial(Tabulated.errors, form=attempt.form))
            attempt = attrs.evolve(attempt, error=float(grid.errors(attempt.form).max()))
            if attempt.error <= on_grid * (1 + SETTLED) + grid.unseen_error(attempt.form):
                break
        return attempt, grid

    def unseen_error(self, form: NewtonForm) -> float:
        sizes = np.abs(form.coefficients) @ np.abs(form.basis.columns(self.scale.forward(self.x)))
        return float(UNSEEN_ROUNDINGS * EPSILON * (sizes / self.units).max())

    def with_peaks(self, height: Callable[[Tabulated], Floats]) -> Self:
        """Return the grid with the x added at which `height` has its local maxima."""
        heights = np.pad(height(self), 1, constant_values=-np.inf)
        inner = heights[1:-1]
        peaks = np.flatnonzero((inner > heights[:-2]) & (inner >= heights[2:]))
        peaks = peaks[np.argsort(inner[peaks])[-MAX_PEAKS:]]
        low = self.x[np.maximum(peaks - 1, 0)]
        high = self.x[np.minimum(peaks + 1, len(self.x) - 1)]
        each = np.arange(len(peaks))
        found = [self.x[peaks]]
        for _ in range(ZOOMS):
            x = np.linspace(low, high, ZOOM_STEPS + 1).clip(low, high)
            best = height(self._read(x.ravel())).reshape(x.shape).argmax(axis=0)
            found.append(x[best, each])
            low = x[np.maximum(best - 1, 0), each]
            high = x[np.minimum(best + 1, ZOOM_STEPS), each]
        tops = np.array(found)
        best = height(self._read(tops.ravel())).reshape(tops.shape).argmax(axis=0)
        new = self._read(tops[best, each])
        x, firsts = np.unique(np.append(self.x, new.x), return_index=True)
        return attrs.evolve(self, x=x, y=np.append(self.y, new.y)[firsts])

    def _read(self, x: Floats) -> Tabulated:
        return Tabulated(x, self.function(x), self.scale, self.relative)
