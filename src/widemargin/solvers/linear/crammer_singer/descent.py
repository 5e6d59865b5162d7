"""Ascent on the dual, a row at a time, among the classes that are still in play for that row."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from widemargin.native.jit import compiled, inlined
from widemargin.native.rows import Rows, row_add, row_dot, row_squares
from widemargin.native.vector import VECTOR_BYTES, aligned_empty, load, splat, store
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.crammer_singer.passes import combine, respond
from widemargin.solvers.linear.dual_descent import ENTRIES_IN_CALL
from widemargin.solvers.linear.gap import Judge
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.shuffle import fetch_ahead, shuffle

GAIN_IN_ROUND = 0.1  # of the gap, that is left when all rows and classes are looked at again
ROUND_PASSES = 3  # the most work between two such looks
MOMENTUM = 0.5  # the share of a row's last move that its next repeats
PLAIN_PASSES = 8  # without momentum, while the classes in play still change much
OVERSHOOT = 1.4  # any factor below 2 still gains
LANES = VECTOR_BYTES // 8


def descend(
    problem: LinearProblem,
    iterate: Iterate,
    judge: Judge,
    tol: float,
    allowance: Callable[[], int],
    run: Run,
) -> LinearResult:
    """Improve `iterate` in place, for about the work of `allowance()` passes over all scores."""
    ascent, goal = _Ascent(problem, iterate, run), tol
    if iterate.multipliers.any() and (certificate := judge()).converged:
        return LinearResult(certificate, 0)
    while ascent.passes < allowance() and run.seconds_left > 0:
        # The rows' gaps, each taken before its step, add up to a cheap guess at the whole gap.
        row_gap, size = ascent.sweep_all(), abs(ascent.dual_value) or 1.0
        run.report("gap", guess := row_gap / size, tol)
        if guess <= goal:
            ascent.store_weights()
            if (certificate := judge()).converged:
                return LinearResult(certificate, math.ceil(ascent.passes))
            goal = max(0.5 * guess, 0.1 * goal)
        enough, end = size * max(GAIN_IN_ROUND * guess, goal / 2), ascent.passes + ROUND_PASSES
        while row_gap > enough and ascent.passes < end and run.seconds_left > 0:
            row_gap = ascent.sweep()
    ascent.store_weights()
    if not (certificate := judge()).converged and run.seconds_left <= 0:
        certificate = dataclasses.replace(certificate, status="max_time")
    return LinearResult(certificate, math.ceil(ascent.passes))


class _Ascent:
    """The rows and classes that are in play, and the weights as the sweeps want them.

    Attributes
    ----------
    passes : the work so far, where 1 is a score for each row and class.
    dual_value : as of the last `sweep_all`.
    """

    def __init__(self, problem: LinearProblem, iterate: Iterate, run: Run) -> None:
        self._rows, self._targets, self._costs = rows, _, costs = problem[:3]
        self._multipliers, self._run, self.passes = iterate.multipliers, run, 0.0
        n_classes, lengths = iterate.multipliers.shape[1], np.empty(rows.height)
        row_squares(rows, lengths)
        self._smoothings = np.maximum(costs * (lengths + rows.constant**2) / OVERSHOOT, 1e-200)
        iterate.weights[:] = combine(rows, costs, iterate.multipliers)
        self._table = self._weights = iterate.weights.reshape(n_classes, -1)
        if not rows.dense:  # each non-zero then meets all classes in one place
            padded = -(-n_classes // LANES) * LANES
            table = aligned_empty((rows.width + 1) * padded, lengths.dtype).reshape(-1, padded)
            self._table, table[:, :n_classes], table[:, n_classes:] = table, self._weights.T, 0
        self._in_play = np.ones(iterate.multipliers.shape, bool)
        self._order, self._active = np.arange(rows.height), rows.height
        self._moves, self._momentum = np.zeros(iterate.multipliers.shape), MOMENTUM
        self.dual_value = -np.inf
        self._seed = np.ones(1, np.uint64)

    def sweep_all(self) -> float:
        self._in_play[:], self._active = True, self._rows.height
        row_gap, before = self.sweep(), self.dual_value
        own = self._multipliers[np.arange(self._rows.height), self._targets]
        self.dual_value = float(self._costs @ own - np.vdot(self._table, self._table) / 2)
        if self.dual_value < before:  # only steps without momentum are sure to gain
            self._momentum /= 2
        return row_gap

    def sweep(self) -> float:
        """Step on each row in play. Returns the sum of their gaps."""
        rows, size = self._rows, self._multipliers.size
        arrays = self._targets, self._costs, self._smoothings, self._table, self._multipliers
        piece = int(ENTRIES_IN_CALL * rows.height**2 / rows.entries / size) + 1
        inertia = self._moves, self._momentum if self.passes > PLAIN_PASSES else 0.0
        shuffle(self._order, self._active, self._seed)
        in_play, kept, row_gap, visits = (self._in_play, self._order), 0, 0.0, 100
        for first in range(0, self._active, piece):
            span = first, min(first + piece, self._active)
            kept, part_gap, count = _sweep(rows, *arrays, *in_play, *inertia, *span, kept)
            row_gap, visits = row_gap + part_gap, visits + count
            if self._run.seconds_left <= 0:
                break
        self._active, self.passes = kept, self.passes + visits / size
        return row_gap

    def store_weights(self) -> None:
        if self._table is not self._weights:
            self._weights[:] = self._table[:, : len(self._weights)].T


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
    moves: np.ndarray,
    momentum: float,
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
            _score_sparse(rows, i, weights, in_play[i], by_class)
        for m in range(n_classes):
            if in_play[i, m]:
                own = count if m == targets[i] else own
                classes[count], old[count] = m, multipliers[i, m]
                scores[count] = by_class[m] if is_sparse else row_dot(rows, i, weights[m])
                count += 1
            by_class[m] = 0
        for k in range(count):
            new[k] = old[k] + momentum * moves[i, classes[k]]
        respond(scores, new, own, smoothings[i], count, new)
        top, mean, staying = -np.inf, 0.0, 0
        for k in range(count):
            excess, m = scores[k] + (k != own), classes[k]
            top, mean = max(top, excess), mean + ((k == own) - old[k]) * excess
            moves[i, m] = new[k] - old[k]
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
def _score_sparse(
    rows: Rows, i: int, weights: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    padded = weights.shape[1]
    for first in range(0, padded, LANES):
        if not _any_from(wanted, first):
            continue
        total = load(weights, rows.width * padded + first) * splat(out, rows.constant)
        for k in range(rows.starts[i], rows.starts[i + 1]):
            at = np.int64(rows.columns[k]) * padded + first
            total = total + load(weights, at) * splat(out, rows.values[k])
        store(out, first, total)


@inlined
def _add_sparse(rows: Rows, i: int, factors: np.ndarray, weights: np.ndarray) -> None:
    padded = weights.shape[1]
    for first in range(0, padded, LANES):
        if not _any_from(factors, first):
            continue
        change, at = load(factors, first), rows.width * padded + first
        store(weights, at, load(weights, at) + change * splat(change, rows.constant))
        for k in range(rows.starts[i], rows.starts[i + 1]):
            at = np.int64(rows.columns[k]) * padded + first
            store(weights, at, load(weights, at) + change * splat(change, rows.values[k]))


@inlined
def _any_from(values: np.ndarray, first: int) -> bool:
    """Whether a vector's worth of them has a non-zero."""
    found = False
    for m in range(first, min(first + LANES, len(values))):
        found |= values[m] != 0
    return found
