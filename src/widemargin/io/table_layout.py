"""Where the data lies among the rows of a sheet or a text file: below titles, above notes."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from widemargin.errors import warn
from widemargin.io.files import PathLike, plain_suffix
from widemargin.table.spelling import GAP_MARKS, bare_name, cell_text, parse_number

Row = tuple[int, Sequence[Any]]  # the number of its first line, and its cells

TOP_ROWS = 100

_ORANGE_TYPES = {"c", "d", "s", "t", "continuous", "discrete", "string", "time"}
_ORANGE_ROLES = {"", "class", "meta", "ignore", "weight", "c", "m", "i", "w"}


@dataclass
class Dialect:
    """What the user says about a table file. None leaves it to be found."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None


def is_filled(cells: Sequence[Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def is_number(text: str) -> bool:
    return any(math.isfinite(parse_number(text, mark)) for mark in ".,")


def has_any(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether one of the cells is one of the names. Digits alone are a column's number."""
    names = [name for name in names if not name.isdecimal()]
    if not names or not set(names).isdisjoint(cells):
        return bool(names)
    return not set(map(bare_name, names)).isdisjoint(map(bare_name, cells))


class Layout:
    """From the `top` rows that are filled: the `header`, and the line `start` of the first data."""

    def __init__(
        self, path: PathLike, top: list[Row], has_header: bool | None, names: Sequence[str]
    ) -> None:
        self._path = path
        self._odd_lines: dict[str, list[int]] = {}
        self._gap_lines: list[int] = []
        rows = [[c.strip() if type(c) is str else cell_text(c) for c in row] for _, row in top]
        if not rows:
            raise ValueError(f"{path} has no rows.")
        place = _first_full_row(rows)
        may_have_header_above = has_header is not False and place > 0
        if may_have_header_above and _heads_row_names(rows[place - 1 :], names):
            place -= 1
            rows[place].insert(0, "")
        elif may_have_header_above and _is_short_header(rows[place - 1 :], names):
            place -= 1  # `records` will name the first line that is too long
        elif has_header is None:
            first, *body = rows[place:]
            has_all = len(names) > 1 and set(names) <= set(first)  # even if they are numbers
            has_header = has_all or has_any(first, names) or _is_header(first, body)
        if has_header is False:
            if place:
                warn(f"{path}: what is above line {top[place][0]} is left out.")
            width = max(map(len, rows[place:]))
            self.header = list(names) if len(names) == width else [""] * width
        else:
            self.header = list(map(cell_text, rows[place]))
            place += 1 + _orange_lines(path, rows[place + 1 : place + 3])
        if place >= len(top):
            raise ValueError(f"{path} has no rows.")
        self.start = top[place][0]

    def records(self, rows: Iterable[Row]) -> Iterator[Sequence[Any]]:
        """The rows that hold data, all as wide as the header."""
        header, width = self.header, len(self.header)
        for line, row in rows:
            if not is_filled(row):
                if width > 1 and len(row) == width:
                    self._gap_lines.append(line)
                continue
            for gap_line in self._gap_lines:  # those at the end put no prediction out of line
                self._note(gap_line, "have only empty cells: they are left out")
            self._gap_lines.clear()
            if is_filled(row[width:]):
                raise ValueError(
                    f"{self._path}, line {line} has {len(row)} cells, but the header has {width}. "
                    "A cell that holds the separator needs quotes; --separator names another."
                )
            if len(row) == 1 and width > 2:
                self._note(line, "have a single cell: they are left out as notes")
                continue
            if isinstance(row, list) and any(header[len(row) :]):  # a sheet omits its empty cells
                self._note(line, "have fewer cells than the header: the rest are read as missing")
            row = row if len(row) == width else [*row[:width], *[""] * (width - len(row))]
            if row[-1] != header[-1] or list(row) != header:  # joined files repeat their header
                yield row

    def _note(self, line: int, fate: str) -> None:
        self._odd_lines.setdefault(fate, []).append(line)

    def warn_of_odd_lines(self) -> None:
        for fate, lines in self._odd_lines.items():
            warn(f"{self._path}: {len(lines):,} lines, from {lines[0]} on, {fate}.")


def _first_full_row(rows: list[list[str]]) -> int:
    """The first row that is about as wide as the body of the table. Those above it are a title."""
    body = rows[len(rows) // 2 :]
    filled = [sum(map(bool, cells)) for cells in itertools.zip_longest(*body)]
    used = [place for place, count in enumerate(filled) if count >= len(body) / 2] or [0]
    for number, row in enumerate(rows):
        # The header of an index column is often empty.
        if len(row) > used[-1] and 1 + sum(map(bool, row[1:])) > len(used) / 2:
            return number
    return 0


def _heads_row_names(rows: list[list[str]], names: Sequence[str]) -> bool:
    """Whether the first row is R's header, which has no cell above the rows' names."""
    first, *body = rows
    if not all(first) or {len(row) for row in body} != {len(first) + 1} or has_any(body[0], names):
        return False
    row_names = {row[0] for row in body}
    numbers = list(filter(is_number, row_names))
    if len(row_names) < len(body) or not any(row[-1] for row in body):
        return False
    if len(numbers) == len(body) and not any(map(str.isdecimal, numbers)):
        return False
    if numbers and len(body) == 1 and re.match(r"\d{3}\b", body[0][1]):  # 1,250 without its quotes
        return False
    return has_any(first, names) or (len(first) > 1 and not _is_header(body[0], body[1:]))


def _is_short_header(rows: list[list[str]], names: Sequence[str]) -> bool:
    return len(rows[0]) > 1 and has_any(rows[0], names) and not has_any(rows[1], names)


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    """Whether words stand above numbers, or else whether nothing marks the first row as data."""
    numbers = first if first[0] else first[1:]
    if len(numbers) > 2 and numbers == list(map(str, range(len(numbers)))):  # pandas's default
        return len(numbers) > 4 or not all(cell.isdecimal() for row in body for cell in row)
    columns = list(
        zip(
            first,
            itertools.zip_longest(*(row for row in body if row != first), fillvalue=""),
            strict=False,
        )
    )
    like_data = False
    for head, cells in columns[:100] + columns[100:][-100:]:
        values = [cell for cell in cells if cell.lower() not in GAP_MARKS]
        if head.lower() in GAP_MARKS or not values:
            continue
        numeric = sum(map(is_number, values)) >= 0.9 * len(values)
        if numeric and not is_number(head):
            return True
        like_data |= numeric or head in values
    return not like_data


def _orange_lines(path: PathLike, rows: list[list[str]]) -> int:
    """How many of the two rows under the header give Orange's types and roles of the columns."""
    types, roles = [*rows, [], []][:2]
    if "class" in types and "" in types and _ORANGE_ROLES.issuperset(types):
        return 1  # the line of types is blank
    if _ORANGE_TYPES.isdisjoint(types) or any(
        c not in _ORANGE_TYPES and c.isalnum() for c in types
    ):
        return 0
    is_tab = plain_suffix(path) == ".tab"
    has_roles = roles and all(cell in _ORANGE_ROLES or "=" in cell for cell in roles)
    return 2 if has_roles and (is_tab or "class" in roles) else int(is_tab)
