"""Code that `mypy --strict` must reject, on exactly the marked lines."""

import polycv

xs, ys = polycv.make_wave(20, 0)
polycv.cv_degree(xs, ys, 3, 5, 0)  # wrong
polycv.cv_degree(xs, ys, [1.5], 5, 0)  # wrong
polycv.cv_degree(xs, ys, [1], 5, None)  # wrong
polycv.cv_degree(xs, ys, [1], 5, 0, "scipy-qr")  # wrong
polycv.fit_poly({1.0: 2.0}, ys, 1)  # wrong
polycv.fit_poly(xs, ys, 1, solver=len)  # wrong
text: str = polycv.poly_mse([1], xs, ys)  # wrong
polycv.compare_solvers(xs, ys, [1], 5, 0).best = (1,)  # wrong
polycv.select_degree(xs, ys, rule="best")  # wrong
polycv.select_degree(xs, ys, missing=True)  # wrong
polycv.select_degree(xs, ys, folds=2.5)  # wrong
polycv.KFold("5")  # wrong
polycv.fit(xs, ys, 1).interval(0, "both")  # wrong
polycv.fit(xs, ys, 1).to_source("rust")  # wrong
polycv.compare(xs, ys, {1, 2})  # wrong
polycv.nelder_mead(str, [1])  # wrong
polycv.plot(polycv.fit_poly(xs, ys, 1))  # wrong
polycv.fit(xs, ys, 1, monotone=True)  # wrong
polycv.find_curve(xs, ys, loss="huber")  # wrong
polycv.approximate(xs, ys, degree=1, x_scale="auto")  # wrong
polycv.fit_surface([xs, ys], ys, 2).optimum("best")  # wrong
