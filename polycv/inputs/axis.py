"""How the caller's x, which may be dates or huge integers, maps to the floats that are fitted."""

import datetime
from fractions import Fraction
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats
from polycv.errors import InputError, InputTypeError
from polycv.inputs.arrays import EXACT_INTEGERS, Kind, RawArray

# The units that a model of time may use, in nanoseconds, largest first.
UNITS = {
    "days": 86_400 * 10**9,
    "hours": 3_600 * 10**9,
    "minutes": 60 * 10**9,
    "seconds": 10**9,
    "milliseconds": 10**6,
    "microseconds": 10**3,
    "nanoseconds": 1,
}
# The length in nanoseconds of each unit that a NumPy array of times may count in.
TICKS = dict(
    zip(("D", "h", "m", "s", "ms", "us", "ns"), map(Fraction, UNITS.values()), strict=True)
)
TICKS |= {"W": 7 * TICKS["D"], "generic": TICKS["ns"]}
TICKS |= {code: Fraction(1, 1000**n) for n, code in enumerate(("ps", "fs", "as"), start=1)}
# The day number of 1970-01-01 in a spreadsheet's 1900 system.
SPREADSHEET_1970 = 25569
# Times count their ticks in 64 bits, and this leaves room to add two of them.
MAX_TICKS = 2**62
# The size of the sample that tests whether a column's spacing survives in float64.
SPACING_SAMPLE = 256
# A step between neighbours is blurred if floats change it by more than this share.
MAX_SPACING_ERROR = 1e-5
# A few near neighbours may merge without harm, but not a whole cluster.
MAX_BLURRED_SHARE = 0.1


