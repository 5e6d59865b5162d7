"""The certificate of a linear model: its objective against that of a feasible dual point.

A solver's multipliers lie in their loss's domain, but may miss the dual's other constraints.
Shrinking them towards 0 mends those and stays in the domain: the heavier sign is shrunk until the
sum is 0, for a free intercept, and then all are shrunk until the pull is within the 1-norm's bound.

With no penalty the pull must be 0, which no shrinking mends. It counts as 0 once it is as small as
the rounding of its own sum, and what is left is charged at the model's weights.
"""

import math
from collections.abc import Callable

import numpy as np

from widemargin.certificate import Certificate, relative_gap
from widemargin.native.jit import compiled_reduction
from widemargin.solvers.linear import passes
from widemargin.solvers.linear.blocks import Block, Blocks, total
from widemargin.solvers.linear.losses.interface import Loss, dual_value, respond
from widemargin.solvers.linear.penalty import Penalty, imbalance, penalty_conjugate, penalty_value
from widemargin.solvers.linear.problem import OVERFLOW
from widemargin.solvers.linear.rows import combine, multiply
from widemargin.solvers.linear.survey import Survey

ROUNDING = 1e-12

Judge = Callable[[], Certificate]


def certify(
    blocks: Blocks, penalty: Penalty, scales: Survey, weights: np.ndarray, tol: float
) -> Certificate:
    """Judge `weights` by the blocks' multipliers. Scores and sums are all computed afresh."""
    losses, violations, ups, downs = zip(*blocks.map(_primal_pass, weights), strict=True)
    primal = sum(losses) + penalty_value(penalty, weights)
    if not math.isfinite(primal):
        raise ValueError(OVERFLOW)
    up, down = sum(ups), sum(downs)
    shares = (1.0, 1.0)
    if penalty.free_intercept and up != down:
        shares = (down / up, 1.0) if up > down else (1.0, up / down)
    pull, gain, squares = total(blocks, _dual_pass, *shares)
    conjugate, share = penalty_conjugate(penalty, pull)
    dual = max(0.0, gain - conjugate)  # a = 0 is always feasible
    squares += 1e-6 * scales.size  # small residuals carry the rounding of the targets
    if (np.abs(pull) <= ROUNDING * np.sqrt(scales.column_squares * squares)).all():
        dual = max(dual, gain - abs(pull @ weights))
    if 0 < share < 1:
        dual = max(dual, total(blocks, _gain, share * shares[0], share * shares[1]))
    gap = relative_gap(primal, dual, scales.gap_floor)
    violation = max(*violations, imbalance(penalty, weights, pull) / scales.total_cost)
    converged = gap <= tol
    status = "optimal" if converged else "max_iter"
    return Certificate(converged, status, float(violation), float(primal), float(dual), gap)


def _primal_pass(block: Block, weights: np.ndarray) -> tuple[float, float, float, float]:
    scores = np.empty(len(block.targets))
    multiply(block.rows, weights, scores)
    loss = passes.total_loss(block.loss, block.targets, block.costs, scores)
    return loss, *_inspect(block.loss, block.targets, block.costs, scores, block.multipliers)


def _dual_pass(block: Block, up: float, down: float) -> tuple[np.ndarray, float, float]:
    pull, factors = np.zeros(block.rows.width + 1), np.empty(len(block.targets))
    gain, squares = _shrink(
        block.loss, block.targets, block.costs, block.multipliers, up, down, factors
    )
    combine(block.rows, factors, pull)
    return pull, gain, squares


def _gain(block: Block, up: float, down: float) -> float:
    factors = np.empty(len(block.targets))
    return _shrink(block.loss, block.targets, block.costs, block.multipliers, up, down, factors)[0]


@compiled_reduction
def _inspect(
    loss: Loss, targets: np.ndarray, costs: np.ndarray, scores: np.ndarray, multipliers: np.ndarray
) -> tuple[float, float, float]:
    """The most that a proximal step moves a multiplier, and the sums of cᵢ·|aᵢ| of each sign."""
    violation, up, down = 0.0, 0.0, 0.0
    for i in range(len(targets)):
        multiplier = multipliers[i]
        moved = respond(loss, targets[i], scores[i], multiplier, 1.0)[0] - multiplier
        violation = max(violation, abs(moved))
        up += costs[i] * max(multiplier, 0.0)
        down += costs[i] * max(-multiplier, 0.0)
    return violation, up, down


@compiled_reduction
def _shrink(
    loss: Loss,
    targets: np.ndarray,
    costs: np.ndarray,
    multipliers: np.ndarray,
    up: float,
    down: float,
    factors: np.ndarray,
) -> tuple[float, float]:
    """Fill `factors` with cᵢ·aᵢ, shrunk by sign. Returns their dual value, and Σ cᵢ·aᵢ²."""
    gain, squares = 0.0, 0.0
    for i in range(len(targets)):
        multiplier = multipliers[i] * (up if multipliers[i] > 0 else down)
        factors[i] = costs[i] * multiplier
        gain += costs[i] * dual_value(loss, targets[i], multiplier)
        squares += factors[i] * multiplier
    return gain, squares
