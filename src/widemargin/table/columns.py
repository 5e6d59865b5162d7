"""What a column means, and the features that it becomes."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from widemargin.errors import warn
from widemargin.table.cells import GAP_MARKS, Cells, listing
from widemargin.validation import Matrix, check_choice, check_number, check_stored

KINDS = ("number", "category", "text", "ignore")
MAX_CATEGORIES = 1_000
MAX_WORDS = 100_000
ID_LIKE = "looks like an ID"

_CONSTANT = "the same in every row"
_FEWEST_IDS = 20
_ID_NAME = re.compile(r"(?i:^(index|row|unnamed.*)$|(^|[\W_])(id|uuid|key)$)|[a-z](Id|ID)$")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.])\d\d?\2\d\d(\d\d)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([T, ]+\d\d?:\d\d.{{0,25}})?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Column:
    """How one column of the training table was read.

    A number becomes (value - mean) / scale, with `fill` for a gap. A category becomes one 0/1
    feature for each of its `levels`. Text becomes the counts of the words in `levels`, times
    `word_weights`, at unit length. `note` says what was noticed, or why the column is ignored.
    """

    name: str
    kind: str
    note: str = ""
    fill: float = field(default=0.0, repr=False)
    mean: float = field(default=0.0, repr=False)
    scale: float = field(default=1.0, repr=False)
    levels: tuple[str, ...] = field(default=(), repr=False)
    word_weights: np.ndarray | None = field(default=None, repr=False, compare=False)

    @property
    def width(self) -> int:
        return 1 if self.kind == "number" else len(self.levels)


def fit_column(name: str, cells: Cells, mark: str | None, kind: str | None = None) -> Column:
    """Learn a column of the given kind, or of the kind that its cells suggest."""
    if kind == "ignore":
        return Column(name, kind, "as asked")
    if kind is None:
        if reason := _reason_to_ignore(name, cells, mark):
            return Column(name, "ignore", reason)
        kind = "number" if cells.is_numeric else "text" if _is_prose(cells) else "category"
    if kind == "number":
        return _fit_numbers(name, cells, mark)
    return _fit_words(name, cells) if kind == "text" else _fit_categories(name, cells)


def _reason_to_ignore(name: str, cells: Cells, mark: str | None) -> str | None:
    distinct, filled = np.count_nonzero(~cells.gaps), cells.counts[~cells.gaps].sum()
    mostly_distinct = distinct >= _FEWEST_IDS and distinct > filled / 2
    if len(cells.counts) == 1:
        return "empty" if cells.texts == [""] else _CONSTANT
    if cells.is_numeric:
        values = np.unique(cells.numbers(name, mark))
        values = values[np.isfinite(values)]
        if len(values) == 1:
            return None if cells.gaps.any() else _CONSTANT
        if not mostly_distinct or (values != np.floor(values)).any():
            return None
        is_serial = distinct == len(cells) and values[-1] / 2 - values[0] / 2 < distinct
        return ID_LIKE if is_serial or _ID_NAME.search(name) else None
    dates = np.array([bool(_DATE.fullmatch(text)) for text in cells.texts])
    if dates.any() and cells.counts[dates].sum() >= 0.9 * filled:
        return "dates"
    return ID_LIKE if mostly_distinct and not _is_prose(cells) else None


def _is_prose(cells: Cells) -> bool:
    distinct, filled = np.count_nonzero(~cells.gaps), cells.counts[~cells.gaps].sum()
    words = np.mean([text.count(" ") + 1 for text in cells.texts if text] or [0])
    return bool(words >= 3 and distinct > min(filled / 2, 200))


def _fit_numbers(name: str, cells: Cells, mark: str | None) -> Column:
    distinct = cells.numbers(name, mark)
    values = distinct[cells.codes]
    known = np.isfinite(values)
    if not known.any():
        raise ValueError(f"Column {name!r} holds no numbers, but {listing(cells.texts, 3)}.")
    notes = []
    if not known.all():
        marks = [cells.texts[place] for place in np.flatnonzero(np.isnan(distinct))]
        notes.append(f"{np.count_nonzero(~known):,} missing: {listing(marks, 4)}")
    if (cells.own_mark or mark) == "," and (values[known] % 1).any():
        notes.append("decimal comma")
    if _ID_NAME.search(name):
        notes.append("named like an ID")
    _warn_of_words(name, cells, distinct)
    fill = float(np.median(values[known]))
    values = np.where(known, values, fill)
    if (
        known.sum() < len(known) and np.ptp(values) == 0
    ):  # a tick or nothing: filling would erase it
        return replace(_fit_categories(name, cells), note="one value, and gaps")
    with np.errstate(over="ignore", invalid="ignore"):
        mean, scale = float(values.mean()), float(values.std())
    if not np.isfinite(scale):
        raise ValueError(f"Column {name!r} holds {np.abs(values).max():g}, too large to scale.")
    return Column(name, "number", "; ".join(notes), fill, mean, scale or 1.0)


def _warn_of_words(name: str, cells: Cells, distinct: np.ndarray) -> None:
    if len(unread := np.flatnonzero(np.isnan(distinct) & ~cells.gaps)):
        words = listing([cells.texts[place] for place in unread], 4)
        warn(f"Numeric column {name!r} holds {words}: read as missing.")


def _category(text: str) -> str:
    """What spellings of one category share. Short codes keep their case: Aa is not AA."""
    return text.casefold().rstrip(".") if len(text) > 3 else text


def _fit_categories(name: str, cells: Cells) -> Column:
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for negated, text in sorted(zip((-cells.counts).tolist(), cells.texts, strict=True)):
        counts[spellings.setdefault(_category(text), text)] -= negated
    if len(counts) == 1:
        return Column(name, "ignore", _CONSTANT)
    commonest = [text for text, _ in counts.most_common(MAX_CATEGORIES)]
    note = listing(commonest, 5)
    if marks := [text for text in commonest[5:] if text.lower() in GAP_MARKS]:
        note += f", with {listing(marks)}"
    if len(counts) > MAX_CATEGORIES:
        note = f"the commonest {MAX_CATEGORIES:,} of {len(counts):,} values"
    return Column(name, "category", note, levels=tuple(sorted(commonest, key=_category)))


def _fit_words(name: str, cells: Cells) -> Column:
    counter = CountVectorizer(max_features=MAX_WORDS, binary=True)
    try:
        rows_with_word = counter.fit_transform(cells.texts).T @ cells.counts
    except ValueError:
        return Column(name, "ignore", "text without words")
    words = tuple(counter.get_feature_names_out().tolist())
    weights = 1 + np.log((1 + len(cells)) / (1 + rows_with_word))
    return Column(name, "text", f"{len(words):,} words", levels=words, word_weights=weights)


def features(column: Column, cells: Cells, mark: str | None) -> Matrix:
    """The features of a column that is not ignored: dense for a number, and otherwise CSR."""
    if column.kind == "number":
        distinct = cells.numbers(column.name, mark)
        _warn_of_words(column.name, cells, distinct)
        scaled = (np.where(np.isnan(distinct), column.fill, distinct) - column.mean) / column.scale
        return scaled[cells.codes, None]
    if column.kind == "text":
        counts = CountVectorizer(vocabulary=column.levels, dtype=np.float64).transform(cells.texts)
        counts.data *= np.asarray(column.word_weights)[counts.indices]
        return normalize(counts)[cells.codes]
    places = {_category(level): place for place, level in enumerate(column.levels)}
    found = np.array([places.get(_category(text), -1) for text in cells.texts])[cells.codes]
    seen = found >= 0  # an unseen category has no feature set
    entries = np.ones(seen.sum()), found[seen], np.append(0, seen.cumsum())
    return sp.csr_matrix(entries, shape=(len(cells), column.width))


def check_column(column: Column) -> None:
    """Refuse a loaded column that `features` could not use."""
    if not isinstance(column, Column) or not isinstance(column.levels, tuple):
        raise ValueError("a column is malformed")
    if not all(isinstance(text, str) for text in (column.name, column.note, *column.levels)):
        raise ValueError("a column's name or levels are not text")
    check_choice("kind", column.kind, KINDS)
    check_number("fill", column.fill)
    check_number("mean", column.mean)
    check_number("scale", column.scale, 0, above=True)
    if len(set(column.levels)) != len(column.levels) or (column.kind == "ignore") != (
        not column.width
    ):
        raise ValueError(f"column {column.name!r} has the wrong levels")
    if column.kind == "text":
        check_stored("word_weights", column.word_weights, (column.width,))
