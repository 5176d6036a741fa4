"""A function of the caller's, which may take arrays or only single values."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite
from polycv.errors import InputError
from polycv.inputs.axis import Axis
from polycv.inputs.points import read_column

REMEDY = "keep to a range of x in which it is finite"


@attrs.frozen
class CallersFunction:
    """Gives the finite values of `function` at fitted x, which it receives in the caller's form."""

    function: Callable[[Any], object]
    axis: Axis

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        values = read_column(self._call(x), "the function y")
        if not all_finite(values):
            place = np.isfinite(values).argmin()
            where = self.axis.answer(x)[place]
            raise InputError(f"the function y is {values[place]} at x = {where}; {REMEDY}")
        return values

    def _call(self, x: Floats) -> object:
        with suppress(Exception):  # a real fault shows again below, with its x
            values = self.function(self.axis.answer(x))
            if np.asanyarray(values).shape == x.shape:
                return values
        given = self.axis.answer(x)
        return list(map(self._at, given.tolist() if self.axis.kind == "numbers" else given))

    def _at(self, x: object) -> object:
        try:
            return self.function(x)
        except (ArithmeticError, ValueError) as error:
            raise InputError(f"the function y raised {error!r} at x = {x}; {REMEDY}") from error
