"""Feasible starting points from the solution of a similar problem."""

from dataclasses import replace

import numpy as np

from widemargin.native.jit import compiled
from widemargin.problems.dual import Point, Problem


def started_at(problem: Problem, beta: np.ndarray, known: Point | None = None) -> Problem:
    """The problem, starting from a feasible point that differs from `beta` in few places."""
    beta = np.minimum(np.maximum(beta, problem.lower), problem.upper)
    for mask in problem.group_masks():
        excess = beta[mask].sum() - problem.start[mask].sum()
        if abs(excess) > 1e-14 * np.abs(beta).sum():
            _shed(excess, beta, problem.lower, problem.upper, mask)
    return replace(problem, start=beta, known=known)


@compiled
def _shed(
    excess: float, beta: np.ndarray, lower: np.ndarray, upper: np.ndarray, mask: np.ndarray
) -> None:
    """First shrink free coefficients, then bounded ones; grow some only if that is not enough."""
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


def rescaled(problem: Problem, beta: np.ndarray) -> np.ndarray:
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
