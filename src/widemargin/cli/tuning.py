"""`train --tune`: choose a model's arguments by cross-validation, and refit with the best."""

import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags

import widemargin
from widemargin.cli.folds import DEFAULT_FOLDS, draw_folds
from widemargin.selection.folds import accuracy_shares
from widemargin.validation import Matrix

_KERNELS_WITH_GAMMA = ("rbf", "poly", "sigmoid")
_SHARED_SEARCHES = {"SVC": "SVCCV", "SVR": "SVRCV"}


class Search(BaseEstimator):
    """`given` are the user's arguments: a list is searched, and a single value is kept.

    It is an estimator so that a table's preprocessing can hand it features. Only its result,
    `best_estimator_`, is saved.
    """

    def __init__(self, estimator: Any, given: dict[str, Any]) -> None:
        self.estimator = estimator
        self.given = given

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def fit(self, X: Matrix, y: Any) -> Self:
        labels = y if is_classifier(self.estimator) else None
        if labels is None and not is_regressor(self.estimator):
            if y is None or set(y.tolist()) != {-1, 1}:
                raise ValueError(
                    "--tune needs rows labelled 1 and -1 to score an outlier detector."
                )
            labels = y
        folds = draw_folds(X.shape[0], min(DEFAULT_FOLDS, max(2, X.shape[0])), labels)
        if tuner := self._shared_search(folds):
            self.best_estimator_ = tuner.fit(X, y).best_estimator_
            self.tuning_ = tuning_of(tuner)
            return self
        cells = list(ParameterGrid(self._axes(X, y)))
        scores, converged = _score_cells(self.estimator, cells, X, y, folds)
        best = cells[int(np.nanargmax(scores))]  # of equals the first, which is the smoothest
        self.best_estimator_ = clone(self.estimator).set_params(**best).fit(X, y)
        self.tuning_ = _tuning(self.estimator, best, cells, scores, converged)
        return self

    def _shared_search(self, folds: list[Any]) -> Any:
        """`SVCCV` or `SVRCV`, which share work among all fits, if they can do this search."""
        name = _SHARED_SEARCHES.get(type(self.estimator).__name__)
        if name is None or isinstance(self.given.get("gamma"), str):
            return None
        tuner = getattr(widemargin, name)(cv=folds)
        known = tuner.get_params(deep=False)
        for name, value in self.given.items():
            if isinstance(value, list) and f"{name}s" not in known:
                return None
            if isinstance(value, list) or (name not in known and f"{name}s" in known):
                tuner.set_params(**{f"{name}s": value if isinstance(value, list) else [value]})
        arguments = self.estimator.get_params(deep=False)
        kept = [
            name for name in arguments if name in known and not isinstance(arguments[name], list)
        ]
        return tuner.set_params(**{name: arguments[name] for name in kept})

    def _axes(self, X: Matrix, y: np.ndarray) -> dict[str, list[Any]]:
        usual = _usual_axes(self.estimator, X, y)
        axes = {name: values.tolist() for name, values in usual.items() if name not in self.given}
        axes |= {name: values for name, values in self.given.items() if isinstance(values, list)}
        if not axes:
            raise ValueError(
                f"--tune has nothing to choose for this {type(self.estimator).__name__}. "
                "Give an argument a list of values to try, with commas between them."
            )
        return axes


def _usual_axes(estimator: Any, X: Matrix, y: np.ndarray) -> dict[str, np.ndarray]:
    """Values around the data's own scale, from the smoothest model to the roughest."""
    arguments = estimator.get_params(deep=False)
    spread = _total_variance(X)
    unit = (float(np.std(y)) or 1.0) if is_regressor(estimator) else 1.0
    if "kernel" in arguments:
        axes = {"nu": np.array([0.7, 0.5, 0.3, 0.15, 0.05]), "C": unit * np.logspace(-1, 2, 4)}
        if arguments["kernel"] in _KERNELS_WITH_GAMMA:
            axes["gamma"] = 4.0 ** np.arange(-2, 3) / spread
        if "C" in arguments:
            del axes["nu"]
    elif "C" in arguments:
        axes = {"C": np.logspace(-2, 4, 13) * unit / spread}
    elif type(estimator).__name__ == "Lasso":  # from the alpha at which the first weight appears
        largest = np.abs(X.T @ (y - y.mean())).max() / len(y) or 1.0
        axes = {"alpha": largest * np.logspace(0, -4, 13)}
    elif arguments.get("penalty", "l2") is not None:
        losses = len(y) if type(estimator).__name__ == "Ridge" else 1  # it sums; others average
        axes = {"alpha": losses * spread * np.logspace(0, -7, 15)}
    else:
        axes = {}
    return {name: _rounded(values) for name, values in axes.items() if name in arguments}


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.array([float(f"{value:.2g}") for value in values])


