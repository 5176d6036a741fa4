"""Short grids for the parameters that a ready-made formula is not linear in.

Each is relative to the places of x, so it is the same in any units. A grid maps names to arrays
that broadcast together, and its members are their elements.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from polycv.core.arrays import Floats

StartGrid: TypeAlias = dict[str, Floats]

# Places along the points, as shares of the way from the first to the last.
PLACES = (np.arange(12) + 0.5) / 12
# A place is at least this share of the range of x from zero. A descent's differences are a share of
# the start, so one of zero would give them no unit.
LEAST_PLACE = 1e-4
# Rates of either sign, in e-folds over the range of x.
RATES = np.outer([-1, 1], np.geomspace(0.2, 100, 10)).ravel()
# Rates of decay, in e-folds over the range of x.
DECAYS = np.geomspace(0.2, 300, 10)
# Exponents of a power law.
EXPONENTS = np.array([-4, -2, -1, -0.5, -0.2, 0.2, 0.5, 1, 1.5, 2, 3, 5, 8])
# Places in the logarithm of the dose, where the lowest is 0 and the highest 1.
LOG_PLACES = np.linspace(-0.1, 1.1, 13)
# Hill's slopes.
HILLS = np.array([0.5, 1.2, 3, 8])
# Asymmetries of a dose response.
ASYMMETRIES = np.array([0.3, 1, 4])
# Rates of growth or decline of a sigmoid, in e-folds over the range of x.
STEEPNESSES = np.array([-30, -10, -3, 3, 10, 30])
# Widths of a peak, as shares of the range of x.
WIDTHS = np.array([0.012, 0.035, 0.1, 0.3])
# Cycles over the range of x, which are too few for a periodogram to place.
SLOW_CYCLES = np.array([0.25, 0.5, 0.75, 1, 1.25, 1.5])
# Phases over half a turn. The amplitude's sign gives the other half.
PHASES = (np.arange(4) + 0.5) * math.pi / 4
# The periodogram is padded to this many times its length, to place a peak between its bins.
PADDING = 4


class Outline(NamedTuple):
    """A curve's points in order of x. Only peaks and waves look at `y`."""

    x: Floats
    y: Floats

    @property
    def span(self) -> float:
        """The range of x."""
        return self.x.item(-1) - self.x.item(0)

    def places(self) -> Floats:
        """Return values of x that are spread as the points are."""
        places: Floats = np.interp(PLACES * (len(self.x) - 1), np.arange(len(self.x)), self.x)
        return places

    def off_zero(self, places: Floats) -> Floats:
        """Return `places`, with any at zero moved a little way off."""
        least = LEAST_PLACE * self.span
        return np.where(np.abs(places) < least, least, places)

    def doses(self) -> Floats:
        """Return sizes that cover those of x evenly in logarithms."""
        sizes = np.abs(self.x[self.x != 0])
        doses: Floats = sizes.min() * (sizes.max() / sizes.min()) ** LOG_PLACES
        return doses

    def strongest_frequency(self) -> float:
        """Return the place of the periodogram's peak."""
        count = 2 * len(self.x)
        even = np.interp(np.linspace(self.x[0], self.x[-1], count), self.x, self.y)
        length = 2 ** math.ceil(math.log2(PADDING * count))
        power = np.abs(np.fft.rfft(even - even.mean(), length))
        return float(max(int(power.argmax()), 1) * (count - 1) / (length * self.span))


def exponential(outline: Outline) -> StartGrid:
    """Growth and decay."""
    return {"k": RATES / outline.span}


def two_decays(outline: Outline) -> StartGrid:
    """Each pair of rates, with the faster first."""
    slower, faster = np.nonzero(DECAYS[:, None] < DECAYS)
    return {"k1": DECAYS[faster] / outline.span, "k2": DECAYS[slower] / outline.span}


def absorption(outline: Outline) -> StartGrid:
    """Each pair of rates, with absorption faster than elimination."""
    rates = two_decays(outline)
    return {"ka": rates["k1"], "ke": rates["k2"]}


def power(outline: Outline) -> StartGrid:
    """Exponents, which have no units."""
    return {"b": EXPONENTS}


def michaelis_menten(outline: Outline) -> StartGrid:
    """Half saturation at any dose."""
    return {"km": outline.doses()}


def hyperbola(outline: Outline) -> StartGrid:
    """Half way at any dose."""
    return {"k": outline.doses()}


def dose_response(outline: Outline) -> StartGrid:
    """Half way at any dose, from shallow to steep."""
    return {"ec50": outline.doses()[:, None], "hill": HILLS}


def asymmetric_response(outline: Outline) -> StartGrid:
    """Dose responses that lean either way."""
    return dose_response(outline) | {"asymmetry": ASYMMETRIES[:, None, None]}


def sigmoid(outline: Outline) -> StartGrid:
    """A rise or a fall among the points, or just beyond them."""
    beyond = outline.x[[0, -1]] + np.array([-1, 1]) * outline.span / 4
    middles = outline.off_zero(np.append(outline.places(), beyond))
    return {"middle": middles[:, None], "rate": STEEPNESSES / outline.span}


def step(outline: Outline) -> StartGrid:
    """A sigmoid between two free levels, which give it its direction."""
    return sigmoid(outline) | {"rate": STEEPNESSES[STEEPNESSES > 0] / outline.span}


def peak(outline: Outline) -> StartGrid:
    """A peak anywhere. A narrow one can fall between the places, so the extremes of y are added."""
    extremes = outline.x[[outline.y.argmin(), outline.y.argmax()]]
    centres = outline.off_zero(np.append(outline.places(), np.sort(extremes)))
    return {"centre": centres[:, None], "width": WIDTHS * outline.span}


def wave(outline: Outline) -> StartGrid:
    """Slow waves and the strongest one, with their phases taken at the middle of x."""
    frequencies = np.append(SLOW_CYCLES / outline.span, outline.strongest_frequency())[:, None]
    middle = outline.x[0] + outline.span / 2
    phases = PHASES - math.tau * frequencies * middle
    return {"frequency": frequencies, "phase": (phases + math.pi) % math.tau - math.pi}
