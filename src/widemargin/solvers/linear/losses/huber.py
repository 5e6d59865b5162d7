"""½r² for a residual r within epsilon, and epsilon·|r| - ½epsilon² beyond."""

from widemargin.solvers.linear.losses.piecewise import Piecewise

TASKS = ("regression",)


def make(epsilon: float) -> Piecewise:
    return Piecewise(bound=epsilon, softness=1.0)
