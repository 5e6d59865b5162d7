"""Passes over one block of rows: those of `linear.passes`, with a score for each class."""

import numpy as np

from widemargin.native.jit import compiled, inlined
from widemargin.native.rows import Rows, row_add
from widemargin.solvers.linear.blocks import Block
from widemargin.solvers.linear.passes import forget_multipliers as forget_multipliers


def class_scores(rows: Rows, weights: np.ndarray) -> np.ndarray:
    by_class = weights.reshape(-1, rows.width + 1)
    return rows.matrix() @ by_class[:, :-1].T + rows.constant * by_class[:, -1]


def combine(rows: Rows, costs: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    """The pull of these rows on the weights of each class."""
    pull = np.zeros((multipliers.shape[1], rows.width + 1))
    _combine(rows, costs, multipliers, pull)
    return pull.ravel()


def start(block: Block, weights: np.ndarray) -> None:
    block.scores[:], block.anchors[:] = class_scores(block.rows, weights), block.multipliers


def move_anchors(block: Block, smoothing: float) -> np.ndarray:
    block.anchors[:] = block.multipliers
    return linearise(block, 0.0, smoothing)[0]


def linearise(
    block: Block, length: float, smoothing: float
) -> tuple[np.ndarray, float, float, float]:
    block.scores += length * block.moves
    arrays = block.targets, block.costs, block.scores, block.anchors
    loss, gain, drift = respond_all(*arrays, smoothing, block.multipliers)
    block.curvatures[:] = block.costs / smoothing
    return combine(block.rows, block.costs, block.multipliers), loss, gain, drift


def aim(block: Block, step: np.ndarray, smoothing: float) -> tuple[float, float]:
    block.moves[:] = class_scores(block.rows, step)
    return probe(block, 1.0, smoothing)


def probe(block: Block, length: float, smoothing: float) -> tuple[float, float]:
    arrays = block.targets, block.costs, block.scores, block.anchors, block.multipliers
    return _probe(*arrays, block.moves, length, smoothing)


@inlined
def respond(
    scores: np.ndarray, anchor: np.ndarray, own: int, smoothing: float, count: int, out: np.ndarray
) -> float:
    """One row's multipliers that maximise `-a·u - smoothing/2·‖a - anchor‖²`. Returns its loss.

    Each array has `count` classes, among which the row's is number `own`, or none. This projects
    on a simplex, by Newton's method on the shift that makes the sum 0.
    """
    top = -np.inf
    for m in range(count):
        top = max(top, scores[m] + (m != own))
    lowest = np.inf
    for m in range(count):
        out[m] = anchor[m] + (top - scores[m] - (m != own)) / smoothing
        lowest = min(lowest, out[m] - (m == own))
    shift, before = -1 - lowest, count + 1
    while True:
        free, total = 0, 1.0
        rest = 0.0  # apart from `total`, so that tiny multipliers keep their digits
        for m in range(count):
            if out[m] + shift < (m == own):
                free, total, rest = free + 1, total - (m == own), rest + out[m]
        if not 0 < free < before:
            break
        shift, before = -(total + rest) / free, free
    for m in range(count):
        bound, shifted = 1.0 * (m == own), out[m] + shift
        # A lone free multiplier is exactly 1 below its bound.
        out[m] = min(shifted, bound) if before > 1 else bound - (shifted < bound)
    return top - scores[own] if own >= 0 else np.nan


@compiled
def respond_all(
    targets: np.ndarray,
    costs: np.ndarray,
    scores: np.ndarray,
    anchors: np.ndarray,
    smoothing: float,
    multipliers: np.ndarray,
) -> tuple[float, float, float]:
    """Fill `multipliers`. Returns the loss, the dual value and Σ cᵢ·‖aᵢ - anchorᵢ‖²."""
    loss, gain, drift, count = 0.0, 0.0, 0.0, scores.shape[1]
    for i in range(len(targets)):
        loss += costs[i] * respond(
            scores[i], anchors[i], targets[i], smoothing, count, multipliers[i]
        )
        gain += costs[i] * multipliers[i, targets[i]]
        for m in range(count):
            drift += costs[i] * (multipliers[i, m] - anchors[i, m]) ** 2
    return loss, gain, drift


@compiled
def _probe(
    targets: np.ndarray,
    costs: np.ndarray,
    scores: np.ndarray,
    anchors: np.ndarray,
    multipliers: np.ndarray,
    moves: np.ndarray,
    length: float,
    smoothing: float,
) -> tuple[float, float]:
    growth, curvature, count = 0.0, 0.0, scores.shape[1]
    moved, answer = np.empty(count), np.empty(count)
    for i in range(len(targets)):
        for m in range(count):
            moved[m] = scores[i, m] + length * moves[i, m]
        respond(moved, anchors[i], targets[i], smoothing, count, answer)
        free, total, squares = 0, 0.0, 0.0
        for m in range(count):
            growth += costs[i] * moves[i, m] * (multipliers[i, m] - answer[m])
            if answer[m] < (m == targets[i]):
                free, total, squares = free + 1, total + moves[i, m], squares + moves[i, m] ** 2
        if free > 1:
            curvature += costs[i] * (squares - total**2 / free) / smoothing
    return growth, curvature


@compiled
def _combine(rows: Rows, costs: np.ndarray, multipliers: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(costs)):
        for m in range(len(out)):
            if multipliers[i, m] != 0:
                row_add(rows, i, costs[i] * multipliers[i, m], out[m])
