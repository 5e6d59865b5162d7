"""A CSV or TSV file as blocks of Arrow's strings.

Arrow reads each block that is regular. One with ragged rows or loose quotes, which Arrow would
refuse or misread, goes through the `csv` module, which knows the line of each fault.
"""

import csv
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from widemargin.io.files import PathLike, open_input, plain_suffix
from widemargin.io.libsvm_text import MAX_LINE_BYTES
from widemargin.io.table_layout import TOP_ROWS, Dialect, Layout, Row, has_any, is_filled, is_number

BLOCK_CHARACTERS, SAMPLE_CHARACTERS = 2**23, 2**18
NO_SEPARATOR = "\x1f"


class _Style(NamedTuple):
    separator: str
    escape: str | None = '"'  # of a quote inside quotes; None where quotes are ordinary text

    def reader(self, lines: Any, strict: bool = True) -> Any:
        return csv.reader(
            (line.replace("\t", " ") for line in lines) if self.separator == " " else lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.escape else csv.QUOTE_NONE,
            escapechar="\\" if self.escape == "\\" else None,
            skipinitialspace=True,
            strict=strict,
        )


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
        sample = _lines(text.read(SAMPLE_CHARACTERS))
        sample += itertools.islice(iter(text.read, ""), max(0, 10 - len(sample)))
        if plain_suffix(path) == ".arff" or any(
            line[:10].lower() == "@relation " for line in sample
        ):
            raise ValueError(f"{path} is in Weka's ARFF, which is not read: save it as .csv.")
        style = _sniff(path, sample, dialect, names, message)
        top = list(
            itertools.islice((r for r in _rows(style, sample, text) if is_filled(r[1])), TOP_ROWS)
        )
        if message and style.separator == NO_SEPARATOR and top:
            has_header = has_any(top[0][1], [message]) if dialect.header is None else dialect.header
            layout = Layout(path, top, has_header, [])
            yield [message]
        else:
            layout = Layout(path, top, dialect.header, names)
            yield layout.header
        size = BLOCK_CHARACTERS * min(4, len(layout.header) // 500 + 1)  # each column has a cost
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
    return int(
        np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n" if b"\n" in data else "\r"))
    )


def _rows(style: _Style, lines: list[str], text: _Text) -> Iterator[Row]:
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


def _is_well_quoted(block: str, style: _Style) -> bool:
    """Whether every quote is where CSV has it, around a whole cell."""
    if not (style.escape and '"' in block):
        return True
    inside = rf"[^{re.escape(style.separator)}\r\n]"
    cell = rf'(?<!{inside})"[^"]*+(?:""[^"]*+)*+"(?!{inside})'
    return style.escape == '"' and bool(re.fullmatch(rf'(?:[^"]*+{cell})*+[^"]*+', block))


def _by_arrow(data: bytes, style: _Style, header: list[str]) -> list[Any] | None:
    """None unless every row is data of the header's width."""
    if style.separator == " " or not style.separator.isascii():
        return None
    labels, has_quotes = list(map(str, range(len(header)))), bool(style.escape) and b'"' in data
    task_bytes = max(2**20, 8000 * len(header))  # longer rows fail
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
    is_no_data = pa.scalar(True)
    for name, column in zip(header, columns, strict=True):
        is_blank = pc.is_in(pc.utf8_trim_whitespace(column), pa.array([None, "", name]))
        if not pc.any(is_no_data := pc.and_(is_no_data, is_blank)).as_py():
            return columns
    return None


class _Trial(NamedTuple):
    """A style on the sample. Of two, the greater fits better."""

    finds_names: bool
    evenness: float  # the share of the rows that have the usual width
    is_standard: bool
    numeric_share: float
    width: int
    style: _Style
    rows: list[list[str]]


def _sniff(
    path: PathLike, lines: list[str], dialect: Dialect, names: Sequence[str], message: str | None
) -> _Style:
    if dialect.separator:
        return _trial(lines, dialect.separator, names).style
    whole_lines, sample = _trial(lines, NO_SEPARATOR, []), "".join(lines)
    if not whole_lines.rows or has_any(whole_lines.rows[0], names):
        return whole_lines.style  # a single column, which may hold commas
    trials = [_trial(lines, separator, names) for separator in "\t;|," if separator in sample]
    best = max((t for t in trials if t.width > 1), key=lambda t: t[:4], default=whole_lines)
    if message and not best.finds_names:
        is_table = best.evenness > 0.9 and best.width - len(names) in (0, 1)
        if (separator := best.style.separator) != "\t":  # in prose, a space follows a comma
            is_prose = all(line.partition(separator)[2][:1] in ("", " ") for line in lines)
            is_table &= message.startswith("column ") and not is_prose
        return best.style if is_table else whole_lines.style
    if best.style.separator in ("\t", NO_SEPARATOR):
        spaced = _trial([line.rstrip() for line in lines], " ", names)
        is_aligned = spaced.evenness > 0.9 and spaced.numeric_share * spaced.width > 1.5
        if best is whole_lines and (is_aligned or spaced.finds_names):
            return spaced.style
        if is_aligned and spaced.width > best.width and not best.finds_names:
            numbers = (trial.numeric_share * trial.width for trial in (spaced, best))
            if next(numbers) > next(numbers) + 1.5 and not is_number(best.rows[-1][0]):
                raise ValueError(
                    f"{path} has a tab, but also columns that are aligned by spaces, so its "
                    "separator is unclear: give --separator space, or --separator tab."
                )
    return best.style


def _trial(lines: list[str], separator: str, names: Sequence[str]) -> _Trial:
    style = _quoting(lines, separator)
    rows = list(filter(is_filled, style.reader(lines, strict=False)))
    widths = [len(row) for row in rows] or [1]
    width = sorted(widths)[len(widths) // 2]
    last = [cell for row in rows[-5:] for cell in row[:50]] or [""]
    return _Trial(
        width > 1 and any(has_any(row, names) for row in rows[:5] if len(row) >= width - 1),
        widths.count(width) / len(widths),
        not _fault(style, lines) and style.escape == '"',
        sum(map(is_number, last)) / len(last),
        width,
        style,
        rows,
    )


def _quoting(lines: list[str], separator: str) -> _Style:
    """CSV's own, unless that fails, and Spark's backslashes or no quoting at all make sense."""
    standard, spark, literal = (_Style(separator, escape) for escape in ('"', "\\", None))
    if not (fault := _fault(standard, lines)):
        return standard
    if any('\\"' in line for line in lines) and not _fault(spark, lines):
        return spark
    rows = list(filter(is_filled, literal.reader(lines)))
    is_even = max(Counter(map(len, rows)).values()) > 0.95 * len(rows)
    quoted = sum(any(len(c) > 1 and c[0] == c[-1] == '"' for c in row) for row in rows)
    is_cut_off = "end of data" in fault and separator not in ("\t", NO_SEPARATOR)
    return literal if is_even and quoted <= len(rows) / 4 and not is_cut_off else standard


def _fault(style: _Style, lines: list[str]) -> str:
    if not any('"' in line for line in lines):
        return ""
    try:
        deque(style.reader(lines), 0)
    except csv.Error as error:  # the sample may end inside a cell
        is_whole = sum(map(len, lines)) < SAMPLE_CHARACTERS
        return str(error) if is_whole or "end of data" not in str(error) else ""
    return ""
