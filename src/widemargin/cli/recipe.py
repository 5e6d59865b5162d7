"""All that `train` does with features: tune, fit here or on a cluster, and choose a threshold."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

import widemargin
from widemargin.arrays import Matrix
from widemargin.cli.cluster import fit_on_cluster
from widemargin.cli.folds import DEFAULT_FOLDS, check_enough_rows
from widemargin.scoring.metrics import OF_ONE_CLASS


def splitter(n_folds: int, y: np.ndarray, groups: np.ndarray | None, model: Any) -> Any:
    """Shuffled with a fixed seed, or else of whole groups; and stratified for classes."""
    check_enough_rows(len(y), n_folds)
    if groups is not None and (n_groups := len(set(groups.tolist()))) < n_folds:
        raise ValueError(
            f"{n_folds} folds need at least {n_folds} groups, and there are {n_groups}."
        )
    counts: Any = [] if is_regressor(model) else np.unique(y, return_counts=True)[1]
    is_stratified = len(counts) > 1 and max(counts) >= n_folds
    if groups is not None:
        return (StratifiedGroupKFold if is_stratified else GroupKFold)(n_folds)
    return (StratifiedKFold if is_stratified else KFold)(n_folds, shuffle=True, random_state=0)


def _has(method: str) -> Callable[[Any], bool]:
    return lambda recipe: hasattr(recipe.estimator, method)


class Recipe(BaseEstimator):
    """An estimator, so that a table's preprocessing and the outer folds can hold it.

    `tuned` are the user's arguments, or None if nothing is to be tuned. Only `best_estimator_` is
    saved.
    """

    def __init__(
        self,
        estimator: Any,
        tuned: dict[str, Any] | None,
        scoring: str | None,
        positive: Any,
        threshold: float | str | None,
        on_cluster: bool,
    ) -> None:
        self.estimator, self.tuned, self.on_cluster = estimator, tuned, on_cluster
        self.scoring, self.positive, self.threshold = scoring, positive, threshold

    def fit(self, X: Matrix, y: np.ndarray, sample_weight: Any = None, groups: Any = None) -> Self:
        from widemargin.selection.any_model import tuner_for  # slow to import

        model, folds = clone(self.estimator), None
        self.tuning_: Any = None
        if self.tuned is not None or self.threshold == "auto":
            n_units = len(y if groups is None else set(groups.tolist()))
            folds = splitter(min(DEFAULT_FOLDS, max(2, n_units)), y, groups, model)
        if self.tuned is not None:
            tuner = tuner_for(model, self.tuned, folds, self._tuning_metric(), self.positive)
            self.tuning_ = tuning_of(tuner.fit(X, y, sample_weight, groups))
            model = getattr(tuner, "best_estimator_", tuner)
            self.best_params_ = tuner.best_params_
            model.set_params(**self.tuning_["best"])  # a selector's C says what it chose too
        elif self.on_cluster:
            model = fit_on_cluster(model, X, y, sample_weight)
        if self.threshold is not None:
            aim = {"positive": self.positive, "scoring": self.scoring, "cv": folds or DEFAULT_FOLDS}
            model = widemargin.Thresholded(clone(model), self.threshold, **aim)
            model.fit(X, y, sample_weight, groups)
        self.best_estimator_ = model
        return self

    def _tuning_metric(self) -> str | None:
        """Where the cut will move, settings compete on how well they rank the rows."""
        if self.threshold is None:
            return self.scoring
        return "average_precision" if self.scoring in OF_ONE_CLASS else "roc_auc"

    def predict(self, X: Matrix) -> np.ndarray:
        return self.best_estimator_.predict(X)

    @available_if(_has("decision_function"))
    def decision_function(self, X: Matrix) -> np.ndarray:
        return self.best_estimator_.decision_function(X)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Matrix) -> np.ndarray:
        return self.best_estimator_.predict_proba(X)

    @property
    def classes_(self) -> np.ndarray:
        return self.best_estimator_.classes_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def tuning_of(tuner: Any) -> dict[str, Any] | None:
    """The grid of a fitted tuner, as the summary and the report show it."""
    table = getattr(tuner, "cv_results_", {})
    if "n_features" in table and "C" in table:  # a selector: each C, at its best count
        Cs, scores = np.unique(table["C"]).tolist(), table["mean_test_score"]
        table = {
            "params": [{"C": C} for C in Cs],
            "mean_test_score": np.array([scores[table["C"] == C].max() for C in Cs]),
            "converged": np.full(len(Cs), tuner.certificate_.converged),
        }
    if "params" not in table or "mean_test_score" not in table:
        return None
    model = getattr(tuner, "estimator", tuner)
    measure = "R2" if is_regressor(model) else "accuracy"
    if (class_weight := getattr(model, "class_weight", None)) is not None:
        measure = "balanced accuracy" if class_weight == "balanced" else "weighted accuracy"
    columns = table["params"], table["mean_test_score"].tolist(), table["converged"].tolist()
    cells = [
        {"arguments": cell, "score": None if np.isnan(score) else score, "converged": done}
        for cell, score, done in zip(*columns, strict=True)
    ]
    for cell, n_rows in zip(cells, table.get("n_rows", ()), strict=False):
        cell["rows"] = int(n_rows)
    return {
        "measure": str(getattr(tuner, "scoring", None) or measure),
        "best": {name: tuner.best_params_[name] for name in table["params"][0]},
        "cells": cells,
    }
