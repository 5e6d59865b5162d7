"""Data for the commands: the same from a table and from LIBSVM text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import click
import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin.errors import listing, warn
from widemargin.io.files import plain_suffix
from widemargin.io.libsvm_text import FormatError, read_rows, stream_rows
from widemargin.io.table_layout import Dialect
from widemargin.io.tables import SUFFIXES, Table, index_columns, read_table, stream_table
from widemargin.table import TableModel
from widemargin.table.cells import Cells, decimal_mark
from widemargin.table.frames import UNNAMED_INDEX
from widemargin.table.numeric import likely_percent
from widemargin.table.spelling import find_name
from widemargin.table.target import CLASSIFICATION, REGRESSION, read_target, warn_of_twin_labels

OUTLIERS = "outlier detection"


@dataclass
class Data:
    """Rows X, as CSR or as a table, and the targets y of those that are `labelled`.

    `origin` is what a model must keep to read further files as it read this one.
    """

    X: Any
    y: np.ndarray | None
    labelled: Any = field(default_factory=lambda: slice(None))
    origin: dict[str, Any] = field(default_factory=dict)

    @property
    def is_table(self) -> bool:
        return isinstance(self.X, dict)

    def __len__(self) -> int:
        return len(next(iter(self.X.values()))) if self.is_table else self.X.shape[0]

    def take(self, rows: np.ndarray) -> "Data":
        """Some rows of data in which every row has a target, or none has."""
        return Data(_take(self.X, rows), None if self.y is None else self.y[rows])


def _take(X: Any, rows: np.ndarray) -> Any:
    return {name: cells.take(rows) for name, cells in X.items()} if isinstance(X, dict) else X[rows]


def task_for(model: Any) -> str:
    if is_regressor(model):
        return REGRESSION
    is_outlier_detector = model.__sklearn_tags__().estimator_type == "outlier_detector"
    return OUTLIERS if is_outlier_detector and not is_classifier(model) else CLASSIFICATION


def dialect_of(options: dict[str, Any]) -> Dialect:
    return Dialect(options["separator"], options["encoding"], options["header"], options["sheet"])


def kinds_of(options: dict[str, Any]) -> dict[str, str]:
    flags = options["kinds"]
    if bad := [flag for flag in flags if "=" not in flag]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=KIND.", param_hint="--column")
    return {name: kind for name, _, kind in (flag.rpartition("=") for flag in flags)}


def read_training_data(options: dict[str, Any], task: str | None) -> Data:
    path, target = options["data"], options["target"]
    table_flags = ("separator", "encoding", "header", "sheet", "decimal")
    is_table = options["kinds"] or any(options[flag] is not None for flag in table_flags)
    if target is not None or is_table or plain_suffix(path) in SUFFIXES:
        return _training_table(options, task)
    try:
        rows = read_rows(path)
    except FormatError as error:
        hint = " If this is a table, name the column to predict with --target." * (error.line <= 2)
        raise ValueError(f"{error}{hint}") from None
    if rows.y is None and task != OUTLIERS:
        raise ValueError(f"{path} has no labels: each line must start with one.")
    origin = {"index_base_": 0} if rows.index_base == 0 else {}
    return Data(rows.features(rows.index_base), rows.y, origin=origin)


def _training_table(options: dict[str, Any], task: str | None) -> Data:
    path, target = options["data"], options["target"]
    table = read_table(path, dialect_of(options), [target] if target else [])
    _drop_stored_index(table, path, [target or "", *kinds_of(options)])
    if target is None and task == OUTLIERS:
        return Data(table, None)
    name = _target_name(table, target, path)
    data = _split_target(table, name, task, options["decimal"])
    if not data.labelled.any():
        raise ValueError(f"The target {name!r} is empty in every row.")
    if not data.X:
        raise ValueError(f"{path} has no column but the target.")
    assert data.y is not None
    warn_of_twin_labels(name, data.y)
    if missing := np.count_nonzero(~data.labelled):
        warn(f"{missing:,} rows have no {name!r}, and are left out.")
        data.X = _take(data.X, np.flatnonzero(data.labelled))
    return Data(data.X, data.y, origin={"target_name_": name})


def _drop_stored_index(table: Table, path: str, asked: list[str]) -> None:
    for name in index_columns(path):
        if name in table and not any(find_name(wanted, [name]) for wanted in asked):
            del table[name]
            if not UNNAMED_INDEX.fullmatch(name):
                warn(f"{name!r} is the index that pandas stored: it is left out. --column uses it.")


def _target_name(table: Table, target: str | None, path: str) -> str:
    names = list(table)
    if target is not None and (name := find_name(target, names)):
        return name
    if target is not None and target.isdecimal() and 1 <= int(target) <= len(names):
        return names[int(target) - 1]
    fault = f"{path} has no column {target!r}." if target else f"{path} is a table."
    hint = " If these are several, give --separator." * (len(names) == 1)
    raise ValueError(
        f"{fault} Give --target with the name or the number of one of {listing(names, 40)}.{hint}"
    )


def _split_target(
    table: Table, name: str, task: str | None, mark: str | None, size: float | None = None
) -> Data:
    """`size` is that of a regressor's targets in training."""
    cells = Cells(table[name])
    if mark is None and cells.is_numeric and not (cells.own_mark or cells.is_plain):
        mark = decimal_mark(Cells(column[:5_000]) for column in table.values())
    one_percent = likely_percent(name, cells, mark, size) if size else None
    y, labelled = read_target(name, cells, mark, task, one_percent)
    return Data({other: table[other] for other in table if other != name}, y, labelled)


def stream_data(model: Any, path: str, options: dict[str, Any]) -> Iterator[Data]:
    """Blocks of a file, read as the model's training data was."""
    if isinstance(model, TableModel):
        yield from _stream_table(model, path, options)
    elif plain_suffix(path) in SUFFIXES:
        raise ValueError(f"{path} is a table, but the model was not trained on one.")
    else:
        yield from _stream_libsvm(model, path)


def _stream_table(model: TableModel, path: str, options: dict[str, Any]) -> Iterator[Data]:
    names = [column.name for column in model.columns_]
    first, *others = (column for column in model.columns_ if column.width)
    message = first.name if first.kind == "text" and not others else None
    size = math.hypot(model.target_mean_, model.target_scale_) if is_regressor(model) else None
    for table in stream_table(path, dialect_of(options), names, message):
        name = find_name(str(getattr(model, "target_name_", "")), set(table) - set(names))
        if options["target"] is not None:
            name = _target_name(table, options["target"], path)
        if name is None:
            yield Data(table, None)
        else:
            yield _split_target(table, name, task_for(model), options["decimal"], size)


def _stream_libsvm(model: Any, path: str) -> Iterator[Data]:
    base, width = 0 if getattr(model, "index_base_", 1) == 0 else 1, model.n_features_in_
    for rows in stream_rows(path, lowest=base):
        if rows.X.data[rows.X.indices >= base + width].any():
            warn(f"{path} has features beyond the model's {width:,}: they are ignored.")
        yield Data(rows.features(base, width), rows.y)
