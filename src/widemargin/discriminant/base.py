"""What the discriminants share: their binary problems, and scoring by linear functions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from widemargin.multiclass import SCHEMES, class_pairs, class_scores
from widemargin.validation import Matrix, check_labels, check_rows, check_stored, check_weights


class Discriminant(ClassifierMixin, BaseEstimator):
    """A classifier with one linear function for each of its binary problems."""

    classes_: np.ndarray
    n_features_in_: int

    def decision_function(self, X: Any) -> np.ndarray:
        """w·x + b, positive for `classes_[1]`. With more classes, a score for each class."""
        check_is_fitted(self, "coef_")
        scores = check_rows(self, X, fitting=False) @ self.coef_.T + self.intercept_
        if len(self.classes_) == 2:
            return scores[:, 0]
        return class_scores(scores, len(self.classes_), self.multi_class_)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest score; the first of them in a tie."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _store(self, classes: np.ndarray, scheme: str, weights: np.ndarray) -> None:
        """Keep `weights`, which has an augmented vector (w, b) for each binary problem."""
        if not np.isfinite(weights).all():
            raise ValueError("The weights overflow at this scale of X. Scale the features.")
        self.classes_ = classes
        self.multi_class_ = scheme
        self.coef_ = weights[:, :-1].copy()
        self.intercept_ = weights[:, -1].copy()

    def _check_loaded(self) -> None:
        check_stored("classes_", self.classes_, (None,), "biufUSOMm")
        if len(self.classes_) < 2 or self.multi_class_ not in SCHEMES:
            raise ValueError("classes_ and multi_class_ describe no classifier")
        count = problem_count(len(self.classes_), self.multi_class_)
        check_stored("coef_", self.coef_, (count, self.n_features_in_))
        check_stored("intercept_", self.intercept_, (count,))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def weighted_rows(
    estimator: Discriminant, X: Any, y: Any, sample_weight: Any
) -> tuple[Matrix, np.ndarray, np.ndarray, np.ndarray]:
    """Rows, classes, codes and weights. A row of weight 0 is left out, as if never given."""
    X = check_rows(estimator, X, fitting=True)
    classes, codes = check_labels(estimator, y, X.shape[0])
    weights = check_weights(sample_weight, X.shape[0])
    if not weights.all():
        kept = np.flatnonzero(weights)
        X, weights = X[kept], weights[kept]
        classes, codes = check_labels(estimator, classes[codes[kept]], len(kept))
    return X, classes, codes, weights


def problem_count(n_classes: int, scheme: str) -> int:
    return n_classes if scheme == "ovr" and n_classes > 2 else n_classes * (n_classes - 1) // 2


def binary_problems(
    X: Matrix, codes: np.ndarray, n_classes: int, scheme: str
) -> Iterator[tuple[Matrix, np.ndarray, Any]]:
    """The rows of each problem, their targets ±1, and the index that picks them from X."""
    if n_classes == 2 or scheme == "ovr":
        for positive in [1] if n_classes == 2 else range(n_classes):
            yield X, np.where(codes == positive, 1.0, -1.0), slice(None)
        return
    for first, second in zip(*class_pairs(n_classes), strict=True):
        chosen = np.flatnonzero((codes == first) | (codes == second))
        yield X[chosen], np.where(codes[chosen] == first, 1.0, -1.0), chosen
