"""What it means for a model's scores to agree with the exact ones."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from widemargin.estimator import model_of
from widemargin.multiclass import class_pairs

# Training has pushed its own rows away from the boundary, so errors flip fewer of those than of new
# rows. Errors k times as large flip about k times as many, and reach the rows that were pushed.
MAGNIFICATIONS = (1, 2, 4)
NEAR_SHARE = 0.1  # of the rows, which count as near the boundary


@dataclass(frozen=True)
class Agreement:
    """The share of rows with the same prediction; or R², for a regressor.

    `thresholded` is the `Thresholded` that holds the estimator, or None.
    """

    estimator: Any
    thresholded: Any = None

    def measured(self, exact: np.ndarray, scores: np.ndarray) -> float:
        if is_regressor(self.estimator):
            return 1 - float(self._squared_errors(exact, scores).mean())
        return float((self._choices(scores) == self._choices(exact)).mean())

    def assured(self, exact: np.ndarray, scores: np.ndarray) -> float:
        """What new rows will most likely reach: the measure, less an allowance for its noise."""
        if is_regressor(self.estimator):
            errors = self._squared_errors(exact, scores)
            return 1 - float(errors.mean() + errors.std() / math.sqrt(len(errors)))
        choices, errors = self._choices(exact), scores - exact
        flips = ((k, (self._choices(exact + k * errors) != choices).sum()) for k in MAGNIFICATIONS)
        return 1 - max((count + math.sqrt(count)) / k for k, count in flips) / len(exact)

    def weights(self, exact: np.ndarray) -> np.ndarray:
        """How much each score matters: most near the boundary, and a pair's only in its classes."""
        if is_regressor(self.estimator):
            return np.ones(exact.shape)
        model, distances = model_of(self.estimator), np.abs(exact - self._cut())
        weights = 1 / (1 + np.square(distances / (np.quantile(distances, NEAR_SHARE) or 1.0)))
        if model.has_pairs:
            choices, (first, second) = self._choices(exact)[:, None], class_pairs(model.n_classes)
            weights *= (choices == first) | (choices == second)
        return weights

    def _squared_errors(self, exact: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.square(scores - exact) / (exact.var() or 1e-300)

    def _choices(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] == 1:
            return scores[:, 0] >= self._cut()
        return model_of(self.estimator).choose(scores, self.estimator.break_ties)

    def _cut(self) -> float:
        """The score at which the prediction changes, where there is only one."""
        model, wrapper = model_of(self.estimator), self.thresholded
        if wrapper is None and not (model.most_probable and model.n_classes == 2):
            return 0.0
        sign = 1 if wrapper is None or wrapper.positive_ == model.labels(1) else -1
        if wrapper is not None and not hasattr(wrapper, "predict_proba"):
            return sign * wrapper.threshold_
        chance = np.clip(0.5 if wrapper is None else wrapper.threshold_, 1e-9, 1 - 1e-9)
        return float((model.probB[0] - sign * math.log(chance / (1 - chance))) / model.probA[0])
