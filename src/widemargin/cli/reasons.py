"""Explanations as the commands give them: a few for each row, and which columns matter in all."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import widemargin
from widemargin.cli.data import Data
from widemargin.errors import warn
from widemargin.estimator import model_of
from widemargin.inspection.background import BACKGROUND_ROWS, is_linear
from widemargin.inspection.wrappers import unwrap
from widemargin.scoring.metrics import take
from widemargin.table import TableModel

_VALUES_AT_ONCE = 2**22
_MOST_ROWS, _FEWEST_ROWS, _REPORT_WORK = 500, 5, 2e9  # some seconds


class Effects(NamedTuple):
    """The mean size of each column's Shapley values, over so many rows."""

    names: np.ndarray
    sizes: np.ndarray
    n_rows: int
    exact: bool


def check_explicable(model: Any) -> None:
    if getattr(model, "background_", None) is None:
        raise ValueError(
            "--explain compares each row with typical training rows, and this model keeps none: "
            "train it again with `widemargin train`."
        )


def reason_columns(
    model: Any, data: Data, predictions: np.ndarray, count: int
) -> Iterator[tuple[str, list[Any]]]:
    """The name and the effect of each row's strongest columns. One that did nothing is blank."""
    names, effects = [], []
    for explanation, pushes in _pushes(model, data, predictions):
        strongest = np.argsort(-np.abs(pushes), axis=1, kind="stable")[:, :count]
        names.append(_names(model, explanation)[strongest])
        effects.append(np.take_along_axis(pushes, strongest, axis=1))
        if not explanation.exact:
            warn(
                "This kernel has no exact reasons: they are sampled. `explain` gives their errors."
            )
    pairs = zip(np.concatenate(names).T, np.concatenate(effects).T, strict=True)
    for rank, (name, effect) in enumerate(pairs, 1):
        yield f"reason {rank}", np.where(effect == 0, "", name).tolist()
        yield f"effect {rank}", [float(f"{each:.4g}") if each else "" for each in effect.tolist()]


def column_effects(model: Any, data: Data) -> Effects | None:
    """On as many training rows as take some seconds. None if even a few would take minutes."""
    final, n_rows = unwrap(model)[1], _MOST_ROWS
    work = model.n_features_in_ * model_of(final).n_problems * 100
    if not is_linear(model):
        work += final.n_support_.sum() * BACKGROUND_ROWS * _entries_in_row(model, data)
    if (n_rows := min(n_rows, int(_REPORT_WORK / work))) < _FEWEST_ROWS:
        return None
    sample, sums = data.sample(n_rows), []
    for explanation, pushes in _pushes(model, sample, model.predict(sample.X)):
        sums.append(np.abs(pushes).sum(axis=0))
        is_exact = explanation.exact
    return Effects(
        _names(model, explanation), np.sum(sums, axis=0) / len(sample), len(sample), is_exact
    )


def _entries_in_row(model: Any, data: Data) -> float:
    return model.n_features_in_ if data.is_table else 1 + data.X.nnz / len(data)


def _pushes(model: Any, data: Data, predictions: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """In pieces: [row, column] of the one score, or of several toward the predicted class."""
    step = _VALUES_AT_ONCE // (model.n_features_in_ * model_of(unwrap(model)[1]).n_problems) + 1
    for rows in np.split(np.arange(len(data)), range(step, len(data), step)):
        found = widemargin.explain(model, take(data.X, rows))
        yield found, found.values if found.values.ndim == 2 else found.toward(predictions[rows])


def _names(model: Any, explanation: Any) -> np.ndarray:
    if isinstance(model, TableModel):
        return explanation.names
    numbers = np.arange(model.n_features_in_) + getattr(model, "index_base_", 1)
    return np.char.add("feature ", numbers.astype(str))
