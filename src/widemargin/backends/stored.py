"""A kernel matrix that is already there, as a precomputed one is, or that of a user's function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from widemargin.arrays import RowsLike, as_array, normal_form
from widemargin.backends.base import KernelOperator, Products
from widemargin.backends.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads, draw_tickets

READ_CYCLES = 3.0
STRIPE_ENTRIES, MOST_STRIPES = 2**17, 64
SOURCES_PER_SUM = 32  # at least, on average, since each stripe has sums of its own
CACHED_BYTES = 2**23


class StoredOperator(KernelOperator):
    """Row i is row and column `places[i]` of `gram`, whose lines may be padded as a block's are."""

    prefers_order = True

    def __init__(self, gram: np.ndarray, places: np.ndarray, threads: Threads) -> None:
        super().__init__(float(np.abs(gram.diagonal()[places]).max()))
        self._gram = as_strided(gram, (len(gram), gram.strides[0] // gram.itemsize))
        self._places, self._threads = places, threads

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), len(columns)))
        jobs, line_starts = np.array([[0, len(columns), 0, len(rows)]]), np.arange(len(rows))
        self._read(Products(jobs, columns, rows, np.zeros(0)), line_starts * len(columns), out)
        return out

    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        return self._read(products, np.zeros(0, np.int64), np.zeros(0))

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        self._read(Products(jobs, rows, rows, np.zeros(0)), line_starts, out)

    def _read(self, products: Products, line_starts: np.ndarray, out: np.ndarray) -> np.ndarray:
        """A task is a stripe of the sources, so each line comes from memory once for all jobs."""
        jobs, targets, sources, weights = products
        visits, entries = _visits(jobs)
        lines, n_sums = self._places[sources], 0 if len(line_starts) else len(targets)
        if len(jobs) > 1 and self._gram.nbytes > CACHED_BYTES:
            visits = visits.take(lines[visits[:, 0]].argsort(), axis=0)
        count = min(MOST_STRIPES, 1 + entries // max(STRIPE_ENTRIES, SOURCES_PER_SUM * n_sums))
        sums = np.zeros((count, n_sums))
        arguments = visits, self._gram, self._places[targets], lines, weights, sums, line_starts
        self._threads.run(_read_lines, count, entries * READ_CYCLES, *arguments, out.reshape(-1))
        return sums[0] if count == 1 else sums.sum(axis=0)


@compiled
def _visits(jobs: np.ndarray) -> tuple[np.ndarray, int]:
    """Each source of each job, with the range of its targets; and the count of entries."""
    count = entries = 0
    for job in jobs:
        count += job[SOURCE_STOP] - job[FIRST_SOURCE]
    visits, count = np.empty((count, 3), np.int64), 0
    for job in jobs:
        first, stop = job[FIRST_TARGET], job[TARGET_STOP]
        for source in range(job[FIRST_SOURCE], job[SOURCE_STOP] if first < stop else 0):
            visits[count, 0], visits[count, 1], visits[count, 2] = source, first, stop
            count, entries = count + 1, entries + stop - first
    return visits[:count], entries


@compiled
def _read_lines(
    tickets: np.ndarray,
    visits: np.ndarray,
    gram: np.ndarray,
    columns: np.ndarray,
    lines: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    line_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """With `weights`, add up the sources' lines in `sums`; else copy each to its `line_starts`."""
    for stripe in draw_tickets(tickets):
        for v in range(len(visits) * stripe // len(sums), len(visits) * (stripe + 1) // len(sums)):
            source, first, stop = visits[v, 0], np.uint64(visits[v, 1]), np.uint64(visits[v, 2])
            line = np.uint64(lines[source])
            if len(weights):
                weight, own = weights[source], np.uint64(stripe)
                for t in range(first, stop):
                    sums[own, t] += weight * gram[line, np.uint64(columns[t])]
            else:
                start = np.uint64(line_starts[source])
                for t in range(stop - first):
                    out[start + t] = gram[line, np.uint64(columns[first + t])]


def call_kernel(
    kernel: Callable[..., Any], X: RowsLike, Z: RowsLike, shape: tuple[int, int]
) -> np.ndarray:
    """The values of a user's kernel function, checked."""
    values = kernel(X, Z)
    values = normal_form(np.asarray(as_array(values), np.float64, order="C"))
    if values.shape != shape:
        raise ValueError(f"The kernel returned shape {values.shape}, where {shape} was needed.")
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity.")
    return values
