"""Coordinate ascent on the dual, with shrinking: the exact solver for wide or easy problems.

It needs l2 > 0. Each step moves one multiplier to its best value, and the weights follow from the
pull v as w = soft_threshold(v, l1) / l2. A free intercept is the multiplier of Σ cᵢ·aᵢ = 0 in an
augmented Lagrangian: within a sweep it acts as a penalised one, whose centre then moves.
"""

import dataclasses

import numpy as np

from widemargin.native.jit import compiled
from widemargin.native.rows import Rows, column_of, row_add, row_dot, row_squares
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.gap import Judge
from widemargin.solvers.linear.losses.interface import Loss, dual_value, respond, value
from widemargin.solvers.linear.penalty import Penalty, penalty_value, soft_threshold
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.rows import combine
from widemargin.solvers.linear.shuffle import fetch_ahead, shuffle

ENTRIES_IN_CALL = 3e7


def dual_descent(
    problem: LinearProblem, iterate: Iterate, judge: Judge, tol: float, passes: int, run: Run
) -> LinearResult:
    """Improve `iterate` in place, for at most the work of `passes` passes over all rows."""
    rows, targets, costs, loss, penalty = problem
    weights, multipliers, height = iterate.weights, iterate.multipliers, rows.height
    lengths = np.empty(height)
    row_squares(rows, lengths)
    # The intercept's stiffness is best near that of a typical row; a small share costs rows little.
    reach = (0.1 * lengths.mean() or 1.0) if penalty.free_intercept else 1.0
    smoothings = costs * (lengths + reach * rows.constant**2) / penalty.l2
    pull = np.zeros(len(weights))
    combine(rows, costs * multipliers, pull)
    pull /= penalty.l2
    threshold, penalised = penalty.l1 / penalty.l2, len(weights) - penalty.free_intercept
    weights[:penalised] = (pull - np.clip(pull, -threshold, threshold))[:penalised]
    order, seed = np.arange(height), np.ones(1, np.uint64)
    arguments = (rows, targets, costs, loss, penalty, smoothings, reach, pull, weights, multipliers)
    active, visits, first_gap, goal = height, 0, np.inf, tol
    piece = int(ENTRIES_IN_CALL * height / rows.entries) + 1
    while visits < passes * height and run.seconds_left > 0:
        whole = active == height
        shuffle(order, active, seed)
        kept, row_gap, total_loss = 0, 0.0, 0.0
        for first in range(0, active, piece):
            span = first, min(first + piece, active)
            kept, part_gap, part_loss = _sweep(*arguments, order, *span, kept)
            row_gap, total_loss = row_gap + part_gap, total_loss + part_loss
            if run.seconds_left <= 0:
                break
        visits += active + height // 50 + 1
        active = kept
        if penalty.free_intercept:
            weights[-1] += reach * pull[-1]
        if whole:
            size = total_loss + penalty_value(penalty, weights) or 1.0
            first_gap = row_gap / size
            run.report("gap", first_gap, tol)
        # The rows' gaps, each taken before its step, add up to a cheap guess at the whole gap.
        guess = row_gap / size
        if guess <= goal:
            certificate = judge()
            visits += height
            if certificate.converged:
                return LinearResult(certificate, -(-visits // height))
            active, goal = height, min(goal, max(0.5 * guess, 0.1 * goal))
        elif guess <= 1e-3 * first_gap or not active:
            active = height
    certificate = judge()
    if not certificate.converged and run.seconds_left <= 0:
        certificate = dataclasses.replace(certificate, status="max_time")
    return LinearResult(certificate, min(-(-visits // height), passes))


@compiled
def _sweep(
    rows: Rows,
    targets: np.ndarray,
    costs: np.ndarray,
    loss: Loss,
    penalty: Penalty,
    smoothings: np.ndarray,
    reach: float,
    pull: np.ndarray,
    weights: np.ndarray,
    multipliers: np.ndarray,
    order: np.ndarray,
    first: int,
    stop: int,
    kept: int,
) -> tuple[int, float, float]:
    """Step on the rows order[first:stop], and gather those still in play at the front of `order`.

    `pull` is v / l2. Returns the count of rows kept, and the sums of their gaps and losses.
    """
    row_gap, total_loss, threshold = 0.0, 0.0, penalty.l1 / penalty.l2
    for place in range(first, stop):
        fetch_ahead(rows, (targets, costs, smoothings, multipliers), order, place, stop)
        i = order[place]
        target, old, score = targets[i], multipliers[i], row_dot(rows, i, weights)
        row_loss = value(loss, target, score)
        total_loss += costs[i] * row_loss
        gap = row_loss - dual_value(loss, target, old) + old * score
        row_gap += costs[i] * gap
        new, curvature = respond(loss, target, score, old, smoothings[i])
        if new != old or curvature != 0:
            order[place], order[kept] = order[kept], i
            kept += 1
        if new == old:
            continue
        multipliers[i], change = new, costs[i] * (new - old) / penalty.l2
        intercept = weights[-1] + reach * change * rows.constant
        if threshold == 0:
            row_add(rows, i, change, weights)
            pull[-1] += change * rows.constant
        else:
            row_add(rows, i, change, pull)
            start = rows.starts[i]
            for k in range(start, rows.starts[i + 1]):
                j = column_of(rows, start, k)
                weights[j] = soft_threshold(pull[j], threshold)
        weights[-1] = intercept if penalty.free_intercept else soft_threshold(pull[-1], threshold)
    return kept, row_gap, total_loss
