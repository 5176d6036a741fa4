"""Frozen records that hold arrays, and values that are worked out on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import read_only

Value = TypeVar("Value")


def _is_read_only(array: NDArray[Any]) -> bool:
    return not array.flags.writeable and (
        (base := array.base) is None or (isinstance(base, np.ndarray) and _is_read_only(base))
    )


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")
    return np.ndarray not in (type(a), type(b)) and bool(a == b)


def _hashable(value: Any) -> Any:
    return value.shape if isinstance(value, np.ndarray) else value


@attrs.frozen(eq=False)
class Record:
    """A record whose arrays are its own and read-only, and which compares by value.

    Subclasses say `@attrs.frozen(eq=False)`, since attrs' own comparison fails on arrays.
    """

    def __attrs_post_init__(self) -> None:
        for field in self.__attrs_attrs__:
            if type(value := getattr(self, field.name)) is np.ndarray and not _is_read_only(value):
                object.__setattr__(self, field.name, read_only(value.copy()))

    def _compared(self) -> list[Any]:
        return [getattr(self, field.name) for field in self.__attrs_attrs__ if field.eq]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record) or type(other) is not type(self):
            return NotImplemented
        return all(map(_equal, self._compared(), other._compared()))

    def __hash__(self) -> int:
        return hash(tuple(map(_hashable, self._compared())))

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, because pickle hands back writeable arrays.
        return type(self), tuple(getattr(self, f.name) for f in self.__attrs_attrs__ if f.init)


class Lazy(Generic[Value]):
    """A value, or a function that gives it on first use. It compares and pickles as that value."""

    def __init__(self, source: Value | Callable[[], Value]) -> None:
        self._source = source

    def __call__(self) -> Value:
        """Return the value. The function, and whatever it holds, is released."""
        if callable(source := self._source):
            self._source = source = source()
        return source

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lazy) and _equal(self(), other())

    def __hash__(self) -> int:
        return hash(_hashable(self()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy, (self(),)


def lazy(source: object) -> Lazy[Any]:
    """Convert a field's value, or the function that gives it, to a `Lazy`."""
    return source if isinstance(source, Lazy) else Lazy(source)
