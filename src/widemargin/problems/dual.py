"""The one programme that every kernel formulation reduces to.

    minimise ½ βᵀKβ - tᵀβ   over lower <= β <= upper,   with Σβ fixed within each group.

β is LIBSVM's y·α, and t is the `target`. Each variable belongs to a training row, which gives it
its row and column of K. The *residual* t - Kβ is LIBSVM's -y·G. A point is optimal when, in each
group, no variable that can rise has a larger residual than one that can fall. The largest such
excess is the *violation*: that of LIBSVM's maximal violating pair.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widemargin.certificate import Certificate, relative_gap


class Point(NamedTuple):
    """Coefficients with their residuals, each right to within its `error`; 0 means float64."""

    beta: np.ndarray
    residual: np.ndarray
    error: np.ndarray


@dataclass(frozen=True)
class Problem:
    rows: np.ndarray  # of each variable, in ascending order
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    start: np.ndarray  # feasible, so it also fixes the sums
    group: np.ndarray | None = None  # the nu forms have two: False and True
    known: Point | None = None  # any point near the start, from which residuals are cheap to update

    @property
    def is_hard(self) -> bool:
        return bool(self.upper.max() == np.inf or self.lower.min() == -np.inf)

    def group_masks(self) -> list[np.ndarray]:
        if self.group is None:
            return [np.ones(len(self.rows), bool)]
        return [~self.group, self.group]


@dataclass(frozen=True)
class Solution:
    point: Point
    offsets: tuple[float, ...]  # the multiplier of each group's constraint: with one group, b
    squared_norm: float  # βᵀKβ = ‖w‖²
    iterations: int
    certificate: Certificate


def conclude(
    problem: Problem, point: Point, violation: float, iterations: int, status: str, convex: bool
) -> Solution:
    """Read the offsets and the certificate off a verified point."""
    beta, residual = point.beta, point.residual
    rises, falls = beta < problem.upper, beta > problem.lower
    offsets = tuple(_offset(residual, rises & mask, falls & mask) for mask in problem.group_masks())
    offset = offsets[0] if problem.group is None else np.where(problem.group, *offsets[::-1])
    excess = residual - offset
    squared_norm = float((beta * (problem.target - residual)).sum())
    dual = float((beta * problem.target).sum()) - squared_norm / 2
    if problem.is_hard:
        least_margin = 1 - float((problem.target * excess)[rises | falls].max())
        primal = squared_norm / (2 * least_margin**2) if least_margin > 0 else np.inf
        at_zero = 0.0
    else:
        primal = squared_norm / 2 + float((offset * beta).sum()) + _loss(problem, excess)
        at_zero = _loss(problem, problem.target - offset)

    converged = status == "optimal"
    if convex:
        bounds = primal, dual, relative_gap(primal, dual, at_zero)
        certificate = Certificate(converged, status, max(violation, 0.0), *bounds)
    else:
        status = "stationary" if converged else status
        certificate = Certificate(converged, status, max(violation, 0.0), primal, None, None)
    return Solution(point, offsets, squared_norm, iterations, certificate)


def _offset(residual: np.ndarray, rises: np.ndarray, falls: np.ndarray) -> float:
    """The mean over free variables; with none, the middle of the interval that is optimal."""
    free = residual[rises & falls]
    if len(free):
        return float(free.sum()) / len(free)
    ends = [
        float(pick(residual[side]))
        for pick, side in ((np.max, rises), (np.min, falls))
        if side.any()
    ]
    return sum(ends) / max(1, len(ends))


def _loss(problem: Problem, excess: np.ndarray) -> float:
    """The primal's loss, such as C Σ slack, is the conjugate of the box."""
    return float(np.maximum(problem.upper * excess, problem.lower * excess).sum())
