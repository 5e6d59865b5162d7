"""max(0, |r| - epsilon)², for a residual r."""

import math

from widemargin.solvers.linear.losses.piecewise import Piecewise

TASKS = ("regression",)


def make(epsilon: float) -> Piecewise:
    return Piecewise(bound=math.inf, softness=0.5, epsilon=epsilon)
