"""max(0, |r| - epsilon), for a residual r."""

from widemargin.solvers.linear.losses.piecewise import Piecewise

TASKS = ("regression",)


def make(epsilon: float) -> Piecewise:
    return Piecewise(bound=1.0, softness=0.0, epsilon=epsilon)
