"""Code that `mypy --strict` must accept, with exactly these types."""

from typing import assert_type

import numpy as np

import polycv
from polycv.solver import Floats

xs, ys = assert_type(polycv.make_wave(20, 0), tuple[list[float], list[float]])
assert_type(polycv.cv_degree(xs, ys, range(4), 5, 0), tuple[list[float], int, list[float]])
assert_type(polycv.fit_poly(range(20), np.array(ys), np.int64(2)), list[float])
assert_type(polycv.poly_mse((1, 2.5), xs, ys), float)
assert_type(polycv.available_solvers(), list[str])
assert_type(polycv.compare_solvers(xs, ys, np.arange(3), 5, 0), polycv.SolverComparison)


def solve(matrix: Floats, targets: Floats) -> Floats:
    return np.linalg.pinv(matrix) @ targets


polycv.fit_poly(xs, ys, 1, solver=solve)
polycv.testing.check_solver(solve)
