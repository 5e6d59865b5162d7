"""max(0, 1 - t·z)², for a target t of ±1 and a score z."""

import math

from widemargin.solvers.linear.losses.piecewise import Piecewise

TASKS = ("classification",)


def make(epsilon: float) -> Piecewise:
    return Piecewise(bound=math.inf, softness=0.5, one_sided=True)
