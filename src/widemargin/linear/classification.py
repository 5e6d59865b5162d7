"""What the linear classifiers share: class weights, and binary problems."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from widemargin import multiclass
from widemargin.arguments import ClassWeight, check_choice
from widemargin.arrays import ColumnLike, Matrix, RowsLike, as_array
from widemargin.linear.base import LinearEstimator, ProblemSet
from widemargin.linear_decision import LinearDecision, warn_if_one_class
from widemargin.models.decision import Decision
from widemargin.multiclass import BinaryProblems
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.cluster import ClusterGroups
from widemargin.validation import check_labels, check_weights, class_weights


class LinearClassification(LinearDecision, LinearEstimator):
    multi_class: str
    class_weight: ClassWeight
    multipliers_: np.ndarray
    _multi_class_choices: tuple[str, ...] = multiclass.SCHEMES

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("multi_class", self.multi_class, self._multi_class_choices)

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Fit the classifier to labelled rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows. A Dask collection is fitted on its cluster.
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, at least 0. A weight of k acts as k copies of the row.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        with self._fitting(X, y, sample_weight) as (X, y, sample_weight, run):
            classes, codes = check_labels(self, y, X.shape[0], isinstance(X, ClusterGroups))
            weights = self._weigh(classes, codes, sample_weight)
            has_weight = np.bincount(codes, weights, len(classes)) > 0
            if not has_weight.any():
                raise ValueError("The class weights leave no row of positive weight.")
            scheme = multiclass.scheme_of(self)
            decision = Decision(classes=classes, scheme=scheme, has_weight=has_weight)
            self._fit_codes(X, codes, weights, decision, run)
            if self.certificate_.status in ("optimal", "sgd"):
                remedy = "Weaken the penalty, scale the features, or try class_weight='balanced'."
                if np.count_nonzero(has_weight) == 1:
                    remedy = "No other class has a row of positive weight."
                warn_if_one_class(self._fitted_model(), X, remedy)
        return self

    def _weigh(self, classes: np.ndarray, codes: np.ndarray, sample_weight: Any) -> np.ndarray:
        weights = check_weights(sample_weight, len(codes))
        if self.class_weight is not None:
            weights *= class_weights(self.class_weight, classes, codes, weights)[codes]
        return weights

    def _fit_codes(
        self,
        X: Matrix | ClusterGroups,
        codes: np.ndarray,
        weights: np.ndarray,
        decision: Decision,
        run: Run,
    ) -> None:
        kept = weights.nonzero()[0]
        targets = BinaryProblems(codes[kept], decision.n_classes, decision.scheme)
        problems = ProblemSet(*self._rows(X, kept), weights[kept], targets, decision)
        self.__dict__.pop("multipliers_", None)
        if (found := self._fit_problems(problems, run).multipliers) is not None:
            self.multipliers_ = np.zeros(len(weights))
            self.multipliers_[kept] = found

    def _constant_score(self, targets: np.ndarray, decision: Decision) -> float | None:
        """A class without weight loses every contest. A lone one may have a real optimum."""
        if decision.n_classes == 2 and not self._shifts_freely():
            return None
        balance = targets.sum()
        return float(np.sign(balance)) if abs(balance) == len(targets) else None

    @property
    def margin_(self) -> float:
        """1 / ‖w‖: half the margin's width. Only with two classes."""
        check_is_fitted(self)
        if len(self.classes_) != 2:
            raise AttributeError("margin_ is only available with two classes")
        norm = float(np.linalg.norm(as_array(self.coef_)))
        return 1 / norm if norm else float("inf")
