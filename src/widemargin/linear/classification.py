"""What the linear classifiers share: a binary problem for each class or pair, and the verdict."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from widemargin import multiclass
from widemargin.linear.base import Batch, LinearModel
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.problem import Iterate, Problem
from widemargin.validation import (
    Matrix,
    check_choice,
    check_labels,
    check_stored,
    check_weights,
    class_weights,
)


class LinearClassification(ClassifierMixin, LinearModel):
    multi_class: str
    class_weight: Any
    multipliers_: np.ndarray

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("multi_class", self.multi_class, multiclass.SCHEMES)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their labels y. A weight of k counts as k copies of a row."""
        with self._fitting(X) as (X, run):
            self.classes_, codes = check_labels(self, y, X.shape[0])
            self._scheme = self.multi_class if len(self.classes_) > 2 else "ovr"
            self._has_weight = np.zeros(len(self.classes_), bool)
            weights = self._weigh(codes, sample_weight)
            if np.count_nonzero(self._has_weight) < 2:
                raise ValueError("Only one class has rows of positive weight; two are needed.")
            self._fit_codes(X, codes, weights, run)
        return self

    def _weigh(self, codes: np.ndarray, sample_weight: Any) -> np.ndarray:
        weights = check_weights(sample_weight, len(codes))
        if self.class_weight is not None:
            weights *= class_weights(self.class_weight, self.classes_, codes, weights)[codes]
        self._has_weight = self._has_weight | (np.bincount(codes, weights, len(self.classes_)) > 0)
        return weights

    def _fit_codes(self, X: Matrix, codes: np.ndarray, weights: np.ndarray, run: Run) -> None:
        n_classes = len(self.classes_)

        def pose(kept: Any) -> Callable[[int], tuple[np.ndarray | None, np.ndarray]]:
            labels = codes[kept]

            def binary(number: int) -> tuple[np.ndarray | None, np.ndarray]:
                if self._scheme == "ovr":
                    return None, 2.0 * (labels == number + (n_classes == 2)) - 1
                first, second = (side[number] for side in multiclass.class_pairs(n_classes))
                chosen = np.flatnonzero((labels == first) | (labels == second))
                return chosen, 2.0 * (labels[chosen] == first) - 1

            return binary

        self.__dict__.pop("multipliers_", None)
        batch = self._batch(X, weights, self._problem_count(), pose)
        self._fit_batch(batch, run)
        if hasattr(self, "multipliers_") and not weights.all():
            found, self.multipliers_ = self.multipliers_, np.zeros(len(weights))
            self.multipliers_[batch.kept] = found

    def _problem_count(self) -> int:
        k = len(self.classes_)
        return k if k > 2 and self._scheme == "ovr" else k * (k - 1) // 2

    def _constant_score(self, targets: np.ndarray) -> float | None:
        """A class without weight loses every contest."""
        balance = targets.sum()
        return float(np.sign(balance)) if abs(balance) == len(targets) else None

    def _keep_multipliers(self, batch: Batch, problem: Problem, iterate: Iterate) -> None:
        self.multipliers_ = problem.costs * problem.targets * iterate.multipliers + 0.0

    @property
    def margin_(self) -> float:
        """1 / ‖w‖. Two classes only."""
        check_is_fitted(self)
        if len(self.classes_) != 2:
            raise AttributeError("margin_ is only available with two classes")
        norm = float(np.linalg.norm(self.coef_))
        return 1 / norm if norm else float("inf")

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row, positive for `classes_[1]`; with more classes, one for each."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        scores = multiclass.class_scores(scores, len(self.classes_), self._scheme)
        if not self._has_weight.all():
            scores[:, ~self._has_weight] = scores.min(axis=1, keepdims=True) - 1
        return scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest score."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        check_choice("_scheme", self._scheme, multiclass.SCHEMES)
        check_stored("classes_", self.classes_, (None,), "biufUSOMm")
        check_stored("_has_weight", self._has_weight, self.classes_.shape, "b")
        check_stored("coef_", self.coef_, (self._problem_count() or -1, self.n_features_in_))
