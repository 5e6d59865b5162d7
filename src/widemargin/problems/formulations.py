"""The five kernel machines, each as a reduction to the programme of `problems.dual`.

Throughout, w is a row's weight, f(x) = Σ β K(row, x) + b, and a row of weight 0 is held at β = 0.
"""

from typing import NamedTuple

import numpy as np

from widemargin.native.jit import compiled
from widemargin.problems.dual import DualProblem, Solution


class Function(NamedTuple):
    """f(x) = scale · Σ β K + intercept."""

    scale: float
    intercept: float


def _boxed(
    rows: np.ndarray, target: np.ndarray, signs: np.ndarray, C: float, weights: np.ndarray
) -> DualProblem:
    """Each β lies between 0 and sign · C · w."""
    lower, upper, start, is_hard = _box(signs, float(C), weights)
    return DualProblem(rows, target, lower, upper, start, is_hard=is_hard)


@compiled
def _box(signs: np.ndarray, C: float, weights: np.ndarray) -> tuple:
    lower, upper, is_hard = np.empty(len(signs)), np.empty(len(signs)), False
    for i in range(len(signs)):
        limit = signs[i] * (C * weights[i]) if weights[i] > 0 and signs[i] else 0.0
        lower[i], upper[i] = min(limit, 0.0), max(limit, 0.0)
        is_hard |= np.inf == C and limit != 0
    return lower, upper, np.zeros(len(signs)), is_hard


def fill_greedily(total: float, room: np.ndarray) -> np.ndarray:
    """Share out `total` by filling each place to its `room` in turn."""
    return np.clip(total - (room.cumsum() - room), 0, room)


def c_svc(rows: np.ndarray, signs: np.ndarray, weights: np.ndarray, C: float) -> DualProblem:
    """min ½‖f‖² + C Σ w max(0, 1 - y f).   Dual: t = y, 0 <= y β <= C w, Σβ = 0."""
    return _boxed(rows, signs, signs, C, weights)


def nu_svc(rows: np.ndarray, signs: np.ndarray, weights: np.ndarray, nu: float) -> DualProblem:
    """min ½‖f‖² - ν ρ Σw + Σ w max(0, ρ - y f).   Dual: t = 0, 0 <= y β <= w, and each class's
    |β| sums to ν Σw / 2. A smaller class, as in a fold, caps that sum."""
    is_negative = signs < 0
    sides = weights * ~is_negative, weights * is_negative
    total = min(nu * weights.sum() / 2, sides[0].sum(), sides[1].sum())
    if not total:
        return c_svc(rows, signs, weights, 1.0)
    start = fill_greedily(total, sides[0]) - fill_greedily(total, sides[1])
    problem = _boxed(rows, np.zeros(len(rows)), signs, 1.0, weights)
    return problem._replace(start=start, group=is_negative)


def epsilon_svr(y: np.ndarray, weights: np.ndarray, C: float, epsilon: float) -> DualProblem:
    """min ½‖f‖² + C Σ w max(0, |y - f| - ε).   Dual: each row has 0 <= β <= C w with t = y - ε,
    and -C w <= β <= 0 with t = y + ε; Σβ = 0."""
    rows, target, lower, upper, start, is_hard = _two_sided(y, weights, float(C), float(epsilon))
    return DualProblem(
        rows, target, lower, upper, start, is_hard=is_hard, two_variables_per_row=True
    )


@compiled
def _two_sided(y: np.ndarray, weights: np.ndarray, C: float, epsilon: float) -> tuple:
    rows, target = np.empty(2 * len(y), np.int64), np.empty(2 * len(y))
    signs, doubled = np.empty((2, len(rows)))
    for i in range(len(rows)):
        rows[i], signs[i], doubled[i] = i // 2, 1 - 2 * (i % 2), weights[i // 2]
        target[i] = y[i // 2] - epsilon * signs[i]
    lower, upper, start, is_hard = _box(signs, C, doubled)
    return rows, target, lower, upper, start, is_hard


def nu_svr(y: np.ndarray, weights: np.ndarray, C: float, nu: float) -> DualProblem:
    """The same, plus C ν ε Σw, with ε free.   Dual: t = y, and each half sums to ±C ν Σw / 2."""
    problem = epsilon_svr(y, weights, C, 0.0)
    half = fill_greedily(C * nu * weights.sum() / 2, C * weights)
    start = np.column_stack([half, -half]).ravel()
    return problem._replace(start=start, group=np.tile([False, True], len(y)))


def one_class(weights: np.ndarray, nu: float) -> DualProblem:
    """min ½‖f‖² + ν b Σw + Σ w max(0, -f).   Dual: t = 0, 0 <= β <= w, Σβ = ν Σw."""
    n = len(weights)
    problem = _boxed(np.arange(n), np.zeros(n), np.ones(n), 1.0, weights)
    return problem._replace(start=fill_greedily(nu * weights.sum(), weights))


def nu_margin(solution: Solution) -> float:
    """ν-SVC's ρ; for the other classifiers, 1."""
    offsets = solution.offsets
    return (offsets[1] - offsets[0]) / 2 if len(offsets) == 2 else 1.0


def lacks_margin(solution: Solution) -> bool:
    """Whether the solve ended without telling ρ from 0."""
    violation = solution.certificate.kkt_violation or 0.0
    return solution.certificate.converged and nu_margin(solution) <= 20 * violation


def classifier_function(solution: Solution) -> Function:
    """Scaled so that the margin lies at ±1."""
    rho = nu_margin(solution)
    if rho < 1e-9 and lacks_margin(solution):  # w = 0, and dividing would magnify rounding
        return Function(0.0, 0.0)
    scale = 1 / rho if rho > 1e-150 else 1.0
    return Function(scale, scale * sum(solution.offsets) / len(solution.offsets))


def one_class_function(problem: DualProblem, largest_value: float, solution: Solution) -> Function:
    """Rows on the boundary score 0 only to within tol. Move it so that they are inside."""
    beta, residual, _ = solution.point
    outermost = residual[beta < problem.upper].max(initial=solution.offsets[0])
    return Function(1.0, float(outermost + 1e-12 * largest_value * beta.sum()))
