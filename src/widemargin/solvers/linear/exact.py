"""The exact solver: a choice of method by the cost of a Gram matrix, counted in passes over X."""

import numpy as np

from widemargin.native.rows import Rows
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.blocks import LocalBlocks
from widemargin.solvers.linear.conjugate import ConjugateSteps
from widemargin.solvers.linear.curved_rows import ColumnSteps, RowSteps
from widemargin.solvers.linear.dual_descent import dual_descent
from widemargin.solvers.linear.gap import Judge, certify
from widemargin.solvers.linear.gram import GramSteps
from widemargin.solvers.linear.newton import Newton, Steps
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.small import is_small, solve_small
from widemargin.solvers.linear.survey import surveyed

MOST_GRAM_FEATURES = 4096
# Beyond this, forming and sending a Gram matrix costs more than conjugate gradients' round trips.
MOST_REMOTE_GRAM_FEATURES = 1000
CHEAP = 15  # up to this many passes, Newton's method wins even on easy problems
MOST_DESCENT_PASSES = 300


def gram_passes(rows: Rows) -> float:
    """About how many passes over the rows it takes to form and factor their Gram matrix."""
    if rows.width > MOST_GRAM_FEATURES:
        return np.inf
    length, factoring = rows.entries / rows.height, rows.width**3 / 50
    if rows.dense:
        return (rows.entries * length / 24 + factoring) / (0.5 * rows.entries + 1e5)
    return (rows.entries * length / 2 + factoring) / (2 * rows.entries + 1e5)


def solve_exactly(
    problem: LinearProblem,
    iterate: Iterate,
    tol: float,
    max_iter: int,
    run: Run,
    *,
    descent_first: bool | None = None,
    gram: bool = False,
    judge: Judge | None = None,
) -> LinearResult:
    """Improve `iterate` in place until the gap is within `tol`, or `judge` is content.

    Dual coordinate descent gets about the time that Newton's method would take, unless Newton's
    steps are cheap. So an easy problem ends early, and a hard one loses a small factor at most.
    """
    rows, _, _, loss, penalty = problem
    weights, size = iterate.weights, rows.width + 1
    if is_local := isinstance(rows, Rows):
        cost = gram_passes(rows)
        by_gram = gram or cost <= (40 if penalty.l1 else 400 if penalty.l2 else 1e5)
        blocks = LocalBlocks(problem, iterate.multipliers, run, cost if by_gram else 0)
    else:  # only methods that see rows through blocks can serve
        by_gram, descent_first = bool(penalty.l1) or rows.width <= MOST_REMOTE_GRAM_FEATURES, False
        blocks = rows.blocks(problem)
    with surveyed(blocks, loss, penalty, weights) as scales:
        problem = problem._replace(targets=problem.targets - scales.centre)
        warm = bool(iterate.multipliers.any())
        judge = judge or (lambda: certify(blocks, penalty, scales, weights, tol))
        if warm and (certificate := judge()).converged:
            return LinearResult(certificate, 0)

        is_quick = is_local and not descent_first and run.seconds_left > 0 and is_small(problem)
        if is_quick and (result := solve_small(problem, iterate, judge, tol, max_iter)):
            return result

        spent = 0
        if descent_first is None:
            descent_first = cost > CHEAP
        if descent_first and loss.proximal and penalty.l2 > 1e-3 * penalty.l1:
            by_rows = rows.height / 8  # what a step through the curved rows costs, at most
            passes = int(min(3 * min(cost, by_rows) + 10, MOST_DESCENT_PASSES, max_iter))
            certificate, spent = dual_descent(problem, iterate, judge, tol, passes, run)
            if certificate.status != "max_iter" or spent == max_iter:
                return LinearResult(certificate, spent)

        steps: Steps
        if by_gram:
            steps = GramSteps(blocks, penalty, size, run)
        elif penalty.l1:
            steps = ColumnSteps(blocks, problem, run)
        elif penalty.l2 and is_local:
            steps = RowSteps(blocks, problem, run)
        else:
            steps = ConjugateSteps(blocks, penalty, size, run)
        newton = Newton(blocks, loss, penalty, scales, steps, warm)
        certificate, iterations = newton.solve(weights, tol, max_iter - spent, run, judge)
        return LinearResult(certificate, spent + iterations)
