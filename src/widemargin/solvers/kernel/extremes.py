"""The KKT extremes of a batch's problems, and the shrinking that they allow.

Both are passes over the active variables, which threads share a *piece* of a problem at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import compiled, helper, lean
from widemargin.native.team import draw_tickets, renewed, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import maximum, minimum
from widemargin.solvers.kernel.variables import (
    FALLS,
    FREE,
    N_STATES,
    RISES,
    SECOND_GROUP,
    Subset,
    Variables,
)

UP, LOW, FREE_SUM, FREE_COUNT = range(4)
# [group, side, state]: 0 where it can move that way. A branch on that could not be predicted.
PENALTY = np.array(
    [
        [
            [0 if s & way and s // SECOND_GROUP == group else np.inf for s in range(N_STATES)]
            for way in (RISES, FALLS)
        ]
        for group in range(2)
    ]
)
PIECE = 4096  # variables
PASS_CYCLES = 6  # for each


class KktExtremes(NamedTuple):
    """How far from optimal each problem is, over some of its variables."""

    residuals: np.ndarray  # [problem, group, side]: the largest that can go UP, the least LOW
    middles: np.ndarray  # [problem, group]: a guess at the offset
    n_free: np.ndarray
    violations: np.ndarray


def kkt_extremes(batch: Variables, variables: Subset, threads: Threads) -> KktExtremes:
    return KktExtremes(*_in_pieces(_kkt_extremes, batch, variables, threads))


def unshrunk_variables(
    batch: Variables,
    active: Subset,
    extremes: KktExtremes,
    running: np.ndarray,
    slacks: np.ndarray,
    threads: Threads,
) -> Subset:
    """The running problems' variables that are part of some violating pair.

    It keeps those that miss it by the problem's slack times its violation. An infinite slack
    keeps all.
    """
    limits = extremes.residuals, running, slacks
    return Subset(*_in_pieces(_unshrunk, batch, active, threads, *limits))


def movable_variables(
    batch: Variables, active: Subset, middles: np.ndarray, chosen: np.ndarray, threads: Threads
) -> Subset:
    """The chosen problems' variables that are free, or would leave their bound at these offsets."""
    limits = middles[:, :, None].repeat(2, axis=2), chosen, np.zeros(len(chosen))
    return Subset(*_in_pieces(_unshrunk, batch, active, threads, *limits))


def _in_pieces(leader: Any, batch: Variables, some: Subset, threads: Threads, *rest: Any) -> Any:
    count = len(some.numbers)
    tasks, read = len(some.bounds) - 1 + count // PIECE, (batch.state, batch.residual)
    return threads.lead(leader, tasks, PASS_CYCLES * count, *read, *some, *rest)


