"""Notes on the search for a formula's parameters."""

from collections.abc import Iterator

import numpy as np

from polycv.core.scales import Scale
from polycv.models.formula.estimate import Estimate, Findings
from polycv.models.note import Note

# A fit whose residuals have this share of the norm of those about the mean has gained nothing.
NO_BETTER = 0.999


def search_notes(estimate: Estimate, findings: Findings, x_scale: Scale) -> Iterator[Note]:
    """Yield what went less than well in a search."""
    hindrance = findings.obstacle and (
        f" Close to this fit {findings.obstacle}, which may have stopped the search. Leave out "
        "that point, or change the formula."
    )
    if not findings.converged:
        yield Note("not-converged", f"This is only the best point so far: {findings.reason}.")
    elif 0 < estimate.total_norm * NO_BETTER <= estimate.residual_norm:
        yield Note(
            "no-better-than-mean",
            "The curve fits no better than the mean of y does. Check the formula against a plot "
            "of the data, or give a start or ranges." + hindrance,
        )
    if findings.pole is not None:
        yield Note(
            "pole",
            f"The curve is infinite near x = {x_scale.back(np.array(findings.pole)):.6g}, within "
            "the data. Unless that is meant, give ranges that rule it out.",
        )
    remedy = hindrance or " Remove it from the formula, or hold it with a range of one value."
    for i, name in enumerate(estimate.formula.names):
        value, (low, high) = estimate.point[i], estimate.ranges[i]
        if low < high and value in (low, high):
            yield Note(
                "on-bound",
                f"{name} rests on its bound at {value:.6g}, so its standard error is only a "
                "guide, and a better fit may lie beyond. Widen its range.",
            )
        if findings.undetermined[i]:
            yield Note(
                "undetermined",
                f"The data cannot determine {name}: it has next to no effect here, or others "
                f"can make up for it.{remedy}",
            )
