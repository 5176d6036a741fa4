"""Awkward ways for x to be spread."""

import numpy as np

SPREADS = {
    "uniform": lambda r, n: r.uniform(-1, 1, n),
    "years": lambda r, n: 1950.0 + np.arange(n),
    "timestamps": lambda r, n: 1.7e9 + np.sort(r.uniform(0, 3600, n)),
    "wavelengths": lambda r, n: r.uniform(4e-7, 7e-7, n),
    "dilutions": lambda r, n: 10.0 ** (np.arange(n) % 16 - 8),
    "log-spaced": lambda r, n: np.geomspace(1e-3, 1e3, n),
    "log-normal": lambda r, n: r.lognormal(0, 3, n),
    "cauchy": lambda r, n: r.standard_cauchy(n),
    "one far": lambda r, n: np.append(r.uniform(-1, 1, n - 1), 1e6),
    "three far": lambda r, n: r.permutation(np.append(r.uniform(-1, 1, n - 3), [-1e4, 30, 1e7])),
    "clusters": lambda r, n: r.uniform(0, 1, n) + 1e4 * (np.arange(n) % 2),
    "tight clusters": lambda r, n: r.uniform(0, 1e-7, n) + np.arange(n) % 3,
}


def sample(name, n, seed=0, noise=0.1):
    random = np.random.default_rng(seed)
    x = SPREADS[name](random, n)
    return x, np.sin(3 * (2 * (x - x.min()) / np.ptp(x) - 1)) + random.normal(0, noise, n)
