"""The ready-made formulas."""

from collections.abc import Mapping
from types import MappingProxyType

FORMULAS: Mapping[str, str] = MappingProxyType(
    {
        "exponential": "a * exp(k * x) + c",
        "bi-exponential": "a1 * exp(-k1 * x) + a2 * exp(-k2 * x) + c",
        "power": "a * x^b",
        "michaelis-menten": "vmax * x / (km + x)",
        "4pl": "y0 + (yinf - y0) / (1 + (ec50 / x)^hill)",
        "5pl": "y0 + (yinf - y0) * (1 - (1 + (x / ec50)^hill * (2^(1/asymmetry) - 1))^-asymmetry)",
        "logistic": "top / (1 + exp(-rate * (x - middle)))",
        "gompertz": "top * exp(-exp(-rate * (x - middle)))",
        "gaussian": "height * exp(-0.5 * ((x - centre) / width)^2) + base",
        "lorentzian": "height / (1 + ((x - centre) / width)^2) + base",
        "sine": "amplitude * sin(2 * pi * frequency * x + phase) + offset",
    }
)
# Parameters of the ready-made formulas that are never negative, which rules out mirror images.
NOT_NEGATIVE = frozenset({"km", "ec50", "hill", "asymmetry", "width", "frequency", "k1", "k2"})
# The formulas whose x is a dose, which cannot be negative.
DOSE_RESPONSES = FORMULAS["4pl"], FORMULAS["5pl"]

# The dose responses as they are evaluated and exported. Where a plateau is missing, y0 or yinf is
# huge, so each gets a share that is never a difference from 1. The 5pl's share of y0 is exp(-d),
# found from d = asymmetry * log(1 + exp(z)) because its powers overflow when asymmetry is small.
STABLE_STEPS: Mapping[str, Mapping[str, str]] = {
    FORMULAS["4pl"]: {"u": "(x / ec50)^hill", "y": "y0 / (1 + u) + yinf / (1 + 1 / u)"},
    FORMULAS["5pl"]: {
        "z": "hill * log(x / ec50) + (log(2) / asymmetry + log(-expm1(-log(2) / asymmetry)))",
        "d": "asymmetry * (max(z, 0) + log1p(exp(-abs(z))))",
        "y": "y0 * exp(-d) - yinf * expm1(-d)",
    },
}
