"""Choosing a working set for each problem of a batch, and solving the sets by SMO."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from widemargin.backends.base import NO_RECIPE, KernelOperator
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads
from widemargin.native.vector import VECTOR_BYTES, aligned_empty
from widemargin.solvers.kernel.extremes import KktExtremes
from widemargin.solvers.kernel.lines import room_to_make
from widemargin.solvers.kernel.neighbours import add_neighbours
from widemargin.solvers.kernel.set_sizes import (
    LARGEST_REMOTE_SET,
    LARGEST_SET,
    SetSizes,
    local_sizes,
    remote_sizes,
    usual_sizes,
)
from widemargin.solvers.kernel.smo import solve_blocks
from widemargin.solvers.kernel.variables import Subset, Variables
from widemargin.solvers.kernel.violators import Sets, choose_violators

GRAM_ENTRIES = 2**21  # of the working sets that are solved together; they should stay in cache


class Step(NamedTuple):
    """What solving the working sets did: `members` of each problem moved by `changes`."""

    members: np.ndarray
    bounds: np.ndarray
    changes: np.ndarray
    iterations: np.ndarray


class WorkingSets:
    """It remembers each problem's last set, since the next keeps some of its members.

    Attributes
    ----------
    n_moved : how many members of each problem's last set moved, which the caller records.
    """

    def __init__(self, batch: Variables, operator: KernelOperator, threads: Threads) -> None:
        self._batch, self._operator, self._threads = batch, operator, threads
        lengths = self._lengths = batch.starts[1:] - batch.starts[:-1]
        self._usual_sizes, self.n_moved = usual_sizes(lengths, operator), np.zeros_like(lengths)
        largest = min(lengths.max(), LARGEST_REMOTE_SET if operator.is_remote else LARGEST_SET)
        self._sets = Sets(np.empty((len(lengths), largest), np.int64), np.zeros_like(lengths))
        self._grams, self._turn = np.empty(0), 0

    @property
    def counts(self) -> np.ndarray:
        return self._sets.counts

    def members(self, problem: int) -> np.ndarray:
        return self._sets.members[problem, : self.counts[problem]]

    def sizes(self, active: Subset, extremes: KktExtremes) -> SetSizes:
        operator, lengths = self._operator, self._lengths
        if operator.is_remote:
            return remote_sizes(lengths, active.counts)
        counts = self._usual_sizes, active.bounds, extremes.n_free, self.counts, self.n_moved
        traits = operator.is_local, operator.has_geometry, operator.most_gram_entries or 0
        return SetSizes(*local_sizes(lengths, *counts, *traits))

    def select(
        self, batch: Variables, active: Subset, extremes: KktExtremes, wanted: SetSizes
    ) -> None:
        """Take violators; or, where free variables crowd, a few of those and their neighbours."""
        self._turn += 1
        choose_violators(
            batch, active, extremes.residuals, wanted, self._turn, self._sets, self._threads
        )
        if wanted.crowded:
            add_neighbours(
                batch, active, extremes.middles, wanted, self._sets, self._operator, self._threads
            )

    def solve(
        self,
        middles: np.ndarray,
        goals: np.ndarray,
        iterations: np.ndarray,
        meanwhile: Callable[[], None] | None = None,
    ) -> Step:
        """Improve each set's coefficients until its violation is down to its goal.

        `iterations` holds the limits, and receives the counts. If there is one set, `meanwhile`
        is called while another thread solves it, and may `select` the next.
        """
        operator = self._operator
        lanes = VECTOR_BYTES // operator.dtype.itemsize
        recipe = operator.line_recipe(n_sets := int(np.count_nonzero(self.counts)))
        is_stored, recipe = recipe is None, recipe or NO_RECIPE[operator.dtype]
        most_entries = (operator.most_gram_entries or GRAM_ENTRIES) if is_stored else 2**62
        members, bounds, jobs, line_starts, cuts, room = _lay_out(self._sets, lanes, most_entries)
        if operator.prefers_order:
            members.sort()  # problems stay apart, and stored lines are read in order
        # Threads find their own room for lines on demand. One set's is lent, to spare page faults.
        grams = self._room(room if is_stored else room_to_make(len(members), lanes) * (n_sets == 1))
        changes, rows = np.empty(len(members)), self._batch.row[members]
        for first, stop in pairwise(cuts.tolist()):
            part = slice(first, stop)
            if is_stored:
                operator.store_grams(jobs[part], rows, line_starts, grams)
            given = self._batch, members, bounds[first:], grams, line_starts, recipe
            arguments = *given, middles[part], goals[part], iterations[part], changes
            run = partial(self._threads.run_beside, meanwhile) if meanwhile else self._threads.run
            run(solve_blocks, stop - first, 4 * room, *arguments)
        return Step(members, bounds, changes, iterations)

    def _room(self, entries: int) -> np.ndarray:
        if len(self._grams) < entries or self._grams.dtype != self._operator.dtype:
            self._grams = aligned_empty(entries, self._operator.dtype)
        return self._grams[:entries]


@compiled
def _lay_out(sets: Sets, lanes: int, most_entries: int) -> tuple:
    """Place the working sets end to end, and their Gram matrices in runs that reuse one buffer."""
    n_problems = len(sets.counts)
    bounds, cuts = np.zeros((2, n_problems + 1), np.int64)
    for problem in range(n_problems):
        bounds[problem + 1] = bounds[problem] + sets.counts[problem]
    members, line_starts = np.empty((2, bounds[-1]), np.int64)
    jobs = np.empty((n_problems, 4), np.int64)
    at = used = room = n_runs = 0
    for problem in range(n_problems):
        count = sets.counts[problem]
        stride = (count + lanes - 1) // lanes * lanes
        if used + count * stride > most_entries and used and count:
            n_runs, used = n_runs + 1, 0
        cuts[n_runs + 1] = problem + 1
        jobs[problem, 0] = jobs[problem, 2] = at
        for place in range(count):
            members[at], line_starts[at] = sets.members[problem, place], used
            at, used = at + 1, used + stride
        jobs[problem, 1] = jobs[problem, 3] = at
        room = max(room, used)
    return members, bounds, jobs, line_starts, cuts[: n_runs + 2], room
