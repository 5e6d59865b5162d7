"""The optimum of a slightly changed problem, by a linear solve or two.

Removing one feature of thousands seldom moves a multiplier on or off a bound. The free ones, F,
then change by the δ with K[F, F] δ + b = residual[F] that keeps Σβ = 0. If that crosses a bound, or
leaves a violator outside F, F is corrected and tried again. All this only proposes: a point counts
as solved if it is feasible and its violation, in float64 over all rows, is within `tol`.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from widemargin.problems.dual import DualProblem

MOST_FREE = 200  # beyond, the solves cost more than the solver that they would save
MOST_TRIES = 6
SHARP = 1e-9  # on the right face only rounding is left, and near-ties among features need that


def solve_on_face(
    gram: np.ndarray, problem: DualProblem, beta: np.ndarray, tol: float
) -> tuple[np.ndarray, float] | None:
    """β and b of the problem under this kernel matrix, or None if `beta` is too far from them."""
    target, lower, upper = problem.target, problem.lower, problem.upper
    is_whole = len(beta) == len(gram)
    gram = gram if is_whole else gram[np.ix_(problem.rows, problem.rows)]
    is_free, residual = (lower < beta) & (beta < upper), target - gram @ beta
    for _ in range(MOST_TRIES):
        free = is_free.nonzero()[0]
        if not 0 < len(free) <= MOST_FREE:
            return None
        block, sides = gram.take(free, 0).take(free, 1), np.ones((2, len(free)))
        sides[0] = residual[free]
        # A constant only shifts b, and makes a centred matrix definite.
        _, solved, failed = dposv(block + block.trace() / len(free), sides.T)
        if failed:
            return None
        residual_sum, unit_sum = solved.sum(axis=0)
        moved = beta.copy()
        moved[free] += solved[:, 0] - solved[:, 1] * ((residual_sum + beta.sum()) / unit_sum)
        beta = np.minimum(np.maximum(moved, lower), upper)
        residual, is_cut = target - gram @ beta, beta != moved
        if is_cut.any():
            is_free &= ~is_cut
            continue
        rising = np.where(beta < upper, residual, -np.inf)
        falling = np.where(beta > lower, residual, np.inf)
        up, low = rising.argmax(), falling.argmin()
        if rising[up] - falling[low] <= min(tol, SHARP):
            is_balanced = abs(beta.sum()) <= 1e-13 * (beta @ target)
            return (beta, residual[free[0]]) if is_balanced else None
        is_free[up] = is_free[low] = True
    return None
