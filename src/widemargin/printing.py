"""Results as tables: aligned text for `print`, and HTML for a notebook."""

import math
from collections.abc import Sequence
from html import escape
from numbers import Integral, Real
from typing import Any, NamedTuple

MOST_ROWS = 20  # a longer table shows only its two ends
END_ROWS = 5
GAP = "..."


class Column(NamedTuple):
    """Its numbers share one format, which gives the largest of them `digits` significant digits.

    With a `scale`, they count as at least that large, so that rounding noise prints as 0.
    """

    heading: str
    values: Any  # a sequence or an array, of which only the rows that are shown are read
    scale: float = 0.0
    digits: int = 4


class Table(NamedTuple):
    title: str
    columns: Sequence[Column]

    def text(self) -> str:
        lines, is_text, omission = self._cells()
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        forms = [
            f"{'<' if left else '>'}{size}" for left, size in zip(is_text, widths, strict=True)
        ]
        aligned = ["  ".join(map(format, line, forms)).rstrip() for line in lines]
        if omission:
            aligned.insert(1 + END_ROWS, omission)
        return "\n".join([self.title, *aligned])

    def html(self) -> str:
        (headings, *lines), is_text, omission = self._cells()

        def row(tag: str, cells: Sequence[str]) -> str:
            return "".join(
                f'<{tag} style="text-align: {"left" if left else "right"}">{escape(cell)}</{tag}>'
                for cell, left in zip(cells, is_text, strict=True)
            )

        rows = [row("td", line) for line in lines]
        if omission:
            span = f'colspan="{len(headings)}" style="text-align: center"'
            rows.insert(END_ROWS, f"<td {span}>{omission}</td>")
        body = "".join(f"<tr>{cells}</tr>\n" for cells in rows)
        return (
            f"<table>\n<caption>{escape(self.title)}</caption>\n"
            f"<thead><tr>{row('th', headings)}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>"
        )

    def _cells(self) -> tuple[list[tuple[str, ...]], list[bool], str]:
        """The headings and the rows to show; which columns are text; and what is left out."""
        n_rows = len(self.columns[0].values)
        shown: Sequence[int] = range(n_rows)
        omission = ""
        if n_rows > MOST_ROWS:
            shown = [*shown[:END_ROWS], *shown[-END_ROWS:]]
            omission = f"{GAP} {n_rows - len(shown):,} rows left out {GAP}"
        cells, is_text = [], []
        for column in self.columns:
            values = [column.values[row] for row in shown]
            cells.append([column.heading, *_written(values, column)])
            is_text.append(not any(value is None or _is_number(value) for value in values))
        return list(zip(*cells, strict=True)), is_text, omission


class Tabular:
    """A result that prints as its `_table`."""

    def _table(self) -> Table:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._table().text()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._table().html()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _written(values: list[Any], column: Column) -> list[str]:
    sizes = [abs(value) for value in values if _is_number(value) and math.isfinite(value)]
    largest = max([column.scale, *sizes]) or 1.0
    if not 1e-3 <= largest < 1e7:
        form = f"z.{column.digits - 1}e"
    else:  # the exponent after rounding, so that 0.99999 has as many decimals as 1
        exponent = int(f"{largest:.{column.digits - 1}e}".partition("e")[2])
        form = f"z.{max(2, column.digits - 1 - exponent)}f"

    def write(value: Any) -> str:
        if value is None:
            return "unknown"
        is_fraction = _is_number(value) and not isinstance(value, Integral)
        return format(value, form) if is_fraction else str(value)

    return list(map(write, values))
