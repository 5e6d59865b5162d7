"""The variables of a batch of problems, end to end, and the passes over the active ones.

A set of variables is an ascending array of their numbers. `bounds` cuts it into problems.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import compiled, lean
from widemargin.native.threads import take_ticket
from widemargin.problems.dual import Problem

UP, LOW = 0, 1
_PENALTY = np.array([-np.inf, 0.0])  # a look-up, as a branch here could not be predicted


class Batch(NamedTuple):
    starts: np.ndarray  # of each problem, and last the count of all variables
    row: np.ndarray
    group: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    beta: np.ndarray
    residual: np.ndarray

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> "Batch":
        starts = np.cumsum([0, *(len(problem.rows) for problem in problems)])
        group = np.zeros(starts[-1], np.uint8)
        for start, problem in zip(starts.tolist(), problems, strict=False):
            if problem.group is not None:
                group[start : start + len(problem.rows)] = problem.group
        row, lower, upper, beta, target = (
            np.concatenate([getattr(problem, name) for problem in problems])
            for name in ("rows", "lower", "upper", "start", "target")
        )
        return cls(starts, row, group, lower, upper, beta, target)


@compiled
def survey(
    batch: Batch, variables: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each problem: its groups' extremes, a guess at their offsets, and how many are free.

    The extremes are the largest residual that can go UP, and the least that can go LOW.
    """
    n_problems = len(bounds) - 1
    extremes, middles = np.empty((n_problems, 2, 2)), np.zeros((n_problems, 2))
    n_free = np.zeros(n_problems, np.int64)
    for problem in range(n_problems):
        for group in range(2):
            up, low, total, free, seen = -np.inf, np.inf, 0.0, 0, 0
            for a in range(bounds[problem], bounds[problem + 1]):
                i = np.uint64(variables[a])
                belongs, residual = batch.group[i] == group, batch.residual[i]
                rises = belongs & (batch.beta[i] < batch.upper[i])
                falls = belongs & (batch.beta[i] > batch.lower[i])
                up = max(up, residual + _PENALTY[np.uint8(rises)])
                low = min(low, residual - _PENALTY[np.uint8(falls)])
                total, free = total + residual * (rises & falls), free + (rises & falls)
                seen += belongs
            extremes[problem, group, UP], extremes[problem, group, LOW] = up, low
            if not abs(total) < np.inf:  # max and min pass over NaN, but no verdict may
                extremes[problem, group, UP], extremes[problem, group, LOW] = np.inf, -np.inf
            middle = total / free if free else (up + low) / 2
            middles[problem, group] = middle if abs(middle) < np.inf else 0
            n_free[problem] += free
            if group == 0 and seen == bounds[problem + 1] - bounds[problem]:
                extremes[problem, 1, UP], extremes[problem, 1, LOW] = -np.inf, np.inf
                break
    return extremes, middles, n_free


def find_extremes(batch: Batch, variables: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return survey(batch, variables, bounds)[0]


def violations_of(extremes: np.ndarray) -> np.ndarray:
    return (extremes[..., UP] - extremes[..., LOW]).max(axis=1)


@compiled
def within_reach(
    batch: Batch, variables: np.ndarray, bounds: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Those that can rise with a residual above limits[UP], or fall with one below limits[LOW]."""
    kept = np.empty(len(variables) + 1, np.int64)
    count = 0
    for problem in range(len(limits)):
        for a in range(bounds[problem], bounds[problem + 1]):
            i = np.uint64(variables[a])
            residual, beta, group = batch.residual[i], batch.beta[i], batch.group[i]
            rises = (beta < batch.upper[i]) & (residual >= limits[problem, group, UP])
            falls = (beta > batch.lower[i]) & (residual <= limits[problem, group, LOW])
            kept[count] = i
            count += rises | falls
    return kept[:count]


class WorkingSets(NamedTuple):
    members: np.ndarray  # [problem, place], the newest first
    counts: np.ndarray
    is_member: np.ndarray  # by variable; all False between calls


@compiled
def select_working_sets(
    tickets: np.ndarray,
    batch: Batch,
    active: np.ndarray,
    bounds: np.ndarray,
    extremes: np.ndarray,
    sizes: np.ndarray,
    sets: WorkingSets,
) -> None:
    """Keep the newest free members, against zigzag, and add each side's worst violators."""
    kept = np.empty(sets.members.shape[1], np.int64)
    keys = np.empty(sets.members.shape[1])
    while True:
        problem = take_ticket(tickets)
        if problem < 0:
            return
        members, size = sets.members[problem], sizes[problem]
        candidates = active[bounds[problem] : bounds[problem + 1]]
        if len(candidates) <= size:
            for a in range(len(candidates)):
                members[a] = candidates[a]
            sets.counts[problem] = len(candidates)
            continue
        n_kept = 0
        for i in members[: sets.counts[problem]]:
            if 2 * n_kept < size and batch.lower[i] < batch.beta[i] < batch.upper[i]:
                kept[n_kept], sets.is_member[i] = i, True
                n_kept += 1
        sides = 4 if extremes[problem, 1, UP] > extremes[problem, 1, LOW] else 2
        count = 0
        for side in range(sides):
            group, sign = side // 2, 1 - 2 * (side % 2)
            floor = sign * extremes[problem, group, 1 - side % 2]
            heap = members[count : count + (size - n_kept - count) // (sides - side)]
            count += _pick(batch, candidates, group, sign, floor, sets.is_member, heap, keys)
        for place in range(n_kept):
            members[count + place] = kept[place]
        sets.counts[problem] = count + n_kept
        for i in members[: count + n_kept]:
            sets.is_member[i] = False


@lean
def _pick(
    batch: Any,
    candidates: Any,
    group: int,
    sign: int,
    floor: float,
    is_member: Any,
    heap: Any,
    keys: Any,
) -> int:
    """Fill the heap with the largest sign · residual above `floor` that can move that way."""
    bound = batch.upper if sign > 0 else batch.lower
    count = 0
    for a in range(len(candidates)):
        i = np.uint64(candidates[a])
        key = sign * batch.residual[i]
        if not (key > floor) & (batch.beta[i] != bound[i]) & (batch.group[i] == group):
            continue
        if is_member[i]:
            continue
        if count < len(heap):
            place = count
            count += 1
            while place and keys[(place - 1) >> 1] > key:
                keys[place], heap[place] = keys[(place - 1) >> 1], heap[(place - 1) >> 1]
                place = (place - 1) >> 1
        else:
            place, child = 0, 1
            while child < count:
                child += keys[min(child + 1, count - 1)] < keys[child]
                if keys[child] >= key:
                    break
                keys[place], heap[place] = keys[child], heap[child]
                place, child = child, 2 * child + 1
        keys[place], heap[place] = key, i
        if count == len(heap):
            floor = keys[0]
    for place in range(count):
        is_member[heap[place]] = True
    return count
