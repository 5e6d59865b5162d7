"""Newton steps on the free variables of a working set, for when SMO crawls.

On the *face* where every variable at a bound stays there, the objective is a plain quadratic, and
one linear solve reaches its minimum. A variable that meets a bound on the way leaves the face, and
the Cholesky factor is updated for the next leg. The matrix is M = K + ρ AAᵀ + δI, where A marks
the groups. ρ changes nothing while the sums stay fixed. The ridge δ is at the level of rounding,
so where K is singular the step is long and runs into a bound, as the simplex method's would.
"""

import math
from typing import Any

import numpy as np

from widemargin.engines.cpu.vector import lane_sum, lanes, load, splat, store
from widemargin.native.jit import helper, lean

RIDGES = (8.0, 800.0)  # in units of rounding; the second is tried if the first fails


@lean
def newton_cycles(block: Any) -> float:
    free = 0
    for i in range(len(block.beta)):
        free += block.lower[i] < block.beta[i] < block.upper[i]
    return 2000 + free**3 / 12 + 20.0 * free**2


@helper
def minimise_on_face(block: Any, cycles: float) -> bool:
    """Move `block.beta` and its residuals, spending about `cycles` on legs. False if it failed."""
    free = np.empty(len(block.beta), np.int64)
    m = 0
    for i in range(len(block.beta)):
        free[m] = i
        m += block.lower[i] < block.beta[i] < block.upper[i]
    if m < 3:
        return False
    free = free[:m]
    factor, work = np.zeros((m, m + 8)), np.zeros((5, m + 8))
    for ridge in RIDGES:
        if _factorise(block, free, ridge, factor):
            _descend(block, free, factor, work, 4 + int(cycles / (2 * m * m)))
            return _accept(block, free, work[0], work[1])
    return False


@lean
def _subtract_multiple(target: Any, weight: float, source: Any, start: int, stop: int) -> None:
    """Up to a vector beyond `stop` is touched too; there, `source` holds zeros."""
    n, scale = lanes(target), splat(target, weight)
    for k in range((stop - start + n - 1) // n):
        at = start + k * n
        store(target, at, load(target, at) - scale * load(source, at))


@lean
def _factorise(block: Any, free: Any, ridge: float, factor: Any) -> bool:
    """M = RᵀR, with R upper triangular."""
    m, scale = len(free), 0.0
    for i in free:
        scale = max(scale, block.diagonal[i])
    scale = scale if scale > 0 else 1.0
    for a in range(m):
        line = factor[a]
        for b in range(a, m):
            same_group = block.group[free[a]] == block.group[free[b]]
            line[b] = block.gram[free[a] * block.stride + free[b]] + scale * same_group
        line[a] += ridge * math.sqrt(m) * np.finfo(block.gram.dtype).eps * scale
        for above in range(a):
            _subtract_multiple(line, factor[above, a], factor[above], a, m)
        if not line[a] > 0:
            return False
        root = math.sqrt(line[a])
        for b in range(a, m):
            line[b] /= root
    return True


@lean
def _forward(factor: Any, x: Any) -> None:
    """x = R⁻ᵀx."""
    for a in range(len(factor)):
        x[a] /= factor[a, a]
        _subtract_multiple(x, x[a], factor[a], a + 1, len(factor))


@lean
def _dot(x: Any, y: Any, start: int, stop: int) -> float:
    n, total = lanes(x), splat(x, 0)
    for k in range((stop - start + n - 1) // n):
        total = total + load(x, start + k * n) * load(y, start + k * n)
    return lane_sum(total)


@lean
def _descend(block: Any, free: Any, factor: Any, work: Any, most_legs: int) -> None:
    """Leave the end of the path in work[0]."""
    m, position, alive, direction = len(free), work[0], work[1], work[2]
    for a in range(m):
        position[a], alive[a] = block.beta[free[a]], 1
    remaining = 1.0  # along a Newton step the gradient on the face only shrinks
    for _ in range(most_legs):
        for a in range(m):
            direction[a] = remaining * alive[a] * block.residual[free[a]]
        _newton_direction(block.group, free, factor, work)
        length, blocker = 1.0, -1
        for a in range(m):
            bound = block.upper[free[a]] if direction[a] > 0 else block.lower[free[a]]
            if direction[a] != 0 and (bound - position[a]) / direction[a] < length:
                length, blocker = (bound - position[a]) / direction[a], a
        for a in range(m):
            moved = position[a] + length * direction[a]
            position[a] = min(max(moved, block.lower[free[a]]), block.upper[free[a]])
        if blocker < 0:
            return
        i = free[blocker]
        position[blocker] = block.upper[i] if direction[blocker] > 0 else block.lower[i]
        alive[blocker], remaining = 0, remaining * (1 - length)
        _remove(factor, blocker, work[3])


@lean
def _newton_direction(groups: Any, free: Any, factor: Any, work: Any) -> None:
    """Turn the gradient in work[2] into the step that keeps each group's sum."""
    m, alive, direction = len(free), work[1], work[2]
    _forward(factor, direction)
    for group in range(2):
        normal, count = work[3 + group], 0.0
        for a in range(m):
            normal[a] = alive[a] * (groups[free[a]] == group)
            count += normal[a]
        if count:
            _forward(factor, normal)
            if group:
                _project_out(normal, work[3], m)
            _project_out(direction, normal, m)
    for a in range(m - 1, -1, -1):
        direction[a] = (direction[a] - _dot(factor[a], direction, a + 1, m)) / factor[a, a]
    for group in range(2):  # rounding must not leak into the sums
        total = count = 0.0
        for a in range(m):
            member = alive[a] * (groups[free[a]] == group)
            total, count = total + member * direction[a], count + member
        for a in range(m):
            if groups[free[a]] == group:
                direction[a] = direction[a] - total / count if alive[a] else 0


@lean
def _project_out(x: Any, normal: Any, m: int) -> None:
    squared = _dot(normal, normal, 0, m)
    if squared:
        _subtract_multiple(x, _dot(x, normal, 0, m) / squared, normal, 0, m)


@lean
def _remove(factor: Any, gone: int, spill: Any) -> None:
    """Decouple one variable, by rotating its line of R into those below."""
    m, n = len(factor), lanes(factor)
    for a in range(m):
        spill[a] = factor[gone, a]
        factor[gone, a] = factor[a, gone] = 0
    factor[gone, gone] = 1
    for a in range(gone + 1, m):
        line = factor[a]
        radius = math.sqrt(line[a] ** 2 + spill[a] ** 2)
        cosine, sine = splat(line, line[a] / radius), splat(line, spill[a] / radius)
        for k in range((m - a + n - 1) // n):
            x, y = load(line, a + k * n), load(spill, a + k * n)
            store(line, a + k * n, cosine * x + sine * y)
            store(spill, a + k * n, cosine * y - sine * x)


@helper
def _accept(block: Any, free: Any, position: Any, change: Any) -> bool:
    """Take the move if it truly lowers the objective, as rounding may have spoiled it."""
    effect = np.zeros(len(block.beta))
    for a in range(len(free)):
        change[a] = position[a] - block.beta[free[a]]
        line = block.gram[free[a] * block.stride :]
        for i in range(len(effect)):
            effect[i] += change[a] * line[i]
    gain = 0.0
    for a in range(len(free)):
        gain += change[a] * (block.residual[free[a]] - effect[free[a]] / 2)
    if not gain > 0:
        return False
    for a in range(len(free)):
        block.beta[free[a]] = position[a]
    for i in range(len(effect)):
        block.residual[i] -= effect[i]
    return True
