"""What the library says of itself."""

import importlib
import inspect
import re
from collections import defaultdict
from importlib.metadata import version

import jedi
import pytest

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
    """Yield the path, value and need of an example of each function, method and built class."""
    for module in map(importlib.import_module, reference_page.MODULES):
        for public_name in module.__all__:
            thing = getattr(module, public_name)
            path = f"{module.__name__}.{public_name}"
            if inspect.isfunction(thing):
                yield path, thing, True
            elif inspect.isclass(thing) and thing.__module__.startswith("polycv"):
                if reference_page.is_built_by_callers(thing) and not inspect.isabstract(thing):
                    yield path, thing, True
                if issubclass(thing, INTERNAL_CLASSES):
                    continue
                for name, method in inspect.getmembers(thing, inspect.isroutine):
                    is_public = name == "__call__" or not name.startswith("_")
                    is_own = (getattr(method, "__module__", None) or "").startswith("polycv")
                    if is_public and is_own and name not in INTERNAL_METHODS:
                        yield f"{path}.{name}", method, False


def sections_of(text):
    return dict(re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-+$|\Z)", text, re.M | re.S))


def described_in(text):
    """Return the type and the description that a docstring gives to each parameter."""
    listing = sections_of(text).get("Parameters", "")
    return {
        name.lstrip("*"): (kind, " ".join(description.split()))
        for names, kind, description in re.findall(r"^(\S.*?) : (.*)((?:\n .*)*)", listing, re.M)
        for name in names.split(", ")
    }


def undocumented(thing, needs_example):
    """Return the sections and parameters that the docstring lacks."""
    text = inspect.getdoc(thing) or ""
    signature = inspect.signature(thing)
    sections = sections_of(text)
    described = set(described_in(text))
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
        path: lacking
        for path, thing, needs_example in public_callables()
        if (lacking := undocumented(thing, needs_example))
    }
    assert not gaps, "\n".join(f"{name} lacks {lacking}" for name, lacking in gaps.items())


@pytest.mark.slow
def test_an_editor_sees_every_parameter_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    project = jedi.Project(reference_page.PAGE.parents[1])
    environment = jedi.InterpreterEnvironment()
    imports = f"import {', '.join(reference_page.MODULES)}\n"
    faults = {}
    for path, thing, _ in public_callables():
        parameters = set(inspect.signature(thing).parameters) - {"self"}
        script = jedi.Script(f"{imports}{path}(", project=project, environment=environment)
        # An overloaded call has several signatures.
        shown = [{p.name for p in each.params} - {"self"} for each in script.get_signatures()]
        if not shown or any(names != parameters for names in shown):
            faults[path] = f"shows the signatures {shown}"
        [definition] = script.help(2, len(path))
        text = definition.docstring(raw=True)
        if not text or set(described_in(text)) != parameters:
            faults[path] = f"describes {sorted(described_in(text))}"
    assert not faults


SCALES = "x_scale", "y_scale"
NOISE = "sigma", "absolute_sigma", "weighting", "loss"
SHARED_OPTIONS = *SCALES, *NOISE, "rule", "through_origin", "missing", "solver", "progress"
# A scale means something else to a formula, which states y in terms of x itself.
TAKE_FORMULAS = "polycv.fit_curve", "polycv.fit_each", "polycv.fit_groups", "polycv.compare"


@pytest.mark.parametrize("option", SHARED_OPTIONS)
def test_a_shared_option_is_described_alike(option):
    """Functions that take the same values share a text, to which each may add sentences."""
    texts_by_type = defaultdict(dict)
    for path, thing, is_call in public_callables():
        if option in SCALES and path in TAKE_FORMULAS:
            continue
        described = described_in(inspect.getdoc(thing) or "")
        if is_call and inspect.isfunction(thing) and option in described:
            kind, text = described[option]
            texts_by_type[kind][path] = text
    assert max(map(len, texts_by_type.values())) > 1
    for texts in texts_by_type.values():
        shared = min(texts.values(), key=len)
        assert {path: text[: len(shared)] for path, text in texts.items()} == dict.fromkeys(
            texts, shared
        )
