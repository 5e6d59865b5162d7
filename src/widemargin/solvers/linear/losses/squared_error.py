"""½r², for a residual r."""

import math

from widemargin.solvers.linear.losses.piecewise import Piecewise

TASKS = ("classification", "regression")


def make(epsilon: float) -> Piecewise:
    return Piecewise(bound=math.inf, softness=1.0)
