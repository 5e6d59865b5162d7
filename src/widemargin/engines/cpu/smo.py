"""Sequential minimal optimisation inside one working set.

It minimises ½ dᵀKd - vᵀd over the changes d that keep β + d in its box and each group's sum fixed,
where K is the set's Gram matrix and v its residuals. Each step takes the largest residual that can
rise, and pairs it with the variable that then gains most (Fan, Chen and Lin's second-order rule).
Where that crawls, `newton.minimise_on_face` takes over.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.engines.cpu.batch import Batch
from widemargin.engines.cpu.newton import minimise_on_face, newton_cycles
from widemargin.engines.cpu.tiles import aligned_zeros
from widemargin.engines.cpu.vector import (
    lanes,
    largest,
    load,
    maximum,
    splat,
    store,
    where_greater,
)
from widemargin.native.jit import compiled, helper, lean
from widemargin.native.threads import take_ticket

TINY = 1e-30


class Block(NamedTuple):
    """A working set. Bounds become masks that are added to residuals, so that scans vectorise."""

    gram: np.ndarray
    stride: int
    beta: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    group: np.ndarray
    residual: np.ndarray  # centred, so that float32 spends its digits on the differences
    diagonal: np.ndarray
    numbers: np.ndarray  # 0, 1, 2, ...
    rise_mask: np.ndarray  # by group, then variable: 0 if it can rise, else -inf
    fall_mask: np.ndarray  # 0 if it can fall, else +inf


@compiled
def solve_blocks(
    tickets: np.ndarray,
    batch: Batch,
    variables: np.ndarray,
    bounds: np.ndarray,
    grams: np.ndarray,
    line_starts: np.ndarray,
    middles: np.ndarray,
    goals: np.ndarray,
    iterations: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Solve each set to its goal. `iterations` holds the limits, and receives the counts."""
    while True:
        ticket = take_ticket(tickets)
        if ticket < 0:
            return
        first, stop = bounds[ticket], bounds[ticket + 1]
        if first == stop:
            iterations[ticket] = 0
            continue
        block = _gather(batch, variables[first:stop], grams[line_starts[first] :], middles[ticket])
        iterations[ticket] = _solve(block, goals[ticket], iterations[ticket])
        for place in range(stop - first):
            i = variables[first + place]
            changes[first + place] = block.beta[place] - batch.beta[i]
            batch.beta[i] = block.beta[place]


@helper
def _gather(batch: Batch, members: np.ndarray, gram: np.ndarray, middles: np.ndarray) -> Block:
    size = len(members)
    stride = (size + lanes(gram) - 1) // lanes(gram) * lanes(gram)
    exact, room = np.empty((3, size)), aligned_zeros(gram, 7 * stride)
    block = Block(
        gram,
        stride,
        exact[0],
        exact[1],
        exact[2],
        np.empty(size, np.int64),
        room[:stride],
        room[stride : 2 * stride],
        room[2 * stride : 3 * stride],
        room[3 * stride : 5 * stride],
        room[5 * stride :],
    )
    for place in range(2 * stride):
        block.rise_mask[place], block.fall_mask[place] = -np.inf, np.inf
    for place in range(size):
        i = members[place]
        block.beta[place], block.group[place] = batch.beta[i], batch.group[i]
        block.lower[place], block.upper[place] = batch.lower[i], batch.upper[i]
        block.residual[place] = batch.residual[i] - middles[batch.group[i]]
        block.diagonal[place], block.numbers[place] = gram[place * stride + place], place
        _mask(block, place)
        for padding in range(size, stride):
            gram[place * stride + padding] = 0
    return block


@lean
def _mask(block: Block, i: int) -> None:
    place = block.group[i] * block.stride + i
    block.rise_mask[place] = 0 if block.beta[i] < block.upper[i] else -np.inf
    block.fall_mask[place] = 0 if block.beta[i] > block.lower[i] else np.inf


