"""Why a candidate won, in plain words."""

from collections.abc import Sequence

import numpy as np

from polycv.core.arrays import thinned
from polycv.core.crossval.auto import Factor
from polycv.core.crossval.choice import Cause, Choice, Rule
from polycv.core.noise.misfit import misses_shape

# A score is far better if it is this many times lower.
FAR_BETTER = 1.5
# A missed shape is sought among at most this many levels.
MAX_MISFIT_LEVELS = 2000

FACTORS: dict[Factor, str] = {
    "error": "it is uncertain where the points are sparse, and {chosen} is better over the range",
    "complexity": "it gains too little over {chosen} to earn its extra terms",
    "swing": "it swings further beyond the data between its points than {chosen} does",
    "slip": "its extra terms follow one outlying value at an end of x, and {chosen} does not",
    "trend": "y plainly changes with x, and {chosen} follows it best",
}
OVERRIDES: dict[Cause, str] = {
    "white": "is the simplest that leaves no pattern in the residuals",
    "free": "is the simplest that would leave no pattern in the residuals if it were free to turn",
    "correlated": (
        "is the best under correlated errors, such as a cycle, which its intervals allow for"
    ),
    "closer": "fits far more closely than correlated noise would let it",
    "steep": "is the best, once a curve gains nothing by folding steeply through the points",
    "robust": "withstands the outliers, where the robust fit with a better score does not",
}


@np.errstate(all="ignore")
def explain_choice(choice: Choice, names: Sequence[str]) -> str:
    """Return the reason for one curve's choice. `names` follow the order of the scores."""
    pick, lowest = choice.picks.item(), choice.picks_by("min").item()
    rule, chosen = choice.rule, names[pick]
    if len(names) == 1:
        reason = f"{chosen} was the only candidate."
    elif choice.is_exact[0]:
        reason = f"{chosen} is the simplest that predicts held-out points exactly, to rounding."
    elif rule in ("aic", "bic"):
        reason = f"{chosen} has the lowest {rule.upper()} on all the points."
    elif choice.override is not None and choice.override.rule == rule:
        reason = f"{chosen} {OVERRIDES[choice.override.cause]}."
    elif rule == "auto" and pick != lowest:
        why = _auto_departure(choice, pick, lowest).format(chosen=chosen)
        reason = f"{names[lowest]} has the lowest score, but {why}."
    elif pick != lowest:
        reason = f"{names[lowest]} has the lowest score, but {chosen} is the simplest within "
        reason += f"{_margin(rule)}."
    elif rule == "min" or pick == 0:
        reason = f"{chosen} has the lowest score."
    elif rule == "auto":
        reason = f"{chosen} has the lowest score, by enough to earn its extra terms."
    else:
        reason = f"{chosen} has the lowest score, and nothing simpler is within {_margin(rule)}."
    return as_subject(reason)


@np.errstate(all="ignore")
def explain_misfit(choice: Choice) -> str:
    """Return a sentence to add if the best degree under "auto" misses the shape of the points."""
    levels, override = choice.sample.levels, choice.override
    if choice.rule != "auto" or choice.is_exact[0] or (override and override.cause == "correlated"):
        return ""
    some = thinned(len(levels.x), MAX_MISFIT_LEVELS)
    y, roots = levels.means[0, some] / levels.unit, np.sqrt(levels.weights[some])
    residuals = y - choice.fitted(levels.x[some])[0] / levels.unit
    if not misses_shape((y - np.average(y, weights=roots**2)) * roots, residuals * roots):
        return ""
    return (
        " No polynomial follows these points: the best misses them by far more than they scatter. "
        "Try find_curve, which also fits peaks, steps and plateaus."
    )


def explain_logarithm(variable: str) -> str:
    """Return the reason why the default has left plain x for this `variable`."""
    return f"Powers of {variable} follow the points far better than plain powers, term for term."


def as_subject(text: str) -> str:
    """Return `text` to open a sentence. The caller's own names keep their case."""
    return text.replace("degree", "Degree", 1) if text.startswith("degree") else text


def _margin(rule: Rule) -> str:
    return "one standard error of it" + (", overall and fold by fold" if rule == "paired" else "")


def _auto_departure(choice: Choice, pick: int, lowest: int) -> str:
    """Name the factor of the risk that most favours the winner over the lowest score."""
    factor, split = choice.risks.deciding_factor(pick, lowest), choice.sample.split
    if factor == "error" and split.extrapolating and pick > lowest:
        return "only through folds that extrapolate; within the range of x, {chosen} is better"
    if factor == "error" and pick > lowest:
        return "the folds are noisy, and {chosen} fits all the points more closely"
    means = choice.scores.mean[0]
    if factor == "complexity" and means[pick] > FAR_BETTER * means[lowest]:
        cause = "the errors are correlated" if split.serial else "the points are few"
        return f"{cause}, so its extra terms could follow the noise by chance; {{chosen}} is safer"
    return FACTORS[factor]
