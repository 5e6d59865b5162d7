"""What a column means, and the features that it becomes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from widemargin.arguments import check_choice, check_number
from widemargin.arrays import Matrix, check_stored
from widemargin.errors import listing, warn
from widemargin.table.cells import Cells
from widemargin.table.numeric import Summary, likely_percent, summaries, warn_of_bare_percents
from widemargin.table.sequences import (
    SEQUENCE_SCALE,
    are_sequences,
    substring_length,
    substrings_in,
)
from widemargin.table.spelling import GAP_MARKS, cell_text

KINDS = ("number", "category", "text", "sequence", "ignore")
COUNTED = ("text", "sequence")  # the kinds whose features are counts
MAX_CATEGORIES = 1_000
MAX_WORDS = 100_000
SHORT_CODE = 3  # characters
ID_LIKE = "looks like an ID"

_MOST_DENSE_LEVELS = 300
_CONSTANT = "the same in every row"
_FEWEST_IDS = 20
_MOST_INDEX_LEVELS = 4
_NO_NAME = re.compile(r"(column|Unnamed:) \d+")
_ID_NAME = re.compile(r"(?i:^(index|row|unnamed.*)$|(^|[\W_])(id|uuid|key)$)|[a-z](Id|ID)$")
_POSITION_NAME = re.compile(r"column \d+(\[\d+\])?")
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
    `word_weights`, at unit length; and a sequence those of its substrings, divided by `scale`.
    `note` says what was noticed, or why the column is ignored.
    Of percentages, `one_percent` is 1 if they were written as 80%, and 0.01 if stored as 0.8.
    `unit` is the word that followed the numbers, `span` their least and greatest, and `has_gaps`
    whether any was missing. `spellings` are categories as they were written, where that is with
    characters such as ², for programs that cannot respell those. Release 0.1.0 kept neither them
    nor a `span`.
    """

    name: str
    kind: str
    note: str = ""
    fill: float = field(default=0.0, repr=False)
    mean: float = field(default=0.0, repr=False)
    scale: float = field(default=1.0, repr=False)
    levels: tuple[str, ...] = field(default=(), repr=False)
    word_weights: np.ndarray | None = field(default=None, repr=False, compare=False)
    one_percent: float | None = field(default=None, repr=False)
    unit: str = field(default="", repr=False)
    span: tuple[float, float] | None = field(default=None, repr=False)
    has_gaps: bool = field(default=False, repr=False)
    spellings: tuple[str, ...] = field(default=(), repr=False)

    @property
    def width(self) -> int:
        return 1 if self.kind == "number" else len(self.levels)

    @property
    def feature_names(self) -> list[str]:
        joint = "=" if self.kind == "category" else ":"
        levels = [f"{self.name}{joint}{level}" for level in self.levels]
        return [self.name] if self.kind == "number" else levels

    @property
    def size(self) -> float:
        """The root mean square of the numbers in training."""
        return math.hypot(self.mean, self.scale)


def fit_columns(
    table: Mapping[str, Cells], mark: str | None, kinds: Mapping[str, str]
) -> list[Column]:
    """Learn each column, as the kind that is given or as the kind that its cells suggest."""
    numbers = {
        name: cells.numbers(name, mark)
        for name, cells in table.items()
        if (kinds[name] == "number" if name in kinds else cells.is_numeric)
    }
    found = dict(zip(numbers, summaries(list(numbers.values())), strict=True))
    has_header = not all(map(_POSITION_NAME.fullmatch, table))
    columns = []
    for place, (name, cells) in enumerate(table.items()):
        kind, summary = kinds.get(name), found.get(name)
        may_be_index = has_header and place < _MOST_INDEX_LEVELS and _NO_NAME.fullmatch(name)
        if kind is None and not summary and are_sequences(cells):
            kind = "sequence"
        if kind is None and may_be_index and _names_rows(cells):
            reason = "row names"
        elif kind is None:
            reason = _why_no_number(name, cells, summary) if summary else _why_no_text(cells)
        else:
            reason = "as asked" if kind == "ignore" else ""
        if reason:
            columns.append(Column(name, "ignore", reason))
        elif summary:
            columns.append(_fit_numbers(name, cells, numbers[name], summary, mark))
        elif kind == "sequence":
            columns.append(_fit_substrings(name, cells))
        elif kind == "text" or (kind is None and _is_prose(cells)):
            columns.append(_fit_words(name, cells))
        else:
            columns.append(_fit_categories(name, cells))
    return columns


def _names_rows(cells: Cells) -> bool:
    """For an early column without a name, in which R and pandas write the index."""
    if not cells.is_numeric:
        return len(cells.texts) == len(cells) and not _is_prose(cells)
    [summary] = summaries([cells.numbers("", ".")])
    return summary.is_whole and summary.distinct > min(summary.known / 2, _FEWEST_IDS)


