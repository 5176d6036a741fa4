"""Designs, factors and the fit to all the rows, step by step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import Dataset
from polycv.api.solvers import find_solver
from polycv.core.lstsq.factors import merge_outside, reduce
from polycv.core.lstsq.fit import factor_all, solve_all, solve_factor
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import FactorStack
from polycv.models.polynomial.candidates import Powers
from tests import oracle
from tests.spreads import sample

RANDOM = np.random.default_rng(0)
SOLVER = find_solver("scipy-qr")


def gram(rows):
    return rows.T @ rows


@pytest.mark.parametrize(("rows", "width"), [(5, 3), (3000, 4), (700, 150)])
def test_a_factor_stands_for_its_rows(rows, width):
    matrix = RANDOM.normal(size=(rows, width + 1))
    assert_allclose(gram(reduce(matrix[None].copy(), width)[0]), gram(matrix), atol=1e-9)


def test_each_curve_keeps_its_own_residual_norm():
    matrix = RANDOM.normal(size=(30, 5))
    expected = np.linalg.lstsq(matrix[:, :2], matrix[:, 2:])[1]
    assert_allclose(reduce(matrix[None].copy(), 2)[0, -1, 2:] ** 2, expected)


@pytest.mark.parametrize("count", [4, 37])
def test_merging_outside_a_window(count):
    factors = np.triu(RANDOM.normal(size=(count, 3, 3)))
    starts = np.arange(count - 1)
    for start, merged in zip(starts, merge_outside(factors, starts, starts + 2), strict=True):
        outside = np.delete(factors, [start, start + 1], axis=0)
        assert_allclose(gram(merged), gram(outside.reshape(-1, 3)), atol=1e-12)


def test_a_singular_factor_has_no_condition():
    assert np.isnan(FactorStack.of(np.array([[[1.0, 2, 3], [0, 0, 1], [0, 0, 1]]])).condition[0])


def test_a_full_factor_serves_lower_degrees():
    x, y = sample("years", 50)
    rows = Rows(Dataset(x, y), Powers())
    narrowed = solve_factor(factor_all(rows, 6), [2], SOLVER)
    assert_allclose(narrowed(x)[0], oracle.predictions(x, y, 2, x), atol=1e-13)


def test_each_curve_is_solved_at_its_own_degree():
    x = np.arange(6.0)
    solutions = solve_all(Rows(Dataset(x, np.array([x, x * x])), Powers()), [0, 2], SOLVER)
    assert_allclose(solutions(x), [np.full(6, 2.5), x * x], atol=1e-13)
