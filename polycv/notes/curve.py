"""Notes on the search for a formula's parameters."""

from collections.abc import Iterator, Sequence

from polycv.nonlinear.fit import Estimate
from polycv.notes.note import Note


def search_notes(found: Estimate, names: Sequence[str]) -> Iterator[Note]:
    """Yield what went less than well in a search."""
    if not found.converged:
        yield Note("not-converged", f"This is only the best point so far: {found.reason}.")
    remedy = (
        f"Close to this fit {found.obstacle}, which may have stopped the search. Leave out "
        "that point, or change the formula."
        if found.obstacle
        else "Remove it from the formula or, if the fit is poor, start elsewhere or sweep the "
        "ranges with more precision."
    )
    for i, (name, value) in enumerate(zip(names, found.point, strict=True)):
        if found.on_edge[i]:
            yield Note(
                "on-bound",
                f"{name} rests on its bound at {value:.6g}, so its standard error is only a "
                "guide, and a better fit may lie beyond. Widen its range.",
            )
        if found.undetermined[i]:
            yield Note(
                "undetermined",
                f"The data cannot determine {name}: it has next to no effect here, or others "
                f"can make up for it. {remedy}",
            )
