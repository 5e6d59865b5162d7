"""Feasible starting points from the solution of a similar problem."""

from dataclasses import replace

import numpy as np

from widemargin.problems.dual import Point, Problem


def started_at(problem: Problem, beta: np.ndarray, known: Point | None = None) -> Problem:
    """The problem, starting from a feasible point that differs from `beta` in few places."""
    beta = np.clip(beta, problem.lower, problem.upper)
    for mask in problem.group_masks():
        excess = beta[mask].sum() - problem.start[mask].sum()
        if abs(excess) <= 1e-14 * np.abs(beta).sum():
            continue
        far = problem.lower if excess > 0 else problem.upper
        movable = np.flatnonzero(mask & (beta != far))
        is_free = (problem.lower < beta) & (beta < problem.upper)
        # First shrink free coefficients, then bounded ones; grow some only if that is not enough.
        rank = 2 * (beta * excess <= 0) + ~is_free
        movable = movable[np.argsort(rank[movable], kind="stable")]
        room = np.minimum(np.abs(far - beta)[movable], 2 * abs(excess))
        taken = np.clip(abs(excess) - (room.cumsum() - room), 0, room)
        is_emptied = taken >= room - 1e-14 * np.abs(beta).max()
        beta[movable] = np.where(is_emptied, far[movable], beta[movable] - np.sign(excess) * taken)
    return replace(problem, start=np.clip(beta, problem.lower, problem.upper), known=known)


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
