"""Choose a polynomial's degree by cross-validation, exactly and fast."""

from polycv import testing
from polycv.api.exact import compare_solvers, cv_degree, fit_poly, make_wave, poly_mse
from polycv.api.solvers import available_solvers
from polycv.core.dataset import Dataset
from polycv.core.folds import Folds
from polycv.errors import (
    InputError,
    InputTypeError,
    NumericalError,
    PolycvError,
    PrecisionWarning,
    SolverError,
)
from polycv.inputs.cells import Numbers
from polycv.results.agreement import SolverComparison
from polycv.solver import Solver, StackedSolver

__all__ = [
    "Dataset",
    "Folds",
    "InputError",
    "InputTypeError",
    "Numbers",
    "NumericalError",
    "PolycvError",
    "PrecisionWarning",
    "Solver",
    "SolverComparison",
    "SolverError",
    "StackedSolver",
    "available_solvers",
    "compare_solvers",
    "cv_degree",
    "fit_poly",
    "make_wave",
    "poly_mse",
    "testing",
]
