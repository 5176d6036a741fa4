"""The solver contract, from both sides."""

import pickle
from importlib.metadata import EntryPoint, entry_points

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import (
    InputError,
    InputTypeError,
    SolverError,
    StackedSolver,
    compare_solvers,
    cv_degree,
    fit_poly,
    make_wave,
)
from polycv.solver import RankError
from polycv.testing import check_solver

PROBLEM = (*make_wave(30, 0), range(6), 5, 0)


@pytest.fixture
def value(solver):
    return entry_points(group="polycv.solvers")[solver].load()


def plain(a, b):
    return np.linalg.lstsq(a, b)[0]


def test_conformance(solver):
    check_solver(solver)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 5, 2), (50, 3, 1), (9, 4, 12)])
def test_rectangular_problems(value, shape):
    rows, columns, sides = shape
    random = np.random.default_rng(0)
    a, b = random.normal(size=(rows, columns)), random.normal(size=(rows, sides))
    scales = np.geomspace(1e-170, 1e170, columns)
    assert_allclose(value(a * scales, b) * scales[:, None], plain(a, b), rtol=1e-9)


@pytest.mark.parametrize("a", [[[1, 2], [2, 4], [3, 6]], [[1, 0], [2, 0]], [[1, 2]]])
def test_rank_is_never_dropped(value, a):
    with pytest.raises(RankError):
        value(np.array(a, float), np.ones((len(a), 1)))


def test_by_value_as_by_name(solver, value):
    assert cv_degree(*PROBLEM, solver=value) == cv_degree(*PROBLEM, solver=solver)


def test_plain_function_that_overwrites_its_arguments():
    def careless(a, b):
        w = plain(a, b)
        a[:] = b[:] = 0
        return w

    assert_allclose(cv_degree(*PROBLEM, solver=careless)[0], cv_degree(*PROBLEM)[0])


@pytest.mark.parametrize("k", [5, 30])
def test_answers_come_from_the_solver(k):
    def halved(a, b):
        return plain(a, b) / 2

    x, y = PROBLEM[:2]
    assert cv_degree(x, y, [3], k, 0, solver=halved)[0][0] > 1.2 * cv_degree(x, y, [3], k, 0)[0][0]
    assert fit_poly(x, y, 3, solver=halved)[3] != pytest.approx(fit_poly(x, y, 3)[3], rel=0.1)


class Misshapen(StackedSolver):
    def solve_stacked(self, a, b, widths):
        return b


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda a, b: 1 / 0, "ZeroDivisionError"),
        (lambda a, b: None, "NoneType"),
        (lambda a, b: "w", "str"),
        (lambda a, b: plain(a, b) * 1j, "complex"),
        (lambda a, b: plain(a, b).ravel(), "shape"),
        (lambda a, b: plain(a, b) * np.nan, "NaN"),
        (Misshapen(), "'Misshapen' failed: it returned shape"),
    ],
)
def test_nonsense_is_an_error(broken, message):
    with pytest.raises(SolverError, match=message):
        cv_degree(*PROBLEM, solver=broken)
    with pytest.raises(SolverError, match=message):
        check_solver(broken)


@pytest.mark.parametrize(
    ("weak", "message"),
    [
        (lambda a, b: plain(a, b), "different sizes"),
        (lambda a, b: np.linalg.solve(a.T @ a, a.T @ b), "ill-conditioned"),
    ],
)
def test_check_finds_weak_solvers(weak, message):
    with pytest.raises(SolverError, match=message):
        check_solver(weak)


def test_comparison_is_a_value_that_prints():
    comparison = compare_solvers(*PROBLEM)
    for name, difference in zip(comparison.solvers, comparison.differences, strict=True):
        assert f"{name} {comparison.best[0]} {difference:.1e}" in " ".join(str(comparison).split())
    copy = pickle.loads(pickle.dumps(comparison))
    assert (copy, hash(copy)) == (comparison, hash(comparison))
    assert not copy.scores.flags.writeable


