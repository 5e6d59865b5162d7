"""The cells of a column, as numbers and as text. A number that came typed is never parsed."""

from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.table.slabs import map_slabs
from widemargin.table.spelling import GAP_MARKS, cell_text, common_unit
from widemargin.table.written_numbers import Plain, both_readings, matches, plain_columns

_STRING = pa.string()
_NUMERIC_SHARE = 0.9


class Percentage(float):
    """A spreadsheet's number in a percent format: it holds 0.8, and shows 80%."""


class Cells:
    """One column: an Arrow array, or a NumPy array of numbers or of any objects."""

    def __init__(self, values: Any) -> None:
        self._typed: np.ndarray | None = None  # NaN where a cell is no typed number
        self._text: Any = None  # null where a cell is no text
        self._is_percentage: Any = False
        if isinstance(values, np.ndarray):
            self._take_array(values)
        elif isinstance(values, pa.ChunkedArray) and values.type == _STRING:
            self._text = values
        else:
            self._take_arrow(values)
        self._length = len(values)

    def _take_arrow(self, values: Any) -> None:
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            self._typed = values.cast(kind).to_numpy(zero_copy_only=False)
        elif pa.types.is_timestamp(kind):
            self._take_array(values.cast(kind).to_numpy(zero_copy_only=False))
        elif kind in (_STRING, pa.large_string(), pa.bool_()):
            self._text = pa.chunked_array(getattr(values, "chunks", [values]), values.type).cast(
                _STRING
            )
        else:
            self._take_array(np.fromiter(values.to_pylist(), object, len(values)))

    def _take_array(self, values: np.ndarray) -> None:
        if values.dtype.kind in "iuf":
            self._typed = values
            return
        cells = (values.astype("M8[us]") if values.dtype.kind == "M" else values).tolist()
        kinds = set(map(type, cells))
        typed = {kind for kind in kinds if issubclass(kind, Real | Decimal) and kind is not bool}
        if not kinds <= {str, type(None)}:
            # A float would lose the last digits of a long ID.
            is_typed = [type(c) in typed and not (type(c) is int and abs(c) > 2**53) for c in cells]
            pairs = list(zip(cells, is_typed, strict=True))
            self._typed = np.array([cell if is_so else np.nan for cell, is_so in pairs], float)
            if Percentage in kinds:
                self._is_percentage = np.array([type(cell) is Percentage for cell in cells])
            cells = [None if is_so else cell_text(cell) for cell, is_so in pairs]
        self._text = pa.chunked_array([cells], _STRING)

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _dictionary(self) -> tuple[Any, np.ndarray]:
        """The distinct texts, and each row's place among them. A row without one has ""."""
        text = pa.repeat("", len(self)) if self._text is None else self._text.fill_null("")
        distinct = pc.unique(text)
        return distinct, pc.index_in(text, distinct).to_numpy()

    @cached_property
    def _levels(self) -> tuple[list[str], np.ndarray]:
        distinct, places = self._dictionary
        values = distinct.to_pylist()
        if self._typed is not None:
            numbers, codes = np.unique(self._typed, return_inverse=True)
            places = np.where(np.isnan(self._typed), places, len(values) + codes)
            values += numbers.tolist()
        used, places = np.unique(places, return_inverse=True)
        spelt = np.array([cell_text(values[place]) for place in used.tolist()], object)
        texts, codes = np.unique(spelt, return_inverse=True)
        return texts.tolist(), codes[places]

    @property
    def texts(self) -> list[str]:
        """The distinct values, each in one spelling."""
        return self._levels[0]

    @property
    def codes(self) -> np.ndarray:
        """Each row's place among `texts`."""
        return self._levels[1]

    @property
    def compatibility_forms(self) -> list[str]:
        """The distinct texts, as written, that hold characters such as ² which `texts` respell."""
        written = self._dictionary[0].to_pylist()
        return [text for text in written if normalize("NFKC", text) != normalize("NFC", text)]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Which of `texts` would mean a missing number."""
        return np.array([text.lower() in GAP_MARKS for text in self.texts], bool)

    def texts_of(self, is_chosen: np.ndarray) -> Counter[str]:
        """How often each text stands in these rows, which hold no finite number."""
        rows = np.flatnonzero(is_chosen)
        cells: Any = [None] * len(rows)
        if self._text is not None and not (self._plain and self._text.null_count == len(rows)):
            cells = self._text.take(rows).to_pylist()
        if self._typed is not None:
            cells = np.where(np.isinf(self._typed[rows]), self._typed[rows], cells).tolist()
        counts: Counter[str] = Counter()
        for cell, count in Counter(cells).items():
            counts[cell_text(cell)] += count
        return counts

    @cached_property
    def _plain(self) -> Plain | None:
        if self._text is None or self._text.null_count == len(self):
            values = np.full(len(self), np.nan) if self._typed is None else self._typed
            return None if np.isinf(values).any() else Plain(values.astype(float, copy=False))
        return plain_columns([self._text])[0] if self._typed is None else None

    @classmethod
    def of_table(cls, columns: Mapping[str, Any]) -> dict[str, Self]:
        """The same as a `Cells` of each column, and far sooner typed."""
        table = {name: cls(values) for name, values in columns.items()}
        written = [cells for cells in table.values() if cells._typed is None]
        typed = map_slabs(plain_columns, [cells._text for cells in written])
        for cells, plain in zip(written, typed, strict=True):
            cells._plain = plain
        return table

    @property
    def is_plain(self) -> bool:
        """Whether the numbers are the same whatever the rest of the table shows."""
        return self._plain is not None and not self._plain.is_twofold

    @cached_property
    def _readings(self) -> np.ndarray:
        """Each row's number, or NaN: under a decimal point, and under a decimal comma."""
        distinct, places = self._dictionary
        readings = both_readings(distinct)[:, places]
        if self._typed is None:
            return readings
        return np.where(np.isfinite(self._typed), self._typed, readings)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether all but the gaps are numbers, or nearly all and too varied to be categories."""
        if self._plain:
            return not (np.isnan(self._plain.values[0]) and np.isnan(self._plain.values).all())
        values = np.fmax(*self._readings)
        is_read = ~np.isnan(values)
        if not is_read.any():
            return False
        words = sum(n for t, n in self.texts_of(~is_read).items() if t.lower() not in GAP_MARKS)
        share = is_read.sum() / (is_read.sum() + words)
        return bool(not words or (share >= _NUMERIC_SHARE and len(np.unique(values[is_read])) > 10))

    @cached_property
    def own_mark(self) -> str | None:
        """The decimal mark under which more of the cells are numbers, if there is one."""
        return self._plain.mark if self._plain else self._commoner_mark()

    def _commoner_mark(self) -> str | None:
        point, comma = np.isfinite(self._readings).sum(axis=1)
        return None if point == comma else "." if point > comma else ","

    @cached_property
    def percents(self) -> np.ndarray | None:
        """What 1% is in each row: 1 in the text 80%, 0.01 in a percent format, else NaN."""
        if self._plain and self._is_percentage is False:
            return None
        distinct, places = self._dictionary
        has_sign = matches(distinct, "%")[places]
        percents = np.select([has_sign, self._is_percentage], [1.0, 0.01], np.nan)
        return None if np.isnan(percents).all() else percents

    @cached_property
    def unit(self) -> str:
        """The word that follows the numbers, if there is just one."""
        if self._plain:
            return ""
        distinct = self._dictionary[0]
        worded = distinct.filter(matches(distinct, r"\D$")).to_pylist()
        return common_unit(map(cell_text, worded)).strip()

    def numbers(self, name: str, mark: str | None, one_percent: float | None = None) -> np.ndarray:
        """Each row's number, or NaN. The table's decimal `mark` settles a column of 1,234s.

        Percentages come in units of `one_percent`: by default, the column's own.
        """
        if self._plain and not (self._plain.is_twofold and _doubts(self._plain.values, mark)):
            values = self._plain.values
        else:
            point, comma = self._readings[0], self._readings[1]
            if (mark := self._commoner_mark() or mark) is None:
                self._refuse_if_ambiguous(name)
            first, second = (comma, point) if mark == "," else (point, comma)
            values = np.where(np.isnan(first), second, first)
        if self.percents is None:
            return values
        factors = (one_percent or np.nanmin(self.percents)) / self.percents
        return values * np.nan_to_num(factors, nan=1.0)

    def _refuse_if_ambiguous(self, name: str) -> None:
        point, comma = self._readings
        if not (twofold := np.abs(point - comma) > 0).any():
            return
        row, is_text = twofold.argmax(), self._text.is_valid().to_numpy(zero_copy_only=False)
        example = self._text[row].as_py().strip()
        # 1.234 is a fraction, unless it stands among whole hundreds, as thousands would.
        if "," in example or (is_text & (point == comma) & (np.abs(point) >= 100)).any():
            raise ValueError(
                f"In column {name!r}, {example!r} may be {point[row]:g} or {comma[row]:g}. "
                "Give the decimal mark: --decimal . or --decimal , (in Python, decimal=)."
            )


def _doubts(values: np.ndarray, mark: str | None) -> bool:
    """Whether there is any cause to think that 1.234 among these values is no fraction."""
    if mark is not None:
        return mark == ","
    large = values[abs(values) >= 100]
    return bool((large == np.floor(large)).any())


def decimal_mark(columns: Iterable[Cells]) -> str | None:
    """The mark that a table's numeric columns show, if they show just one."""
    marks = {cells.own_mark for cells in columns if cells.is_numeric} - {None}
    return marks.pop() if len(marks) == 1 else None
