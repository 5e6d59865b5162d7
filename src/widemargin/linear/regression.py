"""What the linear regressors share: a problem for each target."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from widemargin.engines.dask.lazy import blockwise, scores_blockwise
from widemargin.linear.base import LinearModel
from widemargin.linear_decision import linear_scores
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.problem import Outcome
from widemargin.validation import Matrix, check_targets, check_weights, is_dask


class LinearRegression(RegressorMixin, LinearModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y. A weight of k counts as k copies of a row."""
        if is_dask(X):
            return self._fit_on_cluster(X, y, sample_weight)
        with self._fitting(X) as (X, run):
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
        return self._fit_batch(self._batch(X, weights, len(columns), pose), run)

    score = scores_blockwise(RegressorMixin.score)

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The predicted target of each row."""
        return linear_scores(self, X)
