"""Rows that come as records, as a service gets them: a dict of scalars, or a list of such dicts.

Reading columns costs milliseconds however short they are. So plain records skip that, and any
that needs a judgement or a warning is read as a table.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix
from widemargin.table.columns import (
    COUNTED,
    Column,
    analyzer_of,
    are_often_unseen,
    category_key,
    is_wide,
    scaling,
)
from widemargin.table.spelling import GAP_MARKS, cell_text
from widemargin.table.written_numbers import TWOFOLD

Record = Mapping[Any, Any]

MOST_QUICK_RECORDS = 2_000

_DECIMAL = re.compile(r"[+-]?\d{1,99}(\.\d{1,99})?", re.ASCII)
_NUMBERS = frozenset([int, float, np.float64, np.float32, np.int64, np.int32])
_SCALARS = _NUMBERS | {str, bool, type(None), np.str_, np.bool_}


def as_records(X: Any, known: Collection[str] = ()) -> Sequence[Record] | None:
    """None if X is something else, such as a mapping from names to columns.

    `known` are a model's columns, which tell a record's vector from a column of numbers.
    """
    if isinstance(X, Mapping):
        vectors = (X[name] for name in X if f"{name}[0]" in known and len(X[name]))
        is_flat = (isinstance(next(iter(vector)), Real) for vector in vectors)
        return [X] if any(map(_is_scalar, X.values())) or any(is_flat) else None
    if not (isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)):
        return None
    for place, record in enumerate(X):
        if not isinstance(record, Mapping):
            raise TypeError(f"Record {place} is a {type(record).__name__}, and not a dict.")
    return X


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def columns_of(records: Sequence[Record], known: Collection[str]) -> dict[Any, list[Any]]:
    """A name that a record lacks is a gap. Columns that are `known` by name take no lists."""
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name) for record in records] for name in names}
    for name in names:
        if f"{name}[0]" in known and all(map(_is_scalar, columns[name])):  # no vector is there
            parts = (part for part in known if part.startswith(f"{name}["))
            columns |= dict.fromkeys(parts, columns.pop(name))
        elif name in known and len(records) == 1 and not _is_scalar(columns[name][0]):
            raise ValueError(
                f"X has a list for {name!r} beside single values. Give one value for each column, "
                "or one list for each."
            )
    return columns


def refuse_partial(records: Sequence[Record], names: Collection[str]) -> None:
    """A forgotten field is an error in a list of records, as it is in one alone."""
    fields = [set(map(str, record)) for record in records]
    used = set().union(*fields) & {*names, *(name.rpartition("[")[0] for name in names)}
    for place, own in enumerate(fields):
        if lacking := used - own:
            raise ValueError(f"Record {place} has no {min(lacking)!r}. For a gap, give None.")


class _NotPlain(Exception):
    pass


class RecordReader:
    """The features of plain records, equal to those of the same rows in a table."""

    def __init__(
        self, columns: Sequence[Column], needed: Sequence[Column], mark: str | None
    ) -> None:
        self.columns, self.mark = columns, mark
        self._is_wide, (self._means, self._scales) = is_wide(columns), scaling(columns)
        self._needed = {column.name for column in needed}
        ends = np.cumsum([column.width for column in columns]).tolist()
        self._places = [
            (column, end - column.width, _lookup(column))
            for column, end in zip(columns, ends, strict=True)
            if column.width
        ]
        self._analyzers = {c.name: analyzer_of(c) for c in columns if c.kind in COUNTED}

    def features(self, records: Sequence[Record]) -> Matrix | None:
        """None unless every record is plain."""
        if len(records) > MOST_QUICK_RECORDS:
            return None
        places: list[int] = []
        values: list[float] = []
        starts, unseen = [0], dict.fromkeys(self._needed, 0)
        try:
            for record in records:
                self._read(record, places, values, unseen)
                starts.append(len(places))
        except _NotPlain:
            return None
        if are_often_unseen(max(unseen.values()), len(records)):
            return None
        found, shape = np.array(places, np.int32), (len(records), len(self._means))
        scaled = (np.array(values) - self._means[found]) / self._scales[found]
        if self._is_wide:
            return sp.csr_matrix((scaled, found, np.array(starts, np.int32)), shape)
        rows = np.zeros(shape)
        rows[np.arange(len(records)).repeat(np.diff(starts)), found] = scaled
        return rows

    def _read(
        self, record: Record, places: list[int], values: list[float], unseen: dict[str, int]
    ) -> None:
        for column, first, lookup in self._places:
            if type(cell := record.get(column.name, record)) not in _SCALARS:
                if cell is record and column.name not in self._needed:
                    continue
                raise _NotPlain
            if column.kind == "number":
                places.append(first)
                values.append(self._number(column, cell))
            elif column.kind in COUNTED:
                parts = self._analyzers[column.name](cell_text(cell))
                words = [lookup[part] for part in parts if part in lookup]
                found, counts = np.unique(np.array(words, int), return_counts=True)
                weights = counts * np.asarray(column.word_weights)[found]
                places += (first + found).tolist()
                values += (weights / (math.sqrt(weights @ weights) or 1)).tolist()
            else:
                place = lookup.get(cell)
                if place is None and (place := lookup.get(category_key(cell_text(cell)))) is None:
                    unseen[column.name] = unseen.get(column.name, 0) + 1
                else:
                    places.append(first + place)
                    values.append(1.0)

    def _number(self, column: Column, cell: Any) -> float:
        if isinstance(cell, str):
            is_doubtful = self.mark != "." and TWOFOLD.match(cell)
            if cell.lower() in GAP_MARKS:
                return column.fill
            if is_doubtful or not _DECIMAL.fullmatch(cell):
                raise _NotPlain
            cell = float(cell)
        if cell is None or cell != cell:
            return column.fill
        if type(cell) not in _NUMBERS or not abs(cell) <= 2**53 or column.one_percent:
            raise _NotPlain
        return float(cell)


def _lookup(column: Column) -> dict[str, int]:
    """The place of each word, or of each category by its own spelling and by its key."""
    places = {level: place for place, level in enumerate(column.levels)}
    if column.kind in COUNTED:
        return places
    return places | {category_key(level): place for level, place in places.items()}
