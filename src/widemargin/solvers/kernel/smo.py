"""Sequential minimal optimisation inside one working set.

It minimises ½ dᵀKd - vᵀd over the changes d that keep β + d in its box and each group's sum fixed,
where K is the set's Gram matrix and v its residuals. Each step takes the largest residual that can
rise, and pairs it with the variable that then gains most (Fan, Chen and Lin's second-order rule).
Where that crawls, `newton.minimise_on_face` takes over.
"""

import math
from typing import Any

import numpy as np

from widemargin.backends.base import LineRecipe
from widemargin.native.jit import lean, pasted
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.vector import (
    aligned_zeros,
    lanes,
    largest,
    load,
    load_one,
    maximum,
    rounding_of,
    splat,
    store,
    where_greater,
)
from widemargin.solvers.kernel.lines import diagonal_of, line_of, lines_of
from widemargin.solvers.kernel.newton import (
    BETA,
    FACE_LINES,
    GROUP,
    LOWER,
    PADDING,
    RESIDUAL,
    STEP,
    UPPER,
    minimise_on_face,
)
from widemargin.solvers.kernel.variables import Variables, renew_state

TINY = 1e-30
SNAP = 4e-15
ENDLESS = 1e15  # such a step means that a hard margin's dual is unbounded; more would overflow
LARGEST_FACE = 1200
# Steps are over-relaxed where variables move many times: in a long set, or after a first sweep.
# A short set gains little, and its plain steps do not depend on where a round ends.
OVERSHOOT = 1.4  # any factor below 2 still descends
SHORT_SET, LONG_SET = 320, 1200

# A working set is two small tables. `box` has the first four lines of a Newton face, in float64.
# `scan`, in the precision of the Gram matrix, has the residuals and then the lines below. The
# residuals are centred, so that float32 spends its digits on their differences. Bounds become
# masks, 0 or infinite, that are added to them, so that searches vectorise: a pair for each group.
DIAGONAL, NUMBERS, RISE_MASKS, FALL_MASKS, SCAN_LINES = 1, 2, 3, 5, 7


