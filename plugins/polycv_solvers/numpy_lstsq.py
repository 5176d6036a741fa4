"""`numpy-lstsq`: the singular value decomposition, through `numpy.linalg.lstsq`."""

import sys

import numpy as np

from polycv.solver import Floats, RankError


def solve(a: Floats, b: Floats, /) -> Floats:
    """Minimise `‖a @ w - b‖`, and refuse to drop rank."""
    # lstsq judges rank against the largest singular value, so the columns must be of one size.
    exponents = np.frexp(np.abs(a).max(axis=0))[1]
    balanced = np.ldexp(a, -exponents)
    w, _, rank, _ = np.linalg.lstsq(balanced, b, rcond=a.shape[1] * sys.float_info.epsilon)
    if rank < a.shape[1]:
        raise RankError
    # The SVD leaves a residual of several roundings, which a second solve takes out.
    w += np.linalg.lstsq(balanced, b - balanced @ w, rcond=0.0)[0]
    solution: Floats = np.ldexp(w, -exponents[:, None])
    return solution
