"""The CPU engine. `engines.base.Engine` says what each method does."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from widemargin.engines.cpu.batch import (
    LOW,
    UP,
    Batch,
    WorkingSets,
    find_extremes,
    select_working_sets,
    violations_of,
    within_reach,
)
from widemargin.engines.cpu.residuals import Residuals
from widemargin.engines.cpu.smo import solve_blocks
from widemargin.engines.cpu.source import KernelSource
from widemargin.native.jit import compiled
from widemargin.problems.dual import Point, Problem

T = dict(q=2048, keep=0.5, red=0.2, theta=0.0, qs=9.0, sample=0)
BATCH_VARIABLES = 1_000_000
BATCH_PROBLEMS = 1024
GRAM_ENTRIES = 2**21  # of the working sets that are solved together; they should stay in cache
STEPS_PER_MEMBER = 50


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
        self._residuals = Residuals(self._source, batch, problems)
        self._lengths = np.diff(batch.starts)
        self._set_sizes = np.minimum(
            T["q"], (T["qs"] * np.sqrt(self._lengths)).astype(int) // 32 * 32 + 32
        )
        self._sets = WorkingSets(
            np.empty((len(problems), self._set_sizes.max()), np.int64),
            np.zeros(len(problems), np.int64),
            np.zeros(len(batch.row), bool),
        )
        self._work = np.zeros(len(problems))
        self._grams = self._source.working.allocate(0)
        self._activate(np.arange(len(batch.row)))

    def _activate(self, variables: np.ndarray) -> None:
        self._active, self._bounds = variables, variables.searchsorted(self._batch.starts)

    def violations(self) -> np.ndarray:
        self._extremes = find_extremes(self._batch, self._active, self._bounds)
        self._violations = violations_of(self._extremes)
        return self._violations

    def shrink(self, running: np.ndarray) -> None:
        # As in LIBSVM, a variable goes when it is part of no violating pair.
        limits = self._extremes[..., ::-1].copy()
        if T["theta"]:
            w = np.clip(self._violations, 0, None)[:, None] * T["theta"]
            limits[..., UP] += w
            limits[..., LOW] -= w
        if not self._shrinking:
            limits[:] = -np.inf, np.inf
        limits[~running] = np.inf, -np.inf
        self._activate(within_reach(self._batch, self._active, self._bounds, limits))

    def select(self) -> None:
        arguments = (
            self._batch,
            self._active,
            self._bounds,
            self._extremes,
            self._set_sizes,
            T["keep"],
        )
        cycles = 20 * len(self._active)
        self._threads.run(select_working_sets, len(self._work), cycles, *arguments, self._sets)

    def solve(self, goal: np.ndarray, most_iterations: np.ndarray) -> np.ndarray:
        matrix, counts = self._source.working, self._sets.counts
        # While other variables wait outside, there is no point in polishing a working set.
        is_whole = counts == self._bounds[1:] - self._bounds[:-1]
        goals = np.maximum(goal, np.where(is_whole, 1e-4, T["red"]) * self._violations)
        iterations = np.minimum(most_iterations, STEPS_PER_MEMBER * counts + 1000)
        members, jobs, line_starts, cuts, room, middles = _lay_out(
            self._sets, self._extremes, matrix.lanes
        )
        if len(self._grams) < room or self._grams.dtype != matrix.dtype:
            self._grams = matrix.allocate(room)
        rows, bounds = self._batch.row[members], np.append(jobs[:, 0], len(members))
        changes = np.empty(len(members))
        for first, stop in pairwise(cuts):
            part = slice(first, stop)
            matrix.store(jobs[part], rows, rows, line_starts, self._grams)
            arguments = self._batch, members, bounds[first:], self._grams, line_starts
            results = middles[part], goals[part], iterations[part], changes
            self._threads.run(solve_blocks, stop - first, 4 * room, *arguments, *results)
        moved = np.flatnonzero(changes)
        self._moved = rows[moved], changes[moved], moved.searchsorted(bounds)
        self._work += counts * (counts + iterations)
        return iterations

    def update(self) -> None:
        self._residuals.follow(self._active, self._bounds, *self._moved)
        self._work += (self._bounds[1:] - self._bounds[:-1]) * np.diff(self._moved[2])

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

    def point(self, index: int) -> Point:
        part = slice(*self._batch.starts[index : index + 2])
        _, residual, error = self._residuals.known
        return Point(self._batch.beta[part], residual[part], error[part])


@compiled
def _lay_out(sets: WorkingSets, extremes: np.ndarray, lanes: int) -> tuple:
    """Place the working sets end to end, and their Gram matrices in runs that reuse one buffer."""
    n_problems, total = len(sets.counts), 0
    for count in sets.counts:
        total += count
    members, line_starts = np.empty((2, total), np.int64)
    jobs, cuts = np.empty((n_problems, 4), np.int64), np.zeros(n_problems + 1, np.int64)
    middles = np.zeros((n_problems, 2))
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
        for group in range(2):
            middle = (extremes[problem, group, UP] + extremes[problem, group, LOW]) / 2
            middles[problem, group] = middle if abs(middle) < np.inf else 0
    return members, jobs, line_starts, cuts[: n_runs + 2], room, middles
