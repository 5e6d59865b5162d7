"""From Arrow's strings to numbers.

Arrow types a column of plainly written numbers whole, and the plain cells of any other. Our own
rules, for thousands, signs and units, see only the text that is left.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.table.spelling import GAP_MARKS, cell_text, common_unit, parse_number

_PLAIN = r"^[+-]?(\d{1,99}[.,]?\d{0,99}|[.,]\d{1,99})([eE][+-]?\d\d?)?$"
TWOFOLD = re.compile(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")  # 1.234 and 1,234: a fraction, or thousands
_NUMERALS = re.compile(r"[-+.\deE]+")
_CASES = (str.lower, str.upper, str.title)
_GAPS = pa.array({"NaN", *(case(mark) for mark in GAP_MARKS for case in _CASES)})


class Plain(NamedTuple):
    """A column of numbers and gaps alone."""

    values: np.ndarray
    mark: str | None = None  # the decimal mark that its text shows
    is_twofold: bool = False  # whether its points might part thousands instead


def plain_columns(texts: Sequence[Any]) -> list[Plain | None]:
    """Each of these columns of one length, if Arrow can type it."""
    firsts = [(text[0].as_py() or "").strip() for text in texts]
    is_likely = [bool(_NUMERALS.fullmatch(first)) or first.lower() in GAP_MARKS for first in firsts]
    typed = iter(_typed([text for text, is_so in zip(texts, is_likely, strict=True) if is_so]))
    return [
        _with_mark(values, text, first) if is_so and (values := next(typed)) is not None else None
        for text, first, is_so in zip(texts, firsts, is_likely, strict=True)
    ]


def _typed(texts: list[Any]) -> list[np.ndarray | None]:
    """All in one call, as each call has a cost; should that fail, each half."""
    if not texts:
        return []
    joined = pa.chunked_array([chunk for text in texts for chunk in text.chunks], pa.string())
    for has_gaps in (False, True):
        if has_gaps:
            joined = pc.ascii_trim_whitespace(joined.combine_chunks() if texts[1:] else joined)
            joined = pc.if_else(pc.is_in(joined, _GAPS), None, joined)
        with suppress(pa.ArrowInvalid):
            joined[:1000].cast(pa.float64())  # Arrow is slow to fail on many cells
            values = joined.cast(pa.float64()).to_numpy(zero_copy_only=False)
            if not np.isinf(values).any():
                return list(values.reshape(len(texts), -1))
    half = len(texts) // 2
    return _typed(texts[:half]) + _typed(texts[half:]) if half else [None]


def _with_mark(values: np.ndarray, text: Any, first: str) -> Plain:
    if _shows_point(first):
        return Plain(values, ".")
    characters = (chunk.buffers()[2] for chunk in text.chunks)
    if not any(b"." in buffer.to_pybytes() for buffer in characters if buffer):
        return Plain(values)
    rows = np.flatnonzero(values > np.floor(values))[:5].tolist() or [np.isnan(values).argmin()]
    if any(_shows_point(text[row].as_py() or "") for row in rows):
        return Plain(values, ".")
    return Plain(values, is_twofold=True)


def _shows_point(number: str) -> bool:
    return "." in number and len(number := number.strip()) > 1 and not TWOFOLD.match(number)


def both_readings(texts: Any) -> np.ndarray:
    """Each text's number, or NaN: in one row under a decimal point, in another under a comma."""
    texts = pc.ascii_trim_whitespace(texts)
    is_plain = matches(texts, _PLAIN)
    plain, readings = texts.filter(is_plain), np.empty((2, len(texts)))
    values = pc.replace_substring(plain, ",", ".").cast(pa.float64()).to_numpy()
    thousands = np.where(matches(plain, TWOFOLD.pattern), (values * 1000).round(), np.nan)
    others = [cell_text(text) for text in texts.filter(~is_plain).to_pylist()]
    unit = common_unit(others)
    for reading, mark, other_mark in zip(readings, ".,", ",.", strict=True):
        reading[is_plain] = np.where(matches(plain, re.escape(other_mark)), thousands, values)
        reading[~is_plain] = [parse_number(text.removesuffix(unit), mark) for text in others]
    return readings


def matches(texts: Any, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
