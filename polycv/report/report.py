"""A report as headings, a table and paragraphs, which prints as text or as HTML."""

import html
import math
import textwrap
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
from numpy.typing import NDArray

# What `table()` returns: equally long columns, from which pandas and polars both make a frame.
Columns: TypeAlias = dict[str, NDArray[Any]]

WIDTH = 88


@attrs.frozen
class Report:
    """All its parts are plain text. The first row of `table` heads the columns."""

    title: str
    table: Sequence[Sequence[str]] = ()
    paragraphs: Sequence[str] = ()

    def text(self) -> str:
        """Return the report for a terminal."""
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]
        wrapped = [
            textwrap.fill(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            for text in self.paragraphs
        ]
        return "\n\n".join(filter(None, (self.title, "\n".join(lines), "\n".join(wrapped))))

    def html(self) -> str:
        """Return the report for a notebook."""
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
