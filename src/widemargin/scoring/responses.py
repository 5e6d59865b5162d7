"""What a model said of some rows, kept so that it can be scored many times without the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

_BY_ROW = ("predictions", "scores", "probabilities")


@dataclass(frozen=True, eq=False)
class Responses:
    """It stands in for the model before one of scikit-learn's scorers, and ignores their X.

    Attributes
    ----------
    predictions, scores, probabilities : from `predict`, `decision_function` and `predict_proba`.
    classes_ : those of a classifier.
    """

    predictions: np.ndarray
    scores: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    classes_: np.ndarray | None = None

    @classmethod
    def of(cls, model: Any, X: Any) -> Self:
        methods = ("predict", "decision_function", "predict_proba")
        found: Any = [getattr(model, m)(X) if hasattr(model, m) else None for m in methods]
        return cls(found[0], found[1], found[2], model.classes_ if is_classifier(model) else None)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """End to end. Where some part lacks a class, scores and probabilities do not line up."""
        predictions = np.concatenate([part.predictions for part in parts])
        if parts[0].classes_ is not None:
            classes = np.unique(np.concatenate([np.asarray(part.classes_) for part in parts]))
            if any(len(np.asarray(part.classes_)) < len(classes) for part in parts):
                return cls(predictions, classes_=classes)
        others: Any = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in _BY_ROW[1:]
            if getattr(parts[0], name) is not None
        }
        return cls(predictions, classes_=parts[0].classes_, **others)

    def take(self, rows: Any) -> Self:
        held = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{name: v[rows] for name, v in held.items() if v is not None})

    def place_of(self, label: Any) -> int:
        return np.asarray(self.classes_).tolist().index(label)

    def against_rest(self, label: Any) -> Self:
        """Those of a model whose class 1 is this label, and whose class 0 is all others."""
        place, scores, probabilities = self.place_of(label), None, None
        if self.scores is not None and self.scores.ndim == 1:
            scores = self.scores if place else -self.scores
        elif self.scores is not None:
            scores = self.scores[:, place]
        if self.probabilities is not None:
            own = self.probabilities[:, place]
            probabilities = np.column_stack([1 - own, own])
        is_chosen = (self.predictions == label).astype(int)
        return type(self)(is_chosen, scores, probabilities, np.arange(2))

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions

    @available_if(lambda self: self.scores is not None)
    def decision_function(self, X: Any) -> Any:
        return self.scores

    @available_if(lambda self: self.probabilities is not None)
    def predict_proba(self, X: Any) -> Any:
        return self.probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        measure = r2_score if self.classes_ is None else accuracy_score
        return measure(y, self.predictions, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = BaseEstimator().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
