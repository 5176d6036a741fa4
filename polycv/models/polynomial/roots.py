"""The monotone branches of a polynomial, which are parted by the zeros of its slope."""

from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev

from polycv.core.arrays import EPSILON, Floats
from polycv.core.inverse import TABLE_STEPS, Branch, branches_through
from polycv.models.polynomial.newton import NewtonForm

# One Chebyshev series resolves a slope whose size varies by up to this factor.
DYNAMIC_RANGE = 1e4
# Even a refined coefficient that should be zero can be this share of the curve's variation.
REFINED_ROUNDING = EPSILON**1.5
# Stands in for infinity, with room to subtract.
FARTHEST = 1e307


@np.errstate(all="ignore")
def monotone_branches(form: NewtonForm, low: float, high: float) -> list[Branch]:
    """Cut `low..high` where the slope changes sign. Each point belongs to exactly one branch."""
    marks = form.basis.landmarks(low, high)
    turns = np.unique(np.concatenate((marks, *_turning_points(form, marks))))
    # Values are known only to this, so smaller steps are flat, and readings get that much slack.
    slack = 4 * EPSILON * np.abs(form.coefficients) @ np.abs(form.basis.columns(turns))
    slack += REFINED_ROUNDING * form.variation
    return branches_through(form, turns, slack, TABLE_STEPS)


def _turning_points(form: NewtonForm, marks: Floats) -> list[Floats]:
    """Return points among which are all the zeros of the slope. Others do no harm."""
    if (degree := form.basis.degree) < 2:
        return []
    t = chebyshev.chebpts2(degree)
    to_series = np.linalg.inv(chebyshev.chebvander(t, degree - 1))
    shape = form.coefficients[1:] / (form.variation or 1.0)
    found, pending = [], list(pairwise(marks.tolist()))
    while pending:
        a, b = pending.pop()
        middle, half = a / 2 + b / 2, b / 2 - a / 2
        slopes = form.basis.slopes(middle + half * t)[1:]
        sizes = (np.abs(shape) + EPSILON) @ np.abs(slopes)
        if not np.isfinite(sizes).any():
            continue
        if not sizes.max() <= DYNAMIC_RANGE * sizes.min():
            pending += [(a, middle), (middle, b)] if a < middle < b else []
            found.append(np.array([middle]))
            continue
        series = to_series @ (shape @ slopes / sizes.max())
        if 2 * abs(series[0]) <= np.abs(series).sum() * (1 + DYNAMIC_RANGE * EPSILON):
            zeros = chebyshev.chebroots(chebyshev.chebtrim(series, EPSILON)).real
            found.append(middle + half * zeros[np.abs(zeros) < 1])
    return found


@np.errstate(all="ignore")
def narrow(form: NewtonForm, readings: Floats, low: float, high: float) -> tuple[float, float]:
    """Pull in ends that lie beyond every possible solution, by Fujiwara's bound."""
    sizes = np.abs(form.coefficients)
    sizes[0] += np.abs(readings).max(initial=0.0)
    logs = np.log2(sizes) + np.append(0, np.log2(form.basis.scales).cumsum())
    top = sizes.nonzero()[0][-1]
    reach = 2 ** (2 + np.max((logs[:top] - logs[top]) / (top - np.arange(top))))
    reach = min(max(reach, 1 / form.basis.scales[0]), FARTHEST)
    nodes = form.basis.nodes
    first, last = max(low, nodes.min() - reach), min(high, nodes.max() + reach)
    return (first, last) if first < last else (max(low, -FARTHEST), min(high, FARTHEST))
