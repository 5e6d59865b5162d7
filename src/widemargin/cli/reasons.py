"""Explanations as the commands give them: a few for each row, and which columns matter in all."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import widemargin
from widemargin.arrays import take
from widemargin.cli.data import Data
from widemargin.cli.summary import describe
from widemargin.errors import warn
from widemargin.estimator import model_of
from widemargin.inspection.background import BACKGROUND_ROWS, is_linear
from widemargin.inspection.shapley import has_exact_shares
from widemargin.inspection.wrappers import unwrap
from widemargin.table import TableModel

_WORK_AT_ONCE = 2e9  # some seconds
_VALUE_WORK = 100  # which keeps the values of one call within 160 MB
_MOST_ROWS, _FEWEST_ROWS = 500, 5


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
    model: Any, data: Data, predictions: np.ndarray, count: int, on_rows: Callable[[int], None]
) -> Iterator[tuple[str, list[Any]]]:
    """The name and the effect of each row's strongest columns. One that did nothing is blank."""
    if not has_exact_shares(model_of(unwrap(model)[1])):
        warn("This kernel has no exact reasons: they are sampled. `explain` gives their errors.")
    names, places, effects, step = _names(model), [], [], max(1, _rows_at_once(model, data))
    for start in range(0, len(data), step):
        rows = np.arange(start, min(start + step, len(data)))
        pushes = _pushes(model, take(data.X, rows), predictions[rows])
        places.append(np.argsort(-np.abs(pushes), axis=1, kind="stable")[:, :count].copy())
        effects.append(np.take_along_axis(pushes, places[-1], axis=1))
        on_rows(start + len(rows))
    pairs = zip(names[np.concatenate(places).T], np.concatenate(effects).T, strict=True)
    for rank, (name, effect) in enumerate(pairs, 1):
        yield f"reason {rank}", np.where(effect == 0, "", name).tolist()
        yield f"effect {rank}", [float(f"{each:.4g}") if each else "" for each in effect.tolist()]


def key_to_effects(model: Any, data: Data) -> dict[str, Any]:
    """What the effects of one score start from and are held against. Several scores have no key."""
    base = widemargin.explain(model, take(data.X, np.arange(1))).base
    if np.ndim(base):
        return {}
    facts, wanted = describe(model), ("classes", "positive", "threshold", "threshold_on")
    return {"base": float(base)} | {name: facts[name] for name in wanted if name in facts}


def column_effects(model: Any, data: Data) -> Effects | None:
    """On as many training rows as take some seconds. None if those are too few."""
    if (n_rows := min(_MOST_ROWS, _rows_at_once(model, data))) < _FEWEST_ROWS:
        return None
    X = data.sample(n_rows).X
    sizes = np.abs(_pushes(model, X, model.predict(X)))
    is_exact = has_exact_shares(model_of(unwrap(model)[1]))
    return Effects(_names(model), sizes.mean(axis=0), len(sizes), is_exact)


def _rows_at_once(model: Any, data: Data) -> int:
    """By a rough count of the work, in factors of a kernel."""
    frozen = model_of(unwrap(model)[1])
    work = _VALUE_WORK * model.n_features_in_ * frozen.n_problems
    if not is_linear(model):
        entries = model.n_features_in_ if data.is_table else 1 + data.X.nnz / len(data)
        walks = 1 if has_exact_shares(frozen) else 30 + entries / 30
        work += len(frozen.support) * BACKGROUND_ROWS * entries * walks
    return int(_WORK_AT_ONCE / work)


def _pushes(model: Any, X: Any, predictions: np.ndarray) -> np.ndarray:
    """[row, column]: of the one score, or of several toward the predicted class."""
    found = widemargin.explain(model, X)
    return found.values if found.values.ndim == 2 else found.toward(predictions)


def _names(model: Any) -> np.ndarray:
    if isinstance(model, TableModel):
        return np.array([column.name for column in model.columns_], object)
    numbers = np.arange(model.n_features_in_) + getattr(model, "index_base_", 1)
    return np.char.add("feature ", numbers.astype(str))
