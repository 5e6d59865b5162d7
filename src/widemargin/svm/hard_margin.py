"""When a fit with an infinite C does not end: look for proof that it never could."""

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, is_sparse
from widemargin.errors import NotSeparableError
from widemargin.problems.conflict import common_point
from widemargin.problems.dual import DualProblem, Solution
from widemargin.problems.training_set import TrainingSet
from widemargin.svm.fitting import KernelFit

SUSPECTS = 1000
NAMED_ROWS = 20


def raise_if_infeasible(
    fit: KernelFit, problem: DualProblem, solution: Solution, message: str
) -> None:
    """The multipliers of conflicting rows grow without end, so the largest are the suspects.

    `message` has "{rows}" where they are to be named.
    """
    sizes = np.abs(solution.point.beta)
    suspects = np.argsort(-sizes, kind="stable")[: min(SUSPECTS, np.count_nonzero(sizes))]
    if not len(suspects):
        return
    signs, features = np.sign(solution.point.beta[suspects]), _features(fit, problem.rows[suspects])
    weights = common_point(features, signs, signs * problem.target[suspects])
    if weights is None:
        return
    rows = fit.training.rows[problem.rows[suspects]][weights > 0]
    order = rows.argsort()
    named = ", ".join(map(str, rows[order][:NAMED_ROWS]))
    more = f" and {len(rows) - NAMED_ROWS} more" if len(rows) > NAMED_ROWS else ""
    message = f"{named}{more}".join(message.rsplit("{rows}", 1))
    raise NotSeparableError(message, rows[order], weights[weights > 0][order])


def _features(fit: KernelFit, distinct_rows: np.ndarray) -> Matrix:
    """Features with the same linear dependences as the kernel's own."""
    formula = fit.formula
    if formula is None or not (formula.is_plain("linear") or formula.tells_rows_apart):
        return fit.solver.operator.block(distinct_rows, distinct_rows)
    X = fit.X[fit.training.rows[distinct_rows]].astype(np.float64)
    if formula.is_plain("linear"):
        return X if is_sparse(X) else X - X[0]
    n = len(distinct_rows)
    places = TrainingSet.of(X, np.zeros(n, int), np.ones(n)).places_of(n)
    return sp.csr_array((np.ones(n), (np.arange(n), places)))
