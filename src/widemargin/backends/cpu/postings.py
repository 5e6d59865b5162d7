"""Kernel values of very sparse rows, such as texts, through an inverted index.

Two such rows share few features, so a panel would mostly multiply zeros. Here a block of targets
is indexed by feature, and a source meets only the *postings* of its own features. Each dot product
is still summed in feature order.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.backends.base import Products
from widemargin.backends.cpu.matrix import KernelBlocks, KernelMatrix
from widemargin.backends.cpu.panels import EncodedRows
from widemargin.backends.cpu.sweeps import (
    FIRST_SOURCE,
    FIRST_TARGET,
    SOURCE_STOP,
    TARGET_STOP,
    cut_jobs,
)
from widemargin.backends.cpu.tiles import apply_to_line, is_of_one_product, scaled_norm
from widemargin.native.jit import compiled, lean
from widemargin.native.threads import Threads, draw_tickets
from widemargin.native.vector import aligned_zeros, prefetch

BLOCK = 4096  # the most targets in one index
WIDE_ENOUGH = 4096  # features; a panel of fewer stays in the processor's cache
FEW_SOURCES, MANY_SOURCES = 200, 1024  # too few to repay an index, and the most for one task
SAMPLE_ROWS = 500


def suits_postings(rows: EncodedRows, program: np.ndarray) -> bool:
    """Whether two rows share under an eighth of their features."""
    if rows.n_slots < WIDE_ENOUGH or len(rows.norms) < FEW_SOURCES:
        return False
    sample = sp.csr_array(rows.rows.matrix()[:: len(rows.norms) // SAMPLE_ROWS + 1])
    counts = np.unique(sample.indices, return_counts=True)[1]
    shared = counts @ (counts - 1) / sample.shape[0]
    return bool(8 * shared < sample.nnz and is_of_one_product(program))


class PostingsMatrix(KernelMatrix):
    """Float32 sums are left to the panels, since the bound on their rounding assumes tiles."""

    def store_lines(self, blocks: KernelBlocks, line_starts: np.ndarray, out: np.ndarray) -> None:
        jobs, columns, rows = blocks
        lengths = jobs[:, SOURCE_STOP] - jobs[:, FIRST_SOURCE]
        if lengths.max(initial=0) < FEW_SOURCES:
            super().store_lines(blocks, line_starts, out)
            return
        runs = [
            (first_target, target_stop, start, min(start + MANY_SOURCES, stop))
            for first_target, target_stop, first, stop in jobs.tolist()
            for start in range(first, stop, MANY_SOURCES)
        ]
        products = Products(np.array(runs), columns, rows, np.zeros(0))
        places = np.arange(len(rows) + 1), line_starts
        self._spread(self.threads, self.rows, self.rows, products, *places, out)

    def add_product(
        self, products: Products, sums: np.ndarray, sources: EncodedRows | None = None
    ) -> None:
        jobs, count = products.jobs, len(products.sources)
        lengths = jobs[:, SOURCE_STOP] - jobs[:, FIRST_SOURCE]
        if self.dtype != np.float64 or lengths.sum() != count or lengths.max() < FEW_SOURCES:
            super().add_product(products, sums, sources)
            return
        places = np.arange(count + 1), jobs[:, FIRST_TARGET].repeat(lengths)
        self._spread(self.threads, self.rows, sources or self.rows, products, *places, sums)

    def symmetric_product(
        self, bounds: np.ndarray, ids: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        jobs, sums = np.column_stack([bounds[:-1], bounds[1:]] * 2), np.zeros(len(ids))
        self.add_product(Products(jobs, ids, ids, weights), sums)
        return sums

    def expand(self, new: EncodedRows, weights: sp.csr_array, threads: Threads) -> np.ndarray:
        count = len(new.norms)
        if count < 16:
            return super().expand(new, weights, threads)
        scores = np.zeros((weights.shape[1], count))
        products = Products.one(np.arange(count), np.arange(weights.shape[0]), weights.data)
        places = weights.indptr.astype(np.int64), weights.indices * np.int64(count)
        self._spread(threads, new, self.rows, products, *places, scores.reshape(-1))
        return scores.T

    def _spread(
        self, threads: Threads, targets: EncodedRows, sources: EncodedRows, *rest: Any
    ) -> None:
        """Blocks shrink to give each thread a few, which changes no value."""
        jobs = rest[0].jobs
        share = (jobs[:, TARGET_STOP] - jobs[:, FIRST_TARGET]).sum() // threads.count
        tasks, entries = cut_jobs(jobs, 0.0, int(np.clip(share, BLOCK // 16, BLOCK)))
        arguments = tasks, self.program, targets, sources, *rest
        threads.run(_spread_lines, len(tasks), entries * self.cycles, *arguments)


@compiled
def _spread_lines(
    tickets: np.ndarray,
    tasks: np.ndarray,
    program: np.ndarray,
    targets: EncodedRows,
    sources: EncodedRows,
    products: Products,
    starts: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each e in range(starts[s], starts[s + 1]), add weights[e] times source s's values against
    its job's targets to out[places[e]:]. With no weights, write the values themselves."""
    line, norms = aligned_zeros(out, BLOCK, 0), aligned_zeros(out, BLOCK, 0)
    spans = np.zeros((targets.n_slots, 2), np.uint32)
    for ticket in draw_tickets(tickets):
        task, size = tasks[ticket], np.int64(1)
        ids = products.targets[task[FIRST_TARGET] : task[TARGET_STOP]]
        for t in range(len(ids)):
            size += np.int64(targets.rows.starts[ids[t] + 1] - targets.rows.starts[ids[t]])
            norms[t] = scaled_norm(program[0], targets.norms[ids[t]])
        features, owners = np.empty(size, np.uint32), np.empty(size, np.uint16)
        values = np.empty(size, out.dtype)
        n_features = _index(targets.rows, ids, spans, features, owners, values)
        for s in range(task[FIRST_SOURCE], task[SOURCE_STOP]):
            row = products.sources[s]
            _dots(sources.rows, row, spans, owners, values, line[: len(ids)])
            own = scaled_norm(program[0], sources.norms[row])
            apply_to_line(program[0], own, norms, len(ids), line)
            for entry in range(starts[s], starts[s + 1]):
                part = out[places[entry] + task[FIRST_TARGET] - task[4] :]
                if len(products.weights):
                    weight = products.weights[entry]
                    for t in range(len(ids)):
                        part[t] += weight * line[t]
                else:
                    for t in range(len(ids)):
                        part[t] = line[t]
        for feature in features[:n_features]:
            spans[feature, 0] = spans[feature, 1] = 0


