"""The shape of the source: which layer may import which, and what the core may not."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A layer may import itself and the layers before it.
LAYERS = (
    *("errors", "solver", "core", "search", "inputs", "export", "models", "results"),
    *("pipeline", "plotting", "api", "dask", "sklearn", "testing", "__init__"),
)
KINDS_OF_MODEL = {"polynomial", "surface", "formula", "spline"}
MAX_FILES = 15
# What the core may import: nothing here does input or output, or knows a caller's containers.
PURE = {
    *("__future__", "abc", "bisect", "collections", "contextlib", "enum", "fractions", "functools"),
    *("hashlib", "heapq", "itertools", "math", "operator", "random", "reprlib", "sys", "typing"),
    *("typing_extensions", "attrs", "numpy", "scipy", "polycv"),
}


def imported_by(source):
    """Yield each imported name as a list of its dotted parts, from within functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "write imports in full, from polycv"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def imports_in(package):
    """Return (the importing module within `package`, the imported name), both as parts."""
    return [
        (path.relative_to(ROOT / package).with_suffix("").parts, name)
        for path in (ROOT / package).rglob("*.py")
        for name in imported_by(path.read_text(encoding="utf-8"))
    ]


@pytest.fixture(scope="module")
def imports():
    return imports_in("polycv")


def rank(layer):
    return LAYERS.index(layer if layer in LAYERS else "__init__")


def test_imports_go_one_way(imports):
    assert {module[0] for module, _ in imports} == set(LAYERS)
    upward = [
        (module, name)
        for module, name in imports
        if name[0] == "polycv" and rank(name[1] if name[1:] else "") > rank(module[0])
    ]
    assert not upward


def test_what_models_share_knows_no_kind_of_model(imports):
    assert not [
        (module, name)
        for module, name in imports
        if module[0] == "models" and module[1] not in KINDS_OF_MODEL
        if name[:2] == ["polycv", "models"] and name[2] in KINDS_OF_MODEL
    ]


def test_the_core_is_pure(imports):
    assert {name[0] for module, name in imports if module[0] == "core"} <= PURE


def test_plugins_import_only_the_contract():
    used = {name[1] for _, name in imports_in("plugins") if name[0] == "polycv"}
    assert used == {"solver"}


def test_folders_are_small():
    files = (path for path in (ROOT / "polycv").rglob("*.py") if path.name != "__init__.py")
    sizes = Counter(path.parent for path in files)
    assert not {folder: size for folder, size in sizes.items() if size > MAX_FILES}
