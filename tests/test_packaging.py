"""polycv as others receive it: installed, extended by plugins and type-checked."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "docs/examples/choose_degree.py"


def run(*command, cwd, path=None, check=True):
    env = os.environ | ({"PYTHONPATH": str(path)} if path else {})
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def install(source, target):
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    run(sys.executable, "-m", "pip", "install", *offline, "-t", target, source, cwd=target.parent)
    return target


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in ("polycv", "plugins", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def site(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=project)
    return install(next(folder.glob("*.whl")), folder / "site")


def check_installed(site):
    packages = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert packages == {"polycv", "polycv_solvers"}
    assert all((site / package / "py.typed").exists() for package in packages)
    where = "import polycv; print(polycv.__file__)"
    assert run(sys.executable, "-c", where, cwd=site.parent, path=site).startswith(str(site))
    assert "best degree: 3" in run(sys.executable, EXAMPLE, cwd=site.parent, path=site)


def test_wheel(site):
    check_installed(site)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_url(project, tmp_path):
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "copy"]):
        run("git", *author, *step, cwd=project)
    check_installed(install(f"git+{project.as_uri()}", tmp_path / "site"))


PLUGIN = """
[build-system]
build-backend = "hatchling.build"
requires = ["hatchling"]
[project]
name = "outside"
version = "1"
[project.entry-points."polycv.solvers"]
outside = "outside:solve"
broken = "outside.nowhere:solve"
scipy-qr = "outside:impostor"
"""
USE_PLUGIN = """
import sys, polycv
problem = *polycv.make_wave(40, 1), range(6), 5, 0
assert polycv.cv_degree(*problem, solver="outside")[1:2] == polycv.cv_degree(*problem)[1:2]
assert "polycv_solvers.elimination" not in sys.modules
print(polycv.available_solvers(), polycv.compare_solvers(*problem))
"""


def test_outside_plugin_beside_broken_ones(tmp_path):
    source = tmp_path / "source"
    (source / "outside").mkdir(parents=True)
    (source / "pyproject.toml").write_text(PLUGIN)
    (source / "outside/__init__.py").write_text(
        "import numpy\ndef solve(a, b): return numpy.linalg.pinv(a) @ b"
    )
    site = install(source, tmp_path / "site")
    (site / "damaged-1.dist-info").mkdir()
    (site / "damaged-1.dist-info/METADATA").write_text("Name: damaged")
    (site / "damaged-1.dist-info/entry_points.txt").write_text("[polycv.solvers]\nnonsense")
    printed = run(sys.executable, "-c", USE_PLUGIN, cwd=tmp_path, path=site)
    assert "['broken', 'elimination', 'numpy-lstsq', 'outside', 'scipy-qr']" in printed
    assert re.search(r"outside +\d +\d\.\de-1\d", printed)
    assert "solver 'broken' could not be loaded" in printed


def test_downstream_types(site, tmp_path):
    files = [shutil.copy(path, tmp_path) for path in (ROOT / "tests/downstream").glob("*.py")]
    report = run(
        sys.executable, "-m", "mypy", "--strict", *files, cwd=tmp_path, path=site, check=False
    )
    flagged = set(re.findall(r"^(\S+):(\d+): error", report, re.MULTILINE))
    lines = (tmp_path / "misuses.py").read_text().splitlines()
    wrong = {("misuses.py", str(n)) for n, line in enumerate(lines, 1) if line.endswith("# wrong")}
    assert wrong
    assert flagged == wrong, report


def test_plot_example(tmp_path):
    assert "Degree 3" in run(sys.executable, ROOT / "docs/examples/plot_trend.py", cwd=tmp_path)
    assert (tmp_path / "trend.png").read_bytes().startswith(b"\x89PNG")


def test_finding_example(tmp_path):
    report = run(sys.executable, ROOT / "docs/examples/find_curve.py", cwd=tmp_path)
    assert report.startswith("one-compartment")
    assert (tmp_path / "finding.png").read_bytes().startswith(b"\x89PNG")


def test_import_loads_nothing_optional(tmp_path):
    loaded = run(sys.executable, "-c", "import sys, polycv; print(*sys.modules)", cwd=tmp_path)
    optional = {"pandas", "polars", "matplotlib", "sklearn", "dask", "tqdm", "polycv_solvers"}
    optional.add("narwhals")
    assert not set(loaded.split()) & (optional | {"scipy.stats", "scipy.special"})
