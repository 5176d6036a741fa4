"""A single figure that is worked out from a model."""

from typing import Literal, TypeAlias

import attrs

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
