"""Many ready-made formulas on one curve: a quick fit of each, and one descent for a leader."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.scales import Scale
from polycv.models.formula.candidates import FormulaCandidate, FormulaFitter
from polycv.models.formula.data import implied_sigma
from polycv.models.formula.estimate import Estimate, rough_estimate
from polycv.models.formula.ready.library import READY_MADE, ReadyMade
from polycv.models.formula.ready.start import conventional, quick_fit
from polycv.models.formula.search.doubts import find_pole
from polycv.models.formula.search.ladder import CurveSpec, is_far_from_zero
from polycv.models.formula.search.local import descend
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.formula.spec import read_formula, read_spec

# These are tried only with their offset. Without it, the first is "michaelis-menten", and the
# second is slow and adds nothing on real curves.
KEEP_OFFSET = ("hyperbola", "5pl")
# A quick fit stops when a step lowers `points * ln(SSE)` by less than this, as one more parameter
# must gain about eight times as much.
LEAST_GAIN = 0.25
# A peak reaches this many of its widths either side, where it is below a fifth of its height.
PEAK_REACH = 2.0
# Any less of a wave is only a bend.
MIN_CYCLES = 0.5


@attrs.frozen(eq=False)
class Variant:
    """A `ready` formula, perhaps without its offset. In `spec`, its x is counted from `origin`."""

    name: str
    ready: ReadyMade
    spec: CurveSpec
    origin: float = 0.0

    def starting_at(self, point: Floats) -> Self:
        """Return the variant that goes on from `point`."""
        return attrs.evolve(self, spec=attrs.evolve(self.spec, start=point))

    def counted_from(self, origin: float) -> Self:
        """Return the variant whose text subtracts `origin` from x."""
        difference = f"(x {'-' if origin > 0 else '+'} {repr(abs(origin)).removesuffix('.0')})"
        formula = read_formula(re.sub(r"\bx\b", difference, self.ready.text))
        return attrs.evolve(self, spec=attrs.evolve(self.spec, formula=formula), origin=origin)


def variants(low: float, high: float, y_scale: Scale) -> Iterator[Variant]:
    """Yield the formulas that suit x from `low` to `high`, with and without an offset."""
    for variant in _all_variants():
        if variant.ready.grows_with_origin and is_far_from_zero(low, high):
            variant = variant.counted_from(float(low))
        if low >= 0 or not variant.ready.needs_positive_x:
            yield attrs.evolve(variant, spec=variant.spec.on(y_scale))


@cache
def _all_variants() -> tuple[Variant, ...]:
    found = []
    for name, ready in READY_MADE.items():
        if ready.offset is not None and name not in KEEP_OFFSET:
            held = read_spec(None, name, None, {ready.offset: (0, 0)}, None, None)
            found.append(Variant(f"{name} without offset", ready, held))
        found.append(Variant(name, ready, read_spec(None, name, None, None, None, None)))
    return tuple(found)


@np.errstate(all="ignore")
def quick_estimate(variant: Variant, data: Dataset) -> Estimate | None:
    """Return the fit after a few steps from the formula's grid, without its uncertainty."""
    spec = variant.spec
    problem = plain = Problem(spec.formula, data, spec.ranges, Budget())
    if variant.origin or not spec.formula.scale.is_linear:
        # The grid is for the formula as the library states it, on plain y.
        rows = _off_scale(attrs.evolve(data, x=data.x - variant.origin), spec.formula.scale)
        plain = Problem(read_formula(variant.ready.text), rows, spec.ranges, problem.budget)
    point, _ = quick_fit(plain, variant.ready, LEAST_GAIN / len(data))
    return rough_estimate(problem, point, with_errors=False)


@np.errstate(all="ignore")
def with_uncertainty(variant: Variant, data: Dataset) -> Estimate | None:
    """Return the fit at the variant's start, with its uncertainty."""
    problem, start = _at_start(variant.spec, data)
    return rough_estimate(problem, start, with_errors=True)


@np.errstate(all="ignore")
def settled_estimate(variant: Variant, data: Dataset) -> Estimate | None:
    """Descend from the start. Return the end if it is a minimum, with no pole in the data."""
    problem, start = _at_start(variant.spec, data)
    end = descend(problem, start)
    if not end.is_minimum or find_pole(problem, end.point) is not None:
        return None
    usual = conventional(problem, variant.ready, end.point)
    return rough_estimate(problem, usual, with_errors=True)


def _at_start(spec: CurveSpec, data: Dataset) -> tuple[Problem, Floats]:
    assert spec.start is not None
    problem = Problem(spec.formula, data, spec.ranges, Budget())
    return problem, spec.start[problem.is_free]


def is_spike(estimate: Estimate, x: Floats) -> bool:
    """Whether the fit is a peak that only one `x` feels, as when it follows an outlier."""
    values = _named(estimate)
    if "width" not in values:
        return False
    return bool(np.count_nonzero(np.abs(x - values["centre"]) <= PEAK_REACH * values["width"]) < 2)


def is_vague(estimate: Estimate) -> bool:
    """Whether a parameter is undetermined, or the points show only one flank of a peak or wave."""
    values, (low, high) = _named(estimate), estimate.marks[[0, -1]].tolist()
    if estimate.findings is not None and estimate.findings.undetermined.any():
        return True
    if "frequency" in values:
        return bool(values["frequency"] * (high - low) < MIN_CYCLES)
    return "centre" in values and not low < values["centre"] < high


def _named(estimate: Estimate) -> dict[str, float]:
    return dict(zip(estimate.formula.names, estimate.point.tolist(), strict=True))


@attrs.frozen
class SettledFormula(FormulaCandidate):
    """A `variant` that was judged at its start, so its fits stay in that basin."""

    variant: Variant

    def fitter(self, label: int) -> FormulaFitter:
        return FormulaFitter(self.spec, Budget(), is_local=True)


def _off_scale(data: Dataset, scale: Scale) -> Dataset:
    """Return plain y, in which some parameters are linear, with the sigma that `scale` implies."""
    if scale.is_linear:
        return data
    plain = Dataset(data.x, scale.back(data.y))
    implied = implied_sigma(plain, scale).reshape(-1)
    return attrs.evolve(plain, sigma=implied if data.sigma is None else implied * data.sigma)
