"""Choose a polynomial's degree by cross-validation, exactly and fast."""

from polycv import testing
from polycv.api.approximate import approximate
from polycv.api.curves import Curve, ModelLike, compare, fit_curve
from polycv.api.exact import compare_solvers, cv_degree, fit_poly, make_wave, poly_mse
from polycv.api.find import find_curve
from polycv.api.many import fit_each, fit_groups
from polycv.api.plot import Panel, plot
from polycv.api.search import grid_search, nelder_mead
from polycv.api.select import fit, select_degree, select_each, select_groups
from polycv.api.solvers import SolverLike, available_solvers
from polycv.api.splines import fit_spline
from polycv.api.surfaces import fit_surface, select_surface
from polycv.core.crossval.choice import Rule
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.errors import (
    ConvergenceError,
    InputError,
    InputTypeError,
    MissingExtraError,
    NumericalError,
    PolycvError,
    PrecisionWarning,
    SolverError,
)
from polycv.export.source import CType, Language
from polycv.inputs.arrays import Numbers, Scalar, Sigma, Table, Time, Values
from polycv.inputs.options import Degrees
from polycv.inputs.plans import Blocked, FoldPlan, Forward, Grouped, Hashed, KFold, LeaveOneOut
from polycv.inputs.points import Missing
from polycv.inputs.ranges import Ranges
from polycv.inputs.splitters import FoldsLike, Splitter
from polycv.models.calibration import Within
from polycv.models.check import Check, LackOfFit, Limits
from polycv.models.derived import Derived
from polycv.models.formula.model import CurveFit
from polycv.models.formula.ready.library import FORMULAS
from polycv.models.formula.spec import NamedRanges, Precision, Start
from polycv.models.info import Note, NoteKind
from polycv.models.inverse import Inverse, InverseMethod, Outside
from polycv.models.polynomial.model import Polynomial
from polycv.models.spline.model import Spline
from polycv.models.surface.experiment.anova import Anova
from polycv.models.surface.experiment.optimum import Goal, Optimum, Region
from polycv.models.surface.experiment.stationary import StationaryPoint
from polycv.models.surface.features import Columnar, Linear
from polycv.models.surface.model import Surface
from polycv.models.view import IntervalKind
from polycv.pipeline.options import XScale
from polycv.results.agreement import SolverComparison
from polycv.results.comparison import Comparison
from polycv.results.finding import Finding
from polycv.results.fits import CurveFits, Sharing
from polycv.results.selection import Selection
from polycv.results.selections import Selections
from polycv.search.minimum import Minimum, Move, Objective, Step
from polycv.solver import Floats, Solver, StackedSolver

__version__ = "0.4.0"

__all__ = [
    "FORMULAS",
    "Anova",
    "Blocked",
    "CType",
    "Check",
    "Columnar",
    "Comparison",
    "ConvergenceError",
    "Curve",
    "CurveFit",
    "CurveFits",
    "Dataset",
    "Degrees",
    "Derived",
    "Finding",
    "Floats",
    "FoldPlan",
    "Folds",
    "FoldsLike",
    "Forward",
    "Goal",
    "Grouped",
    "Hashed",
    "InputError",
    "InputTypeError",
    "IntervalKind",
    "Inverse",
    "InverseMethod",
    "KFold",
    "LackOfFit",
    "Language",
    "LeaveOneOut",
    "Limits",
    "Linear",
    "Loss",
    "Minimum",
    "Missing",
    "MissingExtraError",
    "ModelLike",
    "Move",
    "NamedRanges",
    "Note",
    "NoteKind",
    "Numbers",
    "NumericalError",
    "Objective",
    "Optimum",
    "Outside",
    "Panel",
    "PolycvError",
    "Polynomial",
    "Precision",
    "PrecisionWarning",
    "Ranges",
    "Region",
    "Rule",
    "Scalar",
    "ScaleName",
    "Selection",
    "Selections",
    "Sharing",
    "Sigma",
    "Solver",
    "SolverComparison",
    "SolverError",
    "SolverLike",
    "Spline",
    "Splitter",
    "StackedSolver",
    "Start",
    "StationaryPoint",
    "Step",
    "Surface",
    "Table",
    "Time",
    "Values",
    "Weighting",
    "Within",
    "XScale",
    "__version__",
    "approximate",
    "available_solvers",
    "compare",
    "compare_solvers",
    "cv_degree",
    "find_curve",
    "fit",
    "fit_curve",
    "fit_each",
    "fit_groups",
    "fit_poly",
    "fit_spline",
    "fit_surface",
    "grid_search",
    "make_wave",
    "nelder_mead",
    "plot",
    "poly_mse",
    "select_degree",
    "select_each",
    "select_groups",
    "select_surface",
    "testing",
]
