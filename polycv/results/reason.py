"""Why a candidate won, in plain words."""

import math
from collections.abc import Sequence

import numpy as np

from polycv.core.crossval.choice import Choice, Rule

# Swings are given as the reason if they multiply the risk by this much more.
MUCH_LOOSER = 1.5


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
    return reason.replace("degree", "Degree", 1) if reason.startswith("degree") else reason


def _margin(rule: Rule) -> str:
    return "one standard error of it" + (", overall and fold by fold" if rule == "paired" else "")


def _auto_departure(choice: Choice, pick: int, lowest: int) -> str:
    risks, split = choice.risks, choice.sample.split
    if choice.in_sample.is_constant[lowest] and risks.total[0, lowest] == math.inf:
        return "y has a clear trend, and {chosen} follows it best"
    if risks.swing[0, lowest] > MUCH_LOOSER * risks.swing[0, pick]:
        return "it swings beyond the data between its points, and {chosen} is steadier"
    if pick > lowest and split.extrapolating:
        return "only through folds that extrapolate; within the range of x, {chosen} is better"
    if pick > lowest:
        return "the folds are noisy, and {chosen} fits all the points far more closely"
    return "it gains too little over {chosen} to earn its extra terms"
