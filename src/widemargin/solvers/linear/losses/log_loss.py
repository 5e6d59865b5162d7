"""log(1 + exp(-t·z)), for a target t of ±1 and a score z."""

import math
from typing import NamedTuple

TASKS = ("classification",)


class Logistic(NamedTuple):
    proximal: bool = False
    attains_zero: bool = False
    of_residual: bool = False

    def value(self, target: float, score: float) -> float:
        return max(-target * score, 0.0) + math.log1p(math.exp(-abs(score)))

    def dual_value(self, target: float, multiplier: float) -> float:
        share = target * multiplier
        if share <= 0 or share >= 1:
            return 0.0
        return -share * math.log(share) - (1 - share) * math.log1p(-share)

    def respond(
        self, target: float, score: float, anchor: float, smoothing: float
    ) -> tuple[float, float]:
        odds = math.exp(-abs(score))
        larger = 1 / (1 + odds)
        return target * (odds * larger if target * score > 0 else larger), odds * larger * larger

    def first_smoothing(self, spread: float) -> float:
        return 0.0


def make(epsilon: float) -> Logistic:
    return Logistic()
