"""The error that an approximation states, in place of the statistics of a fit."""

from decimal import ROUND_CEILING, Context
from typing import Any, Self, get_args

import attrs

from polycv.core.arrays import EPSILON, Floats
from polycv.core.dataset import Dataset
from polycv.core.record import Lazy, Record, lazy
from polycv.errors import NumericalError
from polycv.export.rounding import Arithmetic
from polycv.export.source import CType, Language

NO_STATISTICS = (
    "this polynomial comes from approximate, which takes y as exact and has no model of noise, so "
    "it has no intervals, standard errors or other statistics; read max_error, or use fit or "
    "select_degree for measurements"
)
# An error is written with this many digits.
DIGITS = 5
# If no error was asked for, the rounding of source code may add this share to the one reached.
ROUNDING_SHARE = 0.1
# An error below this share of y is itself rounding, as for an exact polynomial.
EXACT_SHARE = 1e-12
# An error that equals the one asked for may pass it by this share in source code.
TIE_SHARE = 1e-9
# Printed coefficients and other forms of the curve may move it by this share of its error.
RESTATED_SHARE = 0.01


@attrs.frozen(eq=False)
class ErrorBound(Record):
    """The largest `error`, and the one that was `asked` for, if any.

    It holds `everywhere` in a function's range, or else at a table's rows. `size` is the largest
    |y| in the units of the error. `in_source` is the error with the rounding of each `Arithmetic`.
    `outline` has enough of the rows to draw the error, and is not stored.
    """

    error: float
    asked: float | None
    relative: bool
    everywhere: bool
    size: float
    _in_source: Lazy[tuple[float, ...]] = attrs.field(converter=lazy)
    outline: Dataset | None = attrs.field(default=None, eq=False)

    @property
    def name(self) -> str:
        return "relative error" if self.relative else "error"

    def restating_share(self, values: Floats) -> float:
        """Return the share of its variation by which a curve through `values` may be restated."""
        variation = 1.0 if self.relative else float(values.max() - values.min())
        return max(RESTATED_SHARE * self.error / (variation or 1.0), EXACT_SHARE)

    def errors(self, fitted: Floats, y: Floats) -> Floats:
        """Return the errors of `fitted` values, with their signs."""
        return (fitted - y) / abs(y) if self.relative else fitted - y

    def describe(self) -> str:
        """Give the error, and say where it holds."""
        where = "anywhere in that range" if self.everywhere else "at the points of the table"
        return f"The largest {self.name} {where} is {show_at_least(self.error)}."

    def describe_source(self, language: Language, c_type: CType) -> str:
        """Give the error of source code, unless its rounding would break what was asked for."""
        if language == "python":  # it takes the model's own steps, in the same arithmetic
            return self.describe()
        arithmetic: Arithmetic = "excel" if language == "excel" else c_type
        error = self._in_source()[get_args(Arithmetic).index(arithmetic)]
        allowed = self.asked or self.error * (1 + ROUNDING_SHARE) + EXACT_SHARE * (self.size or 1.0)
        if not error <= allowed * (1 + TIE_SHARE):
            raise self._refusal(arithmetic, error)
        total = show_at_least(error)
        return f"{self.describe()} With {arithmetic} rounding it is at most {total}."

    def _refusal(self, arithmetic: Arithmetic, error: float) -> NumericalError:
        remedies = ['use c_type="double"' if arithmetic == "float" else "export it as Python"]
        if error < 2 * self.error:  # rounding is the smaller part, so a higher degree leaves room
            remedies.append(
                f"leave room for it with a max_error just below {self.error:.{DIGITS}g}"
            )
        if error < self.size:
            remedies.append(f"accept more with max_error={show_at_least(error)}")
        remedies.append("subtract an origin from x or y if they are far from zero")
        return NumericalError(
            f"{'Excel' if arithmetic == 'excel' else arithmetic} rounding could take the "
            f"{self.name} to {show_at_least(error)}, beyond the stated "
            f"{self.asked or self.error:.{DIGITS}g}; {', or '.join(remedies)}"
        )

    def stored(self) -> dict[str, Any]:
        """Return the values that JSON holds."""
        values = attrs.asdict(self, recurse=False)
        del values["outline"]
        in_source = values.pop("_in_source")()
        return values | {"in_source": dict(zip(get_args(Arithmetic), in_source, strict=True))}

    @classmethod
    def restored(cls, body: dict[str, Any]) -> Self:
        in_source = tuple(float(body["in_source"][name]) for name in get_args(Arithmetic))
        values: dict[str, Any] = body | {"in_source": in_source}
        return cls(**values)


def show_at_least(error: float) -> str:
    """Write `error` rounded up, so that the text is a bound too."""
    # The factor keeps a number such as 0.1, whose float is a little above it, as it is.
    rounded = Context(DIGITS, ROUND_CEILING).create_decimal_from_float(error * (1 - EPSILON))
    return f"{float(rounded):.{DIGITS}g}"
