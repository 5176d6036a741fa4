"""The options that several calls share, described once and copied into each one's `help()`."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

SHARED_PARAMETERS = """
x : array_like, shape (n,)
    Numbers, dates or durations, as a list, an array or a column of a frame.
y : array_like, shape (n,)
    The measured values.
X : array_like, frame or mapping of columns, shape (n, columns)
    A row for each point. Columns of text are categories.
linear : column names or numbers
    Columns that enter once, with no powers or products, as categories do.
Y : array_like or frame
    A value for each point of each curve, in any number of dimensions.
axis : int or str, optional
    The axis of `Y` along which the points run. By default it is 0, or for xarray that of `x`.
by : array_like or frame, shape (n,)
    The group of each row. Several columns make the labels together.
xs, ys : array_like, shape (n,)
    The points, as finite numbers.
degree : int
    The degree to fit, from 0 to 100.
degrees : iterable of int, optional
    The degrees to compare. By default, those up to 10 that the data can support, and for a
    polynomial in one x, up to 40 where they earn it.
k : int
    The number of folds, at least 2 and no more than there are points.
seed : int
    The seed of `random.Random`.
f : str or callable
    Text such as "a * exp(-x / tau)", a name in `FORMULAS`, or a function ``f(x, a, b, ...)``.
start : sequence or mapping of float, optional
    Where to descend from first, in the order of the parameters or by name.
ranges : sequence or mapping of (low, high), optional
    Bounds, with None for an open end. Equal ends hold a parameter at that value.
precision : int or sequence of int, optional
    How many values of each finite range a grid tries. By default, about 4,096 points in all.
max_evaluations : int, optional
    A hard limit on the evaluations of `f`.
folds : int, FoldPlan, splitter or (train, test) pairs, optional
    By default, ten folds that keep replicates together and never hold out an end of x. They
    become stretches of x if neighbouring errors are correlated. A number means `KFold`.
gap : int, default 0
    The number of rows beside a held-out stretch that are left out of training.
rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
    How the winner is picked. "auto" seeks the lowest error over the whole range of x.
sigma : float or array_like, optional
    The standard uncertainty of each y, or one for all.
absolute_sigma : bool, default False
    Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
through_origin : bool, default False
    Whether to force y = 0 at x = 0.
x_scale, y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
    The scale to fit on. The model still answers in your own units. A call that chooses a degree
    in memory also takes ``x_scale="auto"``.
weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
    A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise is
    even and independent, which gives textbook intervals.
loss : {"squared", "huber", "bisquare"}, default "squared"
    What is minimised. "huber" and "bisquare" resist outliers.
missing : {"raise", "drop"}, default "raise"
    Whether an incomplete row is an error, or is left out and counted.
solver : str, Solver or StackedSolver, default "scipy-qr"
    The least-squares step: a name from `available_solvers`, or a solver of your own.
progress : bool, default False
    Whether to show a progress bar. It needs the extra `progress`.
level : float, default 0.95
    The probability that the interval holds the true value.
"""

PARAMETERS_HEADING = "Parameters\n----------\n"
# The place where the first of the sections that follow the parameters begins.
LATER_SECTION = re.compile(r"^(?=(?:Returns|Raises|Examples)\n-+$)", re.MULTILINE)


def documented(function: Documented) -> Documented:
    """Give a NumPy-style docstring an entry for every parameter, in the order of the signature.

    The docstring's own entries are kept, and `SHARED_PARAMETERS` fills the rest.
    """
    if function.__doc__ is None:  # python -OO
        return function
    start, end = LATER_SECTION.split(inspect.cleandoc(function.__doc__), maxsplit=1)
    summary, _, own = start.partition(PARAMETERS_HEADING)
    entries = _SHARED_ENTRIES | _entries(own)
    names = [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]
    listed = "".join(entries[name] for name in names)
    function.__doc__ = f"{summary}{PARAMETERS_HEADING}{listed}\n{end}"
    return function


def _entries(section: str) -> dict[str, str]:
    """Return each entry of a Parameters section by name. One entry may list several names."""
    found = re.findall(r"^(\w[\w, ]*)( : .*\n(?: .*\n)+)", section, re.MULTILINE)
    return {name: name + text for names, text in found for name in names.split(", ")}


_SHARED_ENTRIES = _entries(SHARED_PARAMETERS)
