"""What it means for a model's scores to agree with the exact ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from widemargin.estimator import model_of
from widemargin.multiclass import class_pairs

CLASS_LEEWAY = 20  # a class may change this many times as much as all rows may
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
        flips = {k: np.sum(self._choices(exact + k * errors) != choices) for k in (1, 2, 4)}
        # Errors k times as large flip about k times as many rows. Twofold ones give a steadier
        # count, and fourfold ones reach the rows that training has pushed away from the boundary.
        share = max(flips[1], (flips[2] + math.sqrt(flips[2])) / 2, flips[4] / 4) / len(exact)
        return 1 - max(share, _worst_class_change(choices, self._choices(scores)) / CLASS_LEEWAY)

    def nearness(self, typical: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """How much scores matter: 1 on the boundary, less far from it, on the scale of these."""
        if is_regressor(self.estimator):
            return np.ones_like
        cut = self._cut()
        reach = np.quantile(np.abs(typical - cut), NEAR_SHARE) or 1.0
        return lambda scores: 1 / (1 + np.square((scores - cut) / reach))

    def is_relevant(self, exact: np.ndarray) -> np.ndarray:
        """[row, problem]. A pair's score decides only between its own two classes."""
        if not (model := model_of(self.estimator)).has_pairs:
            return np.ones(exact.shape, bool)
        choices, (first, second) = self._choices(exact)[:, None], class_pairs(model.n_classes)
        return (choices == first) | (choices == second)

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


def _worst_class_change(exact: np.ndarray, found: np.ndarray) -> float:
    """The rows that any class loses or gains, over those that it had. A rare one could vanish."""
    differ, n_classes = exact != found, int(max(exact.max(), found.max())) + 1
    had, lost, gained = (
        np.bincount(choices, minlength=n_classes)
        for choices in (exact, exact[differ], found[differ])
    )
    return float((np.maximum(lost, gained) / np.maximum(had, 1)).max())
