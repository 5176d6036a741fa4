"""Random calls of the entry points, each fixed by a seed.

For a long run, name the seeds: `POLYCV_SEEDS=100:500 pytest tests/properties`. A failure shows its
call and its data.
"""

import os

import attrs
import dask
import dask.array as da
import numpy as np
import pytest

import polycv
import polycv.dask
from polycv.sklearn import PolynomialCV
from tests.properties.refusals import OF_FITS

# An option is left at its default this often, so that most calls are valid.
DEFAULT_SHARE = 0.75
SPREADS = {
    "uniform": lambda random, n: random.uniform(0.5, 10, n),
    "centred": lambda random, n: random.normal(0, 1, n),
    "steps": lambda random, n: np.arange(n) * 1.0,
    "years": lambda random, n: 1950.0 + np.arange(n),
    "triplicates": lambda random, n: 1.0 + np.arange(n) // 3,
    "dilutions": lambda random, n: 100 / 2.0 ** (np.arange(n) % 8),
    "skewed": lambda random, n: random.lognormal(0, 1, n),
}
# Each takes x mapped onto [0, 1].
SHAPES = {
    "flat": lambda t: 2 + 0 * t,
    "line": lambda t: 0.2 + 3 * t,
    "arch": lambda t: 1 + 8 * t * (1 - t),
    "wave": lambda t: np.sin(6 * t),
    "decay": lambda t: 0.3 + 3 * np.exp(-4 * t),
    "saturation": lambda t: 0.1 + 4 * t / (0.2 + t),
}
NOISES = {
    "even": lambda random, y: random.normal(0, 0.05, y.shape),
    "loud": lambda random, y: random.normal(0, 0.7, y.shape),
    "growing": lambda random, y: random.normal(0, 0.05, y.shape) * (0.1 + abs(y)),
    "heavy": lambda random, y: 0.05 * random.standard_t(1.5, y.shape),
    "drifting": lambda random, y: random.normal(0, 0.03, y.shape).cumsum(axis=0),
}
FORMULAS = [*polycv.FORMULAS, "a*x + b", "a*log(x + 1) + b", "a*(1 - exp(-k*x))", "a*b*sqrt(x) + c"]


def seeds(count):
    """Run a test with `count` seeds, or with those of POLYCV_SEEDS."""
    start, stop = os.environ.get("POLYCV_SEEDS", f"0:{count}").split(":")
    return pytest.mark.parametrize("seed", range(int(start), int(stop)))


def generator(seed, *names):
    return np.random.default_rng([seed, *"".join(names).encode()])


def pick(random, choices):
    choices = list(choices)
    return choices[random.integers(len(choices))]


def some(random, **choices):
    """Return a value for a few of these options."""
    names = [name for name in choices if random.random() > DEFAULT_SHARE]
    return {name: pick(random, choices[name]) for name in names}


def attempt(refusals, call, *arguments, **options):
    """Return the call's result, or None if it meets one of the expected `refusals`."""
    try:
        return call(*arguments, **options)
    except polycv.PolycvError as error:
        if not any(refusal.matches(error) for refusal in refusals):
            raise
        return None


def select_with_dask(x, y, sigma=None, chunk=16, **options):
    x, y, sigma = (da.from_array(v, chunk) if np.ndim(v) else v for v in (x, y, sigma))
    with dask.config.set(scheduler="synchronous"):
        return polycv.dask.select_degree(x, y, sigma=sigma, **options)


def fit_estimator(x, y, folds=None, sigma=None, **options):
    weights = None if sigma is None else np.broadcast_to(sigma, len(y)) ** -2.0
    return PolynomialCV(cv=folds, **options).fit(x, y, sample_weight=weights)


NOISE = "sigma absolute_sigma y_scale weighting loss solver"
CHOICE = f"{NOISE} degrees folds rule"
# Each entry point, as a function of x and y, with its optional arguments.
ENTRIES = {
    "fit": (polycv.fit, f"{NOISE} x_scale through_origin"),
    "select_degree": (polycv.select_degree, f"{CHOICE} x_scale through_origin"),
    "select_each": (polycv.select_each, f"{CHOICE} x_scale through_origin"),
    "select_groups": (polycv.select_groups, f"{CHOICE} x_scale through_origin"),
    "dask": (select_with_dask, "sigma absolute_sigma y_scale weighting degrees rule x_scale"),
    "fit_surface": (polycv.fit_surface, f"{NOISE} linear interactions"),
    "select_surface": (polycv.select_surface, f"{CHOICE} linear interactions"),
    "estimator": (fit_estimator, "sigma y_scale weighting loss degrees folds rule interactions"),
    "fit_curve": (
        lambda x, y, f, **options: polycv.fit_curve(f, x, y, **options),
        "sigma absolute_sigma y_scale weighting loss",
    ),
    "compare": (polycv.compare, f"{NOISE} folds rule x_scale"),
}
SURFACES = "fit_surface", "select_surface", "estimator"


