"""Scoring a fold from the decision values of its held-out rows, without building its model."""

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils.metaestimators import available_if

from widemargin.errors import warn
from widemargin.selection.study import Fold, Study
from widemargin.svm.classifiers import SVC
from widemargin.svm.kernel_choice import is_precomputed
from widemargin.svm.regressors import SVR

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


def single_metric(scoring: Any) -> Any:
    if list(metrics_of(scoring)) != [SINGLE]:
        raise ValueError(f"The 'scoring' parameter must be one metric here. Got {scoring!r}.")
    return metrics_of(scoring)[SINGLE]


def apply_scorer(metric: Any, model: Any, X: Any, y: Any, weights: np.ndarray | None) -> float:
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


def _weighted(scorer: Any, name: str, weights: np.ndarray | None, *arguments: Any) -> Any:
    if weights is not None:
        try:
            return scorer(*arguments, sample_weight=weights)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
        warn(f"The scorer {name} takes no sample_weight, so it ignores it.")
    return scorer(*arguments)


class Examiner:
    """Scores the models of folds, one at a time."""

    def __init__(self, study: Study, metrics: dict[str, Any]) -> None:
        self._study, self._metrics = study, list(metrics.values())
        kind = _ReplayedSVR if study.classes is None else _ReplayedSVC
        self._stand_in: Any = kind(**study.model.get_params(deep=False))
        if study.classes is not None:
            self._stand_in.classes_, self._stand_in._scheme = study.classes, study.scheme
            self._stand_in.probA_ = np.zeros(0)

    def score(
        self,
        fold: Fold,
        values: np.ndarray,
        settings: dict[str, Any],
        columns: np.ndarray | None = None,
    ) -> list[float]:
        """Each metric, for the model with these settings that sees only these columns of X.

        `values` has a row for each held-out row, and a column for each problem.
        """
        study, model = self._study, self._stand_in
        values = -values if study.n_classes == 2 else values
        weights = study.weights[fold.test]
        if study.scheme == "ovr":
            model._has_weight = study.class_totals(fold.train) > 0
        if study.n_classes and self._metrics in ([None], ["accuracy"]):  # spare the scorer's checks
            is_right = model._choose(values) == study.labels[fold.test]
            if self._metrics == [None] and study.model.class_weight is not None:
                return [float(fold.shares[is_right].sum())]
            return [float(weights[is_right].sum() / weights.sum())]
        columns = fold.train if is_precomputed(study.model.kernel) else columns
        X, y = take(study.X, fold.test, columns), study.y[fold.test]
        model.__dict__.pop("_real", None)
        model.__dict__.update(settings, _held_out=X, _values=values)
        model._fit_real = lambda: self._fit(fold.train, settings, columns)
        given = weights if study.is_weighted else None
        return [apply_scorer(metric, model, X, y, given) for metric in self._metrics]

    def _fit(self, rows: np.ndarray, settings: dict[str, Any], columns: np.ndarray | None) -> Any:
        study = self._study
        model = clone(study.model).set_params(**settings, verbose=False, max_time=None)
        return model.fit(take(study.X, rows, columns), study.y[rows], study.weights[rows])


def take(X: Any, rows: np.ndarray, columns: np.ndarray | None = None) -> Any:
    """Part of an array, a CSR matrix, a data frame or a list."""
    X = X.tocsr() if sp.issparse(X) else X
    if columns is not None:
        return (X if sp.issparse(X) else np.asarray(X))[rows][:, columns]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


class _Replayed:
    """What a scorer takes for the fold's model. It knows the answers for the held-out rows; for
    anything else, such as probabilities or `support_`, it fits that model after all."""

    _held_out: Any
    _values: np.ndarray
    _fit_real: Callable[[], Any]

    @cached_property
    def _real(self) -> Any:
        return self._fit_real()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def _map_scores(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return finish(self._values) if X is self._held_out else self._real._map_scores(X, finish)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_fit_real", "_real")) or "_" not in (name[0], name[-1]):
            return object.__getattribute__(self, name)
        return getattr(self._real, name)


class _ReplayedSVR(_Replayed, SVR):
    pass


class _ReplayedSVC(_Replayed, SVC):
    @available_if(lambda model: hasattr(super(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._real.predict_proba(X)
