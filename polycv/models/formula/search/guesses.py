"""Guesses at parameters of unknown meaning, from the sizes that occur in the data."""

import math

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.models.formula.search.problem import Problem

# The share of guesses of each kind, which `Guesser.draw` makes in this order.
SHARES = {
    "a place in x": 0.20,
    "a width in x": 0.17,
    "a rate in x": 0.18,
    "a pure number": 0.17,
    "a multiple of x": 0.07,
    "an inverse power of x": 0.06,
    "a size of y": 0.04,
    "a frequency": 0.07,
    "anything": 0.04,
}
# This share of the guesses is negative, apart from places.
NEGATIVE_SHARE = 0.25
# A positive range whose ends differ by this factor is sampled in logarithms.
LOG_RANGE_RATIO = 1000
# The periodogram is padded to this many times its length, to place a peak between its bins.
PADDING = 8
# This share of redrawn values is the x of the largest residual, where a missed peak would be.
PEAK_SHARE = 0.12
# This share of redrawn values is the residuals' strongest frequency.
WAVE_SHARE = 0.12
# The powers of ten by which a parameter may differ from the sizes in the data, nearest first.
POWERS = sorted([*range(-300, -60, 3), *range(-60, 60), *range(60, 301, 3)], key=abs)


def of_any_size(point: Floats) -> Floats:
    """Return copies of `point` with one value, or all of them, times each power of ten."""
    is_scaled = np.vstack((np.eye(len(point), dtype=bool), np.ones(len(point), dtype=bool)))
    factors = np.where(is_scaled, 10.0 ** np.array(POWERS)[:, None, None], 1.0)
    return (point * factors).reshape(-1, len(point))


@attrs.frozen(eq=False)
class Guesser:
    """Draws values within `bounds`. The draws are seeded, so the same data gets the same ones."""

    problem: Problem
    bounds: Floats
    random: np.random.Generator = attrs.field(factory=lambda: np.random.default_rng(0))

    def draw(self, count: int, signal: Floats) -> Floats:
        """Return `count` points. Frequencies among their values are those of `signal`."""
        shape = count, len(self.bounds)
        columns = np.atleast_2d(self.problem.data.x)
        x = np.unique(columns[self.random.integers(len(columns))])
        reach = np.abs(x).max() or 1.0
        span = np.ptp(x) or reach
        gap = np.diff(x).min(initial=span)
        kind, share = self._strata(shape), self._strata(shape)

        def between(low: float, high: float) -> Floats:
            return np.exp(math.log(low) + share * math.log(high / low))

        widths = between(max(gap, span / len(x) ** 3), 3 * span)
        size_of_y = self.problem.data.extent.unit.item()
        values = np.choose(
            np.cumsum(list(SHARES.values()))[:-1].searchsorted(kind),
            [
                np.interp(share, np.linspace(0, 1, len(x)), x),
                widths,
                1 / widths,
                between(0.1, 10),
                between(0.1, 1000) * reach,
                between(0.1, 1000) / reach ** self.random.integers(1, 4, shape),
                between(0.1, 10) * size_of_y,
                self.frequencies(signal, shape),
                between(1e-9, 1e9),
            ],
        )
        is_negative = (self.random.random(shape) < NEGATIVE_SHARE) & (kind > SHARES["a place in x"])
        return self.within_bounds(np.where(is_negative, -values, values))

    def near(self, start: Floats, count: int) -> Floats:
        """Return `count` points whose values are within a factor of ten of those of `start`."""
        # Cubing keeps many of them close, as a start is often nearly right.
        exponents = (2 * self._strata((count, len(start))) - 1) ** 3
        return self.within_bounds(start * 10**exponents)

    def redraw(self, point: Floats, residuals: Floats, count: int) -> Floats:
        """Return `count` copies of `point`, each with a few of its values drawn afresh."""
        random, shape = self.random, (count, len(point))
        fresh, kind = self.draw(count, residuals), random.random(shape)
        fresh[kind < PEAK_SHARE] = self.problem.first_column[np.abs(residuals).argmax()]
        fresh = np.where(kind > 1 - WAVE_SHARE, self.frequencies(residuals, shape), fresh)
        is_redrawn = random.random(shape).argsort(axis=1) < random.integers(1, 3, (count, 1))
        # The parameters of one term, such as a centre and a width, are usually neighbours.
        is_redrawn[::2] |= np.roll(is_redrawn[::2], 1, axis=1)
        return np.where(is_redrawn, self.within_bounds(fresh), point)

    def frequencies(self, signal: Floats, shape: tuple[int, ...]) -> Floats:
        """Return the strongest frequency in `signal`, as f or 2πf, or as a period."""
        x = self.problem.first_column[self.problem.order]
        even = np.interp(np.linspace(x[0], x[-1], 2 * len(x)), x, signal[self.problem.order])
        length, spacing = PADDING * len(even), (np.ptp(x) or 1.0) / (len(even) - 1)
        power = np.abs(np.fft.rfft(even - even.mean(), length))
        f = max(int(power.argmax()), 1) / (length * spacing)
        return self.random.choice([f, 2 * math.pi * f, 1 / f, 1 / (2 * math.pi * f)], shape)

    def within_bounds(self, values: Floats) -> Floats:
        """Replace the values that are out of bounds, by even draws where the range is finite."""
        low, high = self.bounds.T
        share = self._strata(values.shape)
        is_log = (low > 0) & (high >= LOG_RANGE_RATIO * low)
        even = np.where(is_log, low * (high / low) ** share, low + share * (high - low))
        reflected = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        is_inside = (low < values) & (values < high)
        return np.where(is_inside, values, np.where(np.isfinite(high - low), even, reflected))

    def _strata(self, shape: tuple[int, ...]) -> Floats:
        """Return numbers from 0 to 1, with one in each equal part of that in every column."""
        parts = self.random.random(shape).argsort(axis=0)
        return (parts + self.random.random(shape)) / shape[0]
