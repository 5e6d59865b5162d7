"""Reading a training file, and later files as a model's own was read."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import click
import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

import widemargin
from widemargin.arrays import take
from widemargin.cli.data import OUTLIERS, ROLES, Data, column_name, split_roles, task_for
from widemargin.cli.samples import SAMPLE, read_transposed, with_labels
from widemargin.errors import warn
from widemargin.inspection.wrappers import has_threshold, layers
from widemargin.io.files import plain_suffix
from widemargin.io.libsvm_text import FormatError, read_rows, stream_rows
from widemargin.io.table_layout import Dialect
from widemargin.io.tables import SUFFIXES, Table, index_columns, read_table, stream_table
from widemargin.table import TableModel
from widemargin.table.frames import UNNAMED_INDEX
from widemargin.table.spelling import find_name
from widemargin.table.target import warn_of_twin_labels

_TABLE_FLAGS = ("separator", "encoding", "header", "sheet", "decimal", "transpose", "labels")


def dialect_of(options: dict[str, Any]) -> Dialect:
    return Dialect(options["separator"], options["encoding"], options["header"], options["sheet"])


def kinds_of(options: dict[str, Any]) -> dict[str, str]:
    flags = options["kinds"]
    if bad := [flag for flag in flags if "=" not in flag]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=KIND.", param_hint="--column")
    return {name: kind for name, _, kind in (flag.rpartition("=") for flag in flags)}


def read_training_data(options: dict[str, Any], task: str | None) -> Data:
    path = options["data"]
    is_table = options["kinds"] or any(options[flag] is not None for flag in _TABLE_FLAGS + ROLES)
    if is_table or plain_suffix(path) in SUFFIXES:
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
    path, asked = options["data"], {role: options[role] for role in ROLES if options[role]}
    if options["transpose"]:
        table, keys = read_transposed(path, dialect_of(options)), [SAMPLE]
    else:
        table, keys = read_table(path, dialect_of(options), list(asked.values())), []
    if options["labels"]:
        table, asked, keys = with_labels(table, path, asked, options)
    _drop_stored_index(table, path, [*asked.values(), *keys, *kinds_of(options)])
    if task != OUTLIERS:
        asked.setdefault("target", None)
    names = {role: column_name(table, wanted, path, role) for role, wanted in asked.items()}
    if len(set(names.values())) < len(names):
        raise ValueError(f"--{' and --'.join(names)} must name different columns.")
    data = split_roles(table, names, task, options["decimal"], is_training=True)
    if not data.labelled.any():
        raise ValueError(f"The target {names['target']!r} is empty in every row.")
    unlearnt = [name for name in dict.fromkeys([*keys, *names.values()]) if name in data.X]
    if len(data.X) == len(unlearnt):
        raise ValueError(f"{path} has no column but the target.")
    if data.y is not None:
        warn_of_twin_labels(names["target"], data.y)
    if missing := np.count_nonzero(~data.labelled):
        warn(f"{missing:,} rows have no {names['target']!r}, and are left out.")
        data.X = take(data.X, np.flatnonzero(data.labelled))
    origin: dict[str, Any] = {f"{role}_name_": name for role, name in names.items()}
    origin |= {"is_transposed_": True} if options["transpose"] else {}
    return replace(data, labelled=slice(None), unlearnt=unlearnt, origin=origin)


def _drop_stored_index(table: Table, path: str, asked: list[str]) -> None:
    for name in index_columns(path):
        if name in table and not any(find_name(wanted, [name]) for wanted in asked):
            del table[name]
            if not UNNAMED_INDEX.fullmatch(name):
                warn(f"{name!r} is the index that pandas stored: it is left out. --column uses it.")


def load_model(path: str) -> Any:
    """The commands expect a table's preprocessing outside, where Python may have a threshold."""
    model = widemargin.load(path)
    if has_threshold(model) and isinstance(table := model.estimator_, TableModel):
        model.estimator_, table.estimator_ = table.estimator_, model
        return table
    return model


def check_test_file(data: Data, y: np.ndarray, estimator: Any, options: dict[str, Any]) -> None:
    """Read its first block before any long fit, for a model that has only learnt the columns."""
    from sklearn.dummy import DummyClassifier, DummyRegressor

    probe: Any = DummyRegressor() if is_regressor(estimator) else DummyClassifier()
    probe = (table_model(probe, data, options) if data.is_table else probe).fit(data.X, y)
    probe.__dict__.update(data.origin)
    with closing(stream_data(probe, options["test"], options | {"target": None})) as blocks:
        for block in islice(blocks, 1):
            probe.predict(block.X)


def table_model(estimator: Any, data: Data, options: dict[str, Any]) -> TableModel:
    kinds = kinds_of(options) | dict.fromkeys(data.unlearnt, "ignore")
    return TableModel(estimator, kinds=kinds or None, decimal=options["decimal"])


def stream_data(model: Any, path: str, options: dict[str, Any]) -> Generator[Data, None, None]:
    """Blocks of a file, read as the model's training data was."""
    if isinstance(model, TableModel):
        yield from _stream_table(model, path, options)
    elif plain_suffix(path) in SUFFIXES or options["transpose"] or options["labels"]:
        has_names = hasattr(model, "feature_names_in_")
        fault = "is no TableModel: use it from Python" if has_names else "was not trained on one"
        raise ValueError(f"{path} is a table, but the model {fault}.")
    else:
        yield from _stream_libsvm(model, path)


def is_transposed(model: Any, options: dict[str, Any]) -> bool:
    given = options["transpose"]
    return getattr(model, "is_transposed_", False) is True if given is None else given


def _stream_table(model: TableModel, path: str, options: dict[str, Any]) -> Iterator[Data]:
    names = [column.name for column in model.columns_]
    first, *others = (column for column in model.columns_ if column.width)
    message = first.name if first.kind == "text" and not others else None
    size = math.hypot(model.target_mean_, model.target_scale_) if is_regressor(model) else None
    known = {role: str(name) for role in ROLES if (name := getattr(model, f"{role}_name_", ""))}
    if is_transposed(model, options):
        tables: Any = [read_transposed(path, dialect_of(options))]
    elif options["labels"]:  # whole, so that it can say which labels found no sample
        tables = [read_table(path, dialect_of(options), names)]
    else:
        tables = stream_table(path, dialect_of(options), names, message)
    for table in tables:
        target = options["target"]
        if options["labels"]:
            asked = known | ({"target": target} if target else {})
            table, asked, _ = with_labels(table, path, asked, options, is_lenient=not target)
            target = asked["target"]
        candidates = {"target": set(table) - set(names), "weights": table, "groups": table}
        roles = {role: find_name(name, candidates[role]) for role, name in known.items()}
        if target is not None:
            roles["target"] = column_name(table, target, path, "target")
        if roles.get("target") is None:
            yield Data(table, None, table=table)
        else:
            present = {role: name for role, name in roles.items() if name}
            yield split_roles(
                table, present, task_for(model), options["decimal"], size, is_training=False
            )


def _stream_libsvm(model: Any, path: str) -> Iterator[Data]:
    base, width = 0 if getattr(model, "index_base_", 1) == 0 else 1, model.n_features_in_
    needs_array = any(
        isinstance(each, Pipeline) and not get_tags(each).input_tags.sparse
        for each in layers(model)
    )
    for rows in stream_rows(path, lowest=base):
        if rows.X.data[rows.X.indices >= base + width].any():
            warn(f"{path} has features beyond the model's {width:,}: they are ignored.")
        X = rows.features(base, width)
        yield Data(X.toarray() if needs_array else X, rows.y)
