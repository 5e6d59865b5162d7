"""How good predictions are."""

from typing import Any

import numpy as np

from widemargin.cli.data import OUTLIERS, Data, task_for
from widemargin.table.target import REGRESSION, match_labels


class Outcomes:
    """True and predicted values, gathered from blocks or folds. Classes are kept as indices."""

    def __init__(self, model: Any) -> None:
        self.task = task_for(model)
        self.classes = (
            np.array([-1, 1]) if self.task == OUTLIERS else getattr(model, "classes_", None)
        )
        self._pairs: list[np.ndarray] = []
        self._rows = self._outliers = 0

    def add(self, data: Data, predictions: np.ndarray) -> None:
        self._rows += len(predictions)
        if self.task == OUTLIERS:
            self._outliers += int(np.count_nonzero(predictions == -1))
            if data.y is None or not set(data.y.tolist()) <= {-1, 1}:
                return
        if data.y is None or not len(data.y):
            return
        pair = data.y, predictions[data.labelled]
        if self.classes is not None:
            pair = match_labels(pair[0], self.classes), match_labels(pair[1], self.classes)
        self._pairs.append(np.array(pair))

    @property
    def pairs(self) -> np.ndarray:
        """Two rows: the true and the predicted values. A true class of -1 is an unknown label."""
        return np.hstack(self._pairs) if self._pairs else np.empty((2, 0), np.int64)

    def scores(self) -> dict[str, Any]:
        true, predicted = self.pairs
        scores: dict[str, Any] = {"rows": self._rows}
        if self.task == OUTLIERS:
            scores["outliers"] = self._outliers
        if len(true) and self.task == REGRESSION:
            return scores | _regression_scores(true, predicted)
        if (true >= 0).any():  # where no label is known, an accuracy of 0 would mislead
            return scores | _class_scores(true, predicted)
        return scores


def _class_scores(true: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    right, known = true == predicted, true >= 0
    counts = np.bincount(true[known])
    recalls = np.bincount(true[known], right[known])[counts > 0] / counts[counts > 0]
    return {
        "labelled": len(true),
        "correct": int(right.sum()),
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(recalls.mean()),
    }


def _regression_scores(true: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    squared, variance = float(np.mean((true - predicted) ** 2)), float(true.var())
    return {
        "labelled": len(true),
        "r2": 1 - squared / variance if variance else None,
        "rmse": squared**0.5,
        "mae": float(np.abs(true - predicted).mean()),
    }
