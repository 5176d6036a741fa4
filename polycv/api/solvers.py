"""Finding a solver, by name among the installed plugins or from a value."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import chain, count
from typing import TYPE_CHECKING, Any, TypeAlias

from polycv.core.lstsq.solver import CheckedSolver, PlainSolver
from polycv.errors import InputError, InputTypeError, SolverError
from polycv.solver import Solver, StackedSolver

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

SolverLike: TypeAlias = str | Solver | StackedSolver

DEFAULT_SOLVER = "scipy-qr"
GROUP = "polycv.solvers"
BUNDLING = "with PyInstaller, pass --copy-metadata polycv --collect-submodules polycv_solvers"
NONE_INSTALLED = f"none, so install polycv with pip or, {BUNDLING}"


def available_solvers() -> list[str]:
    """Return the names of the installed solvers, without importing any.

    Returns
    -------
    list of str
        In alphabetical order. Any of them can be passed as `solver`.

    Examples
    --------
    >>> available_solvers()
    ['elimination', 'numpy-lstsq', 'scipy-qr']
    """
    return sorted(_entry_points())


def find_solver(solver: SolverLike) -> CheckedSolver:
    """Return `solver` in the form that the pipeline calls."""
    if isinstance(solver, str):
        return _load(solver)
    return _adapt(_name_of(solver), solver)


def name_solvers(solvers: Iterable[SolverLike] | None) -> dict[str, SolverLike]:
    """Give each of `solvers`, or each installed one, a name that no other has."""
    if solvers is None:
        return {name: name for name in available_solvers()}
    if isinstance(solvers, str | Mapping) or not isinstance(solvers, Iterable):
        raise InputTypeError(
            'solvers must be a list of names or solvers, such as ["scipy-qr", solve], '
            f"not {reprlib.repr(solvers)}"
        )
    named: dict[str, SolverLike] = {}
    for solver in solvers:
        name = _name_of(solver)
        numbered = (f"{name} ({number})" for number in count(2))
        named[next(free for free in chain([name], numbered) if free not in named)] = solver
    if not named:
        raise InputError("solvers is empty; list some, or leave it out to run all those installed")
    return named


def _name_of(solver: SolverLike) -> str:
    return solver if isinstance(solver, str) else getattr(solver, "__name__", type(solver).__name__)


def _entry_points() -> dict[str, EntryPoint]:
    from importlib.metadata import distributions  # slow to import, and not needed until now

    found: dict[str, EntryPoint] = {}
    for distribution in distributions():
        # One package at a time, so that damaged metadata hides only that package's solvers.
        with suppress(Exception):
            for entry in distribution.entry_points.select(group=GROUP):
                if entry.name not in found or distribution.name == "polycv":
                    found[entry.name] = entry
    return found


@cache
def _load(name: str) -> CheckedSolver:
    entries = _entry_points()
    if name not in entries:
        known = ", ".join(map(repr, sorted(entries))) or NONE_INSTALLED
        raise InputError(f"solver {name!r} is not installed; the installed ones are {known}")
    source = entries[name].value
    try:
        solver = entries[name].load()
    except (Exception, SystemExit) as error:
        raise SolverError(
            f"solver {name!r} could not be loaded from {source}: {error!r}; "
            f"repair or remove its package, use another solver or, {BUNDLING}"
        ) from error
    try:
        return _adapt(name, solver)
    except InputTypeError as error:
        raise SolverError(
            f"solver {name!r} could not be loaded from {source}: {error}; "
            "correct the entry point in its package, or use another solver"
        ) from error


def _adapt(name: str, solver: Any) -> CheckedSolver:
    if isinstance(solver, type):
        raise InputTypeError(
            f"solver must be an instance, such as {solver.__name__}(), and not the class itself"
        )
    if not (callable(solver) or hasattr(solver, "solve_stacked")):
        raise InputTypeError(
            "solver must be a name, a function solve(a, b) or an instance of a StackedSolver, "
            f"not {reprlib.repr(solver)}"
        )
    return CheckedSolver(name, solver if hasattr(solver, "solve_stacked") else PlainSolver(solver))