@attrs.frozen
class Axis:
    """The fitted x is the caller's, less `origin`, in `unit`.

    For dates, `origin` counts nanoseconds from 1970. For numbers there is no unit, and the origin
    is 0 unless they are integers too large for float64.
    """

    kind: Kind = "numbers"
    origin: int = 0
    unit: str = ""

    @classmethod
    def of(cls, raw: RawArray, through_origin: bool = False) -> Self:
        """Choose the origin and unit that keep the most digits of `raw`."""
        if through_origin and raw.kind in ("dates", "zoned dates"):
            raise InputError(
                "through_origin, a scale of x and weighting by x need a zero, and dates have none; "
                "subtract the start from x"
            )
        present, tick = _ticks(raw.present, raw.name)
        low, high = (int(present.min()), int(present.max())) if present.size else (0, 0)
        if raw.kind == "numbers":
            if through_origin or max(-low, high) <= EXACT_INTEGERS:
                return cls()
            middle = len(present) // 2
            return cls(origin=int(float(np.partition(present, middle)[middle])))
        fitting = (name for name, length in UNITS.items() if length <= (high - low) * tick)
        origin = 0 if raw.kind == "durations" else int(low * tick)
        return cls(raw.kind, origin, next(fitting, "nanoseconds"))

    @property
    def shift(self) -> int:
        """What to add to a fitted x to get the x that coefficients refer to."""
        return self.origin if self.kind == "numbers" else 0

    @property
    def start(self) -> np.datetime64 | None:
        """The origin as a date, if x holds dates."""
        if self.kind in ("numbers", "durations"):
            return None
        code = next(code for code in ("D", "s", "us", "ns") if self.origin % TICKS[code] == 0)
        start: np.datetime64 = np.array([self.origin // TICKS[code]], f"datetime64[{code}]")[0]
        return start

    @property
    def spreadsheet(self) -> tuple[float, float]:
        """(a, b) such that the fitted x is `(cell - a) * b`. A spreadsheet counts time in days."""
        if self.kind == "numbers":
            return float(self.origin), 1.0
        origin = 0.0 if self.start is None else self.origin / UNITS["days"] + SPREADSHEET_1970
        return origin, UNITS["days"] / UNITS[self.unit]

    def __str__(self) -> str:
        """Say what x measures, or nothing if it is the caller's own number."""
        if self.start is None:
            return self.unit
        zone = " UTC" if self.kind == "zoned dates" else ""
        return f"{self.unit} since {self.start}{zone}"

    def span(self, low: float, high: float) -> str:
        """Write a range of fitted x, in words that hold none of the caller's."""
        return f"from {low + self.shift:.15g} to {high + self.shift:.15g} {self}".rstrip()

    def encode(self, raw: RawArray, borrow: bool = False) -> Floats:
        """Return `raw` as fitted x, with NaN in the gaps. `borrow` is as for `RawArray.floats`."""
        if raw.kind != self.kind:
            if np.ma.filled(raw.values != raw.values, True).all():
                return np.full(raw.values.shape, np.nan)
            raise InputTypeError(
                f"{raw.name} holds {raw.kind}, but the model was fitted to {self.kind}; "
                f"pass {self.kind}"
            )
        if raw.kind == "numbers" and (not self.origin or raw.values.dtype.kind in "fb"):
            return raw.floats(True) - float(self.origin) if self.origin else raw.floats(borrow)
        ticks, tick = _ticks(np.asarray(raw.values), raw.name)
        whole, part = divmod(self.origin, tick)
        # `ticks - whole` may overflow 64 bits, so the upper and lower 32 are subtracted separately.
        upper, lower = divmod(whole, 1 << 32)
        x: Floats = ((ticks >> 32).astype(np.float64) - upper) * 2.0**32
        x += (ticks & 0xFFFFFFFF).astype(np.float64) - lower
        x[np.ma.getmask(raw.values)] = np.nan
        return (x * float(tick) - float(part)) / UNITS.get(self.unit, 1)

    def decode(self, x: Floats) -> NDArray[Any]:
        """Return fitted x as the caller's. Zoned dates come back in UTC."""
        if self.kind in ("numbers", "durations"):
            return self.lengths(x + float(self.origin))
        code = self._resolution(x)
        whole, part = divmod(self.origin, TICKS[code])
        start = np.array(whole).astype(f"datetime64[{code}]")
        dates: NDArray[Any] = start + self._durations(x + float(part) / UNITS[self.unit], code)
        return dates

    def answer(self, x: Floats) -> NDArray[Any]:
        """Return fitted x in a form that `encode` takes back. NumPy's dates have no zone."""
        values = self.decode(x)
        if self.kind != "zoned dates":
            return values
        times = values.astype("datetime64[us]").tolist()
        # NumPy gives None for NaT, and an integer for a year that `datetime` cannot hold.
        utc = datetime.UTC
        zoned = (t.replace(tzinfo=utc) if isinstance(t, datetime.datetime) else None for t in times)
        return np.fromiter(zoned, object, len(times))

    def lengths(self, differences: Floats) -> NDArray[Any]:
        """Return differences of fitted x as the caller's: durations, if x is a time."""
        if self.kind == "numbers":
            return differences
        return self._durations(differences, self._resolution(differences))

    def _durations(self, differences: Floats, code: str) -> NDArray[Any]:
        ticks = np.rint(differences * float(UNITS[self.unit] / TICKS[code]))
        return np.where(np.abs(ticks) < MAX_TICKS, ticks, np.nan).astype(f"timedelta64[{code}]")

    def _resolution(self, x: Floats) -> str:
        """Return the finest unit of NumPy's whose 64-bit ticks can reach every `x`."""
        unit = UNITS[self.unit]
        reach = abs(self.origin) + np.abs(x).max(initial=0.0, where=np.isfinite(x)) * unit
        # Nanoseconds reach only from 1678 to 2262, so they are kept for short spans.
        codes = ("ns", "us", "ms", "s") if unit <= UNITS["minutes"] else ("us", "ms", "s")
        return next((code for code in codes if reach < MAX_TICKS * TICKS[code]), "D")

    def check_resolves(self, raw: RawArray) -> None:
        """Refuse integers or times whose spacing is lost when they become floats."""
        present = raw.present
        distinct = np.unique(present[:: len(present) // SPACING_SAMPLE + 1])
        ticks, tick = _ticks(distinct, raw.name)
        steps = np.diff(ticks.astype(object)).astype(np.float64) * float(tick)
        encoded = self.encode(RawArray(raw.name, distinct, raw.kind))
        kept = np.diff(encoded) * UNITS.get(self.unit, 1)
        blurred = np.abs(kept / steps - 1) > MAX_SPACING_ERROR
        if np.count_nonzero(blurred) > MAX_BLURRED_SHARE * len(blurred):
            raise InputError(
                f"{raw.name} has values closer together than float64 resolves at their size; "
                "subtract an origin near them, and fit distant clusters separately"
            )


# The axis of ordinary numbers, which are fitted as they are.
PLAIN_AXIS = Axis()


def _ticks(values: NDArray[Any], name: str) -> tuple[NDArray[Any], Fraction]:
    """Return `values` as integers, and how many nanoseconds each counts (1 for numbers)."""
    if values.dtype.kind not in "Mm":
        return (values.astype(np.int64) if values.itemsize < 8 else values), Fraction(1)
    code, count = np.datetime_data(values.dtype)
    if code in ("Y", "M"):
        if values.dtype.kind == "m":
            raise InputError(f"{name} counts months or years, which vary in length; use days")
        values, code, count = values.astype("datetime64[D]"), "D", 1
    return values.astype(np.int64), TICKS[code] * count