def test_rounding_noise_is_no_disagreement():
    x = np.linspace(0, 1, 30)
    assert compare_solvers(x, 2 + 3 * x, range(6), 5, 0).largest_difference < 1e-12


def biased(a, b):
    return plain(a, b) * 1.01


class Stacked(StackedSolver):
    def solve_stacked(self, a, b, widths):
        w = np.zeros((len(a), len(widths), a.shape[2], b.shape[2]))
        for j, width in enumerate(widths):
            w[:, j, :width] = np.linalg.pinv(a[:, :, :width]) @ b
        return w


def install(monkeypatch, **values):
    """Add entry points to this module's solvers. Loaded ones are cached, so names must be new."""
    entries = {entry.name: entry for entry in entry_points(group="polycv.solvers")}
    for name, value in values.items():
        entries[name] = EntryPoint(name, f"{__name__}:{value}", "polycv.solvers")
    monkeypatch.setattr("polycv.api.solvers._entry_points", lambda: entries)


def test_one_bad_installed_solver_is_named(monkeypatch):
    install(monkeypatch, bad="biased")
    comparison = compare_solvers(*PROBLEM)
    assert comparison.odd == ("bad",)
    assert "Disagreeing with the majority: bad." in str(comparison)
    differences = dict(zip(comparison.solvers, comparison.differences, strict=True))
    assert differences.pop("bad") == pytest.approx(comparison.largest_difference)
    assert max(differences.values()) < 1e-12 < 1e-3 < comparison.largest_difference


@pytest.mark.parametrize("place", range(4))
def test_solvers_are_compared_by_name_and_by_value(place):
    solvers = ["scipy-qr", plain, Stacked()]
    solvers.insert(place, biased)
    comparison = compare_solvers(*PROBLEM, solvers=iter(solvers))
    assert comparison.odd == (comparison.solvers[place],) == ("biased",)
    assert set(comparison.solvers) == {"scipy-qr", "plain", "Stacked", "biased"}
    assert comparison.scores.tolist() == [cv_degree(*PROBLEM, solver=s)[0] for s in solvers]


def test_two_solvers_that_differ_have_no_majority():
    comparison = compare_solvers(*PROBLEM, solvers=["scipy-qr", biased])
    assert comparison.odd == comparison.solvers
    assert "No majority agrees" in str(comparison)


def test_namesakes_are_kept_apart():
    solvers = [lambda a, b: plain(a, b), lambda a, b: 1 / 0, lambda a, b: plain(a, b)]
    comparison = compare_solvers(*PROBLEM, solvers=solvers)
    assert comparison.solvers == ("<lambda>", "<lambda> (3)")
    assert [name for name, _ in comparison.failures] == ["<lambda> (2)"]


@pytest.mark.parametrize("noise", [0, 1e-15, 1e-14, 1e-13, 1e-11, 1e-8, 1])
def test_sound_solvers_are_never_odd(noise):
    x = np.linspace(0, 1, 30)
    y = 2 + 3 * x + np.random.default_rng(0).normal(0, noise, 30)
    assert compare_solvers(x, y, range(9), 5, 0).odd == ()


@pytest.mark.parametrize(
    ("solvers", "error", "message"),
    [
        ("scipy-qr", InputTypeError, "must be a list"),
        (plain, InputTypeError, "must be a list"),
        ([], InputError, "empty"),
        (["scipy-qr", "qr"], InputError, "'qr' is not installed"),
        ([Stacked], InputTypeError, r"an instance, such as Stacked\(\)"),
    ],
)
def test_unusable_lists_of_solvers(solvers, error, message):
    with pytest.raises(error, match=message):
        compare_solvers(*PROBLEM, solvers=solvers)


def test_an_entry_point_to_a_class_needs_an_instance(monkeypatch):
    install(monkeypatch, unbuilt="Stacked")
    with pytest.raises(SolverError, match=r"an instance, such as Stacked\(\)") as caught:
        cv_degree(*PROBLEM, solver="unbuilt")
    assert "PyInstaller" not in str(caught.value)
