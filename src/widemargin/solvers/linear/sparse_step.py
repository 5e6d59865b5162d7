"""The Newton step under a 1-norm penalty, by coordinate descent with shrinking.

    minimise over s:  ½‖A s‖² + ½ Σ dⱼ·sⱼ² - g·s + l1·‖w + s‖₁

A holds the curved rows, each times the root of its curvature; d is `diagonal` and g `descent`.
A free intercept is kept at its best value throughout, which centres the columns without filling
sparse ones. Coordinate descent finds the non-zeros soon but converges slowly on correlated columns,
so once it has spent what a factorisation costs, the non-zeros are solved for exactly.
"""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Matrix, as_array
from widemargin.native.jit import compiled, compiled_reduction, inlined_reduction
from widemargin.native.rows import Rows, row_add, row_dot, row_squares, wrap
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.cholesky import cholesky, drop_column, solve_factored
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.rows import combine, multiply

MOST_FACTORED = 3000
MOST_ROUNDS = 20
ENTRIES_IN_CALL = 5e7


class Columns:
    """The matrix Aᵀ, whose last row is the constant column, and what each sweep needs of it."""

    def __init__(self, transposed: Matrix, penalty: Penalty) -> None:
        self.matrix, self.rows, self.penalty = transposed, wrap(transposed), penalty
        size = self.rows.height
        self.squares, self.overlaps = np.empty(size), np.zeros(size)
        row_squares(self.rows, self.squares)
        if penalty.free_intercept:
            constant = np.zeros(self.rows.width + 1)
            combine(self.rows.between(size - 1, size), np.ones(1), constant)
            multiply(self.rows, constant, self.overlaps)


class _Model(NamedTuple):
    """The problem with the intercept eliminated, and the state of its solution."""

    descent: np.ndarray
    diagonal: np.ndarray
    curvatures: np.ndarray
    overlaps: np.ndarray  # with the constant column, over the root of that column's curvature
    weights: np.ndarray
    l1: float
    step: np.ndarray
    image: np.ndarray  # A·step, then overlaps·step


def sparse_step(
    columns: Columns,
    diagonal: np.ndarray,
    descent: np.ndarray,
    weights: np.ndarray,
    accuracy: float,
    run: Run,
) -> np.ndarray:
    """The step, once no coordinate can gain more than `accuracy`² times what one could at first."""
    rows, free = columns.rows, columns.penalty.free_intercept
    root = np.sqrt(columns.squares[-1] + diagonal[-1])
    overlaps = columns.overlaps / root
    curvatures = columns.squares + diagonal
    model = _Model(
        descent - overlaps * (descent[-1] / root),
        diagonal,
        np.maximum(curvatures - overlaps**2, 1e-14 * curvatures),
        overlaps,
        weights,
        columns.penalty.l1,
        np.zeros(len(weights)),
        np.zeros(rows.width + 1),
    )
    moves, goal = np.empty(len(weights) - free), None
    for _ in range(MOST_ROUNDS):
        _survey(rows, model, moves)
        largest = moves.max(initial=0.0)
        goal = accuracy * largest if goal is None else goal
        if not largest > goal or run.seconds_left <= 0:
            break
        chosen = _working_set(moves, (weights + model.step)[: len(moves)] != 0)
        entries = len(chosen) * rows.entries / rows.height
        factoring = 3 + len(chosen) / 30 + len(chosen) ** 3 / 40 / entries  # in sweeps
        sweeps = int(min(factoring, ENTRIES_IN_CALL / entries + 1, 300))
        # While the set is still growing, there is no use in solving it closely.
        enough = max(goal, 0.1 * largest) if len(chosen) < np.count_nonzero(moves) else goal
        slow = _descend(rows, model, chosen, sweeps, enough) > enough
        support = chosen[(weights + model.step)[chosen] != 0]
        # A pure 1-norm needs no more non-zeros than A has rows, but descent is slow to shed them.
        crowded = len(support) > rows.width and not columns.penalty.l2
        if slow or crowded:
            _solve_support(columns, model, support)
        if crowded and np.count_nonzero(weights + model.step) > 1.2 * rows.width + 64:
            break  # only the damping bounds this model, so the line search will cut the step
    if free:
        model.step[-1] = (descent[-1] / root - model.image[-1]) / root
    return model.step


