"""`python -m tests.reference_page` writes docs/reference.md from the docstrings."""

import importlib
import inspect
from pathlib import Path

import attrs

from polycv import FoldPlan

PAGE = Path(__file__).parents[1] / "docs/reference.md"
MODULES = "polycv", "polycv.sklearn", "polycv.dask", "polycv.solver", "polycv.testing"
# Methods by which the layers of the library reach each other.
INTERNAL = {"of", "view", "resolve"}
# Values and type aliases have no docstring of their own.
LINES = {
    "__version__": "The version, as text.",
    "CType": '`"double"` or `"float"`.',
    "Columnar": "An array (rows, columns), a frame, or a mapping of columns.",
    "Linear": "The names or positions of some columns.",
    "Degrees": "An iterable of integers.",
    "FORMULAS": "Ready-made formulas as text, by name.",
    "InverseMethod": '`"inversion"` or `"wald"`.',
    "ModelLike": "A function `f(x, a, b, ...)`, a formula as text, or a name in `FORMULAS`.",
    "Outside": '`"raise"` or `"flag"`.',
    "Loss": '`"squared"`, `"huber"` or `"bisquare"`.',
    "ScaleName": '`"linear"`, `"log"`, `"sqrt"` or `"reciprocal"`.',
    "Weighting": '`"1/x"`, `"1/x^2"`, `"1/y"`, `"1/y^2"`, `"auto"` or `"even"`.',
    "XScale": 'A `ScaleName`, or `"auto"`.',
    "Floats": "An array of float64.",
    "FoldsLike": "A plan, a number of folds, a splitter, or (train, test) pairs.",
    "Goal": '`"max"` or `"min"`.',
    "Region": "For some columns of a surface, a (low, high) pair, one value, or categories.",
    "IntervalKind": '`"confidence"` or `"prediction"`.',
    "Language": '`"c"`, `"python"` or `"excel"`.',
    "Missing": '`"raise"` or `"drop"`.',
    "Move": "The name of a step of Nelder-Mead.",
    "NamedRanges": "`Ranges`, or a mapping from parameters' names to (low, high).",
    "NoteKind": "The `kind` of a `Note`.",
    "Numbers": "A sequence or an array of numbers.",
    "Objective": "A function from a 1-D array to a number.",
    "Panel": "The name of one panel of a plot.",
    "Precision": "The number of grid values, for all ranges or for each.",
    "Ranges": "A (low, high) pair for each parameter, with `None` for an open end.",
    "Rule": "The name of a rule for choosing.",
    "Scalar": "One number.",
    "Sigma": "One uncertainty, or one for each row.",
    "SolverLike": "A solver, or its name.",
    "Start": "A value for each parameter, in order or by name.",
    "Table": "Rows of `Values`, an array or a frame.",
    "Time": "One date or duration.",
    "Values": "A sequence or an array of numbers, dates or durations, perhaps with gaps.",
    "Within": "A (low, high) pair of x.",
}


def signature(function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("'", '"')


def summary(thing):
    return inspect.getdoc(thing).splitlines()[0]


def members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("polycv")]
    fields = [field.name for field in attrs.fields(cls)] if attrs.has(cls) else []
    if public := [f"`{name}`" for name in fields if not name.startswith("_")]:
        yield f"  - Fields: {', '.join(public)}."
    for name in sorted({name for base in own for name in vars(base)} - set(fields) - INTERNAL):
        member = getattr(cls, name, None)
        if isinstance(member, property) and not name.startswith("_"):
            yield f"  - `.{name}`: {summary(member)}"
        elif (
            inspect.isroutine(member)
            and (name == "__call__" or not name.startswith("_"))
            and getattr(member, "__module__", "").startswith("polycv")
            and inspect.getdoc(member)
        ):
            yield f"  - `.{name}{signature(member)}`: {summary(member)}"


def is_built_by_callers(cls):
    return issubclass(cls, FoldPlan) or cls.__name__ in (
        "Curve",
        "PolynomialCV",
    )


def entries(module):
    for name in sorted(module.__all__, key=lambda name: (name in LINES, name[0].isupper(), name)):
        thing = getattr(module, name)
        if name in LINES:
            yield f"- `{name}`: {LINES[name]}"
        elif inspect.isclass(thing):
            call = signature(thing) if is_built_by_callers(thing) else ""
            yield f"- `{name}{call}`: {summary(thing)}"
            if not issubclass(thing, FoldPlan) and name not in ("Dataset", "Folds"):
                yield from members(thing)
        else:
            yield f"- `{name}{signature(thing) if callable(thing) else ''}`: {summary(thing)}"


def page():
    lines = ["# Reference", "", "Every public name. `help(name)` gives its types and details."]
    for name in MODULES:
        lines += ["", f"## `{name}`", "", *entries(importlib.import_module(name))]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
