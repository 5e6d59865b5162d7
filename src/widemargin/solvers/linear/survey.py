"""The scales of a linear problem, from a first look at its rows.

A free intercept absorbs any shift of a regression's targets. So they are centred here, and no
solver sees an offset that would cost it digits, or pass for part of the objective.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from widemargin.certificate import GAP_FLOOR
from widemargin.solvers.linear import passes
from widemargin.solvers.linear.blocks import Blocks, total
from widemargin.solvers.linear.losses.interface import Loss
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import OVERFLOW


class Survey(NamedTuple):
    column_squares: np.ndarray  # weighted by cost
    total_cost: float
    centre: float  # what has been taken off the targets
    spread: float  # the root mean square of what is left
    size: float  # the loss of the best constant model, about; or of rounding, if that is more
    gap_floor: float


@contextmanager
def surveyed(blocks: Blocks, loss: Loss, penalty: Penalty, weights: np.ndarray) -> Iterator[Survey]:
    """Inside, the blocks' targets and the intercept in `weights` are measured from the centre."""
    survey = _survey(blocks, loss, penalty)
    if weights.any():
        weights[-1] -= survey.centre
    try:
        yield survey
    finally:
        weights[-1] += survey.centre


def _survey(blocks: Blocks, loss: Loss, penalty: Penalty) -> Survey:
    squares, cost, target_sum = total(blocks, passes.survey)
    mean, centre, target_squares = target_sum / cost, 0.0, cost
    if loss.of_residual:
        centre = mean if penalty.free_intercept else 0.0
        target_squares, *losses = total(blocks, passes.centre_targets, centre, mean)
        size = max(losses)
    else:
        size = cost * _least_constant_loss(loss, (1 + mean) / 2)
    if not math.isfinite(squares.sum() + target_squares + size):
        raise ValueError(OVERFLOW)
    # Once the rows fit, the penalty is all of the objective, however weak a large C makes it. Under
    # one, only a regression that a constant fits has an optimum of 0, and so any need of a floor.
    floor = size * (GAP_FLOOR if penalty.absent else GAP_FLOOR**2 * loss.of_residual)
    return Survey(squares, cost, centre, math.sqrt(target_squares / cost) or 1.0, size, floor)


def _least_constant_loss(loss: Loss, share: float) -> float:
    """The mean loss of the best constant score, where this share of the cost has the target +1."""
    if not 0 < share < 1:
        return loss.value(1.0, 0.0)
    scores = 1.0, -1.0, 2 * share - 1, math.log(share / (1 - share))
    return min(share * loss.value(1.0, z) + (1 - share) * loss.value(-1.0, z) for z in scores)
