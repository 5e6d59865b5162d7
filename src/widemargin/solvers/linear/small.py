"""All of Newton's method in one compiled call, for small smooth problems under a 2-norm.

On a hundred rows, Python's share of a step costs many times its arithmetic.
"""

import numpy as np

from widemargin.native.jit import compiled_reduction, inlined_reduction
from widemargin.native.rows import Rows, row_add, row_dot
from widemargin.solvers.linear.cholesky import solve_factored
from widemargin.solvers.linear.gap import Judge
from widemargin.solvers.linear.losses.interface import Loss, respond, value
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult

MOST_WORK = 1.5e6  # multiplications in one step
MOST_STEPS = 30


def is_small(problem: LinearProblem) -> bool:
    rows, _, _, loss, penalty = problem
    is_smooth = penalty.l2 and not (penalty.l1 or loss.first_smoothing(1.0))
    work = (rows.height + rows.width / 3) * (rows.width + 8) ** 2
    return bool(is_smooth and rows.height <= 1000 and work <= MOST_WORK)


def solve_small(
    problem: LinearProblem, iterate: Iterate, judge: Judge, tol: float, max_iter: int
) -> LinearResult | None:
    """None, with `iterate` as it was, unless `judge` is content."""
    rows, targets, costs, loss, penalty = problem
    weights, multipliers = iterate.weights, iterate.multipliers
    before, l2 = (weights.copy(), multipliers.copy()), penalty.spread(penalty.l2, len(weights))
    goal = tol * (1e-4 if penalty.free_intercept else 0.5)  # the estimate ignores its constraint
    limit = min(int(max_iter), MOST_STEPS)
    steps = _descend(rows, targets, costs, loss, l2, float(goal), limit, weights, multipliers)
    if steps >= 0 and (certificate := judge()).converged:
        return LinearResult(certificate, max(steps, 1))
    weights[:], multipliers[:] = before
    return None


@compiled_reduction
def _descend(
    rows: Rows,
    targets: np.ndarray,
    costs: np.ndarray,
    loss: Loss,
    l2: np.ndarray,
    goal: float,
    limit: int,
    weights: np.ndarray,
    multipliers: np.ndarray,
) -> int:
    """The steps that it took to bring the relative gap to about `goal`, or -1."""
    size, height = len(weights), len(targets)
    hessian, descent, step = np.empty((size, size)), np.empty(size), np.empty(size)
    scores, moves, curvatures = np.empty(height), np.empty(height), np.empty(height)
    for done in range(limit + 1):
        primal = slack = 0.0
        for j in range(size):
            descent[j] = -l2[j] * weights[j]
            primal += 0.5 * l2[j] * weights[j] ** 2
        for i in range(height):
            scores[i] = row_dot(rows, i, weights)
            multipliers[i], curvatures[i] = respond(loss, targets[i], scores[i], 0.0, 0.0)
            primal += costs[i] * value(loss, targets[i], scores[i])
            row_add(rows, i, costs[i] * multipliers[i], descent)
        for j in range(size):
            slack += descent[j] ** 2 / (2 * l2[0])
        if slack <= goal * primal < np.inf:
            return done
        _factor_hessian(rows, costs, curvatures, l2, step, hessian)
        solve_factored(hessian, size, descent, step)
        for i in range(height):
            moves[i] = row_dot(rows, i, step)
        gain = 0.0
        for j in range(size):
            gain += descent[j] * step[j]
        length, reached = 2.0, np.inf
        while not reached <= primal * (1 + 1e-14) - 0.1 * length * gain:
            length, reached = length / 2, 0.0
            if length < 1e-6:
                return -1
            for j in range(size):
                reached += 0.5 * l2[j] * (weights[j] + length * step[j]) ** 2
            for i in range(height):
                reached += costs[i] * value(loss, targets[i], scores[i] + length * moves[i])
        for j in range(size):
            weights[j] += length * step[j]
    return -1


@inlined_reduction
def _factor_hessian(
    rows: Rows,
    costs: np.ndarray,
    curvatures: np.ndarray,
    l2: np.ndarray,
    row: np.ndarray,
    matrix: np.ndarray,
) -> None:
    """Leave its Cholesky factor in the upper triangle. If it has none, NaN fails the search."""
    size = np.uint64(len(l2))
    for a in range(size):
        for b in range(size):
            matrix[a, b] = 0.0
        matrix[a, a] = l2[a]
    for i in range(len(costs)):
        if curvatures[i]:
            for a in range(size):
                row[a] = 0.0
            row_add(rows, i, np.sqrt(costs[i] * curvatures[i]), row)
            for a in range(size):
                factor = row[a]
                for b in range(a, size):
                    matrix[a, b] += factor * row[b]
    for a in range(size):
        scale = 1 / np.sqrt(matrix[a, a])
        for b in range(a, size):
            row[b] = matrix[a, b] = scale * matrix[a, b]
        for c in range(a + np.uint64(1), size):
            factor = row[c]
            for b in range(c, size):
                matrix[c, b] -= factor * row[b]
