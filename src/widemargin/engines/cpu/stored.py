"""A kernel matrix that is already there, as a precomputed one is."""

import numpy as np

from widemargin.engines.cpu.matrix import CYCLES_PER_TASK, KernelMatrix, Product
from widemargin.engines.cpu.panels import GramRows
from widemargin.engines.cpu.sweeps import (
    FIRST_SOURCE,
    FIRST_TARGET,
    SOURCE_STOP,
    TARGET_STOP,
    cut_jobs,
)
from widemargin.native.jit import compiled
from widemargin.native.threads import take_ticket

READ_CYCLES = 3.0
STRETCH = 1024  # targets that one source is read for at a time, so that memory streams


class StoredMatrix(KernelMatrix):
    def store(
        self,
        jobs: np.ndarray,
        targets: np.ndarray,
        sources: np.ndarray,
        line_starts: np.ndarray,
        out: np.ndarray,
    ) -> None:
        self._read(jobs, targets, sources, line_starts, np.zeros(0), out)

    def add_product(self, product: Product, sums: np.ndarray) -> None:
        self._read(*product[:3], np.zeros(0, np.int64), product.weights, sums[0])

    def _read(
        self, jobs: np.ndarray, targets: np.ndarray, sources: np.ndarray, *rest: np.ndarray
    ) -> None:
        assert isinstance(self.rows, GramRows)
        tasks, entries = cut_jobs(jobs, CYCLES_PER_TASK / READ_CYCLES, STRETCH)
        places = self.rows.places
        arguments = tasks, self.rows.values, places[targets], places[sources], *rest
        self.threads.run(_read_lines, len(tasks), entries * READ_CYCLES, *arguments)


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
    while True:
        ticket = take_ticket(tickets)
        if ticket < 0:
            return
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
