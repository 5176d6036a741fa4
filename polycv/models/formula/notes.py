"""Notes on the search for a formula's parameters."""

from collections.abc import Iterator

import numpy as np

from polycv.core.scales import Scale
from polycv.models.formula.estimate import Estimate, Findings
from polycv.models.formula.search.doubts import is_flat
from polycv.models.note import Note


def search_notes(estimate: Estimate, findings: Findings, x_scale: Scale) -> Iterator[Note]:
    """Yield what went less than well in a search."""
    hindrance = findings.obstacle and (
        f" Close to this fit {findings.obstacle}, which may have stopped the search. Leave out "
        "that point, or change the formula."
    )
    if not findings.converged:
        yield Note("not-converged", f"This is only the best point so far: {findings.reason}.")
    elif is_flat(estimate.residual_norm, estimate.total_norm, estimate.dof, estimate.width):
        yield Note(
            "no-better-than-mean",
            "The curve fits no better than the mean of y does, beyond what noise would give. Check "
            "the formula against a plot of the data, or give a start or ranges." + hindrance,
        )
    if findings.pole is not None:
        yield Note(
            "pole",
            f"The curve is infinite near x = {x_scale.back(np.array(findings.pole)):.6g}, within "
            "the data. Unless that is meant, give ranges that rule it out.",
        )
    if findings.origin is not None:
        yield Note(
            "origin",
            "x is so far from zero that rounding hides the parameters, and this may not be the "
            f"best fit. Subtract an origin such as {findings.origin:.12g} from x.",
        )
    remedy = hindrance or " Extend the data, or hold it with a range of one value."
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
                f"The data cannot determine {name}: it runs away, has next to no effect here, or "
                f"others can make up for it.{remedy}",
            )
