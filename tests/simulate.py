"""Generated data sets whose truth is known."""

import numpy as np


def polynomial(random, n):
    """A polynomial of degree 1 to 5 whose terms are all of one size, in noise. Also its degree."""
    degree = int(random.integers(1, 6))
    terms = random.uniform(0.5, 1.5, degree + 1) * random.choice([-1, 1], degree + 1)
    x = random.uniform(-1, 1, n)
    return x, np.polynomial.legendre.legval(x, terms) + random.normal(0, 0.25, n), degree


def saturating(random):
    """A curve that levels off, on a dilution series whose top is twice the next x."""
    x = np.array([0.5, 1, 2, 5, 10, 20, 50, 100])
    return x, 10 * x / (8 + x) + random.normal(0, 0.1, len(x))


def replicated_line(random, shared, levels=12, copies=5):
    x = np.repeat(np.arange(levels, dtype=float), copies)
    errors = np.repeat(random.normal(0, shared, levels), copies) + random.normal(0, 0.2, len(x))
    return x, 1 + 2 * x + errors


def drifting_line(random, memory, n=120):
    noise = random.normal(size=n)
    for i in range(1, n):
        noise[i] += memory * noise[i - 1]
    return np.arange(n), 0.1 * np.arange(n) + noise
