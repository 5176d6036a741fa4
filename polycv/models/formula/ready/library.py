"""The ready-made formulas, each with what it needs to start itself."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TypeAlias

import attrs
import numpy as np

from polycv.models.formula.ready import grids

Values: TypeAlias = dict[str, float]


@attrs.frozen(eq=False)
class ReadyMade:
    """A formula whose `linear` parameters are solved for, at each member of a `grid` of the others.

    Attributes
    ----------
    not_negative
        Parameters whose usual range starts at zero, which rules out mirror images.
    offset
        The parameter that is held at zero to do without a baseline.
    needs_positive_x
        Whether the formula is meant only for x ≥ 0.
    from_origin
        Given the values that fit `x - origin`, and the origin, returns those that differ for x.
    grows_with_origin
        Whether its amplitudes are those at zero, and so are huge or tiny if x is far from there.
    conventional
        Given values, returns those to change for the usual way to state the same curve.
    has_rival
        Given values and the ends of x, says whether quite another curve could fit as well.
    stable_steps
        How the formula is evaluated and exported, if its text would lose digits.
    """

    text: str
    linear: tuple[str, ...]
    grid: Callable[[grids.Outline], grids.StartGrid]
    not_negative: tuple[str, ...] = ()
    offset: str | None = None
    needs_positive_x: bool = False
    from_origin: Callable[[Values, float], Values] | None = None
    grows_with_origin: bool = False
    conventional: Callable[[Values], Values] | None = None
    has_rival: Callable[[Values, float, float], bool] | None = None
    stable_steps: Mapping[str, str] = attrs.field(factory=dict)


def _move_exponential(p: Values, origin: float) -> Values:
    return {"a": p["a"] * np.exp(-p["k"] * origin)}


def _move_decays(p: Values, origin: float) -> Values:
    return {"a1": p["a1"] * np.exp(p["k1"] * origin), "a2": p["a2"] * np.exp(p["k2"] * origin)}


def _move_middle(p: Values, origin: float) -> Values:
    return {"middle": p["middle"] + origin}


def _move_centre(p: Values, origin: float) -> Values:
    return {"centre": p["centre"] + origin}


def _move_phase(p: Values, origin: float) -> Values:
    return {"phase": p["phase"] - math.tau * p["frequency"] * origin}


def _faster_decay_first(p: Values) -> Values:
    if p["k1"] >= p["k2"]:
        return {}
    return {"a1": p["a2"], "k1": p["k2"], "a2": p["a1"], "k2": p["k1"]}


def _faster_absorption(p: Values) -> Values:
    return {} if p["ka"] >= p["ke"] else {"a": -p["a"], "ke": p["ka"], "ka": p["ke"]}


def _positive_amplitude(p: Values) -> Values:
    phase = p["phase"] + math.pi if p["amplitude"] < 0 else p["phase"]
    return {"amplitude": abs(p["amplitude"]), "phase": math.remainder(phase, math.tau)}


def _is_one_flank(p: Values, low: float, high: float) -> bool:
    """One flank of a peak is much like the other flank of a dip."""
    return not low + p["width"] < p["centre"] < high - p["width"]


READY_MADE: Mapping[str, ReadyMade] = {
    "exponential": ReadyMade(
        "a * exp(k * x) + c",
        linear=("a", "c"),
        grid=grids.exponential,
        offset="c",
        from_origin=_move_exponential,
        grows_with_origin=True,
    ),
    "bi-exponential": ReadyMade(
        "a1 * exp(-k1 * x) + a2 * exp(-k2 * x) + c",
        linear=("a1", "a2", "c"),
        grid=grids.two_decays,
        not_negative=("k1", "k2"),
        offset="c",
        from_origin=_move_decays,
        grows_with_origin=True,
        conventional=_faster_decay_first,
    ),
    "one-compartment": ReadyMade(
        "a * (exp(-ke * x) - exp(-ka * x))",
        linear=("a",),
        grid=grids.absorption,
        not_negative=("ke", "ka"),
        needs_positive_x=True,
        conventional=_faster_absorption,
        # The two exponentials cancel where the rates are close, so the slower is factored out.
        stable_steps={
            "gap": "expm1(min(ka - ke, 0) * x) - expm1(min(ke - ka, 0) * x)",
            "y": "a * exp(-min(ke, ka) * x) * gap",
        },
    ),
    "power": ReadyMade("a * x^b", linear=("a",), grid=grids.power, needs_positive_x=True),
    "michaelis-menten": ReadyMade(
        "vmax * x / (km + x)",
        linear=("vmax",),
        grid=grids.michaelis_menten,
        not_negative=("km",),
        needs_positive_x=True,
    ),
    "hyperbola": ReadyMade(
        "y0 + (yinf - y0) * x / (k + x)",
        linear=("y0", "yinf"),
        grid=grids.hyperbola,
        not_negative=("k",),
        offset="y0",
        needs_positive_x=True,
        stable_steps={"y": "y0 * (k / (k + x)) + yinf * (x / (k + x))"},
    ),
    # Where a plateau is missing, y0 or yinf is huge, so each gets a share that is never a
    # difference from 1.
    "4pl": ReadyMade(
        "y0 + (yinf - y0) / (1 + (ec50 / x)^hill)",
        linear=("y0", "yinf"),
        grid=grids.dose_response,
        not_negative=("ec50", "hill"),
        offset="y0",
        needs_positive_x=True,
        stable_steps={"u": "(x / ec50)^hill", "y": "y0 / (1 + u) + yinf / (1 + 1 / u)"},
    ),
    # The share of y0 is exp(-d), found from d = asymmetry * log(1 + exp(z)) because the powers
    # overflow when asymmetry is small.
    "5pl": ReadyMade(
        "y0 + (yinf - y0) * (1 - (1 + (x / ec50)^hill * (2^(1/asymmetry) - 1))^-asymmetry)",
        linear=("y0", "yinf"),
        grid=grids.asymmetric_response,
        not_negative=("ec50", "hill", "asymmetry"),
        offset="y0",
        needs_positive_x=True,
        stable_steps={
            "z": "hill * log(x / ec50) + (log(2) / asymmetry + log(-expm1(-log(2) / asymmetry)))",
            "d": "asymmetry * (max(z, 0) + log1p(exp(-abs(z))))",
            "y": "y0 * exp(-d) - yinf * expm1(-d)",
        },
    ),
    "logistic": ReadyMade(
        "top / (1 + exp(-rate * (x - middle)))",
        linear=("top",),
        grid=grids.sigmoid,
        from_origin=_move_middle,
    ),
    "sigmoid": ReadyMade(
        "left + (right - left) / (1 + exp(-rate * (x - middle)))",
        linear=("left", "right"),
        grid=grids.step,
        not_negative=("rate",),
        from_origin=_move_middle,
        stable_steps={
            "z": "rate * (x - middle)",
            "y": "left / (1 + exp(z)) + right / (1 + exp(-z))",
        },
    ),
    "gompertz": ReadyMade(
        "top * exp(-exp(-rate * (x - middle)))",
        linear=("top",),
        grid=grids.sigmoid,
        from_origin=_move_middle,
    ),
    "gaussian": ReadyMade(
        "height * exp(-0.5 * ((x - centre) / width)^2) + base",
        linear=("height", "base"),
        grid=grids.peak,
        not_negative=("width",),
        offset="base",
        from_origin=_move_centre,
        has_rival=_is_one_flank,
    ),
    "lorentzian": ReadyMade(
        "height / (1 + ((x - centre) / width)^2) + base",
        linear=("height", "base"),
        grid=grids.peak,
        not_negative=("width",),
        offset="base",
        from_origin=_move_centre,
        has_rival=_is_one_flank,
    ),
    "sine": ReadyMade(
        "amplitude * sin(2 * pi * frequency * x + phase) + offset",
        linear=("amplitude", "offset"),
        grid=grids.wave,
        not_negative=("frequency",),
        offset="offset",
        from_origin=_move_phase,
        conventional=_positive_amplitude,
    ),
}
FORMULAS: Mapping[str, str] = MappingProxyType(
    {name: ready.text for name, ready in READY_MADE.items()}
)
BY_TEXT: Mapping[str | None, ReadyMade] = {ready.text: ready for ready in READY_MADE.values()}
STABLE_STEPS = {ready.text: ready.stable_steps for ready in READY_MADE.values()}
# The formulas that have no value at a negative x, which is likely the logarithm of a dose.
DOSE_RESPONSES = FORMULAS["4pl"], FORMULAS["5pl"]
