"""Whether a penalty on the intercept has done harm."""

import numpy as np

from widemargin.native.rows import row_squares
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.linear.exact import solve_exactly
from widemargin.solvers.linear.penalty import penalty_value
from widemargin.solvers.linear.problem import Iterate, LinearProblem
from widemargin.solvers.linear.rows import combine, pack, remove_offsets

SAMPLE = 500


def freeing_halves_objective(
    problem: LinearProblem, weights: np.ndarray, primal: float, run: Run
) -> bool:
    """Whether a free intercept gives under half of `primal`. It is tried only on suspicion."""
    rows, targets, _, _, penalty = problem
    count = min(rows.height, SAMPLE)
    sample, mean, lengths = rows.between(0, count), np.zeros(rows.width + 1), np.empty(count)
    combine(sample, np.full(count, 1 / count), mean)
    row_squares(sample, lengths)
    mean_target = targets.sum() / len(targets)
    far_rows = mean[:-1] @ mean[:-1] > 0.96 * lengths.sum() / count
    far_targets = mean_target**2 > max(0.8 * (targets @ targets) / len(targets), 1)
    if not (far_rows or far_targets or penalty_value(penalty, weights[-1:]) > 0.3 * primal):
        return False
    centred = pack(remove_offsets(rows.matrix())[0], 1.0)
    freed = problem._replace(rows=centred, penalty=penalty._replace(free_intercept=True))
    try:
        reached = solve_exactly(freed, Iterate.zero(freed), 0.05, 50, run).certificate.primal
    except OutOfTime:
        return False
    return reached is not None and reached < 0.5 * primal
