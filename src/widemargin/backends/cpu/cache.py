"""Kernel values kept for later rounds and for other problems, within a budget.

The rows fall into *segments*, the classes, and a *line* holds one row's values against one
segment. So class pairs share what they have in common, and no pair pays for a third class.
Lines lie in a ring, where the newest overwrite the oldest. When the ring is full and most of its
columns have been shrunk away, it starts afresh on the columns that are left.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from widemargin.backends.base import Products
from widemargin.backends.cpu import sweeps
from widemargin.backends.cpu.matrix import CYCLES_PER_TASK, KernelBlocks
from widemargin.backends.cpu.panels import TILE_SOURCES
from widemargin.backends.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.jit import compiled, lean
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import aligned_empty, aligned_zeros, lanes, load, splat, store

ABSENT = -(2**62)
SPAN = 2048  # the columns summed at a time: their sums stay in the first-level cache
LEAST_SPAN = 128
READ_CYCLES = 0.7
GATHER_CYCLES = 5.0


class Ring(NamedTuple):
    write_offsets: np.ndarray  # [segment, row]: how many values had been written before this line
    written: np.ndarray  # one number: how many have been written by now
    capacity: int
    lanes: int
    row_bounds: np.ndarray  # of the segments, among the rows
    column_bounds: np.ndarray  # and among the columns


class LineSource(Protocol):
    """What computes the values that the cache lacks, as a `KernelMatrix` does."""

    dtype: np.dtype
    lanes: int
    threads: Threads

    def store_lines(
        self, blocks: KernelBlocks, line_starts: np.ndarray, out: np.ndarray, recurs: bool = False
    ) -> None: ...

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None: ...

    def add_product(self, products: Products, sums: np.ndarray) -> None: ...


class LineCache:
    def __init__(self, matrix: LineSource, segments: np.ndarray, budget_bytes: float) -> None:
        self._matrix = matrix
        n_rows = int(segments[-1])
        write_offsets = np.empty((len(segments) - 1, n_rows), np.int64)
        everything = n_rows * (n_rows + len(segments) * matrix.lanes)
        affordable = int(budget_bytes - write_offsets.nbytes) // matrix.dtype.itemsize
        self.holds_everything = everything <= affordable
        capacity = min(everything, affordable) // matrix.lanes * matrix.lanes
        self._lines = aligned_empty(capacity, matrix.dtype)
        self._ring = Ring(
            write_offsets, np.zeros(1, np.int64), capacity, matrix.lanes, segments, segments
        )
        self._segment_of = np.arange(len(segments) - 1).repeat(np.diff(segments))
        self._start_on(np.arange(n_rows))

    @staticmethod
    def is_affordable(segments: np.ndarray, budget_bytes: float) -> bool:
        """Whether the index and a useful number of lines fit."""
        return bool(8 * segments[-1] * (2 * len(segments) + 16) < budget_bytes)

    def _start_on(self, columns: np.ndarray) -> None:
        self._columns = columns
        self._column_of = np.full(self._ring.write_offsets.shape[1], -1)
        self._column_of[columns] = np.arange(len(columns))
        self._ring.write_offsets[:] = ABSENT
        self._ring.written[0] = 0
        self._ring = self._ring._replace(column_bounds=columns.searchsorted(self._ring.row_bounds))

    def focus(self, targets: np.ndarray) -> None:
        """Make sure that the columns suit these targets, which will be asked for again."""
        is_full = self._ring.written[0] > 0.9 * self._ring.capacity and not self.holds_everything
        if not is_full and len(self._columns) == len(self._column_of):
            return
        wanted = np.zeros(len(self._column_of), bool)
        wanted[targets] = True
        columns = np.flatnonzero(wanted)
        if self._column_of[columns].min() < 0 or (
            is_full and 2 * len(columns) < len(self._columns)
        ):
            self._start_on(columns)

    def add_product(self, product: Products, sums: np.ndarray) -> None:
        matrix, ring, columns = self._matrix, self._ring, self._column_of[product.targets]
        if columns.min() < 0:
            matrix.add_product(product, sums)
            return
        jobs, segments = _cut_by_segment(product.jobs, product.targets, ring.row_bounds)
        new_jobs, new_rows, new_starts = _admit(ring, jobs, segments, product.sources)
        new_lines = new_jobs, self._columns, new_rows
        matrix.store_lines(new_lines, new_starts, self._lines, recurs=True)
        hits, misses, places, weights = _look_up(ring, jobs, segments, *product[2:])
        matrix.add_product(Products(misses, product.targets, places, weights), sums)
        # Lines are best read in long spans, but each thread needs an equal share of them.
        n_spans = -(-len(columns) // (SPAN // 2 * matrix.threads.count)) * matrix.threads.count
        span = max(-(-len(columns) // n_spans), LEAST_SPAN)
        tasks, entries = sweeps.cut_jobs(hits, 4 * CYCLES_PER_TASK, span)
        arguments = tasks, self._lines, columns, places, weights, sums
        matrix.threads.run(_sum_lines, len(tasks), entries * READ_CYCLES, *arguments)

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        """As `KernelMatrix.store_grams`, but from cached lines if it can."""
        first, stop = jobs[0, FIRST_TARGET], jobs[-1, TARGET_STOP]
        columns = self._column_of[rows]
        if columns[first:stop].min(initial=0) < 0:
            self._matrix.store_grams(jobs, rows, line_starts, out)
            return
        segments = self._segment_of[rows]
        is_cached = _has_lines(self._ring, jobs, rows, segments)
        absent = first + np.flatnonzero(~is_cached[first:stop])
        computed = jobs.copy()
        computed[:, FIRST_SOURCE:] = absent.searchsorted(jobs[:, FIRST_SOURCE:])
        self._matrix.store_lines((computed, rows, rows[absent]), line_starts[absent], out)
        # Tasks cut the targets, which in a Gram matrix are the lines too.
        tasks, entries = sweeps.cut_jobs(jobs, CYCLES_PER_TASK / GATHER_CYCLES, 1)
        arguments = tasks, self._ring, self._lines, rows, segments, columns, is_cached, line_starts
        self._matrix.threads.run(_gather, len(tasks), entries * GATHER_CYCLES, *arguments, out)


@compiled
def _has_lines(ring: Ring, jobs: np.ndarray, rows: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Whether each row has a line for every segment in its job."""
    is_cached = np.ones(len(rows), np.bool_)
    last_job = np.full(len(ring.write_offsets), -1)
    for job in range(len(jobs)):
        for t in range(jobs[job, FIRST_TARGET], jobs[job, TARGET_STOP]):
            if last_job[segments[t]] != job:
                last_job[segments[t]] = job
                for s in range(jobs[job, FIRST_SOURCE], jobs[job, SOURCE_STOP]):
                    offset = ring.write_offsets[segments[t], rows[s]]
                    is_cached[s] &= offset >= ring.written[0] - ring.capacity
    return is_cached


