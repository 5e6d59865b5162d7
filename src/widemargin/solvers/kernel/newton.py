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

from widemargin.native.jit import lean, pasted
from widemargin.native.vector import lane_sum, lanes, load, splat, store

# The lines of a face, which has a column for each free variable, and PADDING columns of zeros.
BETA, LOWER, UPPER, GROUP, RESIDUAL, ALIVE, STEP, NORMALS = range(8)
FACE_LINES = NORMALS + 2
PADDING = 8


@lean
def minimise_on_face(face: np.ndarray, factor: np.ndarray, most_legs: int) -> bool:
    """Move face[BETA]. `factor` holds the upper triangle of M. False if M is not definite."""
    m = len(factor)
    for a in range(m):  # M = RᵀR
        for above in range(a):
            _subtract_multiple(factor[a], factor[above, a], factor[above], a, m)
        if not factor[a, a] > 0:
            return False
        root = math.sqrt(factor[a, a])
        for b in range(a, m):
            factor[a, b] /= root
        face[ALIVE, a] = 1
    remaining = 1.0  # along a Newton step the gradient on the face only shrinks
    for _ in range(most_legs):
        _find_step(face, factor, remaining)
        length, blocker = 1.0, -1
        for a in range(m):
            room = face[UPPER if face[STEP, a] > 0 else LOWER, a] - face[BETA, a]
            if abs(room) < length * abs(face[STEP, a]):
                length, blocker = room / face[STEP, a], a
        for a in range(m):
            moved = face[BETA, a] + length * face[STEP, a]
            face[BETA, a] = min(max(moved, face[LOWER, a]), face[UPPER, a])
        if blocker < 0:
            break
        face[BETA, blocker] = face[UPPER if face[STEP, blocker] > 0 else LOWER, blocker]
        face[ALIVE, blocker], remaining = 0, remaining * (1 - length)
        _remove(factor, blocker, face[STEP])
    return True


@lean
def _subtract_multiple(target: Any, weight: float, source: Any, start: int, stop: int) -> None:
    """Up to a vector beyond `stop` is touched too; there, `source` holds zeros."""
    scale = splat(target, weight)
    while start < stop:
        store(target, start, load(target, start) - scale * load(source, start))
        start += lanes(target)


@lean
def _dot(x: Any, y: Any, start: int, stop: int) -> float:
    total = splat(x, 0)
    while start < stop:
        total = total + load(x, start) * load(y, start)
        start += lanes(x)
    return lane_sum(total)


@pasted
def _find_step(face: Any, factor: Any, remaining: float) -> None:
    """Newton's step that keeps the sums: R⁻¹ of the part of R⁻ᵀv that is normal to R⁻ᵀA."""
    m, step = len(factor), face[STEP]
    for a in range(m):
        step[a] = remaining * face[ALIVE, a] * face[RESIDUAL, a]
        face[NORMALS + 1, a] = face[ALIVE, a] * face[GROUP, a]
        face[NORMALS, a] = face[ALIVE, a] - face[NORMALS + 1, a]
    for line in range(STEP, FACE_LINES):
        x = face[line]
        for a in range(m):
            if x[a]:
                x[a] /= factor[a, a]
                _subtract_multiple(x, x[a], factor[a], a + 1, m)
    for line in range(NORMALS, FACE_LINES):
        normal = face[line]
        squared = _dot(normal, normal, 0, m)
        for other in (STEP, NORMALS + 1):
            if squared and other != line:
                _subtract_multiple(
                    face[other], _dot(face[other], normal, 0, m) / squared, normal, 0, m
                )
    for a in range(m - 1, -1, -1):
        step[a] = (step[a] - _dot(factor[a], step, a + 1, m)) / factor[a, a]
    for group in range(2):  # rounding must not leak into the sums
        members = face[NORMALS]
        for a in range(m):
            members[a] = face[ALIVE, a] * (face[GROUP, a] == group)
        count = max(1.0, _dot(members, members, 0, m))
        _subtract_multiple(step, _dot(step, members, 0, m) / count, members, 0, m)


@pasted
def _remove(factor: Any, gone: int, spill: Any) -> None:
    """Decouple one variable, by rotating its line of R into those below."""
    m = len(factor)
    for a in range(m):
        spill[a] = factor[gone, a]
        factor[gone, a] = factor[a, gone] = 0
    factor[gone, gone] = 1
    for a in range(gone + 1, m):
        line, at = factor[a], a
        radius = math.sqrt(line[a] * line[a] + spill[a] * spill[a])
        cosine, sine = splat(line, line[a] / radius), splat(line, spill[a] / radius)
        while at < m:
            x, y = load(line, at), load(spill, at)
            store(line, at, cosine * x + sine * y)
            store(spill, at, cosine * y - sine * x)
            at += lanes(line)
