"""A table file as named columns, a block of rows at a time."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from widemargin.errors import warn
from widemargin.io.files import PathLike
from widemargin.io.table_rows import Dialect, NumberedRows, is_parquet, raw_rows
from widemargin.table.cells import GAP_MARKS, cell_text, find_name, parse_number, position_name

Table = dict[str, np.ndarray]

BLOCK_CELLS = 500_000

_TOP_ROWS = 100
_TOTALS = {"total", "totals", "grand total", "sum"}


def read_table(path: PathLike, dialect: Dialect, names: Sequence[str] = ()) -> Table:
    blocks = list(stream_table(path, dialect, names))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def stream_table(path: PathLike, dialect: Dialect, names: Sequence[str] = ()) -> Iterator[Table]:
    """At least one block of rows, without titles and empty rows. `names` are expected columns."""
    rows = raw_rows(path, dialect, names)
    if is_parquet(path):
        header = list(next(rows)[1])
        records = _records(path, rows, header)
    else:
        header, rows = _split_header(path, rows, dialect.header, names)
        records = _without_totals(path, _records(path, rows, header))
    labels, empty = _distinct_names(header), True
    while block := list(itertools.islice(records, max(1, BLOCK_CELLS // len(header)))):
        empty = False
        yield {
            label: _shared(cells)
            for label, cells in zip(labels, zip(*block, strict=True), strict=True)
        }
    if empty:
        raise ValueError(f"{path} has no rows.")


def _shared(cells: Sequence[Any]) -> np.ndarray:
    """The cells, with one object for all that are equal, which saves most of the memory."""
    first: dict[Any, Any] = {}
    return np.fromiter(map(first.setdefault, cells, cells), object, len(cells))


def _is_filled(row: Sequence[Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in row)


def _split_header(
    path: PathLike, rows: NumberedRows, has_header: bool | None, names: Sequence[str]
) -> tuple[list[str], NumberedRows]:
    rows = (numbered for numbered in rows if _is_filled(numbered[1]))
    top = list(itertools.islice(rows, _TOP_ROWS))
    if not top:
        raise ValueError(f"{path} has no rows.")
    texts = [[cell_text(cell) for cell in row] for _, row in top]
    start = _first_full_row(texts)
    first = texts[start]
    if has_header is None:
        named = any(find_name(name, first) for name in names if not name.isdecimal())
        has_header = named or _is_header(first, texts[start + 1 :])
    if has_header:
        return first, itertools.chain(top[start + 1 :], rows)
    if start:
        warn(f"{path}: what is above line {top[start][0]} is left out.")
    width = max(map(len, texts[start:]))
    return list(names) if len(names) == width else [""] * width, itertools.chain(top[start:], rows)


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


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    """Whether words stand above numbers, or else whether nothing marks the first row as data."""
    body = [row for row in body if row != first]
    like_data = False
    for head, cells in zip(first, itertools.zip_longest(*body, fillvalue=""), strict=False):
        values = [cell for cell in cells if cell.lower() not in GAP_MARKS]
        if head.lower() in GAP_MARKS or not values:
            continue
        numeric = sum(map(_is_number, values)) >= 0.9 * len(values)
        if numeric and not _is_number(head):
            return True
        like_data |= numeric or head in values
    return not like_data


def _is_number(text: str) -> bool:
    return any(math.isfinite(parse_number(text, mark)) for mark in ".,")


def _distinct_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, head in enumerate(header):
        name = head or position_name(place)
        while name in names:
            name = f"{name} ({position_name(place)})"
        names[name] = None
    return list(names)


def _records(path: PathLike, rows: NumberedRows, header: list[str]) -> Iterator[Sequence[Any]]:
    """The rows that hold data, all as wide as the header."""
    width, short_lines, note_lines = len(header), [], []
    for line, row in rows:
        if not _is_filled(row):
            continue
        if len(row) > width:
            if _is_filled(row[width:]):
                raise ValueError(
                    f"{path}, line {line} has {len(row)} cells, but the header has {width}. "
                    "A cell that holds the separator needs quotes; --separator names another."
                )
            row = row[:width]
        elif len(row) == 1 and width > 2:
            note_lines.append(line)
            continue
        elif len(row) < width:
            if isinstance(row, list) and any(header[len(row) :]):  # a sheet omits its empty cells
                short_lines.append(line)
            row = [*row, *[""] * (width - len(row))]
        if row[-1] != header[-1] or list(row) != header:  # joined files repeat their header
            yield row
    for lines, fate in (
        (short_lines, "have fewer cells than the header: the rest are read as missing"),
        (note_lines, "have a single cell: they are left out as notes"),
    ):
        if lines:
            warn(f"{path}: {len(lines):,} lines, from {lines[0]} on, {fate}.")


def _without_totals(path: PathLike, records: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """Leaves out a last row that begins with a word such as Total, unless those above have it."""
    above: deque[Sequence[Any]] = deque(maxlen=_TOP_ROWS)
    if (last := next(records, None)) is None:
        return
    for record in records:
        yield last
        above.append(last)
        last = record
    place, word = next((pair for pair in enumerate(map(cell_text, last)) if pair[1]), (0, ""))
    is_new = above and all(cell_text(row[place]) != word for row in above)
    if is_new and word.casefold().rstrip(": ") in _TOTALS:
        warn(f"{path}: the last row begins with {word!r}, so it is left out as a row of totals.")
    else:
        yield last
