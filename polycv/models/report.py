"""A report as headings, a table and paragraphs, which prints as text or as HTML."""

import html
import math
import textwrap
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Indexes
from polycv.inputs.axis import UNITS

# What `table()` returns: equally long columns, from which pandas and polars both make a frame.
Columns: TypeAlias = dict[str, NDArray[Any]]

# Text is wrapped to this many characters.
WIDTH = 88
# A printed table stops after this many rows.
MAX_ROWS_SHOWN = 60
# A message names this many rows, and counts the rest.
MAX_NAMED_ROWS = 8


@attrs.frozen
class Report:
    """All its parts are plain text. The first row of `table` heads the columns."""

    title: str
    table: Sequence[Sequence[str]] = ()
    paragraphs: Sequence[str] = ()

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]
        wrapped = [
            textwrap.fill(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            for text in self.paragraphs
        ]
        return "\n\n".join(filter(None, (self.title, "\n".join(lines), "\n".join(wrapped))))

    def html(self) -> str:
        rows = "".join(
            f"<tr>{''.join(_element('td' if i else 'th', cell) for cell in row)}</tr>"
            for i, row in enumerate(self.table)
        )
        table = f"<table>{rows}</table>" if rows else ""
        paragraphs = "".join(_element("p", text) for text in self.paragraphs)
        # The classes stop notebooks from reading dollar signs in a column's name as TeX.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{_element('strong', self.title)}</p>{table}{paragraphs}</div>"
        )


class Reported:
    """Gives a record its printed and notebook forms from one report."""

    __slots__ = ()

    def _report(self) -> Report:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(text)}</{tag}>"


def show_error(error: float) -> str:
    """Write a standard error, or nothing if there is none."""
    return "" if math.isnan(error) else f"{error:.2g}"


def count_dof(dof: float) -> str:
    """Write a number of degrees of freedom."""
    return f"{dof:,.0f} {'degree' if dof == 1 else 'degrees'} of freedom"


def name_rows(rows: Indexes) -> str:
    """Write row numbers for a message."""
    named = ", ".join(map(str, np.sort(rows)[:MAX_NAMED_ROWS]))
    if len(rows) > MAX_NAMED_ROWS:
        return f"rows {named} and {len(rows) - MAX_NAMED_ROWS:,} more"
    return f"row {named}" if len(rows) == 1 else f"rows {named}"


def show_columns(columns: Columns) -> list[Sequence[str]]:
    """Return the headings and the first rows of `columns` as text."""
    cells = [map(show_cell, column[:MAX_ROWS_SHOWN]) for column in columns.values()]
    rows: list[Sequence[str]] = [list(columns), *zip(*cells, strict=True)]
    is_cut = len(next(iter(columns.values()))) > MAX_ROWS_SHOWN
    return [*rows, ["..."] * len(columns)] if is_cut else rows


def show_cell(value: object, digits: int = 6) -> str:
    """Write one value. A time is written in units that suit it, and not in its own fine ticks."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, np.timedelta64) and not np.isnat(value):
        nanoseconds = float(value / np.timedelta64(1, "s")) * UNITS["seconds"]
        unit = next((name for name, size in UNITS.items() if size <= abs(nanoseconds)), "seconds")
        return f"{nanoseconds / UNITS[unit]:.{digits}g} {unit}"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def show_estimate(
    name: str, value: float, error: float | None, least_digits: int = 0
) -> tuple[str, str, str]:
    """Return a table's row, with enough digits of the value to reach into its standard error."""
    certain = math.log10(min(max(1.0, abs(value) / error), 1e13)) if error else 0.0
    return (
        name,
        f"{value:.{max(8, int(certain) + 3, least_digits)}g}",
        "" if error is None else f"{error:.3g}",
    )