@task_loop
def solve_blocks(
    tickets: np.ndarray,
    batch: Variables,
    variables: np.ndarray,
    bounds: np.ndarray,
    grams: np.ndarray,
    line_starts: np.ndarray,
    recipe: LineRecipe,
    middles: np.ndarray,
    goals: np.ndarray,
    iterations: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Solve each set to its goal. `iterations` holds the limits, and receives the counts.

    The Gram matrices are in `grams`, unless `recipe` says how to make their lines.
    """
    _, row, groups, lower, upper, beta, residual, _ = batch
    for ticket in draw_tickets(tickets):
        first, size = bounds[ticket], bounds[ticket + 1] - bounds[ticket]
        if not size:
            iterations[ticket] = 0
            continue
        stride = (size + lanes(grams) - 1) // lanes(grams) * lanes(grams)
        rows, box = np.empty(size, np.int64), np.zeros((RESIDUAL, size))
        for k in range(size):
            rows[k] = row[variables[first + k]]
        lines = lines_of(recipe, rows, grams, line_starts[first:])
        scan = aligned_zeros(grams, SCAN_LINES * stride, 0)
        n_groups = 1
        for k in range(2 * stride):
            scan[RISE_MASKS * stride + k], scan[FALL_MASKS * stride + k] = -np.inf, np.inf
        for k in range(size):
            i = variables[first + k]
            box[BETA, k], box[GROUP, k], n_groups = beta[i], groups[i], max(n_groups, groups[i] + 1)
            box[LOWER, k], box[UPPER, k] = lower[i], upper[i]
            scan[k] = residual[i] - middles[ticket, groups[i]]
            scan[DIAGONAL * stride + k], scan[NUMBERS * stride + k] = diagonal_of(lines, k), k
        iterations[ticket] = _solve(lines, box, scan, n_groups, goals[ticket], iterations[ticket])
        for k in range(size):
            i = variables[first + k]
            changes[first + k], beta[i] = box[BETA, k] - beta[i], box[BETA, k]
            renew_state(batch, i)


@pasted
def _solve(lines: Any, box: Any, scan: Any, n_groups: int, goal: float, most_steps: int) -> int:
    """Newton's turn comes when SMO has spent as much as that will cost."""
    size, stride = box.shape[1], len(scan) // SCAN_LINES
    step_cycles = 150 + 16 * n_groups * stride // lanes(scan)
    free = np.zeros(size + 1, np.int64)
    done, spent, patience = 0, 0, 1
    while True:
        allowed = min(size + 16, most_steps - done)
        stretch = OVERSHOOT if size > (SHORT_SET if done else LONG_SET) else 1.0
        steps = _steps(lines, box, scan, n_groups, goal, allowed, stretch)
        done, spent = done + steps, spent + steps * step_cycles
        if steps < allowed or done == most_steps:
            break
        m = 0
        for k in range(size):
            free[m] = k
            m += (box[LOWER, k] < box[BETA, k]) & (box[BETA, k] < box[UPPER, k])
        if 3 <= m <= LARGEST_FACE and spent > patience * (2000 + m * m * (m // 12 + 20)):
            face, factor = np.zeros((FACE_LINES, m + PADDING)), np.zeros((m, m + PADDING))
            # Each failure makes the next try wait longer, and gives it a larger ridge.
            _lay_face(lines, box, scan, free, 8.0 * patience * patience, face, factor)
            is_solved = minimise_on_face(face, factor, 4 + spent // (2 * m * m))
            patience = 1 if is_solved and _accept(lines, box, scan, free, face) else 4 * patience
            spent = 0
    return done


@lean
def _lay_face(
    lines: Any, box: Any, scan: Any, free: Any, ridge: float, face: Any, matrix: Any
) -> None:
    m, stride, scale = len(matrix), len(scan) // SCAN_LINES, TINY
    for a in range(m):
        for line in range(RESIDUAL):
            face[line, a] = box[line, free[a]]
        face[RESIDUAL, a], scale = scan[free[a]], max(scale, scan[DIAGONAL * stride + free[a]])
    for a in range(m):
        start = line_of(lines, free[a])
        for b in range(a, m):
            same_group = face[GROUP, a] == face[GROUP, b]
            matrix[a, b] = lines.values[start + free[b]] + scale * same_group
        matrix[a, a] += ridge * math.sqrt(m) * rounding_of(scan) * scale


@lean
def _accept(lines: Any, box: Any, scan: Any, free: Any, face: Any) -> bool:
    """Take Newton's move if it truly lowers the objective, as rounding may have spoiled it."""
    m, stride, change = face.shape[1] - PADDING, len(scan) // SCAN_LINES, face[STEP]
    gram, starts = lines.values, lines.starts
    for a in range(m):
        change[a] = face[BETA, a] - box[BETA, free[a]]
    gain = 0.0
    for a in range(m):
        effect = 0.0
        for b in range(m):
            effect += gram[starts[free[a]] + free[b]] * change[b]
        gain += change[a] * (face[RESIDUAL, a] - effect / 2)
    if not gain > 0:
        return False
    for a in range(m):
        box[BETA, free[a]], length = face[BETA, a], splat(gram, change[a])
        for k in range(0, stride, lanes(gram)):
            store(scan, k, load(scan, k) - length * load(gram, starts[free[a]] + k))
    return True


@lean
def _mask(box: Any, scan: Any, k: int) -> None:
    stride = len(scan) // SCAN_LINES
    at = int(box[GROUP, k]) * stride + k
    scan[RISE_MASKS * stride + at] = 0.0 if box[BETA, k] < box[UPPER, k] else -np.inf
    scan[FALL_MASKS * stride + at] = 0.0 if box[BETA, k] > box[LOWER, k] else np.inf


@lean
def _steps(
    lines: Any, box: Any, scan: Any, n_groups: int, goal: float, allowed: int, stretch: float
) -> int:
    """Take SMO steps until the violation is at most `goal`. Returns how many."""
    stride, beta = len(scan) // SCAN_LINES, box[BETA]
    gram, diagonal = lines.values, scan[DIAGONAL * stride :]
    for k in range(box.shape[1]):
        _mask(box, scan, k)
    highest = _highest(scan, stride, 0)
    for done in range(allowed):
        i = j = -1
        best_gain = 0.0
        for group in range(n_groups):
            first = _highest(scan, stride, group) if group else highest
            if first >= 0:
                second, gain, violation = _partner(
                    gram[line_of(lines, first) :], scan, group, first
                )
                if violation > goal and gain > best_gain:
                    i, j, best_gain = first, second, gain
        if i < 0:
            return done
        rising, falling = gram[lines.starts[i] :], gram[line_of(lines, j) :]
        curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * rising[j]
        curvature = max(curvature, rounding_of(gram) * abs(diagonal[i]) + TINY)
        above, below = box[UPPER, i] - beta[i], beta[j] - box[LOWER, j]
        step = min(stretch * (scan[i] - scan[j]) / curvature, min(above, below))
        # A variable left a rounding error short of its bound would count as free, and decide b.
        reach = step * (1 + SNAP)
        risen = box[UPPER, i] if reach + SNAP * abs(beta[i]) >= above else beta[i] + step
        fallen = box[LOWER, j] if reach + SNAP * abs(beta[j]) >= below else beta[j] - step
        if risen == beta[i] and fallen == beta[j]:
            return done  # the step is lost in rounding
        beta[i], beta[j] = risen, fallen
        _mask(box, scan, i)
        _mask(box, scan, j)
        highest = _move(rising, falling, scan, step)
        if min(above, below) == np.inf and step * (abs(diagonal[i]) + abs(rising[j])) > ENDLESS:
            return done + 1
    return allowed


@lean
def _move(rising: Any, falling: Any, scan: Any, step: float) -> int:
    """Update the residuals for a step. On the way, find the first group's `_highest`."""
    stride = len(scan) // SCAN_LINES
    length, best, where = splat(scan, step), splat(scan, -np.inf), splat(scan, -1)
    for k in range(0, stride, lanes(scan)):
        difference = load(rising, k) - load(falling, k)
        value = load(scan, k) - length * difference
        store(scan, k, value)
        value = value + load(scan, RISE_MASKS * stride + k)
        where = where_greater(value, best, load(scan, NUMBERS * stride + k), where)
        best = maximum(value, best)
    return _winner(best, where)


@lean
def _highest(scan: Any, stride: int, group: int) -> int:
    """The variable of this group with the largest residual among those that can rise, or -1."""
    best, where = splat(scan, -np.inf), splat(scan, -1)
    for k in range(0, stride, lanes(scan)):
        value = load(scan, k) + load(scan, (RISE_MASKS + group) * stride + k)
        where = where_greater(value, best, load(scan, NUMBERS * stride + k), where)
        best = maximum(value, best)
    return _winner(best, where)


@lean
def _partner(line: Any, scan: Any, group: int, i: int) -> tuple[int, float, float]:
    """The best variable to fall as i rises, its gain, and the group's violation."""
    stride = len(scan) // SCAN_LINES
    top, own = load_one(scan, i), load_one(scan, DIAGONAL * stride + i)
    floor = splat(scan, rounding_of(scan) * abs(scan[DIAGONAL * stride + i]) + TINY)
    zero, two = splat(scan, 0), splat(scan, 2)
    best, where, widest = zero, splat(scan, -1), zero
    for k in range(0, stride, lanes(scan)):
        slope = maximum(top - (load(scan, k) + load(scan, (FALL_MASKS + group) * stride + k)), zero)
        curvature = own + load(scan, DIAGONAL * stride + k) - two * load(line, k)
        gain = slope * slope / maximum(curvature, floor)
        where = where_greater(gain, best, load(scan, NUMBERS * stride + k), where)
        best, widest = maximum(gain, best), maximum(slope, widest)
    return _winner(best, where), largest(best), largest(widest)


@lean
def _winner(best: Any, where: Any) -> int:
    return int(largest(where_greater(splat(best, largest(best)), best, splat(best, -1), where)))
