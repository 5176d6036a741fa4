"""Cubic B-splines that go on straight beyond their knots, and the penalty on their bending."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.record import Record

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

DEGREE = 3
# Knots closer than this share of the range are merged, as a slope between them would be rounding.
MIN_KNOT_GAP = 1e-8


def bspline(knots: Floats, coefficients: Floats) -> BSpline:
    """Return SciPy's cubic spline. `knots` includes the repeats at the ends."""
    from scipy.interpolate import BSpline  # slow to import, and not needed until now

    return BSpline.construct_fast(knots, np.ascontiguousarray(coefficients), DEGREE)


@attrs.frozen(eq=False)
class SplineBasis(Record):
    """The B-splines on the rising `knots`, or their derivatives of some `order`.

    They are computed in u, which runs from 0 to 1 over the knots, whatever the units of x.
    """

    knots: Floats
    order: int = 0

    @classmethod
    def at_quantiles(cls, levels: Floats, count: int) -> Self:
        """Put `count` knots at even steps through the rising `levels` of x."""
        low, high = levels[0], levels[-1]
        places = np.linspace(0, len(levels) - 1, count)
        before = np.minimum(places.astype(np.intp), len(levels) - 2)
        knots = levels[before] + (places - before) * (levels[before + 1] - levels[before])
        is_apart = np.diff(knots) / (high - low) > MIN_KNOT_GAP
        starts = np.flatnonzero(np.append(True, is_apart))
        stops = np.flatnonzero(np.append(is_apart, True))
        merged = knots[starts] + (knots[stops] - knots[starts]) / 2
        return cls(np.concatenate(([low], merged[1:-1], [high])))

    @property
    def width(self) -> int:
        """The number of B-splines."""
        return len(self.knots) + DEGREE - 1

    @property
    def length(self) -> float:
        """The range of x that the knots cover."""
        return self.knots.item(-1) - self.knots.item(0)

    def to_unit(self, x: Floats) -> Floats:
        """Return u."""
        return (x - self.knots.item(0)) / self.length

    @cached_property
    def padded(self) -> Floats:
        """The knots in u, with each end repeated as B-splines need."""
        return np.concatenate((np.zeros(DEGREE), self.to_unit(self.knots), np.ones(DEGREE)))

    def differentiated(self) -> Self:
        """Return the basis of the next derivative."""
        return attrs.evolve(self, order=self.order + 1)

    @np.errstate(all="ignore")
    def combine(self, coefficients: Floats, x: Floats) -> Floats:
        """Return the spline at `x`, or a row for each column of `coefficients`."""
        spline, u = bspline(self.padded, coefficients), self.to_unit(x)
        inside = u.clip(0.0, 1.0)
        values: Floats = spline(inside, self.order).T
        if len(beyond := np.flatnonzero(np.abs(u - inside) > 0)):
            if self.order == 0:
                values[..., beyond] += spline(inside[beyond], 1).T * (u - inside)[beyond]
            elif self.order > 1:
                values[..., beyond] = 0.0
        for _ in range(self.order):
            values /= self.length
        return values

    def columns(self, x: Floats) -> Floats:
        """Return each B-spline at `x`, as an array (B-splines, points)."""
        return self.combine(np.eye(self.width), x)

    def slopes(self, x: Floats) -> Floats:
        """Return the derivatives of `columns`."""
        return self.differentiated().columns(x)

    def band(self, x: Floats) -> tuple[slice, Floats]:
        """Return which B-splines reach the rising `x`, and their values as (points, B-splines)."""
        first, last = self.knots[1:-1].searchsorted(x[[0, -1]], side="right").tolist()
        stop = last + DEGREE + 1
        local = bspline(self.padded[first : stop + DEGREE + 1], np.eye(stop - first))
        return slice(first, stop), local(self.to_unit(x))

    def lines_and_bends(self) -> Floats:
        """Return the coefficients of 1, of u, and of curves whose f'' are orthonormal, as columns.

        In this basis the penalty ∫f''(u)² du is the sum of the squared weights of the bends. It is
        built by integrating f'' twice, so no narrow gap between knots is ever divided by.
        """
        t, count = self.padded, len(self.knots)
        gaps = np.diff(t[DEGREE:-DEGREE])
        # f'' is linear between knots. This is the Gram matrix of its hat functions.
        gram = np.diag(np.append(gaps, 0.0) + np.append(0.0, gaps)) / 3
        gram += (np.diag(gaps, 1) + np.diag(gaps, -1)) / 6
        second = np.linalg.inv(np.linalg.cholesky(gram).T)
        # Integrating a spline of degree k - 1 sums its coefficients, times (t[i + k] - t[i]) / k.
        first = np.zeros((count + 1, count + 1))
        first[:, 0] = 1.0
        first[1:, 1:] = np.cumsum(second * ((t[4:-2] - t[2:-4]) / 2)[:, None], axis=0)
        curves = np.zeros((self.width, self.width))
        curves[:, 0] = 1.0
        curves[1:, 1:] = np.cumsum(first * ((t[4:-1] - t[1:-4]) / 3)[:, None], axis=0)
        return curves