def _why_no_number(name: str, cells: Cells, summary: Summary) -> str:
    if summary.distinct == 1:
        return _CONSTANT if summary.known == len(cells) else ""
    if not (summary.is_whole and _are_mostly_distinct(summary.distinct, summary.known)):
        return ""
    span = summary.high / 2 - summary.low / 2
    is_serial = summary.distinct == len(cells) and span < summary.distinct
    return ID_LIKE if is_serial or _ID_NAME.search(name) else ""


def _why_no_text(cells: Cells) -> str:
    distinct, filled = int(np.count_nonzero(~cells.gaps)), cells.counts[~cells.gaps].sum()
    if len(cells.counts) == 1:
        return "empty" if cells.texts == [""] else _CONSTANT
    dates = np.array([bool(_DATE.fullmatch(text)) for text in cells.texts])
    if dates.any() and cells.counts[dates].sum() >= 0.9 * filled:
        return "dates"
    return ID_LIKE if _are_mostly_distinct(distinct, filled) and not _is_prose(cells) else ""


def _are_mostly_distinct(distinct: int, filled: int) -> bool:
    return distinct >= _FEWEST_IDS and distinct > filled / 2


def _is_prose(cells: Cells) -> bool:
    distinct, filled = np.count_nonzero(~cells.gaps), cells.counts[~cells.gaps].sum()
    words = np.mean([text.count(" ") + 1 for text in cells.texts if text] or [0])
    return bool(words >= 3 and distinct > min(filled / 2, 200))


def _fit_numbers(
    name: str, cells: Cells, values: np.ndarray, summary: Summary, mark: str | None
) -> Column:
    if not summary.known:
        raise ValueError(f"Column {name!r} holds no numbers, but {listing(cells.texts, 3)}.")
    notes = []
    if missing := len(cells) - summary.known:
        notes.append(f"{missing:,} missing: {listing(_missing_texts(name, cells, values), 4)}")
        if summary.distinct == 1:  # a tick or nothing: filling would erase it
            return replace(_fit_categories(name, cells), note="one value, and gaps")
    if (cells.own_mark or mark) == "," and not summary.is_whole:
        notes.append("decimal comma")
    if _ID_NAME.search(name):
        notes.append("named like an ID")
    if not math.isfinite(summary.deviation):
        raise ValueError(f"Column {name!r} holds {np.nanmax(abs(values)):g}, too large to scale.")
    figures = summary.median, summary.mean, summary.deviation if summary.distinct > 1 else 1.0
    one_percent = None if cells.percents is None else float(np.nanmin(cells.percents))
    column = Column(name, "number", "; ".join(notes), *figures, one_percent=one_percent)
    return replace(column, unit=cells.unit, span=(summary.low, summary.high), has_gaps=missing > 0)


def _missing_texts(name: str, cells: Cells, values: np.ndarray) -> list[str]:
    """What stands where a number is missing. A warning names any that is no usual mark."""
    texts = sorted(cells.texts_of(np.isnan(values)))
    if words := [text for text in texts if text.lower() not in GAP_MARKS]:
        warn(f"Numeric column {name!r} holds {listing(words, 4)}: read as missing.")
    return texts


def category_key(text: str) -> str:
    """What spellings of one category share. Short codes keep their case: Aa is not AA."""
    if text.endswith(".0") and text[:-2].lstrip("-").isdecimal():
        return text[:-2]  # pandas writes whole numbers so in a column with gaps
    return text.casefold().rstrip(".") if len(text) > SHORT_CODE else text


def _fit_categories(name: str, cells: Cells) -> Column:
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for negated, text in sorted(zip((-cells.counts).tolist(), cells.texts, strict=True)):
        counts[spellings.setdefault(category_key(text), text)] -= negated
    if len(counts) == 1:
        return Column(name, "ignore", _CONSTANT)
    commonest = [text for text, _ in counts.most_common(MAX_CATEGORIES)]
    note = listing(commonest, 5)
    if marks := [text for text in commonest[5:] if text.lower() in GAP_MARKS]:
        note += f", with {listing(marks)}"
    if len(counts) > MAX_CATEGORIES:
        note = f"the commonest {MAX_CATEGORIES:,} of {len(counts):,} values"
    levels, keys = tuple(sorted(commonest, key=category_key)), set(map(category_key, commonest))
    written = {text for text in cells.compatibility_forms if category_key(cell_text(text)) in keys}
    return Column(name, "category", note, levels=levels, spellings=tuple(sorted(written)))


def _fit_words(name: str, cells: Cells) -> Column:
    counter = CountVectorizer(max_features=MAX_WORDS, binary=True)
    try:
        rows_with_word = counter.fit_transform(cells.texts).T @ cells.counts
    except ValueError:
        return Column(name, "ignore", "text without words")
    words = tuple(counter.get_feature_names_out().tolist())
    weights = 1 + np.log((1 + len(cells)) / (1 + rows_with_word))
    return Column(name, "text", f"{len(words):,} words", levels=words, word_weights=weights)


def _fit_substrings(name: str, cells: Cells) -> Column:
    k = substring_length(cells)
    counter = CountVectorizer(max_features=MAX_WORDS, analyzer=partial(substrings_in, k))
    try:
        levels = tuple(counter.fit(cells.texts).get_feature_names_out().tolist())
    except ValueError:
        return Column(name, "ignore", "no sequences")
    note = f"{len(levels):,} substrings of length {k}"
    weights = np.ones(len(levels))
    return Column(name, "sequence", note, scale=SEQUENCE_SCALE, levels=levels, word_weights=weights)


