"""max(0, 1 - t·z), for a target t of ±1 and a score z."""

from widemargin.solvers.linear.losses.piecewise import Piecewise

TASKS = ("classification",)


def make(epsilon: float) -> Piecewise:
    return Piecewise(bound=1.0, softness=0.0, one_sided=True)
