"""The options of a fit (scales, weights and loss) and of a choice (folds and rule)."""

from typing import Literal, TypeAlias, get_args

import attrs

from polycv.core.crossval.choice import RULES, Rule
from polycv.core.noise.counts import Family
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import CurveWeighting, Weighting
from polycv.core.scales import Scale, ScaleName
from polycv.errors import InputError
from polycv.inputs.options import check_choice, read_flag
from polycv.inputs.plans import FoldPlan

XScale: TypeAlias = ScaleName | Literal["auto"]

SCALES = get_args(ScaleName)
LOSSES = get_args(Loss)
X_SCALES = (*SCALES, "auto")
NO_CHOICE = "the scale is chosen together with the degree, as by select_degree"


@attrs.frozen
class FitOptions:
    """Options that have been checked. A `chosen_x_scale` settles an open `x_scale`.

    With a `family`, y holds counts, and is fitted by their likelihood.
    """

    absolute_sigma: bool = False
    x_scale: XScale | None = "linear"
    y_scale: ScaleName = "linear"
    weighting: Weighting | None = None
    loss: Loss = "squared"
    through_origin: bool = False
    chosen_x_scale: Scale | None = None
    family: Family | None = None

    @property
    def weighs_by_y(self) -> bool:
        """Whether the weights are a power of the fitted y."""
        return self.weighting in ("1/y", "1/y^2")

    @property
    def is_iterative(self) -> bool:
        """Whether the weights depend on the fit."""
        return self.weighting == "auto" or self.weighs_by_y or self.loss != "squared"

    @property
    def suits_batches(self) -> bool:
        """Whether scales and weights are known before any fit, so curves can go together."""
        return not (self.is_iterative or self.x_scale == "auto")

    @property
    def named_x_scale(self) -> ScaleName:
        """The scale of x, which is linear if the caller has left it to be chosen."""
        return "linear" if self.x_scale is None or self.x_scale == "auto" else self.x_scale

    @property
    def needs_zero(self) -> bool:
        """Whether x must be measured from its own zero, and not from an origin."""
        return self.through_origin or self.named_x_scale != "linear" or "x" in str(self.weighting)

    def refuse_auto_scale(self, reason: str = NO_CHOICE) -> None:
        """Refuse to choose the scale of x."""
        if self.x_scale == "auto":
            raise InputError(f'x_scale="auto" cannot be used here, because {reason}; name a scale')

    def refuse_with_sigma_x(self, monotone: str | None = None) -> None:
        """Refuse the options that cannot weigh errors in x against those in y."""
        others = {
            "counts": self.family is not None,
            f"weighting={self.weighting!r}": self.weighting not in (None, "even"),
            f"loss={self.loss!r}": self.loss != "squared",
            "monotone": monotone is not None,
        }
        for option, is_given in others.items():
            if is_given:
                raise InputError(
                    f"sigma_x cannot be used with {option}, as it needs plain least squares with "
                    "a given sigma of y; leave one of them out"
                )

    def refuse_own_weights(self, reason: str) -> None:
        """Refuse the options under which each fit has weights of its own."""
        if self.weighting == "auto" or self.loss != "squared":
            option = 'weighting="auto"' if self.weighting == "auto" else f"loss={self.loss!r}"
            raise InputError(f"{option} cannot be used here, because {reason}")


@attrs.frozen
class ChoiceOptions:
    """How a candidate is chosen and fitted. With no `plan`, the default folds are used."""

    fit: FitOptions
    plan: FoldPlan | None
    rule: Rule = attrs.field()

    @rule.validator
    def _check_rule(self, field: object, rule: object) -> None:
        check_choice(rule, "rule", RULES)


def fit_options(
    sigma: object,
    absolute_sigma: object,
    x_scale: XScale | None,
    y_scale: ScaleName,
    weighting: Weighting | None,
    loss: Loss,
    through_origin: bool = False,
) -> FitOptions:
    """Check the options, alone and together."""
    if x_scale is not None:
        check_choice(x_scale, "x_scale", X_SCALES)
    check_choice(y_scale, "y_scale", SCALES)
    check_choice(loss, "loss", LOSSES)
    is_absolute = read_flag(absolute_sigma, "absolute_sigma")
    if isinstance(weighting, str) and weighting in get_args(Family):
        raise InputError(
            f"weighting={weighting!r} cannot be used here; to fit counts, pass a formula to "
            'fit_curve, with weighting="poisson" or with trials'
        )
    if weighting is not None:
        check_choice(weighting, "weighting", get_args(Weighting))
        if weighting != "even" and (sigma is not None or is_absolute):
            option = "sigma" if sigma is not None else "absolute_sigma"
            raise InputError(
                f"weighting stands in for sigma, so pass {option} or weighting, not both"
            )
    if through_origin and {x_scale, y_scale} & {"log", "reciprocal"}:
        raise InputError("through_origin needs a zero, which log and reciprocal scales do not have")
    return FitOptions(is_absolute, x_scale, y_scale, weighting, loss, through_origin)


def formula_options(
    sigma: object,
    trials: object,
    absolute_sigma: object,
    y_scale: ScaleName,
    weighting: CurveWeighting | None,
    loss: Loss,
) -> FitOptions:
    """Check the options of a formula's fit, whose y may be counts."""
    if weighting is not None:
        check_choice(weighting, "weighting", (*get_args(Weighting), "poisson"))
    if trials is None and weighting != "poisson":
        return fit_options(sigma, absolute_sigma, "linear", y_scale, weighting, loss)
    fit_options(None, absolute_sigma, "linear", y_scale, None, loss)
    others = {
        "sigma": sigma is not None,
        "weighting": trials is not None and weighting is not None,
        "y_scale": y_scale != "linear",
        "loss": loss != "squared",
    }
    for name, is_given in others.items():
        if is_given:
            asked = 'weighting="poisson"' if trials is None else "trials"
            raise InputError(
                f"{asked} fits counts by their own likelihood, which takes no {name}; leave it out"
            )
    return FitOptions(absolute_sigma=True, family="poisson" if trials is None else "binomial")
