"""A fitted surface written out: as coefficients of monomials, as an equation, and as arithmetic."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from polycv.core.arithmetic import Assignment, Node, apply
from polycv.core.arrays import Floats, all_finite
from polycv.core.scales import Scale
from polycv.models.polynomial.coefficients import (
    MAX_PLAIN_DIGITS,
    MAX_PRINTED_MISS,
    MIN_DIGITS,
    NEGLIGIBLE,
    ROUNDINGS,
    less,
    signed_sum,
)
from polycv.models.surface.basis import NUMERIC, Term
from polycv.models.surface.features import Features
from polycv.models.surface.fit import SurfaceFit

# Enough significant digits to tell any two float64 values apart.
ALL_DIGITS = 17


@attrs.frozen(eq=False)
class Expansion:
    """Coefficients of `terms` in the variables less `origin`, with their covariance `root`.

    `sizes` is how large each term gets over the range of x. The surface lies near `level`, and
    moves by about `variation`.
    """

    terms: list[Term]
    origin: Floats
    coefficients: Floats
    root: Floats
    sizes: Floats
    level: float
    variation: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fit: SurfaceFit, features: Features, is_centred: bool = False) -> Self:
        """Expand `fit` about the caller's zero, or about the centres of its variables."""
        basis, variables = fit.basis, fit.basis.variables
        # The fit's variables are the caller's less these.
        shifts = np.array([float(features.columns[c].axis.shift) for c in variables.columns])
        origin = variables.centres + shifts if is_centred else np.zeros(len(shifts))
        every, kept = features.layout.terms(basis.degree), set(basis.terms)
        matrix = basis.monomials(every, origin - shifts).T
        # Orthogonal columns can hold a little of a dropped term, and then it must be shown.
        used = [term in kept or row.any() for term, row in zip(every, matrix, strict=True)]
        terms = [term for term, is_used in zip(every, used, strict=True) if is_used]
        coefficients = matrix[used] @ fit.coefficients
        reach = (np.abs(variables.centres + shifts - origin) + 1 / variables.scales).tolist()
        sizes = np.abs(coefficients) * [math.prod(reach[v] for v in term) for term in terms]
        level, variation = fit.coefficients.item(0), np.abs(fit.coefficients[1:]).max(initial=0.0)
        return cls(terms, origin, coefficients, matrix[used] @ fit.root, sizes, level, variation)


def variable_names(features: Features) -> list[str]:
    """Name each variable by its column, and its category if it has one."""
    layout, columns = features.layout, features.columns
    flat = (
        " ".join([columns[place].name, *(columns[place].categories or ())[code : code + 1]])
        for place, code in layout.flat
    )
    return [*(columns[place].name for place in layout.curved), *flat]


def name_term(term: Term, names: Sequence[str], times: str = "*") -> str:
    """Write a monomial, such as a^2*b."""
    powers = (names[v] + (f"^{power}" if power > 1 else "") for v, power in Counter(term).items())
    return times.join(powers) or "1"


def surface_equation(raw: Expansion, fit: SurfaceFit, features: Features, times: str) -> str:
    """Write the surface in plain powers, or in powers about a centre if those need fewer digits."""
    is_short = _digits(raw) <= MAX_PLAIN_DIGITS
    expansion = raw if is_short else Expansion.of(fit, features, is_centred=True)
    if not all_finite(expansion.sizes):
        return "a polynomial whose coefficients float64 cannot hold"
    names = [name if name.isidentifier() else f"[{name}]" for name in variable_names(features)]
    names = list(map(less, names, expansion.origin.tolist()))
    floor = ROUNDINGS * (NEGLIGIBLE * expansion.variation + math.ulp(expansion.level))
    entries = zip(expansion.terms, expansion.coefficients.tolist(), expansion.sizes, strict=True)
    shown = ((term, value) for term, value, size in entries if size > floor)
    parts = [(value, times + name_term(t, names, times) if t else "") for t, value in shown]
    return signed_sum(parts, max(MIN_DIGITS, math.ceil(min(_digits(expansion), ALL_DIGITS))))


def _digits(expansion: Expansion) -> float:
    """Rounding to d digits changes a term by up to 5·10⁻ᵈ of itself."""
    if not expansion.variation:
        return 0.0
    ratio = 5 * expansion.sizes.sum() / (MAX_PRINTED_MISS * expansion.variation)
    return float(np.fmin(np.log10(ratio + 1), np.inf))


def surface_steps(fit: SurfaceFit, y_scale: Scale) -> list[Assignment]:
    """Return the model's own arithmetic, on the inputs x0, x1 and so on."""
    basis, variables = fit.basis, fit.basis.variables
    steps: list[Assignment] = []
    for v in sorted({step.variable for step in basis.steps if step.variable is not None}):
        value: Node = f"x{variables.columns[v]}"
        if variables.categories[v] != NUMERIC:
            distance = apply("abs", apply("-", value, float(variables.categories[v])))
            value = apply("max", 0.0, apply("-", 1.0, distance))
        centred = apply("-", value, variables.centres.item(v))
        steps.append((f"v{v}", apply("*", centred, variables.scales.item(v))))

    def times(factor: Node, slot: int) -> Node:
        return apply("*", factor, f"t{slot}") if slot else factor

    for slot, step in enumerate(basis.steps, start=1):
        name, factor = f"t{slot}", 1.0 if step.variable is None else f"v{step.variable}"
        steps.append((name, times(factor, step.parent)))
        if step.less is not None:
            for earlier, share in enumerate(step.less.sum(axis=0).tolist()):
                steps += [(name, apply("-", name, times(share, earlier)))] if share else []
            steps.append((name, apply("*", name, step.scale)))
    constant, *others = fit.coefficients.tolist()
    # A constant still uses x, to keep an array's shape and a compiler quiet.
    steps.append(("y", constant if others else apply("+", apply("*", 0.0, "x0"), constant)))
    for coefficient, slot in zip(others, basis.outputs[1:].tolist(), strict=True):
        steps.append(("y", apply("+", "y", times(coefficient, slot))))
    return steps if y_scale.is_linear else [*steps, ("y", y_scale.back_of("y"))]