@helper
def _solve(block: Block, goal: float, most_iterations: int) -> int:
    size, n_groups = len(block.beta), 1
    for i in range(size):
        n_groups = max(n_groups, block.group[i] + 1)
    step_cycles = 150 + 16 * n_groups * block.stride // lanes(block.gram)
    done, patience = 0, 1.0
    while done < most_iterations:
        spent = 0
        while True:
            allowed = min(size + 16, most_iterations - done)
            steps = _steps(block, n_groups, goal, allowed)
            done, spent = done + steps, spent + steps * step_cycles
            if steps < allowed or done == most_iterations:
                return done
            if spent > patience * newton_cycles(block):
                break
        patience = 1.0 if minimise_on_face(block, spent) else 4 * patience
        for i in range(size):
            _mask(block, i)
    return done


@lean
def _steps(block: Block, n_groups: int, goal: float, allowed: int) -> int:
    """Take SMO steps until the violation is at most `goal`. Returns how many."""
    beta, gram, stride, n = block.beta, block.gram, block.stride, lanes(block.gram)
    rounding = np.finfo(gram.dtype).eps
    for done in range(allowed):
        i = j = -1
        best_gain = 0.0
        for group in range(n_groups):
            first = _highest(block, group)
            if first >= 0:
                second, gain, violation = _partner(block, group, first, rounding)
                if violation > goal and gain > best_gain:
                    i, j, best_gain = first, second, gain
        if i < 0:
            return done
        curvature = np.float64(block.diagonal[i]) + block.diagonal[j] - 2.0 * gram[i * stride + j]
        curvature = max(curvature, rounding * abs(block.diagonal[i]) + TINY)
        above, below = block.upper[i] - beta[i], beta[j] - block.lower[j]
        step = min((block.residual[i] - block.residual[j]) / curvature, above, below)
        risen = block.upper[i] if step == above else min(beta[i] + step, block.upper[i])
        fallen = block.lower[j] if step == below else max(beta[j] - step, block.lower[j])
        if risen == beta[i] and fallen == beta[j]:
            return done  # the step is lost in rounding
        beta[i], beta[j] = risen, fallen
        _mask(block, i)
        _mask(block, j)
        length = splat(gram, step)
        for k in range(stride // n):
            difference = load(gram, i * stride + k * n) - load(gram, j * stride + k * n)
            store(block.residual, k * n, load(block.residual, k * n) - length * difference)
    return allowed


@lean
def _highest(block: Block, group: int) -> int:
    """The variable of this group with the largest residual among those that can rise, or -1."""
    n = lanes(block.gram)
    best, where = splat(block.gram, -np.inf), splat(block.gram, -1)
    for k in range(block.stride // n):
        value = load(block.residual, k * n) + load(block.rise_mask, group * block.stride + k * n)
        where = where_greater(value, best, load(block.numbers, k * n), where)
        best = maximum(value, best)
    return _winner(best, where)


@lean
def _partner(block: Block, group: int, i: int, rounding: float) -> tuple[int, float, float]:
    """The best variable to fall as i rises, its gain, and the group's violation."""
    gram, n = block.gram, lanes(block.gram)
    top, own = splat(gram, block.residual[i]), splat(gram, block.diagonal[i])
    floor = splat(gram, rounding * abs(block.diagonal[i]) + TINY)
    zero, two = splat(gram, 0), splat(gram, 2)
    best, where, widest = zero, splat(gram, -1), zero
    for k in range(block.stride // n):
        value = load(block.residual, k * n) + load(block.fall_mask, group * block.stride + k * n)
        slope = maximum(top - value, zero)
        curvature = own + load(block.diagonal, k * n) - two * load(gram, i * block.stride + k * n)
        gain = slope * slope / maximum(curvature, floor)
        where = where_greater(gain, best, load(block.numbers, k * n), where)
        best, widest = maximum(gain, best), maximum(slope, widest)
    return _winner(best, where), largest(best), largest(widest)


@lean
def _winner(best: Any, where: Any) -> int:
    return int(largest(where_greater(splat(best, largest(best)), best, splat(best, -1), where)))