@attrs.frozen(eq=False)
class Case:
    entry: str
    x: np.ndarray
    y: np.ndarray
    options: dict

    def run(self):
        return ENTRIES[self.entry][0](self.x, self.y, **self.options)

    def but(self, entry=None, x=None, y=None, **options):
        x, y = self.x if x is None else x, self.y if y is None else y
        return Case(entry or self.entry, x, y, self.options | options)

    def without(self, *names):
        kept = {name: value for name, value in self.options.items() if name not in names}
        return attrs.evolve(self, options=kept)

    def show(self):
        """Print the call, which pytest shows if the test fails."""
        print(
            self.entry, self.options, f"x = {self.x.tolist()}", f"y = {self.y.tolist()}", sep="\n"
        )


def draw_y(random, x):
    t = (x - x.min()) / (np.ptp(x) or 1)
    y = pick(random, SHAPES.values())(t)
    return y + pick(random, NOISES.values())(random, y)


def draw_options(random, entry, n):
    k = int(random.integers(2, 7))
    plans = [k, polycv.KFold(k, 1, 2), polycv.LeaveOneOut(), polycv.Hashed(k)]
    plans += [polycv.Blocked(k, 1), polycv.Forward(k), polycv.Grouped(np.arange(n) % k)]
    scales = ["log", "sqrt", "reciprocal"]
    options = some(
        random,
        sigma=[0.1, random.uniform(0.05, 0.2, n)],
        y_scale=scales,
        x_scale=scales if entry in ("fit", "compare") else [*scales, "auto", "auto"],
        weighting=["auto", "auto", "even", "1/x", "1/x^2", "1/y", "1/y^2"],
        loss=["huber", "bisquare"],
        solver=["numpy-lstsq", "elimination"],
        through_origin=[True],
        degrees=[range(3), [2], [3, 1], range(1, 5)],
        folds=plans,
        rule=["min", "one-se", "paired", "aic", "bic"],
        linear=[[0]],
        interactions=[True, False],
    )
    if "sigma" in options:
        options["absolute_sigma"] = pick(random, [True, False])
        if options.get("weighting") != "even":
            options.pop("weighting", None)
    return {name: value for name, value in options.items() if name in ENTRIES[entry][1].split()}


def draw_case(random, entry, sizes=(8, 12, 21, 40, 90)):
    """Return a call of `entry` on noisy data, with a few options set."""
    n = pick(random, sizes) * (3 if entry == "select_groups" else 1)
    x = pick(random, SPREADS.values())(random, n)
    y = draw_y(random, x)
    options = draw_options(random, entry, n)
    if entry in SURFACES:
        others = [pick(random, SPREADS.values())(random, n) for _ in range(random.integers(3))]
        others = [random.permutation(column) for column in others]
        for column in others:
            y = y + draw_y(random, column) * pick(random, [1, y])
        x = np.column_stack([x, *others])
    if entry in ("fit", "fit_surface"):
        options["degree"] = int(random.integers(6 if entry == "fit" else 4))
    elif entry == "select_each":
        y = np.column_stack([y, draw_y(random, x), draw_y(random, x)])
    elif entry == "select_groups":
        options["by"] = pick(random, [np.arange(n) % 3, random.integers(3, size=n)])
    elif entry == "fit_curve":
        options["f"] = pick(random, FORMULAS)
    elif entry == "compare":
        options["models"] = {"line": 1, "cubic": 3, "formula": pick(random, FORMULAS)}
    return Case(entry, x, y, options)


def draw_valid(random, entry, without=(), **settings):
    """Return a call that polycv accepts, and its result."""
    for _ in range(100):
        case = draw_case(random, entry, **settings).without(*without)
        if (result := attempt(OF_FITS, case.run)) is not None:
            case.show()
            return case, result
    raise AssertionError(f"{entry} refuses nearly every call")


def models_of(result):
    """Return the models that a result holds."""
    if isinstance(result, polycv.Selections):
        return [selection.model for selection in result]
    if isinstance(result, polycv.Comparison):
        return [result.models[result.best]]
    if isinstance(result, PolynomialCV):
        return [result.model_]
    return [getattr(result, "model", result)]
