"""The Newton basis and what is computed in it."""

import numpy as np
from numpy.testing import assert_allclose

from polycv import Dataset
from polycv.models.polynomial.basis import NewtonBasis, leja
from polycv.models.polynomial.candidates import Powers
from polycv.models.polynomial.newton import NewtonForm
from polycv.models.polynomial.powers import rounded
from polycv.models.polynomial.roots import monotone_branches


def test_each_node_is_where_its_column_peaks():
    basis, _ = leja(np.array([0.0, 1, 4, 5, 10]), None, 4)
    assert basis.nodes.tolist() == [4, 10, 0, 1]


def test_the_basis_stops_when_x_runs_out():
    assert leja(np.array([1.0, 1, 2, 3]), None, 5)[0].degree == 2


def test_columns_through_the_origin_vanish_there():
    data = Dataset(np.arange(1.0, 7), np.ones(6))
    design = Powers(through_origin=True).design(data, data.extent, 3)
    assert design.basis.columns(np.zeros(1)).tolist() == [[0], [0], [0]]


def test_powers_are_exact():
    form = NewtonForm(NewtonBasis(np.array([3.0, 5]), np.ones(2)), np.ones(3), np.zeros(3))
    assert list(map(rounded, form.powers())) == [13, -7, 1]


def test_runs_part_at_the_turning_points():
    basis = NewtonBasis(np.zeros(3), np.ones(3))
    form = NewtonForm(basis, np.array([0.0, -3, 0, 1]), np.zeros(4))
    ends = [sorted(run.x[[0, -1]]) for run in monotone_branches(form, -2, 2)]
    assert_allclose(ends, [(-2, -1), (-1, 1), (1, 2)])
