"""A kernel matrix that is already there, as a precomputed one is, or that of a user's function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from widemargin.arrays import RowsLike, as_array, normal_form
from widemargin.backends.base import KernelOperator, LineRecipe, Products
from widemargin.backends.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.jit import compiled
from widemargin.native.rows import wrap
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import VECTOR_BYTES, load, prefetch, splat, store

READ_CYCLES = 3.0
STRIPE_ENTRIES, MOST_STRIPES = 2**17, 64
SOURCES_PER_SUM = 32  # at least, on average, since each stripe has sums of its own
CACHED_BYTES = 2**23
LANES = VECTOR_BYTES // 8
SOURCE, LINE, FIRST, STOP = range(4)
PREFETCH_STEP = 4  # targets


class StoredOperator(KernelOperator):
    """Row i is row and column `places[i]` of `gram`, whose lines may be padded as a block's are."""

    prefers_order = True
    largest_whole_set = 2016  # each round would fetch most of its members' lines from memory again

    def __init__(self, gram: np.ndarray, places: np.ndarray, threads: Threads) -> None:
        super().__init__(float(np.abs(gram.diagonal()[places]).max()))
        if gram.shape[1] < LANES:
            gram = np.pad(gram, [(0, 0), (0, LANES)])
        self._width, self._stride = gram.shape[1], gram.strides[0] // gram.itemsize
        length = (len(gram) - 1) * self._stride + self._width
        self._values = as_strided(gram, (length,), (gram.itemsize,))
        self._places, self._threads = places, threads
        self._is_scattered = gram.nbytes > CACHED_BYTES and bool((np.diff(places) != 1).any())

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), len(columns)))
        jobs, line_starts = np.array([[0, len(columns), 0, len(rows)]]), np.arange(len(rows))
        self._copy(jobs, columns, rows, line_starts * len(columns), out.reshape(-1))
        return out

    def line_recipe(self, n_sets: int) -> LineRecipe | None:
        """For few sets, it is quicker for all threads to copy. The values are the same."""
        if 4 * n_sets < self._threads.count:  # SMO asks for about a quarter of the lines
            return None
        starts = (self._places * self._stride).astype(np.uint64)
        lines = wrap(np.zeros((0, 0)))._replace(starts=starts, values=self._values)
        return LineRecipe(lines, places=self._places)

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        self._copy(jobs, rows, rows, line_starts, out)

    def _copy(
        self,
        jobs: np.ndarray,
        targets: np.ndarray,
        sources: np.ndarray,
        line_starts: np.ndarray,
        out: np.ndarray,
    ) -> None:
        first, stop = jobs[0, FIRST_TARGET], jobs[-1, TARGET_STOP]
        visits, entries = self._visits(jobs - [first, first, 0, 0], sources)
        count = min(MOST_STRIPES, 1 + entries // STRIPE_ENTRIES)
        arguments = visits, count, self._values, self._places[targets[first:stop]], line_starts, out
        self._threads.run(_copy_lines, count, entries * READ_CYCLES, *arguments)

    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        """Whole vectors of adjacent columns are summed, as they come from memory together."""
        jobs, targets, sources, weights = products
        jobs, columns, slots = _vectors(jobs, self._places[targets], self._width)
        visits, entries = self._visits(jobs, sources)
        stripe = max(STRIPE_ENTRIES, SOURCES_PER_SUM * len(columns))
        count = min(MOST_STRIPES, 1 + entries // stripe)
        sums = np.zeros((count, LANES * len(columns) + 1))
        arguments = visits, self._values, columns, weights, sums
        self._threads.run(_sum_lines, count, 2 * entries * READ_CYCLES, *arguments)
        return (sums[0] if count == 1 else sums.sum(axis=0))[slots]

    def _visits(self, jobs: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, int]:
        """Where jobs read all over each line, they go by line, so that it is fetched once."""
        visits, entries = _visits(jobs, sources, self._places, self._stride)
        if len(jobs) > 1 and self._is_scattered:
            visits = visits.take(visits[:, LINE].argsort(), axis=0)
        return visits, entries


@compiled
def _visits(
    jobs: np.ndarray, sources: np.ndarray, places: np.ndarray, stride: int
) -> tuple[np.ndarray, int]:
    """A visit is a SOURCE, the start of its LINE, and its job's FIRST and STOP target.

    It returns those of all jobs, and the count of their targets.
    """
    count = entries = 0
    for job in jobs:
        count += job[SOURCE_STOP] - job[FIRST_SOURCE]
    visits, count = np.empty((count, 4), np.int64), 0
    for job in jobs:
        first, stop = job[FIRST_TARGET], job[TARGET_STOP]
        for source in range(job[FIRST_SOURCE], job[SOURCE_STOP] if first < stop else 0):
            visits[count] = source, places[sources[source]] * stride, first, stop
            count, entries = count + 1, entries + stop - first
    return visits[:count], entries


@compiled
def _vectors(jobs: np.ndarray, columns: np.ndarray, width: int) -> tuple:
    """Cover each job's columns with SIMD vectors.

    It returns the jobs with those as their targets, the first column of each vector, and each
    column's slot among all the lanes, which is -1 if it is in no job.
    """
    jobs, slots, count = jobs.copy(), np.full(len(columns), -1), 0
    firsts, numbers = np.empty(len(columns), np.int64), np.full(width // LANES + 1, -1)
    for job in jobs:
        first, stop, job[FIRST_TARGET] = job[FIRST_TARGET], job[TARGET_STOP], count
        for t in range(first, stop):
            numbers[np.uint64(columns[t]) // LANES] = len(columns)
        for vector in range(len(numbers)):
            if numbers[vector] == len(columns):
                numbers[vector], firsts[count] = count, min(vector * LANES, width - LANES)
                count += 1
        for t in range(first, stop):
            number = numbers[np.uint64(columns[t]) // LANES]
            slots[t] = number * LANES + columns[t] - firsts[number]
        job[TARGET_STOP] = count
    return jobs, firsts[:count], slots


@task_loop
def _sum_lines(
    tickets: np.ndarray,
    visits: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A task is a stripe of the visits, and has a line of `sums`."""
    for stripe in draw_tickets(tickets):
        own = sums[stripe]
        for v in range(len(visits) * stripe // len(sums), len(visits) * (stripe + 1) // len(sums)):
            line, weight = visits[v, LINE], splat(values, weights[visits[v, SOURCE]])
            for t in range(np.uint64(visits[v, FIRST]), np.uint64(visits[v, STOP])):
                at = np.int64(t) * LANES
                store(own, at, load(own, at) + weight * load(values, line + columns[t]))


@task_loop
def _copy_lines(
    tickets: np.ndarray,
    visits: np.ndarray,
    n_stripes: int,
    values: np.ndarray,
    columns: np.ndarray,
    line_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    for stripe in draw_tickets(tickets):
        for v in range(len(visits) * stripe // n_stripes, len(visits) * (stripe + 1) // n_stripes):
            ahead = min(v + 1, len(visits) - 1)
            for t in range(visits[ahead, FIRST], visits[ahead, STOP], PREFETCH_STEP):
                prefetch(values, visits[ahead, LINE] + columns[np.uint64(t)])
            line, first = np.uint64(visits[v, LINE]), np.uint64(visits[v, FIRST])
            start = np.uint64(line_starts[visits[v, SOURCE]])
            for t in range(np.uint64(visits[v, STOP]) - first):
                out[start + t] = values[line + np.uint64(columns[first + t])]


def call_kernel(
    kernel: Callable[..., Any], X: RowsLike, Z: RowsLike, shape: tuple[int, int]
) -> np.ndarray:
    """The values of a user's kernel function, checked."""
    values, name = kernel(X, Z), getattr(kernel, "__name__", type(kernel).__name__)
    try:
        values = normal_form(np.asarray(as_array(values), np.float64, order="C"))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The kernel {name} returned no matrix of numbers: {error}.") from None
    if values.shape != shape:
        raise ValueError(
            f"The kernel {name} returned shape {values.shape}, where {shape} was needed."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"The kernel {name} returned NaN or infinity.")
    return values
