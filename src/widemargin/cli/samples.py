"""Tables as a laboratory keeps them: a column for each sample, and the labels in another file."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from widemargin.cli.data import column_name
from widemargin.errors import listing, warn
from widemargin.io.table_layout import Dialect
from widemargin.io.tables import Table, distinct_names, index_columns, read_table
from widemargin.table.cells import Cells
from widemargin.table.spelling import find_name

SAMPLE = "sample"  # the column that a transposed table gets for its samples' names


def read_transposed(path: str, dialect: Dialect) -> Table:
    """A file with a row for each feature, as a table with a row for each sample."""
    has_header = dialect.header is not False  # samples are often numbered, and would pass for data
    table = read_table(path, replace(dialect, header=has_header))
    table = {name: table[name] for name in index_columns(path)} | table  # pandas puts it last
    cells = Cells.of_table(table)
    first, *others = table
    notes = [name for name in others if not _is_mostly_numbers(cells[name])]
    if not (samples := [name for name in others if name not in notes]):
        raise ValueError(
            f"{path} has no column of numbers after its first, {first!r}. With --transpose, each "
            "row is a feature: its name, and then its value in each sample."
        )
    leading = list(table)[: list(table).index(samples[0])]
    namer = max(leading, key=lambda name: len(cells[name].texts))
    if not any(cells[namer].texts) or (cells[namer].is_numeric and not _are_whole(cells[namer])):
        raise ValueError(f"With --transpose, the first column of {path} must name the features.")
    if unused := [name for name in (first, *notes) if name != namer]:
        warn(f"{path}: {namer!r} names the features, and {listing(unused, 4)} are left out.")
    features = _texts(cells[namer])
    if repeated := [name for name, count in Counter(features).items() if name and count > 1]:
        warn(f"{path} repeats {listing(repeated, 4)}: each row is a feature of its own.")
    names = distinct_names([SAMPLE, *features], "row")
    columns = [np.array(samples, object), *_turned([table[name] for name in samples])]
    return dict(zip(names, columns, strict=True))


def _is_mostly_numbers(cells: Cells) -> bool:
    """A row or two may hold labels."""
    return cells.is_numeric or bool(np.isfinite(cells.numbers("", ".")).mean() >= 0.5)


def _are_whole(cells: Cells) -> bool:
    return all(text.isdecimal() for text in cells.texts if text)


def _texts(cells: Cells) -> list[str]:
    return np.array(cells.texts, object)[cells.codes].tolist()


def _turned(columns: list[Any]) -> Iterable[Any]:
    """The rows of these columns. Text stays in Arrow, where it is read as numbers far sooner."""
    if not all(getattr(column, "type", None) == pa.string() for column in columns):
        return np.column_stack([np.asarray(column) for column in columns])
    width, height = len(columns), len(columns[0])
    whole = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    turned = whole.take(np.arange(width * height).reshape(width, height).T.ravel())
    return (turned.slice(row * width, width) for row in range(height))


def with_labels(
    table: Table,
    path: str,
    asked: dict[str, Any],
    options: dict[str, Any],
    is_lenient: bool = False,
) -> tuple[Table, dict[str, Any], list[str]]:
    """The table with the columns of --labels that have a role, their names, and the key's name.

    No other column comes along, as what is known of a sample often gives its label away. With
    `is_lenient`, those that are `asked` for may be absent.
    """
    labels = _Labels(options["labels"], options["encoding"], list(asked.values()))
    names = {
        role: column_name(labels.table, wanted, labels.path, role)
        for role, wanted in asked.items()
        if find_name(wanted, labels.table)
        or not (is_lenient or (role != "target" and find_name(wanted, table)))
    }
    key, own_key, places = labels.match(table, path, [names.get("target", "")])
    if "target" not in names:
        filled = (name for name, cells in labels.table.items() if any(Cells(cells).texts))
        others = [name for name in filled if name not in (own_key, *names.values())]
        if len(others) != 1:
            raise ValueError(f"Give --target: {labels.path} has {listing(labels.table, 40)}.")
        names["target"] = others[0]
    return (
        table | {name: labels.column(name, places) for name in names.values()},
        asked | names,
        [key],
    )


class _Labels:
    """A file with a row for each sample: its name, and what is known of it."""

    def __init__(self, path: str, encoding: str | None, wanted: Sequence[str]) -> None:
        self.path, self.table = path, read_table(path, Dialect(encoding=encoding), wanted)
        if len(self.table) < 2:
            raise ValueError(f"{path} needs two columns: each sample's name, and its label.")

    def match(self, table: Table, path: str, asked: Sequence[str]) -> tuple[str, str, np.ndarray]:
        """The columns that name the samples in the table and here, and each row's row here, or -1.

        `asked` are columns that cannot be those.
        """
        own = {name: _texts(Cells(cells)) for name, cells in self.table.items()}
        own = {name: texts for name, texts in own.items() if name not in asked} or own
        shared = (name for name in table if name not in asked and find_name(name, own))
        keys = {name: _texts(Cells(table[name])) for name in (*shared, next(iter(table)))}
        key, mine, places = self._best_join(keys, own, path)
        samples, names, found = keys[key], own[mine], set(places.tolist()) - {-1}
        self._refuse_conflicts(names)
        if lone := [name for name, place in zip(samples, places, strict=True) if place < 0]:
            warn(f"{self.path} has no row for {listing(dict.fromkeys(lone))} of {path}.")
        matched = {names[place] for place in found}
        if spare := [name for name in dict.fromkeys(names) if name not in matched]:
            warn(f"{path} has no sample {listing(spare)} of {self.path}.")
        return key, mine, places

    def _best_join(
        self, keys: dict[str, list[str]], own: dict[str, list[str]], path: str
    ) -> tuple[str, str, np.ndarray]:
        """Of the pairs of columns that mostly match, the one with most; row numbers come last."""
        joins = []
        for key, mine in itertools.product(keys, own):
            places = _places(keys[key], own[mine])
            count = len(set(places.tolist()) - {-1})
            is_enough = count >= min(len(set(keys[key])), len(set(own[mine]))) / 2
            is_named = not (_counts_rows(key, keys[key]) or _counts_rows(mine, own[mine]))
            joins.append(((is_enough, is_enough and is_named, count), key, mine, places))
        (rank, key, mine, places), *others = sorted(joins, key=lambda join: join[0], reverse=True)
        if not rank[0]:
            hint = " If the samples are in columns, give --transpose." * (key != SAMPLE)
            raise ValueError(
                f"The samples of {path} are {listing(dict.fromkeys(keys[key]), 3)}, but "
                f"{self.path} has {listing(own[mine], 3)}: {rank[2]:,} match.{hint}"
            )
        for other_rank, other_key, other_mine, other_places in others:
            if other_rank == rank and not np.array_equal(places, other_places):
                names = listing(
                    dict.fromkeys([mine, other_mine] if key == other_key else [key, other_key])
                )
                raise ValueError(f"Which of {names} names the samples? Delete the other column.")
        if not rank[1]:
            warn(f"{path} and {self.path} are joined by row numbers, {key!r} and {mine!r}.")
        return key, mine, places

    def _refuse_conflicts(self, names: list[str]) -> None:
        rows = set(
            zip(names, *(_texts(Cells(cells)) for cells in self.table.values()), strict=True)
        )
        counts = Counter(row[0] for row in rows if row[0])
        if twice := sorted(name for name, count in counts.items() if count > 1):
            raise ValueError(f"{self.path} has rows that disagree for {listing(twice)}.")

    def column(self, name: str, places: np.ndarray) -> np.ndarray:
        """Its cells for these rows, with a gap for -1."""
        cells = self.table[name]
        cells = cells.tolist() if isinstance(cells, np.ndarray) else cells.to_pylist()
        return np.fromiter([*cells, None], object, len(cells) + 1)[places]


def _counts_rows(name: str, texts: list[str]) -> bool:
    """Whether it is the index that R or pandas writes."""
    is_serial = any(texts == [str(start + row) for row in range(len(texts))] for start in (0, 1))
    return is_serial and bool(re.fullmatch(r"(?i)(column|unnamed:) \d+|x|index|row", name))


def _places(samples: list[str], names: list[str]) -> np.ndarray:
    """Of each sample among the names: as written, or else as R respells a column's name."""
    exact = {name: place for place, name in enumerate(names) if name}
    loose: dict[str, int] = {}
    for name, place in exact.items():
        loose[_respelled(name)] = -1 if _respelled(name) in loose else place
    for name in exact.keys() & set(samples):  # it is taken
        loose[_respelled(name)] = -1
    return np.array([exact.get(name, loose.get(_respelled(name), -1)) for name in samples])


def _respelled(name: str) -> str:
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]+", ".", name.casefold()))
