"""Simulated everyday jobs with a known true curve, on which a choice of degree can be judged."""

from functools import partial
from itertools import product

import numpy as np
from scipy.signal import lfilter

from polycv import fit, select_degree

LAYOUTS = {
    "scattered, 15": lambda r: r.uniform(0, 1, 15),
    "scattered, 200": lambda r: r.uniform(0, 1, 200),
    "8 standards": lambda r: np.linspace(0, 1, 8),
    "7 standards in triplicate": lambda r: np.linspace(0, 1, 7).repeat(3),
    "9 dilutions": lambda r: 0.5 ** np.arange(9),
    "skewed, 60": lambda r: r.exponential(1, 60) ** 1.5,
    "series, 150": lambda r: np.linspace(0, 1, 150),
}
SHAPES = {
    "polynomial": lambda r: np.polynomial.Legendre([*r.normal(size=r.integers(1, 4)), 1], (0, 1)),
    "decay": lambda r: partial(lambda k, u: 3 * np.exp(-k * u), r.uniform(1, 4)),
    "saturation": lambda r: partial(lambda k, u: 3 * u / (u + k), r.uniform(0.2, 1)),
}


def noise(random, layout, x):
    errors = random.normal(0, 0.05, len(x))
    if "series" in layout:
        return lfilter([1], [1, -0.7], errors)
    if "triplicate" in layout:
        return errors / 2 + random.normal(0, 0.05, len(x) // 3).repeat(3)
    return errors


def cases(seed, count, layouts=LAYOUTS):
    """Yield `count` data sets for each layout and shape, as (x, y, truth)."""
    random = np.random.default_rng(seed)
    for layout, shape, _ in product(layouts, SHAPES.values(), range(count)):
        x = np.sort(LAYOUTS[layout](random))
        x, truth = x / x.max(), shape(random)
        yield x, truth(x) + noise(random, layout, x), truth


def regrets(x, y, truth):
    """Each degree's squared error against the truth over the range, over the best degree's."""
    levels = np.unique(x)
    probes = np.append(levels, (levels[1:] + levels[:-1]) / 2)
    fits = (fit(x, y, degree)(probes) for degree in range(min(11, len(levels))))
    errors = np.array([np.mean((values - truth(probes)) ** 2) for values in fits])
    return errors / errors.min()


def cover(model, x, truth):
    lower, upper = model.interval(x)
    return np.mean((lower <= truth(x)) & (truth(x) <= upper))


def measure(x, y, truth):
    model = select_degree(x, y).model
    return regrets(x, y, truth)[model.degree], cover(model, x, truth)
