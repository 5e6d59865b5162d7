"""Whether SGD has stopped because it is near the optimum, or because its steps no longer tell.

Its step is one number for all features, so it crawls where they are off centre or on different
scales. The probe takes one step down the full gradient, as if they had been standardised.
"""

import numpy as np

from widemargin.solvers.linear import passes
from widemargin.solvers.linear.blocks import Block
from widemargin.solvers.linear.penalty import penalty_value
from widemargin.solvers.linear.problem import LinearProblem
from widemargin.solvers.linear.rows import combine, multiply

LENGTHS = 4.0 ** np.arange(-3, 2)


def after_one_good_step(problem: LinearProblem, weights: np.ndarray) -> float:
    """The objective that such a step from `weights` reaches."""
    rows, targets, costs, loss, penalty = problem
    block = Block(problem, slice(0, rows.height), np.zeros(rows.height))
    passes.start(block, weights)
    descent = passes.linearise(block, 0.0, 0.0)[0]
    descent -= penalty.spread(1.0, len(weights)) * (
        penalty.l2 * weights + penalty.l1 * np.sign(weights)
    )
    squares, cost, _ = passes.survey(block)
    means = np.zeros(len(weights))
    if penalty.free_intercept:
        combine(rows, costs / cost, means)
        means[-1] = 0
    spreads = np.maximum(squares - cost * means**2, 1e-12 * squares) + penalty.l2
    step = np.divide(
        descent - means * descent[-1], spreads, np.zeros(len(means)), where=spreads > 0
    )
    step[-1] -= means @ step
    multiply(rows, step, block.moves)
    # A length of 1 moves the scores by about as much as they are wrong.
    wrong = costs @ np.abs(targets - block.scores) if loss.of_residual else cost
    unit = wrong / (costs @ np.abs(block.moves) or 1.0)
    return min(
        passes.total_loss(loss, targets, costs, block.scores + length * block.moves)
        + penalty_value(penalty, weights + length * step)
        for length in unit * LENGTHS
    )
