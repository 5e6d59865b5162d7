"""The one programme that every kernel formulation reduces to.

    minimise ½ βᵀKβ - tᵀβ   over lower <= β <= upper,   with Σβ fixed within each group.

β is LIBSVM's y·α, and t is the `target`. Each variable belongs to a training row, which gives it
its row and column of K. The *residual* t - Kβ is LIBSVM's -y·G. A point is optimal when, in each
group, no variable that can rise has a larger residual than one that can fall. The largest such
excess is the *violation*: that of LIBSVM's maximal violating pair.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from widemargin.certificate import GAP_FLOOR, UNVERIFIED, Certificate
from widemargin.native.jit import lean
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.threads import Threads

READING_CYCLES = 12  # for each variable


class Point(NamedTuple):
    """Coefficients with their residuals, each right to within its `error`; 0 means float64."""

    beta: np.ndarray
    residual: np.ndarray
    error: np.ndarray


class DualProblem(NamedTuple):
    """One instance of the programme. Each array has an entry for each variable."""

    rows: np.ndarray  # of each variable, in ascending order
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    start: np.ndarray  # feasible, so it also fixes the sums
    group: np.ndarray | None = None  # the nu forms have two: False and True
    known: Point | None = None  # any point near the start, from which residuals are cheap to update
    is_hard: bool = False  # whether a bound is infinite
    two_variables_per_row: bool = False  # next to each other, as in regression

    def origin(self) -> Point:
        """β = 0, which is known without a kernel value."""
        return Point(np.zeros(len(self.rows)), self.target, np.zeros(len(self.rows)))

    def groups(self) -> np.ndarray:
        """`group`, always as an array."""
        return np.zeros(len(self.rows), bool) if self.group is None else self.group

    def group_masks(self) -> list[np.ndarray]:
        if self.group is None:
            return [np.ones(len(self.rows), bool)]
        return [~self.group, self.group]


class Solution(NamedTuple):
    point: Point
    offsets: tuple[float, ...]  # the multiplier of each group's constraint: with one group, b
    squared_norm: float  # βᵀKβ = ‖w‖²
    iterations: int
    certificate: Certificate


def read_off(
    problem: DualProblem, point: Point, starts: np.ndarray, is_hard: np.ndarray, threads: Threads
) -> np.ndarray:
    """Both offsets, ‖w‖², the primal, the dual and the gap, with a column for each of the problems
    that lie end to end in `problem`."""
    arrays = problem.target, problem.lower, problem.upper, problem.groups(), *point[:2]
    figures, cycles = np.empty((6, len(is_hard))), READING_CYCLES * len(point.beta)
    threads.lead(_read_off, len(is_hard), cycles, starts, is_hard, GAP_FLOOR, *arrays, figures)
    return figures


def unverified(
    problem: DualProblem,
    beta: np.ndarray,
    residuals_of: Callable[[np.ndarray], np.ndarray],
    steps: int,
) -> Solution:
    """A point that there is no time to verify. Its offsets come from a few of its variables."""
    is_free = (problem.lower < beta) & (beta < problem.upper)
    kinds = is_free, beta == problem.lower, beta == problem.upper
    pools = [np.flatnonzero(mask & kind) for mask in problem.group_masks() for kind in kinds]
    few = np.unique(np.concatenate([pool[:: len(pool) // 16 + 1] for pool in pools]))
    group, found = problem.groups(), residuals_of(few)
    sample = DualProblem(*(array[few] for array in (*problem[:5], group)))
    at = Point(beta[few], found, np.zeros(len(few)))
    figures = read_off(sample, at, np.array([0, len(few)]), np.zeros(1, bool), Threads(1))
    offsets = tuple(figures[: len(problem.group_masks()), 0].tolist())
    residual = np.where(group, offsets[-1], offsets[0])
    residual[few] = found
    point = Point(beta, residual, np.full(len(beta), np.inf))
    return Solution(point, offsets, 0.0, steps, UNVERIFIED)


@task_loop
def _read_off(
    tickets: np.ndarray,
    starts: np.ndarray,
    is_hard: np.ndarray,
    gap_floor: float,
    target: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    group: np.ndarray,
    beta: np.ndarray,
    residual: np.ndarray,
    figures: np.ndarray,
) -> None:
    for p in draw_tickets(tickets):
        own = slice(starts[p], starts[p + 1])
        first, second, squared_norm, dual, primal, at_zero, most_slack = _objectives(
            target[own], lower[own], upper[own], group[own], beta[own], residual[own]
        )
        if is_hard[p]:  # scale the function up until it is feasible
            primal = squared_norm / (2 * (1 - most_slack) ** 2) if most_slack < 1 else np.inf
            at_zero = 0.0
        scale = max(abs(primal), abs(dual), gap_floor * abs(at_zero))  # as in `relative_gap`
        gap = 1.0 if primal == np.inf else (primal - dual) / scale if scale else 0.0
        for line, figure in enumerate((first, second, squared_norm, primal, dual, gap)):
            figures[line, p] = figure


@lean
def _objectives(
    target: Any, lower: Any, upper: Any, group: Any, beta: Any, residual: Any
) -> tuple[float, ...]:
    """Both offsets, ‖w‖², the dual, the primal, the loss at w = 0, and the largest slack.

    The primal is ½‖w‖² + Σ offset · β + the loss, such as C Σ slack, which is the box's conjugate.
    """
    largest, has_groups = 0.0, False
    for i in range(len(beta)):
        largest, has_groups = max(largest, abs(beta[i])), has_groups | group[i]
    sliver = 1e-13 * largest  # so near to a bound, only rounding has left a variable free
    offsets = (
        _offset(lower, upper, group, beta, residual, 0, sliver),
        _offset(lower, upper, group, beta, residual, 1, sliver) if has_groups else 0.0,
    )
    squared_norm = linear = rest = at_zero = 0.0
    most_slack = -np.inf
    for i in range(len(beta)):
        offset = offsets[1] if group[i] else offsets[0]
        excess, bare = residual[i] - offset, target[i] - offset
        squared_norm += beta[i] * (target[i] - residual[i])
        linear += beta[i] * target[i]
        rest += offset * beta[i] + excess * (upper[i] if excess > 0 else lower[i])
        at_zero += bare * (upper[i] if bare > 0 else lower[i])
        if lower[i] < upper[i]:
            most_slack = max(most_slack, target[i] * excess)
    dual, primal = linear - squared_norm / 2, squared_norm / 2 + rest
    return offsets[0], offsets[1], squared_norm, dual, primal, at_zero, most_slack


@lean
def _offset(
    lower: Any, upper: Any, group: Any, beta: Any, residual: Any, which: int, sliver: float
) -> float:
    """The mean over free variables; with none, the middle of the interval that is optimal."""
    total, free, up, low = 0.0, 0, -np.inf, np.inf
    for i in range(len(beta)):
        if group[i] != which or lower[i] == upper[i]:
            continue
        above, below = upper[i] - beta[i], beta[i] - lower[i]
        if below <= min(sliver, above):
            up = max(up, residual[i])
        elif above <= sliver:
            low = min(low, residual[i])
        else:
            total, free = total + residual[i], free + 1
    if free:
        return total / free
    if up == -np.inf:
        return low if low < np.inf else 0.0
    return (up + low) / 2 if low < np.inf else up
