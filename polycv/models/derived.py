"""A single figure that is worked out from a model."""

import math
from typing import Literal, NoReturn, Self, TypeAlias

import attrs

from polycv.errors import InputError
from polycv.models.bound import NO_STATISTICS

LimitMethod: TypeAlias = Literal["profile", "wald"]


@attrs.frozen
class Derived:
    """The result of `derived`, `effective_dose` and `integral`.

    Attributes
    ----------
    value, stderr : float
        The estimate, and its standard error by the delta method.
    lower, upper : float
        The confidence limits. One that the data does not set is infinite, or at a bound.
    method : {"profile", "wald"}
        How the limits were found.
    """

    value: float
    stderr: float
    lower: float
    upper: float
    method: LimitMethod

    def __str__(self) -> str:
        if math.isnan(self.stderr):
            return f"{self.value:.8g}"
        limits = f"{self.method.capitalize()} limits {self.lower:.6g} to {self.upper:.6g}"
        return f"{self.value:.6g}, with standard error {self.stderr:.3g}. {limits}."


class ValueOnly(Derived):
    """A figure of an approximation. Asking for its uncertainty is an error that says why."""

    __slots__ = ()
    __ne__ = object.__ne__

    def __init__(self, value: float) -> None:
        object.__setattr__(self, "value", value)

    def __getattr__(self, name: str) -> NoReturn:
        """Python comes here for the fields that were never set."""
        if name in attrs.fields_dict(Derived):
            raise InputError(NO_STATISTICS)
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"Derived(value={self.value!r})"

    __str__ = __repr__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ValueOnly) and other.value == self.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __reduce__(self) -> tuple[type[Self], tuple[float]]:
        return type(self), (self.value,)
