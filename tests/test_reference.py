"""What the library says of itself."""

import importlib
import inspect
import re
from importlib.metadata import version

import polycv
from tests import reference_page


def test_the_reference_is_complete():
    written = reference_page.PAGE.read_text(encoding="utf-8")
    assert written == reference_page.page(), "run python -m tests.reference_page"


def test_help_shows_a_short_signature():
    assert len(str(inspect.signature(polycv.select_degree))) < 600


def test_the_version_is_the_installed_one():
    assert polycv.__version__ == version("polycv")


# Classes whose methods are for polycv's own use.
INTERNAL_CLASSES = polycv.FoldPlan, polycv.Dataset, polycv.Folds
# Dask's `to_delayed` and scikit-learn's `split` are named only to describe those libraries' types.
INTERNAL_METHODS = reference_page.INTERNAL | {"to_delayed", "split"}


def public_callables():
    """Yield each function, class that callers build, and method, and if it needs an example."""
    for module in map(importlib.import_module, reference_page.MODULES):
        for thing in (getattr(module, name) for name in module.__all__):
            if inspect.isfunction(thing):
                yield thing, True
            elif inspect.isclass(thing) and thing.__module__.startswith("polycv"):
                if reference_page.is_built_by_callers(thing) and not inspect.isabstract(thing):
                    yield thing, True
                if issubclass(thing, INTERNAL_CLASSES):
                    continue
                for name, method in inspect.getmembers(thing, inspect.isroutine):
                    is_public = name == "__call__" or not name.startswith("_")
                    is_own = (getattr(method, "__module__", None) or "").startswith("polycv")
                    if is_public and is_own and name not in INTERNAL_METHODS:
                        yield method, False


def undocumented(thing, needs_example):
    """Return the sections and parameters that the docstring lacks."""
    text, signature = inspect.getdoc(thing) or "", inspect.signature(thing)
    sections = dict(re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-+$|\Z)", text, re.M | re.S))
    entries = re.findall(r"^(\S.*?) :", sections.get("Parameters", ""), re.M)
    described = {name.lstrip("*") for entry in entries for name in entry.split(", ")}
    parameters = set(signature.parameters) - {"self"}
    needed = {
        "Returns": signature.return_annotation not in (None, "None") and inspect.isroutine(thing),
        "Raises": needs_example and inspect.isfunction(thing) and bool(parameters),
        "Examples": needs_example,
    }
    absent = [name for name, applies in needed.items() if applies and name not in sections]
    return absent + sorted(parameters - described)


def test_public_docstrings_have_the_sections_that_apply():
    gaps = {
        f"{thing.__module__}.{thing.__qualname__}": lacking
        for thing, needs_example in public_callables()
        if (lacking := undocumented(thing, needs_example))
    }
    assert not gaps, "\n".join(f"{name} lacks {lacking}" for name, lacking in gaps.items())