def _working_set(moves: np.ndarray, nonzero: np.ndarray) -> np.ndarray:
    """The non-zeros, and the zeros that would move most. All would swamp a wide problem."""
    room = max(64, int(nonzero.sum()) // 2)
    keen = np.flatnonzero((moves > 0) & ~nonzero)
    if len(keen) > room:
        keen = keen[np.argpartition(-moves[keen], room)[:room]]
    nonzero[keen] = True
    return np.flatnonzero(nonzero)


def _solve_support(columns: Columns, model: _Model, support: np.ndarray) -> None:
    if not 0 < len(support) <= MOST_FACTORED:
        return
    part, overlaps = columns.matrix[support], model.overlaps[support]
    gram = as_array(part @ part.T) - np.outer(overlaps, overlaps)
    factor = cholesky(gram, model.diagonal[support] + 1e-14 * columns.squares[support])
    _move_within_signs(columns.rows, model, support, np.ascontiguousarray(factor))


@inlined_reduction
def _slope(rows: Rows, model: _Model, j: int) -> float:
    curved = row_dot(rows, j, model.image) - model.overlaps[j] * model.image[-1]
    return model.descent[j] - curved - model.diagonal[j] * model.step[j]


@inlined_reduction
def _set_step(rows: Rows, model: _Model, j: int, step: float) -> None:
    change = step - model.step[j]
    model.step[j] = step
    row_add(rows, j, change, model.image)
    model.image[-1] += change * model.overlaps[j]


@inlined_reduction
def _best_step(rows: Rows, model: _Model, j: int) -> float:
    """The best value of coordinate j, given the others."""
    reach, threshold = _slope(rows, model, j), model.l1
    aimed = (model.weights[j] + model.step[j]) * model.curvatures[j] + reach
    if abs(aimed) <= threshold:
        return -model.weights[j]
    return model.step[j] + (reach - np.copysign(threshold, aimed)) / model.curvatures[j]


@compiled
def _survey(rows: Rows, model: _Model, moves: np.ndarray) -> None:
    """How far each coordinate would move, in units of gain."""
    for j in range(len(moves)):
        moves[j] = abs(_best_step(rows, model, j) - model.step[j]) * np.sqrt(model.curvatures[j])


@compiled
def _descend(rows: Rows, model: _Model, chosen: np.ndarray, sweeps: int, goal: float) -> float:
    """Sweep the chosen coordinates. Returns the last sweep's largest move, in units of gain."""
    largest = 0.0
    for _ in range(sweeps):
        largest = 0.0
        for j in chosen:
            old, step = model.step[j], _best_step(rows, model, j)
            if step != old:
                _set_step(rows, model, j, step)
                largest = max(largest, abs(step - old) * np.sqrt(model.curvatures[j]))
        if largest <= goal:
            break
    return largest


@compiled_reduction
def _move_within_signs(rows: Rows, model: _Model, support: np.ndarray, factor: np.ndarray) -> None:
    """Go to the minimum over `support`, dropping each weight that reaches 0 on the way."""
    size = len(support)
    slopes, move = np.empty(size), np.empty(size)
    for k in range(size):
        j = support[k]
        sign = 1.0 if model.weights[j] + model.step[j] > 0 else -1.0
        slopes[k] = _slope(rows, model, j) - model.l1 * sign
    steps = np.empty(size)
    for k in range(size):
        steps[k] = model.step[support[k]]
    for _ in range(1 + int(4 * ENTRIES_IN_CALL) // size**2):
        solve_factored(factor, size, slopes, move)
        length, blocked = 1.0, -1
        for k in range(size):
            weight = model.weights[support[k]] + steps[k]
            if weight * move[k] < 0 and -weight / move[k] < length:
                length, blocked = -weight / move[k], k
        for k in range(size):
            steps[k] += length * move[k]
            slopes[k] *= 1 - length
        if blocked < 0:
            break
        _set_step(rows, model, support[blocked], -model.weights[support[blocked]])
        size -= 1
        for k in range(blocked, size):
            support[k], slopes[k], steps[k] = support[k + 1], slopes[k + 1], steps[k + 1]
        drop_column(factor, size, blocked)
    for k in range(size):
        _set_step(rows, model, support[k], steps[k])
