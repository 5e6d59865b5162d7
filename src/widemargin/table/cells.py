"""The cells of a column, as text and as numbers."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

# What stands for a gap among numbers. Among categories these are values: NA may be a region.
GAP_MARKS = frozenset(["", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"])

_NUMERIC_SHARE = 0.9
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


class Cells:
    """A column as its distinct values, and each row's place among them."""

    def __init__(self, values: Any) -> None:
        array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
        if array.ndim != 1:
            raise ValueError("Each column must have one name of its own, and one value a row.")
        self._typed: np.ndarray | None = None
        if array.dtype.kind in "iuf":
            self._typed, self.codes = np.unique(array, return_inverse=True)
            return
        cells = (array.astype("M8[us]") if array.dtype.kind == "M" else array).tolist()
        text_of = {cell: cell_text(cell) for cell in dict.fromkeys(cells)}
        self.texts = sorted(set(text_of.values()))
        places = {text: place for place, text in enumerate(self.texts)}
        place_of = {cell: places[text] for cell, text in text_of.items()}
        self.codes = np.fromiter(map(place_of.__getitem__, cells), np.int32, len(cells))

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def texts(self) -> list[str]:
        assert self._typed is not None
        return [cell_text(value) for value in self._typed.tolist()]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Which distinct values would mean a missing number."""
        if self._typed is not None:
            return np.isnan(self._typed)
        return np.array([text.lower() in GAP_MARKS for text in self.texts], bool)

    @cached_property
    def _readings(self) -> dict[str, np.ndarray]:
        """The distinct values as numbers, or NaN, under each decimal mark."""
        if self._typed is not None:
            return dict.fromkeys(".,", np.where(np.isfinite(self._typed), self._typed, np.nan))
        texts = _without_unit(self.texts)
        return {mark: np.array([parse_number(text, mark) for text in texts]) for mark in ".,"}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether all but the gaps are numbers, or nearly all and too varied to be categories."""
        readable = np.isfinite(self._readings["."]) | np.isfinite(self._readings[","])
        if (readable | self.gaps).all():
            return bool(readable.any())
        share = self.counts[readable].sum() / self.counts[~self.gaps].sum()
        return bool(share >= _NUMERIC_SHARE and readable.sum() > 10)

    @cached_property
    def own_mark(self) -> str | None:
        """The decimal mark under which more of the cells are numbers, if there is one."""
        point, comma = (self.counts[np.isfinite(self._readings[mark])].sum() for mark in ".,")
        return None if point == comma else "." if point > comma else ","

    def numbers(self, name: str, table_mark: str | None) -> np.ndarray:
        """The distinct values as numbers, or NaN. The table's mark settles a column of 1,234s."""
        point, comma = self._readings["."], self._readings[","]
        mark = self.own_mark or table_mark
        if mark is None:
            self._refuse_if_ambiguous(name)
        first, second = (comma, point) if mark == "," else (point, comma)
        return np.where(np.isnan(first), second, first)

    def _refuse_if_ambiguous(self, name: str) -> None:
        point, comma = self._readings["."], self._readings[","]
        twofold = np.abs(point - comma) > 0
        if not twofold.any():
            return
        example = self.texts[twofold.argmax()]
        # 1.234 is a fraction, unless it stands among whole hundreds, as thousands would.
        if "," in example or ((point == comma) & (np.abs(point) >= 100)).any():
            raise ValueError(
                f"In column {name!r}, {example!r} may be {point[twofold][0]:g} or "
                f"{comma[twofold][0]:g}. Give the decimal mark: --decimal . or --decimal , "
                "(in Python, decimal=)."
            )


def _without_unit(texts: list[str]) -> list[str]:
    """The texts without a word, such as kg, that is the only one to follow their numbers."""
    short = (text for text in texts if len(text) < 40)
    units = {found[1] for text in short if (found := _UNIT_WORD.fullmatch(text))}
    if len(units) != 1:
        return texts
    unit = units.pop()
    return [text.removesuffix(unit) for text in texts]


def cell_text(cell: Any) -> str:
    """One spelling for a value, whether it came from text, a spreadsheet or a data frame."""
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):  # pandas's gaps
        return ""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).split())
    return text.lower() if text.lower() in ("true", "false") else text


def parse_number(text: str, mark: str) -> float:
    """The finite number that `text` spells with this decimal mark, or NaN."""
    if len(text) > _LONGEST_NUMBER:
        return math.nan
    if not _NUMBER[mark].fullmatch(text):
        text = _SIGNS.sub("", text).replace("−", "-")
        if text.startswith("(") and text.endswith(")"):  # an accountant's minus
            text = "-" + text[1:-1]
        elif text.endswith("-"):
            text = "-" + text[:-1]
        if not _NUMBER[mark].fullmatch(text):
            return math.nan
    number = float(text.translate(_PLAIN[mark]))
    return number if math.isfinite(number) else math.nan


def decimal_mark(columns: Iterable[Cells]) -> str | None:
    """The mark that a table's numeric columns show, if they show just one."""
    marks = {cells.own_mark for cells in columns if cells.is_numeric} - {None}
    return marks.pop() if len(marks) == 1 else None


def named_columns(X: Any) -> dict[str, Any]:
    """The columns of a data frame, of a mapping from names to columns, or of a 2-D array."""
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        columns = {str(name): X[name] for name in getattr(X, "columns", X)}
    else:
        array = X if isinstance(X, np.ndarray) or sp.issparse(X) else np.array(X, object)
        if sp.issparse(X) or array.ndim != 2:
            raise TypeError(
                "X must be a data frame, a mapping from names to columns, or a dense 2-D array."
            )
        columns = {position_name(place): column for place, column in enumerate(array.T)}
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise ValueError(f"The table's columns differ in length: {sorted(lengths)}.")
    if not any(lengths):
        raise ValueError("The table has no rows, or no columns to learn from.")
    return columns


def position_name(place: int) -> str:
    return f"column {place + 1}"


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, or the only one that differs just in case, spaces and dashes."""
    names = list(names)
    if wanted in names:
        return wanted
    alike = [name for name in names if _bare(name) == _bare(wanted)]
    return alike[0] if len(alike) == 1 else None


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Some items for a message, quoted so that they cannot act on a terminal."""
    items = list(items)
    shown = ", ".join(f"{item!r:.60}" for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")
