"""What the linear classifiers share: class weights, and a batch of binary problems."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin import multiclass
from widemargin.estimator import unless_set
from widemargin.linear.base import LinearModel
from widemargin.linear_decision import LinearDecision, binary_problem
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.problem import Iterate, Problem
from widemargin.validation import (
    Matrix,
    check_choice,
    check_labels,
    check_stored,
    check_weights,
    class_weights,
    is_dask,
)

NO_WEIGHT = "The class weights leave no row of positive weight."


def one_class_remedy(has_weight: np.ndarray) -> str:
    if np.count_nonzero(has_weight) == 1:
        return "No other class has a row of positive weight."
    return "Weaken the penalty, scale the features, or try class_weight='balanced'."


class LinearClassification(LinearDecision, LinearModel):
    multi_class: str
    class_weight: Any
    multipliers_: np.ndarray

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("multi_class", self.multi_class, multiclass.SCHEMES)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their labels y. A weight of k counts as k copies of a row."""
        if is_dask(X):
            return self._fit_on_cluster(X, y, sample_weight)
        with self._fitting(X, y=y, sample_weight=sample_weight) as (X, run):
            classes, codes = check_labels(self, y, X.shape[0])
            self._set_classes(classes, self.multi_class)
            weights = self._weigh(codes, sample_weight)
            if not self._has_weight.any():
                raise ValueError(NO_WEIGHT)
            self._fit_codes(X, codes, weights, run)
        if self.certificate_.status in ("optimal", "sgd"):
            self._warn_if_one_class(X, one_class_remedy(self._has_weight))
        return self

    @unless_set
    def _has_weight(self) -> np.ndarray:
        """Which classes have had rows of positive weight."""
        return np.ones(len(self.classes_), bool)

    def _set_classes(self, classes: np.ndarray, scheme: str) -> None:
        super()._set_classes(classes, scheme)
        self._has_weight = np.zeros(len(classes), bool)

    def _weigh(self, codes: np.ndarray, sample_weight: Any) -> np.ndarray:
        weights = check_weights(sample_weight, len(codes))
        if self.class_weight is not None:
            weights *= class_weights(self.class_weight, self.classes_, codes, weights)[codes]
        self._has_weight = self._has_weight | (np.bincount(codes, weights, len(self.classes_)) > 0)
        return weights

    def _fit_codes(self, X: Matrix, codes: np.ndarray, weights: np.ndarray, run: Run) -> None:
        def pose(kept: Any, number: int) -> tuple[np.ndarray | None, np.ndarray]:
            return binary_problem(number, codes[kept], len(self.classes_), self._scheme)

        self.__dict__.pop("multipliers_", None)
        batch = self._batch(X, weights, self._problem_count(), pose)
        self._fit_batch(batch, run)
        if hasattr(self, "multipliers_") and not weights.all():
            found, self.multipliers_ = self.multipliers_, np.zeros(len(weights))
            self.multipliers_[batch.kept] = found

    def _constant_score(self, targets: np.ndarray) -> float | None:
        """A class without weight loses every contest. A lone one may have a real optimum."""
        if len(self.classes_) == 2 and not self._shifts_freely():
            return None
        balance = targets.sum()
        return float(np.sign(balance)) if abs(balance) == len(targets) else None

    def _keep_multipliers(self, problem: Problem, iterate: Iterate) -> None:
        self.multipliers_ = problem.costs * problem.targets * iterate.multipliers + 0.0

    @property
    def margin_(self) -> float:
        """1 / ‖w‖. Two classes only."""
        check_is_fitted(self)
        if len(self.classes_) != 2:
            raise AttributeError("margin_ is only available with two classes")
        norm = float(np.linalg.norm(self.coef_))
        return 1 / norm if norm else float("inf")

    def _class_scores(self, scores: np.ndarray) -> np.ndarray:
        scores = super()._class_scores(scores)
        if not self._has_weight.all():
            scores[:, ~self._has_weight] = scores.min(axis=1, keepdims=True) - 1
        return scores

    def _check_loaded(self) -> None:
        LinearModel._check_loaded(self)
        LinearDecision._check_loaded(self)
        check_stored("_has_weight", self._has_weight, self.classes_.shape, "b")