@helper
def _pieces(bounds: np.ndarray) -> np.ndarray:
    """Each one's problem, start and stop. They do not depend on the other problems."""
    pieces, count = np.empty((len(bounds) + bounds[-1] // PIECE, 3), np.int64), 0
    for problem in range(len(bounds) - 1):
        for first in range(bounds[problem], bounds[problem + 1], PIECE):
            pieces[count, 0], pieces[count, 1] = problem, first
            pieces[count, 2], count = min(first + PIECE, bounds[problem + 1]), count + 1
    return pieces[:count]


@compiled
def _kkt_extremes(
    tickets: np.ndarray,
    states: np.ndarray,
    residuals: np.ndarray,
    variables: np.ndarray,
    bounds: np.ndarray,
) -> tuple:
    n_problems, pieces = len(bounds) - 1, _pieces(bounds)
    found, piece = np.empty((len(pieces), 2, 4)), 0
    _survey(renewed(tickets, len(pieces)), states, residuals, variables, pieces, found)
    extremes, middles = np.empty((n_problems, 2, 2)), np.zeros((n_problems, 2))
    n_free, violations = np.zeros(n_problems, np.int64), np.full(n_problems, -np.inf)
    for problem in range(n_problems):
        first = piece
        while piece < len(pieces) and pieces[piece, 0] == problem:
            piece += 1
        for group in range(2):
            up, low, total, free = -np.inf, np.inf, 0.0, 0.0
            for own in found[first:piece, group]:
                up, low = max(up, own[UP]), min(low, own[LOW])
                total, free = total + own[FREE_SUM], free + own[FREE_COUNT]
            if not abs(total) < np.inf:  # max and min pass over NaN, but no verdict may
                up, low = np.inf, -np.inf
            extremes[problem, group, UP], extremes[problem, group, LOW] = up, low
            middle = total / free if free else (up + low) / 2
            middles[problem, group] = middle if abs(middle) < np.inf else 0
            n_free[problem] += int(free)
            violations[problem] = max(violations[problem], up - low)
    return extremes, middles, n_free, violations


@task_loop
def _survey(
    tickets: Any, states: Any, residuals: Any, variables: Any, pieces: Any, found: Any
) -> None:
    for piece in draw_tickets(tickets):
        first, stop, seen = np.uint64(pieces[piece, 1]), np.uint64(pieces[piece, 2]), 0
        for group in range(2):
            up, low, total, free = -np.inf, np.inf, 0.0, 0
            for a in range(first, stop if seen >= SECOND_GROUP * group else first):
                i = np.uint64(variables[a])
                state, residual = states[i], residuals[i]
                up = maximum(residual - PENALTY[group, UP, state], up)
                low = minimum(residual + PENALTY[group, LOW, state], low)
                is_free = state == FREE + SECOND_GROUP * group
                total, free, seen = total + residual * is_free, free + is_free, seen | state
            own = found[piece, group]
            own[UP], own[LOW], own[FREE_SUM], own[FREE_COUNT] = up, low, total, free


@compiled
def _unshrunk(
    tickets: np.ndarray,
    states: np.ndarray,
    residuals: np.ndarray,
    active: np.ndarray,
    bounds: np.ndarray,
    extremes: np.ndarray,
    running: np.ndarray,
    slacks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    pieces, kept = _pieces(bounds), np.empty(len(active), np.int64)
    given = states, residuals, active, extremes, running, slacks
    _sift(renewed(tickets, len(pieces)), *given, pieces, kept)
    kept_bounds, count = np.zeros_like(bounds), 0
    for problem, first, stop in pieces:
        _move_down(kept[count:], kept[first:stop])
        count += stop - first
        kept_bounds[problem + 1] = count
    for problem in range(len(running)):
        kept_bounds[problem + 1] = max(kept_bounds[problem], kept_bounds[problem + 1])
    return kept[:count], kept_bounds


@lean
def _move_down(target: Any, source: Any) -> None:
    for k in range(np.uint64(len(source))):
        target[k] = source[k]


@task_loop
def _sift(
    tickets: Any,
    states: Any,
    residuals: Any,
    active: Any,
    extremes: Any,
    running: Any,
    slacks: Any,
    pieces: Any,
    kept: Any,
) -> None:
    """Each piece's kept variables begin at its start, and its stop becomes theirs."""
    least, most = np.empty(N_STATES), np.empty(N_STATES)  # the residuals that keep it active
    for piece in draw_tickets(tickets):
        problem, count = pieces[piece, 0], np.uint64(pieces[piece, 1])
        for state in range(N_STATES):
            up, low = extremes[problem, state // SECOND_GROUP]
            shrinks = slacks[problem] < np.inf
            slack = slacks[problem] * (up - low) if 0 < up - low < np.inf else 0.0
            least[state] = low - slack if state & FREE == RISES and shrinks else -np.inf
            most[state] = up + slack if state & FREE == FALLS and shrinks else np.inf
            if not state & FREE:
                least[state] = np.inf
        for a in range(count, np.uint64(pieces[piece, 2]) if running[problem] else count):
            i = np.uint64(active[a])
            residual, own = residuals[i], states[i]
            kept[count] = i
            count += np.uint64((least[own] <= residual) & (residual <= most[own]))
        pieces[piece, 2] = count
