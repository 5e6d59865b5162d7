"""Choosing a working set for each problem of a batch, and solving the sets by SMO."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from widemargin.backends.base import NO_RECIPE, KernelOperator
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads
from widemargin.native.vector import VECTOR_BYTES, aligned_empty
from widemargin.solvers.kernel.lines import room_to_make
from widemargin.solvers.kernel.neighbours import neighbours
from widemargin.solvers.kernel.smo import solve_blocks
from widemargin.solvers.kernel.variables import KktExtremes, Subset, Variables
from widemargin.solvers.kernel.violators import Sets, choose_violators

# Gram lines that lay a power of two apart would evict each other from the processor's cache.
SMALL_PROBLEM, USUAL_SET, LARGEST_SET = 256, 1008, 4096
# Where a round costs round trips: the least and most variables of a set, and those of all sets.
REMOTE_SET, LARGEST_REMOTE_SET, REMOTE_VARIABLES = 32, 16_384, 65_536
GRAM_ENTRIES = 2**21  # of the working sets that are solved together; they should stay in cache
DEVICE_GROWTH = 2.5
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
        if operator.most_gram_entries:  # its rounds are dear to start, so few problems take fewer
            usual = np.maximum(usual, DEVICE_GROWTH / np.sqrt(len(usual)) * usual).astype(int)
        self._usual_sizes = np.where(lengths <= SMALL_PROBLEM, lengths, usual)
        largest = min(lengths.max(), LARGEST_REMOTE_SET if operator.is_remote else LARGEST_SET)
        self._sets = Sets(np.empty((len(lengths), largest), np.int64), np.zeros_like(lengths))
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
        # Once most of the active variables are free, all of them will move, and many times.
        takes_all = n_active <= np.maximum(usual, np.minimum(LARGEST_SET, 1.5 * n_free))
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
        self._threads.run(choose_violators, len(sizes), 10 * len(active.numbers), *arguments)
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
        recipe = operator.line_recipe(n_sets := int(np.count_nonzero(self.counts)))
        is_stored, recipe = recipe is None, recipe or NO_RECIPE[operator.dtype]
        most_entries = (operator.most_gram_entries or GRAM_ENTRIES) if is_stored else 2**62
        members, jobs, line_starts, cuts, room = _lay_out(self._sets, lanes, most_entries)
        if operator.prefers_order:
            members.sort()  # problems stay apart, and stored lines are read in order
        # Threads find their own room for lines on demand. One set's is lent, to spare page faults.
        grams = self._room(room if is_stored else room_to_make(len(members), lanes) * (n_sets == 1))
        rows, bounds = self._batch.row[members], np.concatenate([jobs[:, 0], jobs[-1:, 1]])
        changes = np.empty(len(members))
        for first, stop in pairwise(cuts):
            part = slice(first, stop)
            if is_stored:
                operator.store_grams(jobs[part], rows, line_starts, grams)
            arguments = self._batch, members, bounds[first:], grams, line_starts, recipe
            results = middles[part], goals[part], iterations[part], changes
            self._threads.run(solve_blocks, stop - first, 4 * room, *arguments, *results)
        return Step(members, bounds, changes, iterations)

    def _room(self, entries: int) -> np.ndarray:
        if len(self._grams) < entries or self._grams.dtype != self._operator.dtype:
            self._grams = aligned_empty(entries, self._operator.dtype)
        return self._grams[:entries]


@compiled
def _lay_out(
    sets: Sets, lanes: int, most_entries: int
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
