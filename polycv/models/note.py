"""Things about a result that its reader should know, each with a remedy."""

from typing import Literal, TypeAlias

import attrs

NoteKind: TypeAlias = Literal[
    "highest-degree",
    "dominant-folds",
    "split-replicates",
    "correlated-residuals",
    "outliers",
    "uneven-noise",
    "scale",
    "on-bound",
    "pole",
    "no-better-than-mean",
    "undetermined",
    "not-converged",
    "not-monotone",
    "origin",
    "chi-squared",
]


@attrs.frozen
class Note:
    """Something that the reader of a result should know.

    Attributes
    ----------
    kind : str
        A fixed word for programs to test, such as "outliers".
    message : str
        The finding and its remedy, for people.
    """

    kind: NoteKind
    message: str

    def __str__(self) -> str:
        return f"Note ({self.kind}): {self.message}"
