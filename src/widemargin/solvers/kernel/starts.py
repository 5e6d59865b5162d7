"""Feasible starting points from the solution of a similar problem."""

import numpy as np

from widemargin.native.jit import compiled
from widemargin.problems.dual import DualProblem, Point


def started_at(problem: DualProblem, beta: np.ndarray, known: Point | None = None) -> DualProblem:
    """The problem, starting from a feasible point that differs from `beta` in few places."""
    beta = np.minimum(np.maximum(beta, problem.lower), problem.upper)
    for mask in problem.group_masks():
        excess = beta[mask].sum() - problem.start[mask].sum()
        if abs(excess) > 1e-14 * np.abs(beta).sum():
            restore_sum(excess, beta, problem.lower, problem.upper, mask)
    return problem._replace(start=beta, known=known)


@compiled
def restore_sum(
    excess: float, beta: np.ndarray, lower: np.ndarray, upper: np.ndarray, mask: np.ndarray
) -> None:
    """Take `excess` off Σβ. Free coefficients shrink first, then bounded ones; others grow last."""
    far, left, sliver = lower if excess > 0 else upper, abs(excess), 0.0
    for value in beta:
        sliver = max(sliver, 1e-14 * abs(value))
    for rank in range(4):
        for i in range(len(beta)):
            is_bounded = beta[i] == lower[i] or beta[i] == upper[i]
            if not mask[i] or rank != 2 * (beta[i] * excess <= 0) + is_bounded:
                continue
            room = abs(far[i] - beta[i])
            if left < room - sliver:
                beta[i] -= left if excess > 0 else -left
                return
            beta[i], left = far[i], left - room
            if left <= 0:
                return


@compiled
def at_larger_bounds(
    beta: np.ndarray,
    residual: np.ndarray,
    error: np.ndarray,
    target: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    ratio: float,
) -> tuple:
    """The parts of a `Point` to start from, the bounds times `ratio`, and Σ|β| at the old ones.

    If most of β is at the bounds, it grows with them, as it will mostly be at the new ones too.
    """
    capped = total = 0.0
    for i in range(len(beta)):
        total += abs(beta[i])
        capped += abs(beta[i]) * ((beta[i] == upper[i]) | (beta[i] == lower[i]))
    new, scale = np.empty((5, len(beta))), ratio if 2 * capped > total else 1.0
    for i in range(len(beta)):
        new[0, i], new[2, i] = scale * beta[i], scale * error[i]
        new[1, i] = residual[i] if scale == 1 else target[i] - scale * (target[i] - residual[i])
        new[3, i], new[4, i] = ratio * lower[i], ratio * upper[i]
    return new[0], new[1], new[2], new[3], new[4], capped


def rescaled(problem: DualProblem, beta: np.ndarray) -> np.ndarray:
    """`beta`, scaled to suit the problem's C or nu, which may differ from its own."""
    size = np.abs(beta).sum()
    if not size or problem.is_hard:
        return beta
    limits = problem.upper - problem.lower
    fill = np.divide(np.abs(beta), limits, out=np.zeros(len(beta)), where=limits > 0)
    is_fullest = fill >= fill.max() * (1 - 1e-9)
    if problem.start.any():
        scale = np.abs(problem.start).sum() / size
    elif fill.max() > 0 and 2 * np.abs(beta[is_fullest]).sum() > size:
        scale = 1 / fill.max()  # most of the weight is at the bound, and will be at the new one
    else:
        return beta
    return np.where(fill * scale > 1 - 1e-9, np.sign(beta) * limits, beta * scale)
