"""Random calls of the entry points, each fixed by a seed.

For a long run, name the seeds: `POLYCV_SEEDS=100:500 pytest tests/properties`. A failure shows its
call and its data.
"""

import os
import re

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
# Each suits any units of x and y.
CONDITIONS = [
    "IF(x < t, a + b*(x - t), a)",
    "IF(x <= t, a + b*(x - t), a + c*(x - t))",
    "IF(x > t, a*exp(-k*(x - t)), a)",
]
# Under sigma_x, a profile takes up to a minute if a parameter runs away or the curve has an end.
GENTLE = ["a*x + b", "a + b*x + c*x^2", "a*exp(k*x)"]
PROBABILITIES = ["1 / (1 + exp(-rate*(x - middle)))", "1 / (1 + (ld50/x)^b)", "logistic"]


def seed_range(count):
    start, stop = os.environ.get("POLYCV_SEEDS", f"0:{count}").split(":")
    return range(int(start), int(stop))


def seeds(count):
    """Run a test with `count` seeds, or with those of POLYCV_SEEDS."""
    return pytest.mark.parametrize("seed", seed_range(count))


def draws(count, kinds, slow=1):
    """Run a test on each kind of call: with `count` seeds, or with `slow` for the `SLOW` kinds.

    A kind with no seeds is left to the long run.
    """
    pairs = [(kind, seed) for kind in kinds for seed in seed_range(slow if kind in SLOW else count)]
    return pytest.mark.parametrize(("entry", "seed"), pairs)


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


def formula_last(call):
    return lambda x, y, f, **options: call(f, x, y, **options)


CURVE_NOISE = "sigma absolute_sigma y_scale weighting loss"
NOISE = f"{CURVE_NOISE} solver"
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
    "fit_curve": (formula_last(polycv.fit_curve), CURVE_NOISE),
    "fit_each": (formula_last(polycv.fit_each), CURVE_NOISE),
    "fit_groups": (formula_last(polycv.fit_groups), CURVE_NOISE),
    "fit_spline": (polycv.fit_spline, f"{NOISE} x_scale"),
    "find_curve": (polycv.find_curve, "sigma absolute_sigma y_scale weighting"),
    "approximate": (polycv.approximate, "x_scale relative"),
    "compare": (polycv.compare, f"{NOISE} folds rule x_scale"),
}
SURFACES = "fit_surface", "select_surface", "estimator"
OF_A_FORMULA = "fit_curve", "fit_each", "fit_groups"
NAMED_SCALES = "fit", "compare", "fit_spline", "approximate"
# Each of these kinds of call fits a formula many times.
SLOW = (
    "fit_each",
    "fit_groups",
    "find_curve",
    "formula_sigma_x",
    "poisson",
    "trials",
    "condition",
    "shared",
)

OPPOSITE = {"increasing": "decreasing", "decreasing": "increasing"}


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

    def with_y_times(self, factor):
        """Return the same problem in another unit of y, which may be negative."""
        names = ["sigma"] if self.options.get("relative") else ["sigma", "max_error"]
        return self.but(y=self.y * factor, **self.restated(names, factor))

    def with_x_times(self, factor):
        return self.but(x=self.x * factor, **self.restated(["sigma_x"], factor))

    def restated(self, names, factor):
        """Return the options that change when these sizes and their axis are multiplied."""
        changed = {name: self.options[name] * abs(factor) for name in names if name in self.options}
        if "monotone" in self.options and factor < 0:
            changed["monotone"] = OPPOSITE[self.options["monotone"]]
        return changed

    def at_rows(self, rows):
        columns = {k: v[rows] for k, v in self.options.items() if isinstance(v, np.ndarray)}
        return self.but(x=self.x[rows], y=self.y[rows], **columns)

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
        x_scale=scales if entry in NAMED_SCALES else [*scales, "auto", "auto"],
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


def with_monotone(case, random):
    return case.but(monotone=pick(random, OPPOSITE))


def with_sigma_x(case, random):
    shares = pick(random, [0.02, random.choice([0, 0.005, 0.03], len(case.x))])
    # On a scale, sigma_x must be small beside x.
    sizes = abs(case.x) if "x_scale" in case.options else np.std(case.x)
    sigma = case.options.get("sigma", 0.1)
    if "f" in case.options:
        case = case.but(f=pick(random, GENTLE))
    return case.without("weighting", "loss").but(sigma=sigma, sigma_x=shares * sizes)


