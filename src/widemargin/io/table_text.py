"""A CSV or TSV file as blocks of Arrow's strings.

Arrow reads each block that is regular. One with ragged rows or loose quotes, which Arrow would
refuse or misread, goes through the `csv` module, which knows the line of each fault.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from widemargin.io import table_style
from widemargin.io.files import PathLike, open_input
from widemargin.io.libsvm_text import MAX_LINE_BYTES
from widemargin.io.table_layout import TOP_ROWS, Dialect, Layout, Row, has_any, is_filled
from widemargin.io.table_style import NO_SEPARATOR, Style, sniff

BLOCK_CHARACTERS = 2**22  # small enough to stay in the cache


class _Text:
    """Gives whole lines. Its reader keeps `line` at the number of the first that is unread."""

    def __init__(self, file: IO[bytes], path: PathLike, encoding: str | None) -> None:
        self.path, self._encoding, self.line = path, encoding or "UTF-8", 1
        try:
            self._text = io.TextIOWrapper(file, self._encoding, newline="")
        except LookupError:
            raise ValueError(f"--encoding {encoding} is not a known text encoding.") from None

    def read(self, size: int = 0) -> str:
        advice = "Give its encoding, such as --encoding cp1252 or --encoding utf-16."
        try:
            text, end = self._text.read(size), self._text.readline(MAX_LINE_BYTES + 1)
        except UnicodeError:
            raise ValueError(f"{self.path} is not {self._encoding} text. {advice}") from None
        if "\0" in text or "\0" in end:
            raise ValueError(f"{self.path} is not plain text. {advice}")
        if len(text) + len(end) > MAX_LINE_BYTES:
            self._check_last_line(text, end)
        return (text + end).replace("\ufeff", "")

    def _check_last_line(self, text: str, end: str) -> None:
        lines = _lines(text + end)
        if len(lines[-1]) > MAX_LINE_BYTES:
            where = f"{self.path}, line {self.line + len(lines) - 1}"
            raise ValueError(f"{where} is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB.")


def text_blocks(
    path: PathLike, dialect: Dialect, names: Sequence[str], message: str | None
) -> Iterator[Sequence[Any]]:
    """The header, and then each block's columns. `message` is a column that may fill the lines."""
    csv.field_size_limit(MAX_LINE_BYTES)
    with open_input(path) as file:
        text = _Text(file, path, dialect.encoding)
        sample = _lines(text.read(table_style.SAMPLE_CHARACTERS))
        sample += itertools.islice(iter(text.read, ""), max(0, 10 - len(sample)))
        if any(line[:9].lower() == "@relation" for line in sample):
            raise ValueError(f"{path} is in Weka's ARFF, which is not read: save it as .csv.")
        style = sniff(path, sample, dialect.separator, names, message)
        filled = (row for row in _rows(style, sample, text) if is_filled(row[1]))
        top = list(itertools.islice(filled, TOP_ROWS))
        if message and style.separator == NO_SEPARATOR and top:
            has_header = has_any(top[0][1], [message]) if dialect.header is None else dialect.header
            layout = Layout(path, top, has_header, [])
            yield [message]
        else:
            layout = Layout(path, top, dialect.header, names)
            yield layout.header
        size = BLOCK_CHARACTERS * min(8, len(layout.header) // 250 + 1)  # each column has a cost
        block, text.line = "".join(sample[layout.start - 1 :]), layout.start
        while block := block + text.read(size):
            data = block.encode(errors="replace")
            if columns := _is_well_quoted(block, style) and _by_arrow(data, style, layout.header):
                text.line += _count_lines(data)
            else:
                records = layout.records(_rows(style, _lines(block), text))
                columns = [
                    pa.chunked_array([cells], pa.string()) for cells in zip(*records, strict=True)
                ]
            yield columns
            block = ""
        layout.warn_of_odd_lines()


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _count_lines(data: bytes) -> int:
    end = b"\n" if b"\n" in data else b"\r"
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(end)))  # beats bytes.count


def _rows(style: Style, lines: list[str], text: _Text) -> Iterator[Row]:
    """Those that begin in these lines. If the last goes on in the text, `lines` grows."""

    def more_lines() -> Iterator[str]:
        while line := text.read():
            lines.append(line)
            yield line

    first_line, count = text.line, len(lines)
    reader = style.reader(itertools.chain(lines[:], more_lines()))
    while (done := reader.line_num) < count:
        try:
            yield first_line + done, next(reader)
        except csv.Error as error:
            has_backslash = '\\"' in lines[reader.line_num - 1]
            raise ValueError(
                f"{text.path}, line {first_line + done}: a quote is out of place ({error})."
                + ' It has a backslash before a quote: write "" for \\" instead.' * has_backslash
            ) from None
    text.line += len(lines)


def _is_well_quoted(block: str, style: Style) -> bool:
    """Whether every quote is where CSV has it, around a whole cell."""
    if not (style.escape and '"' in block):
        return True
    inside = rf"[^{re.escape(style.separator)}\r\n]"
    cell = rf'(?<!{inside})"[^"]*+(?:""[^"]*+)*+"(?!{inside})'
    return style.escape == '"' and bool(re.fullmatch(rf'(?:[^"]*+{cell})*+[^"]*+', block))


def _by_arrow(data: bytes, style: Style, header: list[str]) -> list[Any] | None:
    """None unless every row is data of the header's width."""
    if style.separator == " " or not style.separator.isascii():
        return None
    labels, has_quotes = list(map(str, range(len(header)))), bool(style.escape) and b'"' in data
    task_bytes = max(2**19, 8000 * len(header))  # longer rows fail
    try:
        columns = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=labels, block_size=min(task_bytes, len(data) + 1)),
            arrow_csv.ParseOptions(
                delimiter=style.separator,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(labels, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    return None if _has_blank_row(columns, header) else columns


def _has_blank_row(columns: list[Any], header: list[str]) -> bool:
    """Or one that repeats the header."""
    rows = None
    for name, column in zip(header, columns, strict=True):
        cells = pc.utf8_trim_whitespace(column if rows is None else column.take(rows))
        is_blank = pc.or_kleene(pc.equal(cells, ""), pc.equal(cells, name)).fill_null(True)
        rows = pc.indices_nonzero(is_blank) if rows is None else rows.filter(is_blank)
        if not len(rows):
            return False
    return True
