"""The refusals that random calls are expected to meet. Any other fails its test."""

import re

import attrs

from polycv import ConvergenceError, InputError, InputTypeError, NumericalError
from polycv.models import bound


@attrs.frozen
class Refusal:
    pattern: str
    kind: type = InputError

    def matches(self, error):
        return isinstance(error, self.kind) and re.search(self.pattern, str(error)) is not None


BEYOND_FLOAT64 = Refusal(r"float64.*rescale", NumericalError)
UNKNOWN_NOISE = Refusal("no residual degrees of freedom")
NO_STATISTICS = Refusal(re.escape(bound.NO_STATISTICS))
OUTSIDE_A_SCALE = Refusal(r"which the scale '\w+' cannot take")
NO_NUMPY_FORM = Refusal("NumPy's form has no scales"), Refusal("NumPy's", NumericalError)
NO_SCIPY_FORM = Refusal("SciPy's form has no scales")
TOO_LONG_FOR_EXCEL = Refusal("too long a formula for Excel")
TOO_LITTLE_DATA = (
    Refusal(r"needs \d+ distinct (nonzero )?x values"),
    Refusal(r"folds need \d+ "),
    Refusal(r"cross-validation needs at least \d+ points"),
    Refusal("parameters need at least as many points"),
    Refusal("leaves a fold with no training rows"),
    Refusal("holds out all the rows that determine one of its terms"),
    Refusal("every row has a missing value"),
)
OPTIONS_THAT_CLASH = (
    Refusal("cannot be used here, because"),
    Refusal("through_origin needs a zero"),
    Refusal("need a zero, and dates have none"),
    Refusal("through the origin has nothing to fit"),
    Refusal("needs a single x"),
    Refusal("needs an order of x"),
    Refusal("folds must suit each group's own rows"),
)
OF_FITS = (
    *TOO_LITTLE_DATA,
    *OPTIONS_THAT_CLASH,
    OUTSIDE_A_SCALE,
    Refusal("this formula takes doses"),
    Refusal("which is (no count|more than its trials)"),
    Refusal("a relative error has no meaning"),
    Refusal("the best that any curve can reach"),
    Refusal(r"no degree up to \d+ is within max_error"),
    Refusal(r"which weighting='\S+' cannot weigh"),
    Refusal("the model is NaN or infinite wherever it was tried", ConvergenceError),
    Refusal("the distances have no minimum that could be found", ConvergenceError),
    Refusal("the likelihood has no maximum that could be found", ConvergenceError),
    Refusal("the shared fit did not converge", ConvergenceError),
    Refusal("x is too far from zero for the formula", ConvergenceError),
    Refusal("cannot carry its sigma"),
    BEYOND_FLOAT64,
)
# Questions that a result may be unable to answer.
OF_QUESTIONS = (
    UNKNOWN_NOISE,
    NO_STATISTICS,
    OUTSIDE_A_SCALE,
    BEYOND_FLOAT64,
    *NO_NUMPY_FORM,
    NO_SCIPY_FORM,
    Refusal("overflows a C float", NumericalError),
    Refusal("rounding could take the (relative )?error to", NumericalError),
    TOO_LONG_FOR_EXCEL,
    Refusal("which follows the points far better than plain x, so"),
    Refusal("a derivative is not measured"),
    Refusal("the derivative of a spline cannot be exported"),
    Refusal("a cubic spline has derivatives only up to the second"),
    Refusal("convert the spline itself"),
    Refusal("the noise of a new share depends on its trials"),
    Refusal("a model that was fitted with trials gives shares"),
    Refusal("has only its first derivative"),
    Refusal("has derivatives, and only up to the second"),
    Refusal("a derivative, or a formula of several x, cannot be exported"),
    Refusal("the integral .* diverges"),
    Refusal("effective_dose needs a fit of"),
    Refusal("the quantity must be one finite number at the fit"),
    Refusal("the slope of a model with a scale is no polynomial"),
    Refusal("limits are measured from a blank"),
    Refusal("limits need the noise of a blank"),
    Refusal("the curve is constant"),
    Refusal(r"the reading .* has (no solution|\d+ solutions)"),
    Refusal("lies where the curve jumps"),
    Refusal("readings .*is missing"),
    Refusal("(one|no|no single) stationary point"),
    Refusal("loss has no sums of squares to analyse"),
    Refusal("do not say which column bends"),
    Refusal("from partitioned data and holds no rows"),
    Refusal("has no fit: "),
)
OF_PLOTS = (
    Refusal("needs points to be drawn"),
    Refusal("only a search of 2 parameters"),
    Refusal("no curve could be fitted"),
)
OF_EXACT_CALLS = (
    *TOO_LITTLE_DATA,
    BEYOND_FLOAT64,
    Refusal("k, the number of folds, must be at least 2"),
    Refusal(r"ys at row \d+ is missing"),
    Refusal("xs holds dates", InputTypeError),
)
OF_SEARCHES = (
    Refusal("a log-spaced range must be positive"),
    Refusal("each step must move its parameter"),
    Refusal("f is NaN or infinite at all"),
    Refusal("precision must be at least"),
)
