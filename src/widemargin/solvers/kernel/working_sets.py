"""Choosing a working set for each problem of a batch, and solving the sets by SMO."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from widemargin.backends.base import KernelOperator
from widemargin.native.jit import compiled, lean
from widemargin.native.threads import Threads, draw_tickets
from widemargin.native.vector import VECTOR_BYTES, aligned_empty
from widemargin.solvers.kernel.neighbours import neighbours
from widemargin.solvers.kernel.smo import solve_blocks
from widemargin.solvers.kernel.variables import LOW, UP, KktExtremes, Subset, Variables

# Gram lines that lay a power of two apart would evict each other from the processor's cache.
SMALL_PROBLEM, USUAL_SET, LARGEST_SET = 256, 1008, 4096
# Where a round costs round trips: the least and most variables of a set, and those of all sets.
REMOTE_SET, LARGEST_REMOTE_SET, REMOTE_VARIABLES = 32, 16_384, 65_536
GRAM_ENTRIES = 2**21  # of the working sets that are solved together; they should stay in cache
STEPS_PER_MEMBER = 50  # a limit for one round, which keeps Ctrl-C prompt


class Step(NamedTuple):
    """What solving the working sets did: `members` of each problem moved by `changes`."""

    members: np.ndarray
    bounds: np.ndarray
    changes: np.ndarray
    iterations: np.ndarray


class WorkingSets:
    """It remembers each problem's last set, since the next keeps some of its members."""

    def __init__(self, batch: Variables, operator: KernelOperator, threads: Threads) -> None:
        self._batch, self._operator, self._threads = batch, operator, threads
        lengths = self._lengths = batch.starts[1:] - batch.starts[:-1]
        usual = np.minimum(USUAL_SET, 32 + (9 * np.sqrt(lengths)).astype(int) // 32 * 32)
        self._usual_sizes = np.where(lengths <= SMALL_PROBLEM, lengths, usual)
        largest = min(lengths.max(), LARGEST_REMOTE_SET if operator.is_remote else LARGEST_SET)
        self._sets = _Sets(
            np.empty((len(lengths), largest), np.int64),
            np.zeros(len(lengths), np.int64),
            np.zeros(len(batch.row), bool),
        )
        self._grams = np.empty(0)

    @property
    def counts(self) -> np.ndarray:
        return self._sets.counts

    def members(self, problem: int) -> np.ndarray:
        return self._sets.members[problem, : self.counts[problem]]

    def _sizes(self, n_active: np.ndarray, n_free: np.ndarray) -> np.ndarray:
        if self._operator.is_remote:
            largest = min(LARGEST_REMOTE_SET, REMOTE_VARIABLES // int(np.count_nonzero(n_active)))
            wanted = np.clip(12 * np.sqrt(self._lengths), REMOTE_SET, largest).astype(int)
            return np.minimum(n_active, wanted)
        usual = self._usual_sizes
        if self._operator.is_local:  # a set's cost grows as its square, a round's with `n_active`
            grown = np.minimum(9 * np.sqrt(n_active), LARGEST_SET).astype(int) // 32 * 32 - 16
            usual = np.maximum(usual, grown)
        # Once half of the active variables are free, all of them will move, and many times.
        takes_all = n_active <= np.maximum(usual, np.minimum(LARGEST_SET, 2 * n_free))
        sizes, most = np.where(takes_all, n_active, usual), self._operator.most_gram_entries
        if most and np.square(sizes + VECTOR_BYTES // 4).sum() > most:
            sizes = np.minimum(
                sizes, math.isqrt(most // np.count_nonzero(sizes)) - VECTOR_BYTES // 4
            )
        return sizes

    def select(self, active: Subset, extremes: KktExtremes) -> None:
        """Take violators; or, where free variables crowd, a few of those and their neighbours."""
        batch, sets, n_active = self._batch, self._sets, active.counts
        quotas = sizes = self._sizes(n_active, extremes.n_free)
        if self._operator.has_geometry:
            wanted = np.minimum(n_active, 2 * extremes.n_free)
            is_crowded = (sizes < wanted) & (self._lengths > 8 * sizes)
            quotas = np.where(is_crowded, sizes // 7, sizes)
            sets.counts[is_crowded] = 0
        arguments = batch, *active, extremes.residuals, quotas, sets
        self._threads.run(_select, len(sizes), 20 * len(active.numbers), *arguments)
        for problem in np.flatnonzero(quotas < sizes).tolist() if quotas is not sizes else ():
            own = active.numbers[active.bounds[problem] : active.bounds[problem + 1]]
            count, middles = sets.counts[problem], extremes.middles[problem]
            members, room = self.members(problem), sizes[problem] - count
            found = neighbours(batch, self._operator, own, middles, members, room)
            sets.members[problem, count : count + len(found)] = found
            sets.counts[problem] += len(found)

    def solve(self, middles: np.ndarray, goals: np.ndarray, most_iterations: np.ndarray) -> Step:
        """Improve each set's coefficients until its violation is down to its goal."""
        operator = self._operator
        limits = STEPS_PER_MEMBER * np.minimum(self.counts, USUAL_SET) + 1000
        iterations = np.minimum(most_iterations, limits)
        lanes = VECTOR_BYTES // operator.dtype.itemsize
        most_entries = operator.most_gram_entries or GRAM_ENTRIES
        members, jobs, line_starts, cuts, room = _lay_out(self._sets, lanes, most_entries)
        if operator.prefers_order:
            members.sort()  # problems stay apart, and stored lines are read in order
        if len(self._grams) < room or self._grams.dtype != operator.dtype:
            self._grams = aligned_empty(room, operator.dtype)
        rows, bounds = self._batch.row[members], np.concatenate([jobs[:, 0], jobs[-1:, 1]])
        changes = np.empty(len(members))
        for first, stop in pairwise(cuts):
            part = slice(first, stop)
            operator.store_grams(jobs[part], rows, line_starts, self._grams)
            arguments = self._batch, members, bounds[first:], self._grams, line_starts
            results = middles[part], goals[part], iterations[part], changes
            self._threads.run(solve_blocks, stop - first, 4 * room, *arguments, *results)
        return Step(members, bounds, changes, iterations)


class _Sets(NamedTuple):
    members: np.ndarray  # [problem, place], the newest first
    counts: np.ndarray
    is_member: np.ndarray  # by variable; all False between calls


@compiled
def _select(
    tickets: np.ndarray,
    batch: Variables,
    active: np.ndarray,
    bounds: np.ndarray,
    extremes: np.ndarray,
    sizes: np.ndarray,
    sets: _Sets,
) -> None:
    """Keep the newest free members, against zigzag, and add each side's worst violators."""
    kept = np.empty(sets.members.shape[1], np.int64)
    keys = np.empty(sets.members.shape[1])
    for problem in draw_tickets(tickets):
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


@compiled
def _lay_out(
    sets: _Sets, lanes: int, most_entries: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """Place the working sets end to end, and their Gram matrices in runs that reuse one buffer."""
    n_problems, total = len(sets.counts), 0
    for count in sets.counts:
        total += count
    members, line_starts = np.empty((2, total), np.int64)
    jobs, cuts = np.empty((n_problems, 4), np.int64), np.zeros(n_problems + 1, np.int64)
    at = used = room = n_runs = 0
    for problem in range(n_problems):
        count = sets.counts[problem]
        stride = (count + lanes - 1) // lanes * lanes
        if used + count * stride > most_entries and used:
            n_runs, used = n_runs + 1, 0
        cuts[n_runs + 1] = problem + 1
        jobs[problem, 0] = jobs[problem, 2] = at
        for place in range(count):
            members[at], line_starts[at] = sets.members[problem, place], used
            at, used = at + 1, used + stride
        jobs[problem, 1] = jobs[problem, 3] = at
        room = max(room, used)
    return members, jobs, line_starts, cuts[: n_runs + 2], room
