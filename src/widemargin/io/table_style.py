"""How a text file parts and quotes its cells, as a sample of its lines shows."""

import csv
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from widemargin.io.files import PathLike
from widemargin.io.table_layout import has_any, is_filled, is_number

SAMPLE_CHARACTERS = 2**18
NO_SEPARATOR = "\x1f"


class Style(NamedTuple):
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


class _Trial(NamedTuple):
    """A style on the sample. Of two, the greater fits better."""

    finds_names: bool
    evenness: float  # the share of the rows that have the usual width
    is_standard: bool
    numeric_share: float
    width: int
    style: Style
    rows: list[list[str]]


def sniff(
    path: PathLike,
    lines: list[str],
    separator: str | None,
    names: Sequence[str],
    message: str | None,
) -> Style:
    """`names` and `message` are what the caller expects: see `tables.stream_table`."""
    if separator:
        return _quoting(lines, separator)
    whole_lines, sample = _trial(lines, NO_SEPARATOR, []), "".join(lines)
    if not whole_lines.rows or has_any(whole_lines.rows[0], names):
        return whole_lines.style  # a single column, which may hold commas
    trials = [_trial(lines, separator, names) for separator in "\t;|," if separator in sample]
    best = max((t for t in trials if t.width > 1), key=lambda t: t[:4], default=whole_lines)
    if message and not best.finds_names:
        return best.style if _is_table(best, lines, len(names), message) else whole_lines.style
    if best.finds_names or best.style.separator not in ("\t", NO_SEPARATOR):
        return best.style
    spaced = _trial([line.rstrip() for line in lines], " ", names)
    more_numbers = spaced.numeric_share * spaced.width - best.numeric_share * best.width
    is_aligned = spaced.evenness > 0.9 and more_numbers > 1.5
    if best is whole_lines:
        return spaced.style if is_aligned or spaced.finds_names else best.style
    if is_aligned and not is_number(best.rows[-1][0]):
        raise ValueError(
            f"{path} has a tab, but also columns that are aligned by spaces, so its separator is "
            "unclear: give --separator space, or --separator tab."
        )
    return best.style


def _is_table(trial: _Trial, lines: list[str], n_columns: int, message: str) -> bool:
    """Whether lines that lack the model's names are in columns, and not just a message each."""
    separator = trial.style.separator
    if trial.evenness <= 0.9:
        return False
    is_prose = all(line.partition(separator)[2][:1] in ("", " ") for line in lines)
    if trial.width - n_columns in (0, 1) and separator == "\t":
        return True
    return not is_prose and (len(trial.rows) > 1 or message.startswith("column "))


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


def _quoting(lines: list[str], separator: str) -> Style:
    """CSV's own, unless that fails, and Spark's backslashes or no quoting at all make sense."""
    standard, spark, literal = (Style(separator, escape) for escape in ('"', "\\", None))
    if not (fault := _fault(standard, lines)):
        return standard
    if any('\\"' in line for line in lines) and not _fault(spark, lines):
        return spark
    rows = list(filter(is_filled, literal.reader(lines)))
    is_even = max(Counter(map(len, rows)).values()) > 0.95 * len(rows)
    quoted = sum(any(len(c) > 1 and c[0] == c[-1] == '"' for c in row) for row in rows)
    is_cut_off = "end of data" in fault and separator not in ("\t", NO_SEPARATOR)
    return literal if is_even and quoted <= len(rows) / 4 and not is_cut_off else standard


def _fault(style: Style, lines: list[str]) -> str:
    if not any('"' in line for line in lines):
        return ""
    try:
        deque(style.reader(lines), 0)
    except csv.Error as error:  # the sample may end inside a cell
        is_whole = sum(map(len, lines)) < SAMPLE_CHARACTERS
        return str(error) if is_whole or "end of data" not in str(error) else ""
    return ""
