"""Everything that polycv raises or warns of."""


class PolycvError(Exception):
    """The base of all polycv's errors."""


class InputError(PolycvError, ValueError):
    """An argument has a value that polycv cannot use."""


class InputTypeError(PolycvError, TypeError):
    """An argument is the wrong kind of thing, such as text in place of numbers."""


class NumericalError(PolycvError, ValueError):
    """The input is valid, but float64 cannot hold the answer."""


class SolverError(PolycvError, ValueError):
    """A least-squares solver could not be loaded, raised, or broke its contract."""


class PrecisionWarning(UserWarning):
    """Coefficients in powers of x, rounded to float64, no longer reproduce the fit."""
