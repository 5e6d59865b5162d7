"""What the linear regressors share: a problem for each target."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from widemargin.advice import typical_deviation, warn_if_flat
from widemargin.arrays import ColumnLike, Matrix, RowsLike
from widemargin.backends.dask.lazy import blockwise, scores_blockwise
from widemargin.linear.base import LinearEstimator, ProblemSet
from widemargin.models.decision import Decision
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.cluster import ClusterGroups
from widemargin.solvers.linear.problem import LinearResult
from widemargin.solvers.linear.rows import row_variance
from widemargin.validation import check_targets, check_weights


class LinearRegression(RegressorMixin, LinearEstimator):
    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Fit the regressor to rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows. A Dask collection is fitted on its cluster.
        y : array-like of shape (n_samples,)
            The target of each row. `Ridge` and `Lasso` also take a column for each of several.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, at least 0. A weight of k acts as k copies of the row.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        with self._fitting(X, y, sample_weight) as checked:
            self._fit_targets(*checked)
        return self

    def _fit_targets(self, X: Matrix | ClusterGroups, y: Any, sample_weight: Any, run: Run) -> None:
        self._fit_columns(X, [check_targets(self, y, X.shape[0])], sample_weight, run)

    def _fit_columns(
        self, X: Matrix | ClusterGroups, columns: list[np.ndarray], sample_weight: Any, run: Run
    ) -> list[LinearResult]:
        weights = check_weights(sample_weight, X.shape[0])
        kept = weights.nonzero()[0]
        targets = [(kept, column[kept]) for column in columns]
        problems = ProblemSet(*self._rows(X, kept), weights[kept], targets, Decision())
        results = self._fit_problems(problems, run).results
        if len(columns) == 1:
            self.coef_ = self.coef_[0]
        if getattr(self, "loss", "") in ("epsilon_insensitive", "huber"):  # their pull is bounded
            if isinstance(X, ClusterGroups):
                deviation, variance = X.spreads()
            else:
                deviation, variance = typical_deviation(targets[0][1]), row_variance(problems.rows)
            self._warn_if_flat(deviation, variance, weights.sum())
        return results

    def _warn_if_flat(self, deviation: float, variance: float, total_weight: float) -> None:
        (cost,), loss, penalty = self._objective(0, np.array([total_weight]))
        if self.certificate_.status == "optimal" and penalty.l2:
            total_bound = cost * loss.respond(0.0, -np.inf, 0.0, 0.0)[0] / penalty.l2
            cause = "C is too small" if hasattr(self, "C") else "alpha is too large"
            warn_if_flat(deviation, float(self.coef_ @ self.coef_), variance, total_bound, cause)

    score = scores_blockwise(RegressorMixin.score)

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """Predict the target of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
            w·x + b, with a column for each target if the fit had several.
        """
        return self._answer(self._fitted_model().scores, X)
