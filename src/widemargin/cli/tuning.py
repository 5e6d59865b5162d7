"""`train --tune`: choose a model's arguments by cross-validation, and refit with the best."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin.arrays import Matrix
from widemargin.cli.folds import DEFAULT_FOLDS, draw_folds


def fit_tuned(given: dict[str, Any], estimator: Any, X: Matrix, y: Any) -> Any:
    """The fitted tuner. `given` are the user's arguments."""
    from widemargin.selection.any_model import tuner_for  # slow to import

    is_detector = not (is_classifier(estimator) or is_regressor(estimator))
    if is_detector and (y is None or set(y.tolist()) != {-1, 1}):
        raise ValueError("--tune needs rows labelled 1 and -1 to score an outlier detector.")
    labels = None if is_regressor(estimator) else y
    folds = draw_folds(X.shape[0], min(DEFAULT_FOLDS, max(2, X.shape[0])), labels)
    return tuner_for(estimator, given, folds).fit(X, y)


def tuning_of(tuner: Any) -> dict[str, Any] | None:
    """The grid of a fitted tuner, as the summary and the report show it."""
    table = getattr(tuner, "cv_results_", {})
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
        "measure": getattr(tuner, "scoring", None) or measure,
        "best": tuner.best_params_,
        "cells": cells,
    }
