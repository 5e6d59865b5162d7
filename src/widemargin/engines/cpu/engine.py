"""The CPU engine. `engines.base.Engine` says what each method does."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap

import numpy as np

from widemargin.engines.cpu.batch import (
    Batch,
    WorkingSets,
    select_working_sets,
    survey,
    violations_of,
    within_reach,
)
from widemargin.engines.cpu.neighbours import add_neighbours
from widemargin.engines.cpu.residuals import Residuals
from widemargin.engines.cpu.smo import solve_blocks
from widemargin.engines.cpu.source import KernelSource
from widemargin.native.jit import compiled
from widemargin.problems.dual import Point, Problem

BATCH_VARIABLES = 1_000_000
BATCH_PROBLEMS = 256  # more only make the passes over their variables miss the cache
GRAM_ENTRIES = 2**21  # of the working sets that are solved together; they should stay in cache
SMALL_PROBLEM, USUAL_SET, LARGEST_SET = 256, 1024, 4096
STEPS_PER_MEMBER = 50  # a limit for one round, which keeps Ctrl-C prompt


class CpuEngine:
    def __init__(self, source: KernelSource, shrinking: bool = True) -> None:
        self._source = source
        self._threads = source.threads
        self._shrinking = shrinking
        self.largest_value = source.largest_value

    @property
    def is_exact(self) -> bool:
        return self._source.working is self._source.exact

    def use_float64(self) -> None:
        self._source.work_in(self._source.exact)

    def batches(self, problems: Iterable[Problem]) -> Iterator[list[Problem]]:
        batch: list[Problem] = []
        variables = entries = 0
        for problem in problems:
            variables, entries = variables + len(problem.rows), entries + len(problem.rows) ** 2
            is_full = variables > BATCH_VARIABLES or len(batch) == BATCH_PROBLEMS
            if batch and (is_full or self._source.would_thrash(entries)):
                yield batch
                batch, variables, entries = [], len(problem.rows), len(problem.rows) ** 2
            batch.append(problem)
        if batch:
            yield batch

    def load(self, problems: Sequence[Problem]) -> None:
        self._source.prepare_for(problems)
        batch = self._batch = Batch.of(problems)
        self._problems, self._residuals = problems, Residuals(self._source, batch, problems)
        self._lengths = _lengths(batch.starts)
        self._parts = list(starmap(slice, pairwise(batch.starts.tolist())))
        usual = np.minimum(USUAL_SET, 32 + (9 * np.sqrt(self._lengths)).astype(int) // 32 * 32)
        self._set_sizes = np.where(self._lengths <= SMALL_PROBLEM, self._lengths, usual)
        self._sets = WorkingSets(
            np.empty((len(problems), min(self._lengths.max(), LARGEST_SET)), np.int64),
            np.zeros(len(problems), np.int64),
            np.zeros(len(batch.row), bool),
        )
        self._work = np.zeros(len(problems))
        self._grams = self._source.working.allocate(0)
        self._activate(np.arange(len(batch.row)))
        self._residuals.catch_up()

    def _activate(self, variables: np.ndarray) -> None:
        self._active, self._bounds = variables, variables.searchsorted(self._batch.starts)

    def violations(self) -> np.ndarray:
        found = survey(self._batch, self._active, self._bounds)
        self._extremes, self._middles, self._n_free = found
        self._violations = violations_of(self._extremes)
        return self._violations

    def shrink(self, running: np.ndarray) -> None:
        # As in LIBSVM, a variable goes when it is part of no violating pair.
        limits = self._extremes[..., ::-1].copy()
        if not self._shrinking:
            limits[:] = -np.inf, np.inf
        limits[~running] = np.inf, -np.inf
        self._activate(within_reach(self._batch, self._active, self._bounds, limits))

    def select(self) -> None:
        batch, sets, sizes, bounds = self._batch, self._sets, self._set_sizes, self._bounds
        n_active = _lengths(bounds)
        # Once half of the active variables are free, all of them will move, and many times.
        takes_all = n_active <= np.maximum(sizes, np.minimum(LARGEST_SET, 2 * self._n_free))
        quotas = sizes = np.where(takes_all, n_active, sizes)
        if self._source.has_geometry and not takes_all.all():
            is_crowded = ~takes_all & (2 * self._n_free > sizes) & (self._lengths > 8 * sizes)
            quotas = np.where(is_crowded, sizes // 7, sizes)
            sets.counts[is_crowded] = 0
        arguments = batch, self._active, bounds, self._extremes, quotas, sets
        self._threads.run(select_working_sets, len(sizes), 20 * len(self._active), *arguments)
        for problem in np.flatnonzero(quotas < sizes):
            sets.counts[problem] = add_neighbours(
                batch,
                self._source.working.rows,
                self._active[bounds[problem] : bounds[problem + 1]],
                self._middles[problem],
                sets.members[problem, : sizes[problem]],
                sets.counts[problem],
            )

    def solve(self, goal: np.ndarray, most_iterations: np.ndarray) -> np.ndarray:
        matrix, counts = self._source.working, self._sets.counts
        # While other variables wait outside, there is no point in polishing a working set.
        n_active = _lengths(self._bounds)
        reduction = np.where(counts == n_active, 1e-4, np.where(n_active < 6 * counts, 0.03, 0.12))
        goals = np.maximum(goal, reduction * self._violations)
        iterations = np.minimum(
            most_iterations, STEPS_PER_MEMBER * np.minimum(counts, USUAL_SET) + 1000
        )
        members, jobs, line_starts, cuts, room = _lay_out(self._sets, matrix.lanes)
        if self._source.gathers:
            members.sort()  # problems stay apart, and stored lines are read in order
        if len(self._grams) < room or self._grams.dtype != matrix.dtype:
            self._grams = matrix.allocate(room)
        rows, bounds = self._batch.row[members], np.append(jobs[:, 0], len(members))
        changes = np.empty(len(members))
        for first, stop in pairwise(cuts):
            part = slice(first, stop)
            self._source.store_grams(jobs[part], rows, line_starts, self._grams)
            arguments = self._batch, members, bounds[first:], self._grams, line_starts
            results = self._middles[part], goals[part], iterations[part], changes
            self._threads.run(solve_blocks, stop - first, 4 * room, *arguments, *results)
        moved = np.flatnonzero(changes)
        self._moved = rows[moved], changes[moved], moved.searchsorted(bounds)
        self._work += counts * (counts + iterations)
        return iterations

    def update(self) -> None:
        self._residuals.follow(self._active, self._bounds, *self._moved)
        self._work += _lengths(self._bounds) * _lengths(self._moved[2])

    def rebuild(self, chosen: np.ndarray, settle_below: float) -> None:
        variables = np.flatnonzero(np.repeat(chosen, self._lengths))
        self._residuals.rebuild(variables, settle_below)
        self._work[chosen] = 0
        self._activate(variables)

    def effort(self) -> tuple[np.ndarray, np.ndarray]:
        support = np.add.reduceat(self._batch.beta != 0, self._batch.starts[:-1], dtype=np.int64)
        return self._work, self._lengths * support

    def drift(self) -> np.ndarray:
        return self._residuals.drift

    def sizes(self) -> np.ndarray:
        return np.add.reduceat(np.abs(self._batch.beta), self._batch.starts[:-1])

    def residuals_of(self, index: int, variables: np.ndarray) -> np.ndarray:
        problem, beta = self._problems[index], self._batch.beta[self._parts[index]]
        support = beta.nonzero()[0]
        sums = self._source.sums(problem.rows[variables], problem.rows[support], beta[support])
        return problem.target[variables] - sums

    def point(self, index: int) -> Point:
        part = self._parts[index]
        _, residual, error = self._residuals.known
        return Point(self._batch.beta[part], residual[part], error[part])


def _lengths(bounds: np.ndarray) -> np.ndarray:
    return bounds[1:] - bounds[:-1]  # np.diff's own overhead shows in small fits


@compiled
def _lay_out(sets: WorkingSets, lanes: int) -> tuple:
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
        if used + count * stride > GRAM_ENTRIES and used:
            n_runs, used = n_runs + 1, 0
        cuts[n_runs + 1] = problem + 1
        jobs[problem, 0] = jobs[problem, 2] = at
        for place in range(count):
            members[at], line_starts[at] = sets.members[problem, place], used
            at, used = at + 1, used + stride
        jobs[problem, 1] = jobs[problem, 3] = at
        room = max(room, used)
    return members, jobs, line_starts, cuts[: n_runs + 2], room
