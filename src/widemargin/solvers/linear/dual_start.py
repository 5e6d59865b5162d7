"""A start for SMO under the linear kernel, from the linear solvers.

    minimise  ½‖Xᵀβ‖² - targetᵀβ + epsilon·‖β‖₁   over lower <= β <= upper, Σβ = 0

is the dual of the hinge or epsilon-insensitive loss with a free intercept, where βᵢ = cᵢ·aᵢ.
"""

from contextlib import suppress

import numpy as np

from widemargin.arrays import Matrix
from widemargin.backends.blas import single_threaded_blas
from widemargin.certificate import Certificate
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.linear import losses
from widemargin.solvers.linear.columns import on_used_columns
from widemargin.solvers.linear.exact import solve_exactly
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import Iterate, LinearProblem
from widemargin.solvers.linear.rows import combine, multiply, pack, remove_offsets

MOST_STEPS = 1000


def pays(X: Matrix, n_rows: int, is_regression: bool) -> bool:
    """Whether the start is likely to shorten a problem on `n_rows` of the rows of X.

    SMO's work grows with the square of the rows, and with C and the scale; this route's does not.
    """
    narrow = n_rows >= 4 * X.shape[1]
    fewest = 300 if is_regression else 1200  # in regression, most rows are support vectors
    if narrow or n_rows < 2000:
        return narrow and n_rows >= fewest
    sample = X[:100]
    return bool((sample != 0).sum() < 0.02 * sample.shape[0] * X.shape[1])


def dual_start(
    X: Matrix,
    target: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    epsilon: float,
    tol: float,
    run: Run,
) -> np.ndarray:
    """A feasible β whose maximal violating pair is within `tol`, if time and precision allow.

    Either each row's bounds are [0, C] with target 1 or [-C, 0] with target -1, or all are [-C, C].
    Infinite bounds get β = 0.
    """
    costs = np.maximum(upper, -lower)
    if not (np.isfinite(costs).all() and costs.any()):
        return np.zeros(len(costs))
    two_sided = ((lower < 0) & (upper > 0)).any()
    loss = losses.make("epsilon_insensitive" if two_sided else "hinge", epsilon)
    rows = pack(remove_offsets(on_used_columns(X, wide=0)[0])[0], 1.0)
    penalty = Penalty(0.0, 1.0, True)
    problem = LinearProblem(rows, np.array(target, np.float64), costs, loss, penalty)
    iterate = Iterate.zero(problem)

    def coefficients() -> np.ndarray:
        return _balance(costs * iterate.multipliers, lower, upper)

    def judge() -> Certificate:
        beta, weights, scores = coefficients(), np.zeros(rows.width + 1), np.empty(rows.height)
        combine(rows, beta, weights)
        multiply(rows, weights, scores)
        residuals = target - scores
        rising = np.where(beta < 0, residuals + epsilon, residuals - epsilon)
        falling = np.where(beta > 0, residuals - epsilon, residuals + epsilon)
        highest = rising.max(initial=-np.inf, where=beta < upper)
        violation = highest - falling.min(initial=np.inf, where=beta > lower)
        within = bool(violation <= 0.9 * tol)
        return Certificate(within, "optimal" if within else "max_iter", violation, None, None, None)

    with single_threaded_blas(), np.errstate(all="ignore"), suppress(OutOfTime):
        solve_exactly(problem, iterate, 1e-4 * tol, MOST_STEPS, run, judge=judge)
    return coefficients()


def _balance(beta: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Make the sum 0 by shrinking the heavier sign: its free rows, or all if they are too few."""
    excess = beta.sum()
    heavier = beta * excess > 0
    free = heavier & (lower < beta) & (beta < upper)
    chosen = free if abs(beta[free].sum()) > abs(excess) else heavier
    if chosen.any():
        beta[chosen] *= max(1 - excess / beta[chosen].sum(), 0.0)
    return beta