def _total_variance(X: Matrix) -> float:
    if not sp.issparse(X):
        return float(X.var(axis=0).sum()) or 1.0
    means = np.bincount(X.indices, X.data) / X.shape[0]
    return max(float(X.data @ X.data / X.shape[0] - means @ means), 0.0) or 1.0


def _score_cells(
    estimator: Any, cells: list[dict[str, Any]], X: Matrix, y: np.ndarray, folds: list[Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean score, NaN where it cannot be fitted, and whether its fits converged."""
    scores, converged = np.full((len(folds), len(cells)), np.nan), np.ones(len(cells), bool)
    is_linear = type(estimator).__module__.startswith("widemargin.linear")
    is_path = is_linear and cells[0].keys() <= {"C", "alpha"}
    shares = _accuracy_shares(estimator, y, [held_out for _, held_out in folds])
    refusal = ValueError("The folds are too small to be scored.")
    for fold, (kept, held_out) in enumerate(folds):
        model, training = clone(estimator), (X[kept], y[kept])
        quiet = {"verbose": False, "warm_start": is_path}
        model.set_params(**{name: quiet[name] for name in quiet.keys() & model.get_params().keys()})
        for place, cell in enumerate(cells):
            try:
                with warnings.catch_warnings(action="ignore"):  # most cells are poor on purpose
                    model.set_params(**cell).fit(*training)
                    scores[fold, place] = _score(model, X[held_out], y[held_out], shares[fold])
            except ValueError as error:  # such as a nu that the sizes of the classes rule out
                refusal = error
                continue
            if certificate := getattr(model, "certificate_", None):
                converged[place] &= certificate.converged
    if np.isnan(scores.mean(axis=0)).all():
        raise refusal
    return scores.mean(axis=0), converged


def _accuracy_shares(estimator: Any, y: np.ndarray, tests: list[np.ndarray]) -> list[Any]:
    if (class_weight := getattr(estimator, "class_weight", None)) is None:
        return [None] * len(tests)
    return accuracy_shares(tests, np.ones(len(y)), class_weight, *np.unique(y, return_inverse=True))


def _score(model: Any, X: Matrix, y: np.ndarray, shares: np.ndarray | None) -> float:
    if is_regressor(model):
        return model.score(X, y)
    is_right = model.predict(X) == y
    return np.mean(is_right) if shares is None else shares @ is_right


def _default_measure(estimator: Any) -> str:
    if (class_weight := getattr(estimator, "class_weight", None)) is None:
        return "R2" if is_regressor(estimator) else "accuracy"
    return "balanced accuracy" if class_weight == "balanced" else "weighted accuracy"


def tuning_of(tuner: Any) -> dict[str, Any] | None:
    """The grid of a fitted `SVCCV` or `SVRCV`."""
    table = getattr(tuner, "cv_results_", {})
    if "params" not in table or "mean_test_score" not in table:
        return None
    columns = table["params"], table["mean_test_score"], table["converged"]
    return _tuning(tuner, tuner.best_params_, *columns)


def _tuning(
    estimator: Any, best: dict[str, Any], cells: Any, scores: np.ndarray, converged: np.ndarray
) -> dict[str, Any]:
    return {
        "measure": getattr(estimator, "scoring", None) or _default_measure(estimator),
        "best": best,
        "cells": [
            {"arguments": cell, "score": None if np.isnan(score) else score, "converged": done}
            for cell, score, done in zip(cells, scores.tolist(), converged.tolist(), strict=True)
        ],
    }
