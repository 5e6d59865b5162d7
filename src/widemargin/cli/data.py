"""Data for the commands: the same from a table and from LIBSVM text."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin.arrays import take
from widemargin.errors import listing, warn
from widemargin.io.tables import Table
from widemargin.table.cells import Cells, decimal_mark
from widemargin.table.numeric import likely_percent
from widemargin.table.spelling import find_name
from widemargin.table.target import CLASSIFICATION, REGRESSION, read_target

OUTLIERS = "outlier detection"
ROLES = ("target", "weights", "groups")  # each is a flag, and a model keeps its `ROLE_name_`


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


def split_roles(
    table: Table,
    names: dict[str, str],
    task: str | None,
    mark: str | None,
    size: float | None = None,
    *,
    is_training: bool,
) -> Data:
    """`names` are the columns that have a role. `size` is that of a regressor's targets."""
    cells = {role: Cells(table[name]) for role, name in names.items()}
    if mark is None and any(
        c.is_numeric and not (c.own_mark or c.is_plain) for c in cells.values()
    ):
        mark = decimal_mark(Cells(column[:5_000]) for column in table.values())
    X = {name: column for name, column in table.items() if name != names.get("target")}
    y, labelled = None, np.ones(len(next(iter(table.values()))), bool)
    if name := names.get("target"):
        one_percent = likely_percent(name, cells["target"], mark, size) if size else None
        y, labelled = read_target(name, cells["target"], mark, task, one_percent)
    data = Data(X, y, labelled, table=table)
    for role in (role for role in ("weights", "groups") if role in names):
        texts = np.array(cells[role].texts, object)[cells[role].codes][labelled]
        values = cells[role].numbers(names[role], mark)[labelled] if role == "weights" else texts
        is_bad = ~(values >= 0) if role == "weights" else texts == ""
        if not is_bad.any():
            setattr(data, role, values)
            continue
        need = "a number of 0 or more" if role == "weights" else "a value"
        fault = (
            f"Column {names[role]!r}, the {role}, needs {need} in each row, but {is_bad.sum():,} "
            f"have {listing(dict.fromkeys(texts[is_bad]), 3)}."
        )
        if is_training:
            raise ValueError(fault)
        warn(f"{fault} The scores ignore it.")
    return data
