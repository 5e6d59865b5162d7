"""Data for the commands: the same from a table and from LIBSVM text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import click
import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin.cli.samples import SAMPLE, Labels, read_transposed
from widemargin.errors import listing, warn
from widemargin.io.files import plain_suffix
from widemargin.io.libsvm_text import FormatError, read_rows, stream_rows
from widemargin.io.table_layout import Dialect
from widemargin.io.tables import SUFFIXES, Table, index_columns, read_table, stream_table
from widemargin.scoring.metrics import take
from widemargin.table import TableModel
from widemargin.table.cells import Cells, decimal_mark
from widemargin.table.frames import UNNAMED_INDEX
from widemargin.table.numeric import likely_percent
from widemargin.table.spelling import find_name
from widemargin.table.target import CLASSIFICATION, REGRESSION, read_target, warn_of_twin_labels

OUTLIERS = "outlier detection"
ROLES = ("target", "weights", "groups")  # each is a flag, and a model keeps its `ROLE_name_`

_TABLE_FLAGS = ("separator", "encoding", "header", "sheet", "decimal", "transpose", "labels")


@dataclass
class Data:
    """Rows X, as CSR or as a table, and the targets, weights and groups of the `labelled` ones.

    `table` has all the columns as they were read, and `unlearnt` names those of X that are no
    features. `origin` is what a model must keep to read further files as it read this one.
    """

    X: Any
    y: np.ndarray | None
    labelled: Any = field(default_factory=lambda: slice(None))
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    table: Table = field(default_factory=dict)
    unlearnt: list[str] = field(default_factory=list)
    origin: dict[str, Any] = field(default_factory=dict)

    @property
    def is_table(self) -> bool:
        return isinstance(self.X, dict)

    @property
    def metadata(self) -> dict[str, np.ndarray]:
        """As `fit` takes them."""
        given = {"sample_weight": self.weights, "groups": self.groups}
        return {name: values for name, values in given.items() if values is not None}

    def __len__(self) -> int:
        return len(next(iter(self.X.values()))) if self.is_table else self.X.shape[0]

    def sample(self, most: int) -> "Data":
        """Some rows of data in which every row has a target, or none has."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self))[:most])
        return Data(take(self.X, rows), None if self.y is None else self.y[rows])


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


def column_name(table: Table, wanted: str | None, path: str, flag: str) -> str:
    """The column that a flag names, or numbers from 1."""
    names = list(table)
    if wanted is not None and (name := find_name(wanted, names)):
        return name
    if wanted is not None and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    fault = f"{path} has no column {wanted!r}." if wanted else f"{path} is a table."
    hint = " If these are several, give --separator." * (len(names) == 1)
    raise ValueError(
        f"{fault} Give --{flag} with the name or the number of one of {listing(names, 40)}.{hint}"
    )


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
        table, asked, keys = _joined(table, path, asked, options)
    _drop_stored_index(table, path, [*asked.values(), *keys, *kinds_of(options)])
    if task != OUTLIERS:
        asked.setdefault("target", None)
    names = {role: column_name(table, wanted, path, role) for role, wanted in asked.items()}
    if len(set(names.values())) < len(names):
        raise ValueError(f"--{' and --'.join(names)} must name different columns.")
    data = _split(table, names, task, options["decimal"])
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
    origin = {f"{role}_name_": name for role, name in names.items()}
    origin |= {"is_transposed_": True} if options["transpose"] else {}
    return replace(data, labelled=slice(None), unlearnt=unlearnt, origin=origin)


