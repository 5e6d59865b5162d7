"""The penalty l1·‖w‖₁ + l2/2·‖w‖², of which "l1", "l2", "elasticnet" and none are cases."""

from typing import NamedTuple

import numpy as np

from widemargin.native.jit import compiled_reduction, helper

PENALTIES = ("l2", "l1", "elasticnet", None)


class Penalty(NamedTuple):
    l1: float
    l2: float
    free_intercept: bool  # whether the last weight, that of the constant column, goes unpenalised

    @classmethod
    def named(cls, name: str | None, alpha: float, l1_ratio: float, free: bool) -> "Penalty":
        l1, l2 = {"l2": (0, 1), "l1": (1, 0), "elasticnet": (l1_ratio, 1 - l1_ratio), None: (0, 0)}[
            name
        ]
        return cls(float(alpha * l1), float(alpha * l2), bool(free))

    @property
    def absent(self) -> bool:
        return not (self.l1 or self.l2)

    def spread(self, strength: float, size: int) -> np.ndarray:
        """`strength` for each of `size` weights, but 0 for a free intercept."""
        strengths = np.full(size, strength)
        strengths[size - self.free_intercept :] = 0
        return strengths


@helper
def soft_threshold(number: float, threshold: float) -> float:
    return number - min(max(number, -threshold), threshold)


@compiled_reduction
def penalty_value(penalty: Penalty, weights: np.ndarray) -> float:
    total = 0.0
    for j in range(len(weights) - penalty.free_intercept):
        total += abs(weights[j]) * (penalty.l1 + 0.5 * penalty.l2 * abs(weights[j]))
    return total


@compiled_reduction
def penalty_conjugate(penalty: Penalty, pull: np.ndarray) -> tuple[float, float]:
    """The largest value of pull·w - penalty(w), and the share of `pull` at which that is 0."""
    total, largest = 0.0, 0.0
    for j in range(len(pull) - penalty.free_intercept):
        total += max(abs(pull[j]) - penalty.l1, 0.0) ** 2
        largest = max(largest, abs(pull[j]))
    if largest <= penalty.l1:
        return 0.0, 1.0
    return total / (2 * penalty.l2) if penalty.l2 else np.inf, penalty.l1 / largest


@compiled_reduction
def penalty_along(penalty: Penalty, weights: np.ndarray, step: np.ndarray) -> tuple[float, float]:
    """The slope and curvature of the penalty along `step`, with the chord for the 1-norm."""
    slope, curvature = 0.0, 0.0
    for j in range(len(weights) - penalty.free_intercept):
        old, new = weights[j], weights[j] + step[j]
        growth = np.sign(old) * step[j] if old * new > 0 else abs(new) - abs(old)
        slope += penalty.l1 * growth + penalty.l2 * old * step[j]
        curvature += penalty.l2 * step[j] ** 2
    return slope, curvature


@compiled_reduction
def imbalance(penalty: Penalty, weights: np.ndarray, pull: np.ndarray) -> float:
    """The largest distance of an entry of `pull` from the penalty's subgradients."""
    largest = abs(pull[-1]) if penalty.free_intercept else 0.0
    for j in range(len(weights) - penalty.free_intercept):
        left = pull[j] - penalty.l2 * weights[j] - penalty.l1 * np.sign(weights[j])
        largest = max(largest, abs(left) - (penalty.l1 if weights[j] == 0 else 0.0))
    return largest