def analyzer_of(column: Column) -> Callable[[str], list[str]]:
    """What finds the words of a text, or the substrings of a sequence."""
    if column.kind == "text":
        return CountVectorizer().build_analyzer()
    return partial(substrings_in, len(column.levels[0]))


def numbers_of(column: Column, cells: Cells, mark: str | None) -> np.ndarray:
    """Each row's number in the column's unit, or NaN."""
    if column.unit and cells.unit and column.unit.lower() != cells.unit.lower():
        raise ValueError(
            f"Column {column.name!r} is in {cells.unit!r}, but the model learnt it in "
            f"{column.unit!r}: convert it."
        )
    one_percent = column.one_percent or likely_percent(column.name, cells, mark, column.size)
    values = cells.numbers(column.name, mark, one_percent)
    if column.one_percent:
        warn_of_bare_percents(column.name, cells, values, column.one_percent, column.size)
    return values


def level_places(column: Column, cells: Cells) -> np.ndarray:
    """The place of each of the cells' distinct texts among a category's levels, or -1."""
    places = {category_key(level): place for place, level in enumerate(column.levels)}
    return np.array([places.get(category_key(text), -1) for text in cells.texts])


def features(column: Column, cells: Cells, mark: str | None) -> Matrix:
    """Those of a column that is not ignored, before scaling: dense for a number, else CSR."""
    if column.kind == "number":
        values = numbers_of(column, cells, mark)
        if (is_gap := np.isnan(values)).any():
            if not cells.is_plain:
                _missing_texts(column.name, cells, values)
            values = np.where(is_gap, column.fill, values)
        return values[:, None]
    if column.kind in COUNTED:
        known = {"vocabulary": column.levels, "analyzer": analyzer_of(column)}
        counts = CountVectorizer(**known, dtype=np.float64).transform(cells.texts)
        counts.data *= np.asarray(column.word_weights)[counts.indices]
        return normalize(counts)[cells.codes]
    places = level_places(column, cells)
    found = places[cells.codes]
    seen = found >= 0  # an unseen category has no feature set
    if column.width < MAX_CATEGORIES and are_often_unseen(np.count_nonzero(~seen), len(cells)):
        unseen = (text for text, place in zip(cells.texts, places, strict=True) if place < 0)
        warn(
            f"Column {column.name!r} often holds {listing(unseen, 3)}, which the model has not "
            f"seen. It knows {listing(column.levels, 3)}."
        )
    entries = np.ones(seen.sum()), found[seen], np.append(0, seen.cumsum())
    return sp.csr_matrix(entries, shape=(len(cells), column.width))


def are_often_unseen(n_unseen: int | np.integer, n_rows: int) -> bool:
    """Whether so many rows of unseen categories call for a warning."""
    return bool(n_unseen >= max(10, n_rows / 4))


def is_wide(columns: Iterable[Column]) -> bool:
    """Whether their features are held as CSR."""
    return sum(len(column.levels) for column in columns) > _MOST_DENSE_LEVELS


def scaling(columns: Sequence[Column]) -> np.ndarray:
    """Two lines: each feature's mean and scale."""
    return np.repeat([(c.mean, c.scale) for c in columns], [c.width for c in columns], axis=0).T


def fitting_mark(columns: Iterable[Column], table: Mapping[str, Cells], mark: str) -> str:
    """The decimal mark of training, unless it makes thousands of what were then small numbers."""
    other = "." if mark == "," else ","
    for column in columns:
        if not (cells := table[column.name]).is_plain:
            values, others = (abs(cells.numbers(column.name, each)) for each in (mark, other))
            if len(thousands := values[values > others]) and thousands.min() > 50 * column.size:
                warn(f"The decimal mark is taken as {other!r}, as suits column {column.name!r}.")
                return other
    return mark


def check_column(column: Column) -> None:
    """Refuse a loaded column that `features` could not use."""
    if not isinstance(column, Column) or not isinstance(column.levels, tuple):
        raise ValueError("a column is malformed")
    if not all(
        isinstance(text, str)
        for text in (column.name, column.note, column.unit, *column.levels, *column.spellings)
    ):
        raise ValueError("a column's name or levels are not text")
    check_choice("kind", column.kind, KINDS)
    check_number("fill", column.fill)
    check_number("mean", column.mean)
    check_number("scale", column.scale, 0, above=True)
    if column.one_percent is not None:
        check_number("one_percent", column.one_percent, 0, above=True)
    if column.span is not None:
        low, high = column.span
        check_number("span", low)
        check_number("span", high, low)
    if len(set(column.levels)) != len(column.levels) or (column.kind == "ignore") != (
        not column.width
    ):
        raise ValueError(f"column {column.name!r} has the wrong levels")
    if column.kind in COUNTED:
        check_stored("word_weights", column.word_weights, (column.width,))
