"""Metrics, as scikit-learn's `scoring` names them, and applying one to a model."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from widemargin.arrays import ColumnLike, is_sparse
from widemargin.errors import warn

SINGLE = "score"  # the name of the metric, where there is only one


def metrics_of(scoring: Any) -> dict[str, Any]:
    """Each metric by its name in the results: None, the name of a scorer, or a callable."""
    if scoring is None or isinstance(scoring, str) or callable(scoring):
        metrics = {SINGLE: scoring}
    elif isinstance(scoring, dict):
        metrics = scoring
    elif isinstance(scoring, list | tuple | set):
        metrics = {name: name for name in sorted(scoring, key=str)}
    else:
        metrics = {}
    if not metrics or not all(isinstance(name, str) for name in metrics):
        raise ValueError(
            "The 'scoring' parameter must be None, a scorer, its name, or a list or dict of "
            f"several. Got {scoring!r} instead."
        )
    for metric in metrics.values():
        get_scorer(metric)
    return metrics


def is_accuracy(metrics: dict[str, Any]) -> bool:
    """Whether a classifier's votes are all that these need."""
    return list(metrics.values()) in ([None], ["accuracy"])


def single_metric(scoring: Any) -> Any:
    if list(metrics_of(scoring)) != [SINGLE]:
        raise ValueError(f"The 'scoring' parameter must be one metric here. Got {scoring!r}.")
    return metrics_of(scoring)[SINGLE]


def apply_scorer(metric: Any, model: Any, X: Any, y: Any, weights: ColumnLike) -> float:
    """One score, which is a number. Whatever else happens is a ValueError that says what."""
    scorer = type(model).score if metric is None else get_scorer(metric)
    name = metric if isinstance(metric, str) else getattr(scorer, "__name__", repr(scorer))
    try:
        value = _weighted(scorer, name, weights, model, X, y)
    except Exception as error:
        hint = ". It needs probability=True." if "predict_proba" in str(error) else ""
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}{hint}"
        raise ValueError(f"The scorer {name} failed: {cause}") from error
    if not isinstance(value, Real) and np.shape(value) == () and hasattr(value, "item"):
        value = value.item()
    if not isinstance(value, Real):
        raise ValueError(f"The scorer {name} must return a number, but returned {value!r}.")
    return float(value)


def _weighted(scorer: Any, name: str, weights: ColumnLike, *arguments: Any) -> Any:
    if weights is not None:
        try:
            return scorer(*arguments, sample_weight=weights)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
        warn(f"The scorer {name} takes no sample_weight, so it ignores it.")
    return scorer(*arguments)


def take(X: Any, rows: np.ndarray, columns: np.ndarray | None = None) -> Any:
    """Part of an array, a CSR matrix, a data frame or a list."""
    X = X.tocsr() if is_sparse(X) else X
    if columns is not None:
        return (X if is_sparse(X) else np.asarray(X))[rows][:, columns]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]
