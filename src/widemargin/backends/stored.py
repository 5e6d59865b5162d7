"""A kernel matrix that is already there, as a precomputed one is, or that of a user's function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from widemargin.arrays import RowsLike, as_array, normal_form
from widemargin.backends.base import KernelOperator, Products
from widemargin.backends.cpu.matrix import CYCLES_PER_TASK
from widemargin.backends.cpu.sweeps import (
    FIRST_SOURCE,
    FIRST_TARGET,
    SOURCE_STOP,
    TARGET_STOP,
    cut_jobs,
)
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads, draw_tickets

READ_CYCLES = 3.0
STRETCH = 1024  # targets that one source is read for at a time, so that memory streams


class StoredOperator(KernelOperator):
    """Row i is row and column `places[i]` of `gram`, whose lines may be padded as a block's are."""

    prefers_order = True

    def __init__(self, gram: np.ndarray, places: np.ndarray, threads: Threads) -> None:
        super().__init__(float(np.abs(gram.diagonal()[places]).max()))
        self._gram = as_strided(gram, (len(gram), gram.strides[0] // gram.itemsize))
        self._places, self._threads = places, threads

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), len(columns)))
        line_starts = np.arange(len(rows)) * len(columns)
        self._read(Products.one(columns, rows, np.zeros(0)), line_starts, out)
        return out

    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        sums = np.zeros(len(products.targets))
        self._read(products, np.zeros(0, np.int64), sums)
        return sums

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        self._read(Products(jobs, rows, rows, np.zeros(0)), line_starts, out)

    def _read(self, products: Products, line_starts: np.ndarray, out: np.ndarray) -> None:
        jobs, targets, sources, weights = products
        tasks, entries = cut_jobs(jobs, CYCLES_PER_TASK / READ_CYCLES, STRETCH)
        arguments = tasks, self._gram, self._places[targets], self._places[sources], line_starts
        cycles = entries * READ_CYCLES
        self._threads.run(_read_lines, len(tasks), cycles, *arguments, weights, out.reshape(-1))


@compiled
def _read_lines(
    tickets: np.ndarray,
    tasks: np.ndarray,
    gram: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    line_starts: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """With `weights`, add up the sources' lines in `out`; else copy each to its `line_starts`."""
    for ticket in draw_tickets(tickets):
        task = tasks[ticket]
        columns = targets[task[FIRST_TARGET] : task[TARGET_STOP]]
        for s in range(task[FIRST_SOURCE], task[SOURCE_STOP]):
            line = gram[sources[s]]
            if len(weights):
                sums, weight = out[task[FIRST_TARGET] :], weights[s]
                for t in range(len(columns)):
                    sums[t] += weight * line[np.uint64(columns[t])]
            else:
                copy = out[line_starts[s] + task[FIRST_TARGET] - task[4] :]
                for t in range(len(columns)):
                    copy[t] = line[np.uint64(columns[t])]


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
