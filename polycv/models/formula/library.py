"""Ready-made formulas."""

from collections.abc import Mapping
from types import MappingProxyType

FORMULAS: Mapping[str, str] = MappingProxyType(
    {
        "exponential": "a * exp(k * x) + c",
        "power": "a * x^b",
        "michaelis-menten": "vmax * x / (km + x)",
        "4pl": "y0 + (yinf - y0) * (1 - 1 / (1 + (x / ec50)^hill))",
        "5pl": "y0 + (yinf - y0) * (1 - 1 / (1 + (x / ec50)^hill)^asymmetry)",
        "logistic": "top / (1 + exp(-rate * (x - middle)))",
        "gaussian": "height * exp(-0.5 * ((x - centre) / width)^2) + base",
        "sine": "amplitude * sin(2 * pi * frequency * x + phase) + offset",
    }
)
# In those formulas these parameters are never negative, which rules out mirror images of a fit.
NOT_NEGATIVE = frozenset({"km", "ec50", "hill", "asymmetry", "width", "frequency"})
