"""The worst relative error in a score, against 300-digit arithmetic."""

import numpy as np

from polycv import cv_degree
from tests import oracle
from tests.benchmarks import peers
from tests.benchmarks.measure import heading, row
from tests.spreads import sample

CALLS = lambda *p: cv_degree(*p)[0], peers.scikit_learn, peers.numpy_loop, peers.cvmatrix


def worst_error(call, problem, exact):
    try:
        return f"{np.abs(call(*problem) / exact - 1).max():.0e}"
    except np.linalg.LinAlgError:
        return "fails"


def main():
    heading("x", "polycv", "scikit-learn", "NumPy loop", "cvmatrix")
    for spread in ("uniform", "years", "timestamps", "dilutions", "clusters", "one far"):
        problem = *sample(spread, 120), range(10), 5, 0
        exact = oracle.scores(*problem, rational=False)
        row(spread, *(worst_error(call, problem, exact) for call in CALLS))
