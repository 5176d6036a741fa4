"""Code that `mypy --strict` must accept, with exactly these types."""

import datetime
import math
from typing import assert_type

import numpy as np
from numpy.typing import ArrayLike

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

result = polycv.select_degree(xs, [*ys[1:], None], folds=polycv.KFold(np.int64(4)), missing="drop")
assert_type(result.degree, int)
assert_type(result.fold_scores, Floats)
assert_type(result.notes[0].message, str)
model = assert_type(polycv.fit(xs, ys, 2, sigma=0.5), polycv.Polynomial)
assert_type(model(1), float)
assert_type(model(np.datetime64("2020-01-01", "D")), float)
assert_type(model(xs), Floats)
assert_type(model(np.array(xs)), Floats)
assert_type(model.interval(0.5, "prediction", sigma=1), tuple[float, float])
assert_type(model.interval(xs), tuple[Floats, Floats])
assert_type(model.invert(0.1, within=(0, 1)).x, float)
guess: polycv.Inverse = model.invert(ys, replicates=3)
assert_type(polycv.Polynomial.from_json(model.to_json()).derivative(), polycv.Polynomial)
assert_type(polycv.select_each(xs, np.ones((20, 3)))[0], polycv.Selection)
polycv.select_degree(xs, ys, folds=[([0, 1], [2]), ([1, 2], [0])])
polycv.select_degree(xs, ys, folds=polycv.Grouped(["a", "b"] * 10, k=2))


def decay(x: Floats, a: float, b: float) -> Floats:
    values: Floats = a * np.exp(-b * x)
    return values


curve = polycv.fit_curve(decay, xs, ys, start={"a": 1, "b": 0.5}, ranges={"b": (0, None)})
assert_type(curve.parameters, dict[str, float])
assert_type(
    polycv.compare(xs, ys, {"decay": polycv.Curve(decay, start=[1, 1]), "line": 1}).best, str
)
mixed = {"line": 1, "text": "a*x", "function": decay, "curve": polycv.Curve(decay)}
assert_type(polycv.compare(xs, ys, mixed), polycv.Comparison)
assert_type(polycv.compare(xs, ys, ["4pl", 2, "spline"]), polycv.Comparison)
assert_type(polycv.fit_spline(xs, ys).derivative()(1.0), float)
coarse = polycv.grid_search(lambda p: p[0] ** 2, [(-1, 1)], 11)
assert_type(polycv.nelder_mead(np.linalg.norm, coarse.point, bounds=[(-1, 1)]).value, float)
polycv.plot(result).savefig("fit.png")


def calibrate(x: ArrayLike, y: ArrayLike, sigma: ArrayLike) -> polycv.Polynomial:
    polycv.cv_degree(x, y, [1], 2, 0)
    polycv.fit_curve(decay, x, y, start=x)(x)
    chosen = polycv.select_degree(x, y, sigma=sigma, folds=polycv.Grouped(x)).model
    chosen(x)
    return chosen


rows = np.ones((20, 2))
chosen = polycv.select_surface(rows, ys, linear=[1])
assert_type(chosen.model, polycv.Surface)
assert_type(polycv.fit_surface({"a": xs, "b": ys}, ys, 2).gradient([1, 2]), Floats)
assert_type(polycv.select_groups(xs, ys, ["a", "b"] * 10)["a"].model, polycv.Polynomial)
polycv.plot(chosen)

found = polycv.find_curve(xs, ys, sigma=0.1, missing="drop")
assert_type(found.close, tuple[str, ...])
assert_type(found.model, polycv.Polynomial | polycv.CurveFit | polycv.Spline)
assert_type(found.model.invert(0.5).x, float)
assert_type(found.model.integral(0, 1), polycv.Derived)
spline = assert_type(polycv.Spline.from_json(polycv.fit_spline(xs, ys).to_json()), polycv.Spline)
assert_type(spline.stderr_at(xs), Floats)
polycv.plot(found)

day = datetime.timedelta(days=1)
dates = [datetime.date(2024, 1, 1) + n * day for n in range(20)]
polycv.fit(dates, ys, 1, sigma=1, sigma_x=day).check(dates, ys, sigma=1, sigma_x=day)
polycv.select_degree(dates, ys, sigma=1, sigma_x=np.timedelta64(1, "D"))
polycv.fit_curve("a * x", xs, ys, sigma=ys, sigma_x=xs)
rising = polycv.select_degree(xs, ys, monotone="increasing").model
assert_type(rising.invert(0.5, replicates=math.inf, limits=rising.limits()).lower, float)

sine = polycv.approximate((0, math.pi), math.sin, max_error=1e-3)
assert_type(sine.max_error, float | None)
assert_type(polycv.approximate(xs, range(20), degree=3, x_scale="log").to_source("c"), str)

counted = polycv.fit_curve("4pl", xs, range(20), trials=20)
assert_type(counted.effective_dose(90).upper, float)
assert_type(counted.derived(lambda ec50: 2 * ec50), polycv.Derived)
fits = polycv.fit_groups("4pl", xs, ys, ["a", "b"] * 10, shared=["hill"])
assert_type(fits.derived("ec50['a'] / ec50['b']").value, float)
assert_type(fits.sharing, polycv.Sharing | None)
assert_type(fits["a"], polycv.CurveFit)
pixels = polycv.fit_each(decay, xs, np.ones((20, 3)), weighting="poisson")
assert_type(pixels.parameters, dict[str, Floats])
polycv.plot(fits, curves=["a"])

assert_type(chosen.model.anova().adjusted_r_squared, float)
best = assert_type(chosen.model.optimum("min", within={"a": (0, 1), "b": "old"}), polycv.Optimum)
chosen.model(best.setting)
polycv.plot(chosen, columns=("a", "b"))
