"""A model `f(x, a, b, ...)`, called in the way that its author wrote it."""

import math
import reprlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from polycv.core.arithmetic import Assignment, run
from polycv.core.arrays import Floats
from polycv.core.scales import LINEAR, Scale
from polycv.errors import InputError

# What a function raises at other x if it serves only the rows of the data.
SERVES_OWN_ROWS = InputError, ValueError, IndexError


class BadModelError(InputError):
    """A function does not return a real number for each point, which is no fault of the data."""


class NamedColumns(np.ndarray[Any, Any]):
    """An array (points, columns), or one row of it, whose columns can also be read by name."""

    names: tuple[Hashable, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        plain = self.view(np.ndarray)
        if isinstance(key, str):
            if key not in self.names:
                raise KeyError(f"x has no column {key!r}, only {self.names}")
            return plain.T[self.names.index(key)]
        return plain[key]

    def __getattr__(self, name: str) -> Any:
        if name not in self.names:
            raise AttributeError(f"x has no column or attribute {name!r}")
        return self[name]


@attrs.frozen
class XLayout:
    """How the caller's x was laid out: its dimensions, the axis of its points, and its names."""

    ndim: int = 1
    axis: int = 0
    columns: int = 1
    names: tuple[Hashable, ...] = ()

    def lay_out(self, x: Floats, extra: int = 0) -> Floats:
        """Return a dataset's x, read-only and as the caller had it, but for `extra` last axes."""
        laid_out = x.view()
        if self.ndim > 1:
            laid_out = np.moveaxis(x if x.ndim > 1 + extra else x[None], 1, self.axis)
        laid_out.flags.writeable = False
        return self.named(laid_out)

    def named(self, x: Floats) -> Floats:
        """Return laid-out x, or one row of it, with any names of its columns."""
        if self.names:
            x = x.view(NamedColumns)
            x.names = self.names
        return x


@attrs.frozen
class Expression:
    """Text as a function `f(x, *parameters)`, which broadcasts. Its last step gives its value.

    If x has several columns, the `variables` are the names of some of them.
    """

    text: str
    right_side: str
    variables: tuple[str, ...]
    names: tuple[str, ...] = attrs.field(eq=False)
    steps: tuple[Assignment, ...] = attrs.field(eq=False)

    def __call__(self, x: Any, *parameters: Any) -> Any:
        values = dict(zip(self.names, parameters, strict=True))
        for variable in self.variables:
            values[variable] = x[variable] if isinstance(x, NamedColumns) else x
        return run(self.steps, values)


@attrs.frozen
class Formula:
    """`function(x, ...)` and its parameters' names. The last `keywords` are passed by name.

    The function states y, and its values are then put on the `scale` where they are fitted.
    """

    function: Callable[..., Any]
    names: tuple[str, ...]
    keywords: int = 0
    layout: XLayout = XLayout()
    scale: Scale = LINEAR

    @property
    def expression(self) -> Expression | None:
        """The parsed text, or None for a Python function."""
        return self.function if isinstance(self.function, Expression) else None

    @property
    def text(self) -> str | None:
        """The text, or None for a Python function."""
        return self.expression.text if self.expression else None

    def __call__(self, x: Floats, point: Floats) -> Floats:
        """Return the model's values at a dataset's `x`."""
        if x.shape[-1] == 1:
            # A function of single numbers would take an array of one, with a warning.
            return self(x.repeat(2, axis=-1), point)[:1]
        return self.at(self.layout.lay_out(x), point, x.shape[-1])

    def at(self, x: Floats, point: Floats, count: int) -> Floats:
        """Return the model's `count` values at x that is laid out already. They are read-only."""
        try:
            result = self._call(x, point) if self.keywords else self.function(x, *point)
        except (ArithmeticError, TypeError, ValueError) as error:
            if _is_out_of_domain(error):
                return np.full(count, np.nan)
            result = self._point_by_point(x, point, error)
        if not (type(result) is np.ndarray and result.shape == (count,) and result.dtype == float):
            result = _as_values(result, x.shape, count)
        return result if self.scale is LINEAR else self.scale.forward(result)

    def broadcast(self, x: Floats, points: list[Any]) -> Any:
        """Call the function once for many points. They run along a last axis, which x has too."""
        for values in points:
            if isinstance(values, np.ndarray):
                values.flags.writeable = False
        return self.scale.forward(self._call(self.layout.lay_out(x, extra=1), points))

    def _call(self, x: Any, point: Floats | list[Any]) -> Any:
        split = len(point) - self.keywords
        named = dict(zip(self.names[split:], point[split:], strict=True))
        return self.function(x, *point[:split], **named)

    def _point_by_point(self, x: Floats, point: Floats, refusal: Exception) -> Any:
        """Serve a model that uses `math` or `if`, and so has refused a whole array."""
        plain = x.view(np.ndarray)
        if plain.ndim == 1 and not self.keywords:
            # Python's own floats are ten times as fast, but raise where NumPy's give infinity.
            function, numbers = self.function, point.tolist()
            with suppress(ArithmeticError, TypeError, ValueError, IndexError, AttributeError):
                quick = np.array([function(one, *numbers) for one in plain.tolist()])
                if quick.dtype == float:  # a root of a negative float is complex
                    return quick
        values = []
        for one in np.moveaxis(plain, self.layout.axis, 0):
            try:
                values.append(self._call(self.layout.named(one), point))
            except (ArithmeticError, TypeError, ValueError, IndexError) as error:
                if not _is_out_of_domain(error):
                    raise refusal from None
                values.append(math.nan)
        return values


def _is_out_of_domain(error: Exception) -> bool:
    """Whether `math` has raised where NumPy would give NaN or infinity."""
    phrases = "math domain error", "expected a"  # before and since Python 3.14
    is_domain = isinstance(error, ValueError) and str(error).startswith(phrases)
    return is_domain or isinstance(error, ArithmeticError)


def _as_values(result: Any, shape: tuple[int, ...], count: int) -> Floats:
    values = np.asarray(result)
    fits = values.shape in ((), (count,)) or (values.shape == shape and values.size == count)
    if not fits or values.dtype.kind not in "fiub":
        raise BadModelError(
            f"the model must return one real number for each of the {count} points, but "
            f"returned {values.dtype} of shape {values.shape}: {reprlib.repr(result)}"
        )
    values = np.where(np.ma.getmaskarray(result), np.nan, values.astype(np.float64))
    return np.broadcast_to(values.reshape(-1), count)