def with_counts(case, random):
    counts = random.poisson(abs(case.y) * pick(random, [2, 30, 1000]))
    return case.without(*CURVE_NOISE.split()).but(y=counts, weighting="poisson")


def with_trials(case, random):
    trials = pick(random, [1, 20, random.integers(5, 60, len(case.x))])
    chances = 0.05 + 0.9 * (case.y - case.y.min(axis=0)) / np.ptp(case.y, axis=0)
    successes = random.binomial(trials, chances.T).T
    f = pick(random, PROBABILITIES)
    return case.without(*CURVE_NOISE.split()).but(y=successes, trials=trials, f=f)


def with_condition(case, random):
    return case.but(f=pick(random, CONDITIONS))


def with_shared(case, random):
    text = polycv.FORMULAS.get(case.options["f"], case.options["f"])
    names = sorted(set(re.findall(r"\b[a-z]\w*\b(?!\()", text)) - {"x", "pi"})
    shared = random.choice(names, random.integers(1, len(names)), replace=False).tolist()
    if "by" not in case.options:  # curves that have something in common
        case = case.but(y=case.y[:, :1] * [1, 1.3, 0.8] + random.normal(0, 0.03, case.y.shape))
    return case.without("loss").but(shared=shared)


def with_spline(case, random):
    return case.without("loss").but(models=[1, "spline", pick(random, [3, *FORMULAS[-4:]])])


# Calls with an option that needs data or other options to suit it, and the entries that take it.
VARIANTS = {
    "monotone": (with_monotone, ["fit", "select_degree"]),
    "sigma_x": (with_sigma_x, ["fit", "select_degree"]),
    "formula_sigma_x": (with_sigma_x, ["fit_curve"]),
    "poisson": (with_counts, OF_A_FORMULA),
    "trials": (with_trials, OF_A_FORMULA),
    "condition": (with_condition, OF_A_FORMULA),
    "shared": (with_shared, ["fit_each", "fit_groups"]),
    "listed": (with_spline, ["compare"]),
}
KINDS = [*ENTRIES, *VARIANTS]


def draw_case(random, entry, sizes=(8, 12, 21, 40, 90)):
    """Return a call of `entry`, or of a variant, on noisy data and with a few options set."""
    if entry in VARIANTS:
        vary, entries = VARIANTS[entry]
        return vary(draw_case(random, pick(random, entries), sizes), random)
    n = pick(random, sizes) * (3 if entry.endswith("_groups") else 1)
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
    elif entry.endswith("_each"):
        y = np.column_stack([y, draw_y(random, x), draw_y(random, x)])
    elif entry.endswith("_groups"):
        options["by"] = pick(random, [np.arange(n) % 3, random.integers(3, size=n)])
    elif entry == "approximate":
        options |= some(random, relative=[True])
        error = pick(random, [0.1, 0.3]) * (1 if "relative" in options else np.ptp(y))
        options |= pick(random, [{"max_error": error}, {"degree": int(random.integers(6))}])
    elif entry == "compare":
        options["models"] = {"line": 1, "cubic": 3, "formula": pick(random, FORMULAS)}
    if entry in OF_A_FORMULA:
        options["f"] = pick(random, FORMULAS)
    return Case(entry, x, y, options)


def draw_valid(random, entry, without=(), **settings):
    """Return a call that polycv accepts, and its result."""
    for _ in range(100):
        case = draw_case(random, entry, **settings).without(*without)
        if (result := attempt(OF_FITS, case.run)) is not None and models_of(result):
            case.show()
            return case, result
    raise AssertionError(f"{entry} refuses nearly every call")


def models_of(result):
    """Return the models that a result holds."""
    if isinstance(result, polycv.Selections):
        return [selection.model for selection in result]
    if isinstance(result, polycv.CurveFits):
        return list(result)
    if isinstance(result, polycv.Comparison):
        return [result.models[result.best]]
    if isinstance(result, PolynomialCV):
        return [result.model_]
    return [getattr(result, "model", result)]


def rows_of(case, result):
    """Return the rows of each of `models_of(result)`."""
    if "by" not in case.options:
        return [slice(None)] * len(models_of(result))
    return [case.options["by"] == name for name in result.names if name not in result.failures]
