"""Whatever the data and the options, only polycv's own errors come out, and no other warning."""

import copy
import inspect
import io
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polycv
from tests.properties.cases import (
    ENTRIES,
    KINDS,
    OF_A_FORMULA,
    SLOW,
    SURFACES,
    attempt,
    draw_case,
    draws,
    generator,
    models_of,
    pick,
    seeds,
    some,
)
from tests.properties.refusals import OF_EXACT_CALLS, OF_FITS, OF_PLOTS, OF_QUESTIONS, OF_SEARCHES
from tests.reference_page import members

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")]


def with_gaps(case, random):
    if case.entry == "estimator":
        return case  # it has no such option, and scikit-learn's own check refuses gaps in y
    return case.but(y=np.where(random.random(case.y.shape) < 0.2, np.nan, case.y), missing="drop")


def as_dates(case, random):
    if case.entry in SURFACES:
        return case
    if "sigma_x" in case.options:
        case = case.but(sigma_x=as_hours(case.options["sigma_x"]))
    return case.but(x=np.datetime64("2020-01-01") + as_hours(case.x))


def as_hours(numbers):
    return np.asarray(numbers * 3600).astype("timedelta64[s]")


MAGNITUDES = 1e-200, 1e-150, 1e-20, 1e20, 1e150, 1e200
# Ways in which real data is awkward.
FLAWS = [
    lambda case, random: case,
    lambda case, random: case,
    lambda case, random: case.but(y=np.full_like(case.y, pick(random, [0, 1.5]))),
    lambda case, random: case.but(y=case.y.round()),
    lambda case, random: case.but(x=case.x.round().astype(int)),
    lambda case, random: case.but(y=0 * case.y + line_along(case)),
    lambda case, random: case.but(x=case.x * pick(random, MAGNITUDES)),
    lambda case, random: case.but(y=case.y * pick(random, MAGNITUDES)),
    lambda case, random: case.but(x=case.x + 1.7e9),
    with_gaps,
    as_dates,
]


def line_along(case):
    """Return a noiseless line in the first column of x, which broadcasts against y."""
    first = case.x.reshape(len(case.x), -1)[:, 0]
    return 1 + 2 * first.reshape(-1, *[1] * (case.y.ndim - 1))


def calls_of(result, case, random):
    """Return (arguments, options) for each method that needs some."""
    x, y = case.x, case.y.reshape(len(case.y), -1)[:, 0]
    sigma = {"sigma": 0.1} if "sigma" in case.options else {}
    level = some(random, level=[0.5, 0.999])
    beyond = np.concatenate([x[:3], x[:2] + 3 * np.ptp(x, axis=0), x[:2] - np.ptp(x, axis=0)])
    inversion = some(random, replicates=[3], method=["wald"], within=[(None, None)])
    inversion |= {"outside": pick(random, ["flag", "flag", "raise"])}
    names = list(getattr(result, "parameters", "a"))
    if isinstance(result, polycv.CurveFits):
        shared = case.options.get("shared", ())
        first = min(case.options.get("by", [0]))
        names = [name if name in shared else f"{name}[{first}]" for name in names]
    errors = sigma | {name: case.options[name] for name in ["sigma_x"] if name in case.options}
    return {
        "__call__": [((beyond,), {}), ((x[0],), {}), ((x[:0],), {})],
        "gradient": [((beyond,), {})],
        "stderr_at": [((beyond,), {})],
        "interval": [((beyond,), level), ((x[0], "prediction"), sigma), ((x, "prediction"), sigma)],
        "invert": [((np.append(y[:4], [0, 99]),), inversion | level | sigma), ((y[0],), sigma)],
        "check": [((x, y), errors), ((x[:3], y[:3] + 1e3), sigma)],
        "limits": [((), some(random, alpha=[0.05], beta=[0.5], k=[10]))],
        "derived": [((f"{names[0]} / {names[-1]}",), level)],
        "effective_dose": [((pick(random, [10, 50, 99]),), level)],
        "integral": [((x.min(), x.max()), level), ((x.max(), x.min()), {})],
        "to_source": [
            (("python",), {}),
            (("excel",), {}),
            (("c",), {"c_type": pick(random, ["double", "float"])}),
        ],
        "from_json": [],
        "named": [((name,), {}) for name in list(getattr(result, "names", None) or ())[:1]],
        "__getitem__": [((0,), {}), ((-1,), {})],
    }


def members_of(result):
    """Return the names that the reference lists, and those that Python and notebooks call."""
    listed = re.findall(r"^  - `\.(\w+)", "\n".join(members(type(result))), re.MULTILINE)
    return listed + [name for name in ("__getitem__", "_repr_html_") if hasattr(result, name)]


