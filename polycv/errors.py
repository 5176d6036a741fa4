"""Everything that polycv raises or warns of."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class PolycvError(Exception):
    """The base of all polycv's errors. Each also extends one of Python's own."""


class InputError(PolycvError, ValueError):
    """An argument has a value that polycv cannot use."""


class InputTypeError(PolycvError, TypeError):
    """An argument is the wrong kind of thing, such as text in place of numbers."""


class NumericalError(PolycvError, ValueError):
    """The input is valid, but float64 cannot hold the answer."""


class SolverError(PolycvError, ValueError):
    """A least-squares solver could not be loaded, raised, or broke its contract."""


class ConvergenceError(PolycvError, ValueError):
    """A search ended without finding a minimum."""


class MissingExtraError(PolycvError, ImportError):
    """A feature needs a package that is not installed."""


class PrecisionWarning(UserWarning):
    """Coefficients in powers of x, rounded to float64, no longer reproduce the fit."""


def unasked_logarithm(subject: str, variable: str, figures: str, is_plain: bool) -> InputError:
    """Refuse bare `figures` of a logarithm, which the caller could take for those of plain x.

    Only a logarithm that `is_plain`, with no shift or sign, can be asked for by name.
    """
    remedy = 'x_scale="log" to accept it' if is_plain else 'x_scale="auto" to accept any scale'
    return InputError(
        f"{subject} fitted in {variable}, which follows the points far better than plain x, so "
        f"{figures} would not be for powers of x; read table(), which names the terms, or pass "
        f'{remedy}, or x_scale="linear" to forbid it'
    )


def warn_of_cancelling(miss: str, remedy: str, stacklevel: int = 2) -> None:
    """Say that some coefficients `miss` their fit. `stacklevel` counts from the caller."""
    message = f"in float64, {miss}, as their terms cancel; {remedy}, or subtract an origin from x"
    warnings.warn(message, PrecisionWarning, stacklevel=stacklevel + 1)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f'{error}; install it with pip install "polycv[{extra}]"'
        ) from error
