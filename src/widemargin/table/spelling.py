"""How people spell values, numbers and names."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

# What stands for a gap among numbers. Among categories these are values: NA may be a region.
GAP_MARKS = frozenset(["", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"])

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}})"
        rf"(\{mark}\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans({mark: ".", group: None, " ": None, "'": None, "’": None})
    for mark, group in (".,", ",.")
}
_SIGNS = re.compile(r"\s?[$€£¥₹%]\s?")
_UNIT_WORD = re.compile(r"[-+\d.,]+( [^\d\s]+)")
_LONGEST_NUMBER = 400


def common_unit(texts: Iterable[str]) -> str:
    """A space and a word, such as kg, if it is the only one to follow these numbers."""
    short = (text for text in texts if len(text) < 40)
    units = {found[1] for text in short if (found := _UNIT_WORD.fullmatch(text))}
    return units.pop() if len(units) == 1 else ""


def cell_text(cell: Any) -> str:
    """One spelling for a value, whether it came from text, a spreadsheet or a data frame."""
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):  # pandas's gaps
        return ""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).split())
    return text.lower() if text.lower() in ("true", "false") else text


def unquoted(text: str) -> str:
    """Without the apostrophes that Weka and MATLAB put around a label."""
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


def parse_number(text: str, mark: str) -> float:
    """The finite number that `text` spells with this decimal mark, or NaN."""
    if len(text) > _LONGEST_NUMBER:
        return math.nan
    if not _NUMBER[mark].fullmatch(text):
        text = _SIGNS.sub("", unquoted(text)).replace("−", "-")
        if text.startswith("(") and text.endswith(")"):  # an accountant's minus
            text = "-" + text[1:-1]
        elif text.endswith("-"):
            text = "-" + text[:-1]
        if not _NUMBER[mark].fullmatch(text):
            return math.nan
    number = float(text.translate(_PLAIN[mark]))
    return number if math.isfinite(number) else math.nan


def position_name(place: int) -> str:
    return f"column {place + 1}"


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, or the only one that differs just in case, spaces and dashes."""
    names = list(names)
    if wanted in names:
        return wanted
    bare = bare_name(wanted)
    alike = [name for name in names if bare_name(name) == bare]
    return alike[0] if len(alike) == 1 else None


def bare_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", unquoted(name)).casefold())