def _joined(
    table: Table, path: str, asked: dict[str, Any], options: dict[str, Any], is_lenient: bool = False
) -> tuple[Table, dict[str, Any], list[str]]:
    """The table with the columns of --labels that have a role, their names, and the key's name.

    No other column comes along, as what is known of a sample often gives its label away. With
    `is_lenient`, those that are `asked` for may be absent.
    """
    labels = Labels(options["labels"], options["encoding"], list(asked.values()))
    names = {
        role: column_name(labels.table, wanted, labels.path, role)
        for role, wanted in asked.items()
        if find_name(wanted, labels.table)
        or not (is_lenient or (role != "target" and find_name(wanted, table)))
    }
    key, own_key, places = labels.match(table, path, [names.get("target", "")])
    if "target" not in names:
        others = [name for name in labels.table if name not in (own_key, *names.values())]
        if len(others) != 1:
            raise ValueError(f"Give --target: {labels.path} has {listing(labels.table, 40)}.")
        names["target"] = others[0]
    return table | {name: labels.column(name, places) for name in names.values()}, asked | names, [key]


def _drop_stored_index(table: Table, path: str, asked: list[str]) -> None:
    for name in index_columns(path):
        if name in table and not any(find_name(wanted, [name]) for wanted in asked):
            del table[name]
            if not UNNAMED_INDEX.fullmatch(name):
                warn(f"{name!r} is the index that pandas stored: it is left out. --column uses it.")


def _split(
    table: Table, names: dict[str, str], task: str | None, mark: str | None, size: float | None = None
) -> Data:
    """`names` are the columns that have a role. `size` is that of a regressor's targets."""
    cells = {role: Cells(table[name]) for role, name in names.items()}
    if mark is None and any(c.is_numeric and not (c.own_mark or c.is_plain) for c in cells.values()):
        mark = decimal_mark(Cells(column[:5_000]) for column in table.values())
    X = {name: column for name, column in table.items() if name != names.get("target")}
    y, labelled = None, np.ones(len(next(iter(table.values()))), bool)
    if name := names.get("target"):
        one_percent = likely_percent(name, cells["target"], mark, size) if size else None
        y, labelled = read_target(name, cells["target"], mark, task, one_percent)
    data = Data(X, y, labelled, table=table)
    if name := names.get("weights"):
        weights = cells["weights"].numbers(name, mark)
        _refuse_rows(cells["weights"], labelled & ~(weights >= 0), f"--weights {name!r}", "a number of 0 or more")
        data.weights = weights[labelled]
    if name := names.get("groups"):
        groups = np.array(cells["groups"].texts, object)[cells["groups"].codes]
        _refuse_rows(cells["groups"], labelled & (groups == ""), f"--groups {name!r}", "a value")
        data.groups = groups[labelled]
    return data


def _refuse_rows(cells: Cells, is_bad: np.ndarray, subject: str, need: str) -> None:
    if is_bad.any():
        texts = dict.fromkeys(cells.texts[code] for code in cells.codes[is_bad])
        raise ValueError(
            f"{subject} needs {need} in each row, but {is_bad.sum():,} have {listing(texts, 3)}."
        )


def stream_data(model: Any, path: str, options: dict[str, Any]) -> Iterator[Data]:
    """Blocks of a file, read as the model's training data was."""
    if isinstance(model, TableModel):
        yield from _stream_table(model, path, options)
    elif plain_suffix(path) in SUFFIXES or options["transpose"] or options["labels"]:
        raise ValueError(f"{path} is a table, but the model was not trained on one.")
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
            table, asked, _ = _joined(table, path, asked, options, is_lenient=not target)
            target = asked["target"]
        candidates = {"target": set(table) - set(names), "weights": table, "groups": table}
        roles = {role: find_name(name, candidates[role]) for role, name in known.items()}
        if target is not None:
            roles["target"] = column_name(table, target, path, "target")
        if roles.get("target") is None:
            yield Data(table, None, table=table)
        else:
            present = {role: name for role, name in roles.items() if name}
            yield _split(table, present, task_for(model), options["decimal"], size)


def _stream_libsvm(model: Any, path: str) -> Iterator[Data]:
    base, width = 0 if getattr(model, "index_base_", 1) == 0 else 1, model.n_features_in_
    for rows in stream_rows(path, lowest=base):
        if rows.X.data[rows.X.indices >= base + width].any():
            warn(f"{path} has features beyond the model's {width:,}: they are ignored.")
        yield Data(rows.features(base, width), rows.y)
