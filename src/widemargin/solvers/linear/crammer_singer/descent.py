"""Ascent on the dual, a row at a time, among the classes that are still in play for that row."""

import dataclasses
from collections.abc import Callable

import numpy as np

from widemargin.native.jit import compiled, inlined
from widemargin.native.rows import Rows, row_add, row_dot, row_squares
from widemargin.native.vector import VECTOR_BYTES, aligned_empty, load, splat, store
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.blocks import LocalBlocks
from widemargin.solvers.linear.crammer_singer.passes import combine, respond
from widemargin.solvers.linear.dual_descent import ENTRIES_IN_CALL
from widemargin.solvers.linear.gap import Judge
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.shuffle import fetch_ahead, shuffle

GAIN_IN_ROUND = 0.1  # of the gap, that is left when all rows and classes are looked at again
OVERSHOOT = 1.4  # any factor below 2 still gains at each step
LANES = VECTOR_BYTES // 8


def descend(
    problem: LinearProblem,
    blocks: LocalBlocks,
    iterate: Iterate,
    judge: Judge,
    tol: float,
    allowance: Callable[[], int],
    run: Run,
) -> LinearResult:
    """Improve `iterate` in place, for about the work of `allowance()` passes over all scores.

    `judge` leaves every score in the blocks, and those choose what is in play in the next round.
    """
    rows, targets, costs, *_ = problem
    weights, multipliers = iterate.weights, iterate.multipliers
    (height, n_classes), lengths = multipliers.shape, np.empty(rows.height)
    row_squares(rows, lengths)
    smoothings = np.maximum(costs * (lengths + rows.constant**2) / OVERSHOOT, 1e-200)
    weights[:] = combine(rows, costs, multipliers)
    table = by_class = weights.reshape(n_classes, -1)
    if not rows.dense:  # each non-zero then meets all classes in one place
        padded = -(-n_classes // LANES) * LANES
        size = (rows.width + 1) * padded
        table = aligned_empty(size, weights.dtype).reshape(-1, padded)
        table[:, :n_classes], table[:, n_classes:] = by_class.T, 0
    state = rows, targets, costs, smoothings, table, multipliers
    piece, seed = int(ENTRIES_IN_CALL * height / rows.entries / n_classes) + 1, np.ones(1, "u8")
    visits = 0
    while not (certificate := judge()).converged and run.seconds_left > 0:
        if visits >= (budget := allowance() * multipliers.size):
            break
        primal, gap = certificate.primal or 0.0, certificate.gap or 0.0
        run.report("gap", gap, tol)
        in_play = _contested(targets, np.vstack([b.scores for b in blocks.blocks]), multipliers)
        order = np.flatnonzero(in_play.sum(axis=1) > 1)
        goal = primal * max(GAIN_IN_ROUND * gap, tol / 2)
        active, visits, row_gap = len(order), visits + multipliers.size // 4, np.inf
        round_ends = min(budget, visits + 2 * multipliers.size)
        while row_gap > goal and visits < round_ends:
            shuffle(order, active, seed)
            kept, row_gap = 0, 0.0
            for first in range(0, active, piece):
                span = first, min(first + piece, active)
                kept, part_gap, count = _sweep(*state, in_play, order, *span, kept)
                row_gap, visits = row_gap + part_gap, visits + count
                if run.seconds_left <= 0:
                    round_ends = 0
                    break
            active, visits = kept, visits + 100
        if not rows.dense:
            by_class[:] = table[:, :n_classes].T
    if not certificate.converged and run.seconds_left <= 0:
        certificate = dataclasses.replace(certificate, status="max_time")
    return LinearResult(certificate, max(1, visits // multipliers.size))


@compiled
def _contested(targets: np.ndarray, scores: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    """In each row, the classes whose excess is as large as that of some free multiplier."""
    in_play = np.empty(scores.shape, np.bool_)
    for i in range(len(targets)):
        least = np.inf
        for m in range(scores.shape[1]):
            if multipliers[i, m] < (m == targets[i]):
                least = min(least, scores[i, m] + (m != targets[i]))
        for m in range(scores.shape[1]):
            in_play[i, m] = scores[i, m] + (m != targets[i]) >= least
    return in_play


@compiled
def _sweep(
    rows: Rows,
    targets: np.ndarray,
    costs: np.ndarray,
    smoothings: np.ndarray,
    weights: np.ndarray,
    multipliers: np.ndarray,
    in_play: np.ndarray,
    order: np.ndarray,
    first: int,
    stop: int,
    kept: int,
) -> tuple[int, float, int]:
    """Step on the rows order[first:stop], and gather those still in play at the front of `order`.

    `weights` is [class, feature] for dense rows, and [feature, padded class] for sparse ones.
    Returns the count of rows kept, the sum of the rows' gaps, and the count of scores computed.
    """
    n_classes, row_gap, visits = multipliers.shape[1], 0.0, 0
    is_sparse, by_class = len(rows.values) == len(rows.columns), np.zeros(n_classes + LANES)
    classes = np.empty(n_classes, np.int64)
    scores, old, new = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    for place in range(first, stop):
        fetch_ahead(rows, (costs, smoothings), order, place, stop)
        i, count, own = order[place], 0, -1
        if is_sparse:
            _score_sparse(rows, i, weights, by_class)
        for m in range(n_classes):
            if in_play[i, m]:
                own = count if m == targets[i] else own
                classes[count], old[count] = m, multipliers[i, m]
                scores[count] = by_class[m] if is_sparse else row_dot(rows, i, weights[m])
                count += 1
            by_class[m] = 0
        respond(scores, old, own, smoothings[i], count, new)
        top, mean, staying = -np.inf, 0.0, 0
        for k in range(count):
            excess, m = scores[k] + (k != own), classes[k]
            top, mean = max(top, excess), mean + ((k == own) - old[k]) * excess
            multipliers[i, m], by_class[m] = new[k], costs[i] * (new[k] - old[k])
            if by_class[m] != 0 and not is_sparse:
                row_add(rows, i, by_class[m], weights[m])
            in_play[i, m] = min(new[k], old[k]) < (k == own)
            staying += in_play[i, m]
        if is_sparse:
            _add_sparse(rows, i, by_class, weights)
        row_gap, visits = row_gap + costs[i] * (top - mean), visits + count
        if staying > 1:
            order[place], order[kept] = order[kept], i
            kept += 1
    return kept, row_gap, visits


@inlined
def _score_sparse(rows: Rows, i: int, weights: np.ndarray, out: np.ndarray) -> None:
    padded = weights.shape[1]
    for first in range(0, padded, LANES):
        total = load(weights, rows.width * padded + first) * splat(out, rows.constant)
        for k in range(rows.starts[i], rows.starts[i + 1]):
            at = np.int64(rows.columns[k]) * padded + first
            total = total + load(weights, at) * splat(out, rows.values[k])
        store(out, first, total)


@inlined
def _add_sparse(rows: Rows, i: int, factors: np.ndarray, weights: np.ndarray) -> None:
    padded = weights.shape[1]
    for first in range(0, padded, LANES):
        moves = False
        for m in range(first, first + LANES):
            moves |= factors[m] != 0
        if not moves:
            continue
        change, at = load(factors, first), rows.width * padded + first
        store(weights, at, load(weights, at) + change * splat(change, rows.constant))
        for k in range(rows.starts[i], rows.starts[i + 1]):
            at = np.int64(rows.columns[k]) * padded + first
            store(weights, at, load(weights, at) + change * splat(change, rows.values[k]))
