"""Single arguments: whole numbers, fractions, degrees and named choices."""

import math
import operator
import reprlib
from collections.abc import Collection, Iterable
from numbers import Real
from typing import SupportsIndex, TypeAlias

import numpy as np

from polycv.core.arrays import MAX_DEGREE
from polycv.errors import InputError, InputTypeError

Degrees: TypeAlias = Iterable[SupportsIndex]


def read_integer(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> int:
    if type(value) is int and low <= value <= high:
        return value
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        number = operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise InputTypeError(f"{name} must be an integer, not {reprlib.repr(value)}") from None
    if not low <= number <= high:
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {bounds}, not {number}")
    return number


def read_seed(seed: SupportsIndex) -> int:
    """Return an integer seed. There is no unseeded mode, so that a result can be repeated."""
    if seed is None:
        raise InputTypeError("seed is None, which would change the result each time; pass seed=0")
    return read_integer(seed, "seed")


def read_fraction(value: object, name: str) -> float:
    if not isinstance(value, Real):
        raise InputTypeError(f"{name} must be a number between 0 and 1, not {reprlib.repr(value)}")
    if not 0 < float(value) < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {value}")
    return float(value)


def read_flag(value: object, name: str) -> bool:
    """Return `value` as a bool. Text such as "no" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {reprlib.repr(value)}")
    return bool(value)


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, not {reprlib.repr(value)}")


def read_degree(degree: object, through_origin: bool = False, name: str = "degree") -> int:
    number = read_integer(degree, name, 0, MAX_DEGREE)
    if through_origin and number == 0:
        raise InputError("degree 0 through the origin has nothing to fit; use degrees from 1 up")
    return number


def read_degrees(degrees: Iterable[SupportsIndex], through_origin: bool = False) -> list[int]:
    """Return distinct degrees in the caller's order."""
    # The usual case, a rising range, has only its ends to check.
    if type(degrees) is range and degrees and 0 <= degrees.start < degrees.stop <= MAX_DEGREE:
        return [read_degree(degrees.start, through_origin), *degrees[1:]]
    if not np.iterable(degrees):
        raise InputTypeError(
            f"degrees must list the degrees to try, such as range(10), not {reprlib.repr(degrees)}"
        )
    numbers: list[int] = []
    for item in degrees:
        number = read_degree(item, through_origin, "each of degrees")
        if number in numbers:
            raise InputError(f"degrees lists {number} twice; list each degree once")
        numbers.append(number)
    if not numbers:
        raise InputError("degrees is empty; list the degrees to try, such as range(10)")
    return numbers
