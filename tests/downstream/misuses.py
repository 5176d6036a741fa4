"""Code that `mypy --strict` must reject, on exactly the marked lines."""

import polycv

xs, ys = polycv.make_wave(20, 0)
polycv.cv_degree(xs, ys, 3, 5, 0)  # wrong
polycv.cv_degree(xs, ys, [1.5], 5, 0)  # wrong
polycv.cv_degree(xs, ys, [1], 5, None)  # wrong
polycv.cv_degree(xs, ys, [1], 5, 0, "scipy-qr")  # wrong
polycv.fit_poly(["1", "2"], ys, 1)  # wrong
polycv.fit_poly(xs, ys, 1, solver=len)  # wrong
text: str = polycv.poly_mse([1], xs, ys)  # wrong
polycv.compare_solvers(xs, ys, [1], 5, 0).best = (1,)  # wrong
