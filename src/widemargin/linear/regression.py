"""What the linear regressors share: a problem for each target."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from widemargin.advice import typical_deviation, warn_if_flat
from widemargin.engines.dask.lazy import blockwise, scores_blockwise
from widemargin.linear.base import LinearModel
from widemargin.linear_decision import linear_scores
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.problem import Outcome
from widemargin.solvers.linear.rows import row_variance
from widemargin.validation import Matrix, check_targets, check_weights, is_dask


class LinearRegression(RegressorMixin, LinearModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y. A weight of k counts as k copies of a row."""
        if is_dask(X):
            return self._fit_on_cluster(X, y, sample_weight)
        with self._fitting(X, y=y, sample_weight=sample_weight) as (X, run):
            self._fit_targets(X, y, sample_weight, run)
        return self

    def _fit_targets(self, X: Matrix, y: Any, sample_weight: Any, run: Run) -> None:
        self._fit_columns(X, [check_targets(self, y, X.shape[0])], sample_weight, run)
        self.coef_ = self.coef_[0]

    def _fit_columns(
        self, X: Matrix, columns: list[np.ndarray], sample_weight: Any, run: Run
    ) -> list[Outcome]:
        def pose(kept: Any, number: int) -> tuple[None, np.ndarray]:
            return None, columns[number][kept]

        weights = check_weights(sample_weight, X.shape[0])
        batch = self._batch(X, weights, len(columns), pose)
        outcomes = self._fit_batch(batch, run)
        if len(columns) == 1 and not self._follows_any_scale():
            rows, targets, _ = batch.part(0)
            self._warn_if_flat(typical_deviation(targets), row_variance(rows), batch.weights.sum())
        return outcomes

    def _follows_any_scale(self) -> bool:
        """Whether the loss pulls ever harder on a larger residual."""
        return getattr(self, "loss", "") not in ("epsilon_insensitive", "huber")

    def _warn_if_flat(self, deviation: float, variance: float, total_weight: float) -> None:
        nothing: Any = None
        _, _, (cost,), loss, penalty = self._problem(0, nothing, nothing, np.array([total_weight]))
        if self.certificate_.status == "optimal" and penalty.l2:
            total_bound = cost * loss.respond(0.0, -np.inf, 0.0, 0.0)[0] / penalty.l2
            cause = "C is too small" if hasattr(self, "C") else "alpha is too large"
            warn_if_flat(deviation, np.square(self.coef_).sum(), variance, total_bound, cause)

    score = scores_blockwise(RegressorMixin.score)

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The predicted target of each row."""
        return linear_scores(self, X)