@lean
def _index(rows: Any, ids: Any, spans: Any, features: Any, owners: Any, values: Any) -> int:
    """Sort the entries by feature, into its span of `owners` and `values`. Counts the features."""
    used = at = 0
    for t in range(len(ids)):
        for entry in range(rows.starts[ids[t]], rows.starts[ids[t] + 1]):
            features[np.uint64(used)] = feature = rows.columns[entry]
            used += spans[feature, 1] == 0
            spans[feature, 1] += 1
    for k in range(used):
        count = spans[features[k], 1]
        spans[features[k], 0] = spans[features[k], 1] = at
        at += count
    for t in range(len(ids)):
        for entry in range(rows.starts[ids[t]], rows.starts[ids[t] + 1]):
            place = spans[rows.columns[entry], 1]
            owners[place], values[place] = t, rows.values[entry]
            spans[rows.columns[entry], 1] = place + 1
    return used


@lean
def _dots(rows: Any, row: int, spans: Any, owners: Any, values: Any, line: Any) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        prefetch(owners, spans[rows.columns[entry], 0])
        prefetch(values, spans[rows.columns[entry], 0])
    for t in range(len(line)):
        line[t] = 0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        feature, x = rows.columns[entry], rows.values[entry]
        for place in range(np.uint64(spans[feature, 0]), np.uint64(spans[feature, 1])):
            line[owners[place]] += x * values[place]