def use(result, case, random, depth=2):
    """Print a result and use all its members, and then do the same with those that are results."""
    assert str(result)
    assert repr(result)
    calls = calls_of(result, case, random)
    for name in members_of(result):
        member = attempt(OF_QUESTIONS, getattr, result, name)
        parts = [member]
        if inspect.ismethod(member):
            parts = [attempt(OF_QUESTIONS, member, *a, **o) for a, o in calls.get(name, [((), {})])]
        elif name == "models":
            parts = member.values()
        for part in parts:
            if depth and type(part).__module__.startswith("polycv"):
                use(part, case, random, depth - 1)


def draw(result, random):
    """Plot a result, and now and then render it, which takes far longer."""
    figure = attempt(OF_PLOTS, polycv.plot, result)
    if figure is not None and random.random() < 0.2:
        figure.savefig(io.BytesIO(), dpi=20)


@draws(5, KINDS)
def test_fits(entry, seed):
    random = generator(seed, entry)
    case = draw_case(random, entry, sizes=(2, 3, 5, 8, 12, 21, 40, 90))
    case = pick(random, FLAWS)(case, random)
    case.show()
    before = copy.deepcopy(case)
    if entry == "estimator":
        use_estimator(case)
    elif (result := attempt(OF_FITS, case.run)) is not None:
        use(result, case, random)
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
        if random.random() < 0.3:
            draw(result, random)
    assert_array_equal(case.x, before.x, strict=True)
    assert_array_equal(case.y, before.y, strict=True)
    for name, value in case.options.items():
        if isinstance(value, np.ndarray | list):
            assert_array_equal(value, before.options[name], strict=True)


@pytest.mark.parametrize("entry", [entry for entry in ENTRIES if entry not in SLOW])
def test_most_calls_are_accepted(entry):
    """The others have options that clash, or that their data cannot take."""
    cases = [draw_case(generator(seed, entry, "share"), entry, sizes=[21]) for seed in range(20)]
    accepted = [attempt(OF_FITS, case.run) is not None for case in cases]
    # Dask and compare refuse some options whatever the data.
    assert np.mean(accepted) >= (0.5 if entry in ("dask", "compare") else 0.7)


@draws(3, [entry for entry in ENTRIES if entry != "approximate"])
def test_defaults_are_never_refused(entry, seed):
    case = draw_case(generator(seed, entry, "defaults"), entry, sizes=[21, 40])
    case = case.without(*ENTRIES[entry][1].split())
    if entry in (*OF_A_FORMULA, "compare"):  # a formula in the library may be undefined at some x
        case = case.but(**{"models": {"line": 1}} if entry == "compare" else {"f": "a*x + b"})
    case.show()
    for model in models_of(case.run()):
        lower, upper = model.interval(case.x)
        assert (lower <= model(case.x)).all()
        assert (model(case.x) <= upper).all()


def use_estimator(case):
    if (estimator := attempt(OF_FITS, case.run)) is not None:
        assert estimator.predict(case.x).shape == case.y.shape


@seeds(10)
def test_exact_calls(seed):
    random = generator(seed)
    x, y = polycv.make_wave(pick(random, [2, 5, 20, 60]), seed)
    case = draw_case(random, "fit").without("sigma").but(x=np.array(x), y=np.array(y))
    case = pick(random, FLAWS)(case, random)
    case.show()
    problem = case.x, case.y, range(case.options["degree"] + 1), int(random.integers(1, 7)), seed
    attempt(OF_EXACT_CALLS, polycv.cv_degree, *problem)
    if (
        weights := attempt(OF_EXACT_CALLS, polycv.fit_poly, case.x, case.y, case.options["degree"])
    ) is not None:
        assert (attempt(OF_EXACT_CALLS, polycv.poly_mse, weights, case.x, case.y) or 0) >= 0
    if (comparison := attempt(OF_EXACT_CALLS, polycv.compare_solvers, *problem)) is not None:
        use(comparison, case, random)


OBJECTIVES = [
    lambda p: float(np.sum((p - 0.3) ** 2)),
    lambda p: float(np.max(abs(p))),
    lambda p: float(p[0]),
    lambda p: 1.0,
    lambda p: float(p[0]) if p[0] > 0.6 else np.nan,
    lambda p: np.inf,
]


@seeds(10)
def test_searches(seed):
    random = generator(seed)
    f, count = pick(random, OBJECTIVES), random.integers(1, 4)
    ranges = [pick(random, [(0.5, 2), (-1, 1), (1, 1), (1e-9, 1e9)]) for _ in range(count)]
    simplex = some(random, bounds=[ranges], step=[0.01], max_evaluations=[1, 20], trace=[True])
    grid = attempt(
        OF_SEARCHES,
        polycv.grid_search,
        f,
        ranges,
        random.integers(1, 6),
        **some(random, log=[True]),
    )
    for found in grid, attempt(OF_SEARCHES, polycv.nelder_mead, f, np.ones(count), **simplex):
        if found is not None:
            assert found.value == f(found.point)
            use(found, draw_case(random, "fit"), random)
            draw(found, random)
