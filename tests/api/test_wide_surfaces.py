"""Surfaces of many terms, which are made, scored and checked in bulk."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import Surface, fit_surface, select_surface

RANDOM = np.random.default_rng


def groups(count, size):
    random = RANDOM(0)
    group, x = np.arange(count).repeat(size), random.normal(size=count * size)
    y = random.normal(size=count)[group] + x + 0.5 * x**2 + random.normal(0, 0.3, len(x))
    return {"x": x, "group": np.char.add("group ", group.astype(str))}, y


@pytest.mark.parametrize("far", [1.0, 30.0, 1000.0])
def test_rows_in_bulk_get_the_values_of_single_rows(far):
    random = RANDOM(1)
    X = random.normal(size=(400, 1)) + 0.01 * random.normal(size=(400, 4))
    y = np.sin(X[:, 0]) + random.normal(0, 0.1, 400)
    X[0] *= far
    model = fit_surface(X, y, 4)
    rows = np.vstack((X, 5 * X[1:9]))
    values = model(rows)
    singly = np.concatenate([model(part) for part in np.array_split(rows, 8)])
    assert_allclose(values, singly, rtol=1e-8, atol=1e-8)
    assert np.array_equal(Surface.from_json(model.to_json())(rows), values)


def test_hundreds_of_categories_leave_room_for_a_curve():
    X, y = groups(520, 3)
    result = select_surface(X, y)
    assert result.degree == 2
    columns = np.column_stack((X["x"], X["x"] ** 2, np.eye(520).repeat(3, axis=0)))
    q = np.linalg.qr(columns)[0]
    held_out = (y - q @ (q.T @ y)) / (1 - np.sum(q * q, axis=1))
    assert result.scores[2] == pytest.approx(np.mean(held_out**2), rel=1e-8)


def test_many_categories_do_not_pass_for_outliers():
    X, y = groups(420, 10)
    y[77] += 30
    [note] = (note for note in fit_surface(X, y, 2).notes if note.kind == "outliers")
    assert "at row 77." in note.message


@pytest.mark.parametrize(("noise", "highest"), [(1.0, 6), (0.01, 7)])
def test_a_costly_degree_is_tried_only_if_it_might_win(noise, highest):
    random = RANDOM(2)
    X = random.uniform(-1, 1, (3000, 4))
    y = 2 * np.polynomial.legendre.legval(X[:, 0], [0, 0, 0, 1, 0, 0.65]) + 3 * X[:, 1] * X[:, 2]
    result = select_surface(X, y + random.normal(0, noise, 3000), interactions=True)
    assert (result.degree, len(result.scores) - 1) == (5, highest)
