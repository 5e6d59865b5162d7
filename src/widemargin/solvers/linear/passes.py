"""Newton's passes over one block of rows. Each returns sums that add up over blocks."""

import numpy as np

from widemargin.native.jit import compiled_reduction
from widemargin.solvers.linear.blocks import Block
from widemargin.solvers.linear.losses.interface import Loss, dual_value, respond, value
from widemargin.solvers.linear.rows import column_squares, combine, multiply


def survey(block: Block) -> tuple[np.ndarray, float, float]:
    """Sums weighted by cost: of each column's squares, of 1 and of t."""
    squares = np.zeros(block.rows.width + 1)
    column_squares(block.rows, block.costs, squares)
    return squares, block.costs.sum(), block.costs @ block.targets


def centre_targets(block: Block, centre: float, mean: float) -> tuple[float, float, float]:
    """Take `centre` off the targets, whose mean was `mean`.

    Returns Σ cᵢ·tᵢ², the loss of the mean, and that of scores which are right to five digits.
    """
    targets = block.targets = block.targets - centre
    at_mean, nearly_right = (
        total_loss(block.loss, targets, block.costs, scores)
        for scores in (np.full(len(targets), mean - centre), (1 - 1e-5) * targets)
    )
    return (block.costs * targets) @ targets, at_mean, nearly_right


def start(block: Block, weights: np.ndarray) -> None:
    if weights.any():
        multiply(block.rows, weights, block.scores)
    block.anchors[:] = block.multipliers


def forget_multipliers(block: Block) -> None:
    block.multipliers[:] = 0


def move_anchors(block: Block, smoothing: float) -> np.ndarray:
    """Anchor the multipliers where they are. Returns the pull under the new smoothing."""
    block.anchors[:] = block.multipliers
    return linearise(block, 0.0, smoothing)[0]


def linearise(
    block: Block, length: float, smoothing: float
) -> tuple[np.ndarray, float, float, float]:
    """Go `length` along the step, and update the multipliers and curvatures.

    Returns the pull, the loss, the dual value and Σ cᵢ·(aᵢ - anchorᵢ)².
    """
    pull = np.zeros(block.rows.width + 1)
    loss, gain, drift = _respond_all(
        block.loss,
        block.targets,
        block.costs,
        block.scores,
        block.moves,
        length,
        block.anchors,
        smoothing,
        block.multipliers,
        block.curvatures,
    )
    combine(block.rows, block.moves, pull)
    return pull, loss, gain, drift


def aim(block: Block, step: np.ndarray, smoothing: float) -> tuple[float, float]:
    """Take `step` as the direction to search. Returns `probe` at its full length."""
    multiply(block.rows, step, block.moves)
    return probe(block, 1.0, smoothing)


def probe(block: Block, length: float, smoothing: float) -> tuple[float, float]:
    """At `length` along the step: the growth of the smoothed loss's slope, and its curvature."""
    return _probe(
        block.loss,
        block.targets,
        block.costs,
        block.scores,
        block.moves,
        length,
        block.anchors,
        smoothing,
        block.multipliers,
    )


def separation(block: Block) -> tuple[int, float, float]:
    """The rows on the wrong side, and how much the step raises and lowers margins."""
    gains = block.targets * block.moves
    wrong = np.count_nonzero(block.targets * block.scores <= 0)
    return int(wrong), gains[gains > 0].sum(), -gains[gains < 0].sum()


@compiled_reduction
def total_loss(loss: Loss, targets: np.ndarray, costs: np.ndarray, scores: np.ndarray) -> float:
    total = 0.0
    for i in range(len(targets)):
        total += costs[i] * value(loss, targets[i], scores[i])
    return total


@compiled_reduction
def _respond_all(
    loss: Loss,
    targets: np.ndarray,
    costs: np.ndarray,
    scores: np.ndarray,
    moves: np.ndarray,
    length: float,
    anchors: np.ndarray,
    smoothing: float,
    multipliers: np.ndarray,
    curvatures: np.ndarray,
) -> tuple[float, float, float]:
    """Also leaves cᵢ·aᵢ in `moves`, which has served its turn."""
    primal, dual, drift = 0.0, 0.0, 0.0
    if length != 0:
        for i in range(len(targets)):
            scores[i] += length * moves[i]
    for i in range(len(targets)):
        target, cost, score = targets[i], costs[i], scores[i]
        multiplier, curvature = respond(loss, target, score, anchors[i], smoothing)
        multipliers[i], curvatures[i], moves[i] = multiplier, cost * curvature, cost * multiplier
        primal += cost * value(loss, target, score)
        dual += cost * dual_value(loss, target, multiplier)
        drift += cost * (multiplier - anchors[i]) ** 2
    return primal, dual, drift


@compiled_reduction
def _probe(
    loss: Loss,
    targets: np.ndarray,
    costs: np.ndarray,
    scores: np.ndarray,
    moves: np.ndarray,
    length: float,
    anchors: np.ndarray,
    smoothing: float,
    multipliers: np.ndarray,
) -> tuple[float, float]:
    growth, curvature = 0.0, 0.0
    for i in range(len(targets)):
        score = scores[i] + length * moves[i]
        multiplier, bend = respond(loss, targets[i], score, anchors[i], smoothing)
        growth += costs[i] * moves[i] * (multipliers[i] - multiplier)
        curvature += costs[i] * moves[i] ** 2 * bend
    return growth, curvature
