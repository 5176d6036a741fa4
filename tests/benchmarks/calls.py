"""The public calls that no other part times, on short and long data, beside any peer."""

import numpy as np
import statsmodels.api as sm
from scipy.optimize import curve_fit, newton
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import polycv
from polycv.sklearn import PolynomialCV
from tests.benchmarks.measure import heading, ms, race, ratio, row

SIZES = 37, 300_000


def growth(x, a, k, c):
    return a * np.exp(k * x) + c


def polynomial_calls(x, y):
    model, numpy = polycv.fit(x, y, 3), np.polynomial.Polynomial.fit(x, y, 3)
    weights = polycv.fit_poly(x, y, 3)
    yield (
        "`fit_poly`",
        "`numpy.polyfit`",
        lambda: polycv.fit_poly(x, y, 3),
        lambda: np.polyfit(x, y, 3),
    )
    yield (
        "`poly_mse`",
        "`numpy.polyval`",
        lambda: polycv.poly_mse(weights, x, y),
        lambda: np.mean((np.polyval(weights[::-1], x) - y) ** 2),
    )
    yield (
        "`fit` and `table()`",
        "statsmodels",
        lambda: polycv.fit(x, y, 3).table(),
        lambda: sm.OLS(y, np.vander(x, 4)).fit().conf_int(),
    )
    yield (
        "`fit` and its report",
        "statsmodels",
        lambda: str(polycv.fit(x, y, 3)),
        lambda: str(sm.OLS(y, np.vander(x, 4)).fit().summary()),
    )
    yield (
        "`derivative()(x)`",
        "`numpy.polynomial`",
        lambda: model.derivative()(x),
        lambda: numpy.deriv()(x),
    )
    yield "`check`", "", lambda: model.check(x, y)
    yield "`limits`", "", model.limits
    yield "`to_json` and `from_json`", "", lambda: polycv.Polynomial.from_json(model.to_json())
    yield "`to_source`", "", lambda: model.to_source("c", c_type="float")


def formula_calls(x, y):
    curve, folds = polycv.fit_curve("exponential", x, y), np.arange(len(x)) % 10
    found, readings = list(curve.parameters.values()), curve(0.05 + 0.9 * x)
    yield (
        "`fit_curve`, no start",
        "`curve_fit`, with a start",
        lambda: polycv.fit_curve("exponential", x, y),
        lambda: curve_fit(growth, x, y, [1, 1, 1]),
    )
    yield (
        "`compare`, one formula",
        "the same, on each fold",
        lambda: polycv.compare(x, y, {"growth": "exponential"}),
        lambda: [curve_fit(growth, x[folds != k], y[folds != k], [1, 1, 1]) for k in range(11)],
    )
    yield "a formula's prediction", "the bare function", lambda: curve(x), lambda: growth(x, *found)
    yield (
        "a formula's `invert`, x only",
        "SciPy's `newton`",
        lambda: curve.invert(readings).x,
        lambda: newton(lambda u: growth(u, *found) - readings, np.full(len(x), 0.5)),
    )


def surface_calls(X, y):
    def pipeline():
        return make_pipeline(PolynomialFeatures(2), LinearRegression()).fit(X, y)

    surface, regressor, theirs = (
        polycv.fit_surface(X, y, 2),
        PolynomialCV([2]).fit(X, y),
        pipeline(),
    )
    expand = theirs[0].transform
    ols = sm.OLS(y, expand(X)).fit()
    yield "`fit_surface`", "scikit-learn", lambda: polycv.fit_surface(X, y, 2), pipeline
    yield "a surface's prediction", "scikit-learn", lambda: surface(X), lambda: theirs.predict(X)
    yield (
        "`PolynomialCV.predict`",
        "scikit-learn",
        lambda: regressor.predict(X),
        lambda: theirs.predict(X),
    )
    yield (
        "a surface's `interval`",
        "statsmodels",
        lambda: surface.interval(X),
        lambda: ols.get_prediction(expand(X)).conf_int(),
    )
    yield "`gradient`", "", lambda: surface.gradient(X)


def calls(n):
    """Yield each call's name, its peer's, and the functions to time."""
    random = np.random.default_rng(1)
    x, X = random.uniform(0, 1, n), random.normal(size=(n, 3))
    y = 3 * x + x**3 + random.normal(0, 0.1, n)
    yield from polynomial_calls(x, y)
    yield from formula_calls(x, y)
    yield from surface_calls(X, X[:, 0] * X[:, 1] + X[:, 2] + random.normal(0, 0.1, n))


def main():
    heading("Call", "Peer", *(cell for n in SIZES for cell in (f"{n:,} points", "vs peer")))
    for sizes in zip(*map(calls, SIZES), strict=True):
        cells = []
        for _, _, *functions in sizes:
            mine, *other = race(*functions, rounds=4, turn=0.05, enough=1.0)
            cells += ms(mine), ratio(other[0] / mine) if other else ""
        row(*sizes[0][:2], *cells)