@task_loop
def _gather(
    tickets: np.ndarray,
    tasks: np.ndarray,
    ring: Ring,
    lines: np.ndarray,
    rows: np.ndarray,
    segments: np.ndarray,
    columns: np.ndarray,
    is_cached: np.ndarray,
    line_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    for ticket in draw_tickets(tickets):
        first, stop = tasks[ticket, FIRST_SOURCE], tasks[ticket, SOURCE_STOP]
        for s in range(tasks[ticket, FIRST_TARGET], tasks[ticket, TARGET_STOP]):
            segment = place = -1
            for t in range(first, stop if is_cached[s] else first):
                if segments[np.uint64(t)] != segment:
                    segment = segments[t]
                    offset = ring.write_offsets[segment, rows[s]]
                    place = offset % ring.capacity - ring.column_bounds[segment]
                value = lines[np.uint64(place + columns[np.uint64(t)])]
                out[np.uint64(line_starts[s] + t - first)] = value


@compiled
def _cut_by_segment(
    jobs: np.ndarray, targets: np.ndarray, row_bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    room = min(len(targets), len(jobs) * (len(row_bounds) - 1))
    cut, segments = np.empty((room, 4), np.int64), np.empty(room, np.int64)
    count = 0
    for job in jobs:
        t, segment = job[FIRST_TARGET], 0
        while t < job[TARGET_STOP]:
            while targets[t] >= row_bounds[segment + 1]:
                segment += 1
            cut[count, FIRST_TARGET] = t
            while t < job[TARGET_STOP] and targets[t] < row_bounds[segment + 1]:
                t += 1
            cut[count, TARGET_STOP], segments[count] = t, segment
            cut[count, FIRST_SOURCE], cut[count, SOURCE_STOP] = job[FIRST_SOURCE], job[SOURCE_STOP]
            count += 1
    return cut[:count], segments[:count]


@lean
def _count_sources(jobs: Any) -> int:
    count = 0
    for job in range(len(jobs)):
        count += jobs[job, SOURCE_STOP] - jobs[job, FIRST_SOURCE]
    return count


@compiled
def _admit(
    ring: Ring, jobs: np.ndarray, segments: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make room for the missing lines. Returns the jobs, rows and places that will fill them."""
    new_jobs = np.zeros((len(ring.write_offsets), 4), np.int64)
    rows, starts = np.empty((2, _count_sources(jobs)), np.int64)
    head = ring.written[0]
    last_head = max(ring.capacity, head + ring.capacity // 4)  # one round must not flush the ring
    count = 0
    for segment in range(len(ring.write_offsets)):
        first, stop = ring.column_bounds[segment], ring.column_bounds[segment + 1]
        length = (stop - first + ring.lanes - 1) // ring.lanes * ring.lanes
        new_jobs[segment, FIRST_TARGET], new_jobs[segment, TARGET_STOP] = first, stop
        new_jobs[segment, FIRST_SOURCE] = count
        for job in range(len(jobs)):
            if segments[job] != segment:
                continue
            # A line is worth evicting for only if most of it is needed now.
            is_wide = 2 * (jobs[job, TARGET_STOP] - jobs[job, FIRST_TARGET]) >= stop - first
            for s in range(jobs[job, FIRST_SOURCE], jobs[job, SOURCE_STOP]):
                if ring.write_offsets[segment, sources[s]] >= head - ring.capacity:
                    continue
                left = ring.capacity - head % ring.capacity
                offset = head if length <= left else head + left
                if offset + length > min(last_head, ring.written[0] + ring.capacity):
                    break
                if is_wide or offset + length <= ring.capacity:
                    ring.write_offsets[segment, sources[s]], head = offset, offset + length
                    rows[count], starts[count] = sources[s], offset % ring.capacity
                    count += 1
        new_jobs[segment, SOURCE_STOP] = count
    ring.written[0] = head
    return new_jobs, rows[:count], starts[:count]


@compiled
def _look_up(
    ring: Ring, jobs: np.ndarray, segments: np.ndarray, sources: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Split each job into hits, placed where column 0 of the line would be, and missing rows."""
    hits, misses = jobs.copy(), jobs.copy()
    places = np.empty(_count_sources(jobs), np.int64)
    sorted_weights = np.empty(len(places))
    stop = 0
    for job in range(len(jobs)):
        front = hits[job, FIRST_SOURCE] = stop
        stop += jobs[job, SOURCE_STOP] - jobs[job, FIRST_SOURCE]
        back = misses[job, SOURCE_STOP] = stop
        for s in range(jobs[job, FIRST_SOURCE], jobs[job, SOURCE_STOP]):
            offset = ring.write_offsets[segments[job], sources[s]]
            if offset >= ring.written[0] - ring.capacity:
                places[front] = offset % ring.capacity - ring.column_bounds[segments[job]]
                sorted_weights[front] = weights[s]
                front += 1
            else:
                back -= 1
                places[back], sorted_weights[back] = sources[s], weights[s]
        hits[job, SOURCE_STOP] = misses[job, FIRST_SOURCE] = front
    return hits, misses, places, sorted_weights


@task_loop
def _sum_lines(
    tickets: np.ndarray,
    tasks: np.ndarray,
    lines: np.ndarray,
    columns: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """As `sweeps.sum_values`, from stored lines."""
    partial = aligned_zeros(lines, SPAN, 0)
    for ticket in draw_tickets(tickets):
        task = tasks[ticket]
        first = task[FIRST_TARGET]
        while first < task[TARGET_STOP]:
            last, origin = first, columns[first]
            while last < task[TARGET_STOP] and columns[last] < origin + SPAN:
                last += 1
            for start in range(task[FIRST_SOURCE], task[SOURCE_STOP], TILE_SOURCES):
                stop = min(start + TILE_SOURCES, task[SOURCE_STOP])
                chunk = places[start:stop], weights[start:stop]
                _sum_span(lines, columns[first:last], *chunk, partial)
                for t in range(first, last):
                    sums[np.uint64(t)] += partial[np.uint64(columns[np.uint64(t)] - origin)]
            first = last


@lean
def _sum_span(lines: Any, columns: Any, places: Any, weights: Any, partial: Any) -> None:
    """Four lines at a time, so that four streams come from memory at once."""
    n, last = lanes(lines), len(places) - 1
    n_vectors = (columns[-1] - columns[0]) // n + 1
    for i in range(n_vectors):
        store(partial, i * n, splat(lines, 0))
    for s in range(0, len(places), 4):
        p0, p1 = places[s] + columns[0], places[min(s + 1, last)] + columns[0]
        p2, p3 = places[min(s + 2, last)] + columns[0], places[min(s + 3, last)] + columns[0]
        w0, w1 = weights[s], weights[s + 1] if s + 1 <= last else 0.0
        w2, w3 = weights[s + 2] if s + 2 <= last else 0.0, weights[s + 3] if s + 3 <= last else 0.0
        for i in range(n_vectors):
            k0, k1 = load(lines, p0 + i * n), load(lines, p1 + i * n)
            k2, k3 = load(lines, p2 + i * n), load(lines, p3 + i * n)
            signed = load(partial, i * n) + splat(k0, w0) * k0 + splat(k0, w1) * k1
            store(partial, i * n, signed + splat(k0, w2) * k2 + splat(k0, w3) * k3)
