"""Kernel values of very sparse rows, such as texts, through an inverted index.

Two such rows share few features, so a panel would mostly multiply zeros. Here a block of targets
is indexed by feature, and a source meets only the *postings* of its own features. Each dot product
is still summed in feature order.
"""

from functools import cached_property
from typing import Any, NamedTuple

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
    cut_sources,
)
from widemargin.backends.cpu.tiles import apply_to_line, is_of_one_product, scaled_norm
from widemargin.native.jit import compiled, helper, lean
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import aligned_zeros, prefetch

BLOCK = 4096  # the most targets in one index
WIDE_ENOUGH = 4096  # features; a panel of fewer stays in the processor's cache
FEW_SOURCES, MANY_SOURCES = 200, 1024  # too few to repay an index, and the most for one task
INDEX_CYCLES = 200  # to index a row, in kernel values
SOME_SOURCES = 16  # for one task, whose index is there already
COMMON = 8  # a feature that one row in so many has is quicker as a whole column, by SIMD
SAMPLE_ROWS = 500


def suits_postings(rows: EncodedRows, program: np.ndarray) -> bool:
    """Whether two rows share under an eighth of their features."""
    if rows.n_slots < WIDE_ENOUGH or len(rows.norms) < FEW_SOURCES:
        return False
    sample = sp.csr_array(rows.rows.matrix()[:: len(rows.norms) // SAMPLE_ROWS + 1])
    counts = np.unique(sample.indices, return_counts=True)[1]
    shared = counts @ (counts - 1) / sample.shape[0]
    return bool(8 * shared < sample.nnz and is_of_one_product(program))


class Index(NamedTuple):
    """The entries of a block of targets, feature by feature.

    A COMMON feature has a value for every target, in their order, and needs no owners.
    """

    features: np.ndarray
    starts: np.ndarray  # of each one's postings, and last the count of all
    owners: np.ndarray  # of each posting: its target's place in the block
    values: np.ndarray
    norms: np.ndarray  # of the targets, squared


class Indexes(NamedTuple):
    """Those of several blocks, end to end."""

    joined: Index
    firsts: np.ndarray  # each block's first target, ascending
    ends: np.ndarray  # [block + 1, part]: where it ends in each array of `joined`

    @classmethod
    def of(cls, indexes: list[tuple], firsts: np.ndarray) -> "Indexes":
        lengths = [[0] * len(Index._fields), *([len(part) for part in each] for each in indexes)]
        joined = Index(*map(np.concatenate, zip(*indexes, strict=True)))
        return cls(joined, firsts, np.cumsum(lengths, axis=0))


class PostingsMatrix(KernelMatrix):
    """Float32 sums are left to the panels, since the bound on their rounding assumes tiles."""

    _kept: tuple[np.ndarray, Indexes] | None = None  # the columns that recur, and their indexes

    @cached_property
    def _no_indexes(self) -> Indexes:
        return Indexes.of([_index(self.rows, nothing := np.zeros(0, np.int64))], nothing)

    def store_lines(
        self, blocks: KernelBlocks, line_starts: np.ndarray, out: np.ndarray, recurs: bool = False
    ) -> None:
        jobs, columns, rows = blocks
        lengths = jobs[:, SOURCE_STOP] - jobs[:, FIRST_SOURCE]
        if not recurs and lengths.max(initial=0) < FEW_SOURCES:
            super().store_lines(blocks, line_starts, out)
            return
        if len(runs := cut_sources(jobs, SOME_SOURCES if recurs else MANY_SOURCES)):
            products = Products(runs, columns, rows, np.zeros(0))
            places = np.arange(len(rows) + 1), line_starts
            kept = self._kept_indexes(jobs, columns) if recurs else None
            self._spread(self.threads, self.rows, self.rows, products, *places, out, kept)

    def _kept_indexes(self, jobs: np.ndarray, columns: np.ndarray) -> Indexes:
        """Columns that recur are cut into the same jobs each time."""
        if self._kept is None or self._kept[0] is not columns:
            blocks = [
                columns[start : min(start + BLOCK, stop)]
                for first, stop in jobs[:, :FIRST_SOURCE].tolist()
                for start in range(first, stop, BLOCK)
            ]
            cycles = INDEX_CYCLES * len(columns) * self.cycles
            indexes = self.threads.map(lambda k: _index(self.rows, blocks[k]), len(blocks), cycles)
            firsts = np.cumsum([0, *map(len, blocks)])
            self._kept = columns, Indexes.of(indexes, firsts)
        return self._kept[1]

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
        self,
        threads: Threads,
        targets: EncodedRows,
        sources: EncodedRows,
        products: Products,
        starts: np.ndarray,
        places: np.ndarray,
        out: np.ndarray,
        kept: Indexes | None = None,
    ) -> None:
        """Unless their indexes are `kept`, blocks shrink so that each thread has one. That changes
        no value."""
        jobs, ids, rows, weights = products
        share = (jobs[:, TARGET_STOP] - jobs[:, FIRST_TARGET]).sum() // threads.count
        block = int(np.clip(share, BLOCK // 16, BLOCK)) if kept is None else BLOCK
        tasks, entries = cut_jobs(jobs, 0.0, block)
        if kept is None:
            kept = self._no_indexes
        else:  # so that a thread seldom changes its block
            tasks = tasks[tasks[:, FIRST_TARGET].argsort(kind="stable")]
        arguments = tasks, self.program, kept, targets, sources, ids, rows, starts, places, weights
        threads.run(_spread_lines, len(tasks), entries * self.cycles, *arguments, out)


@compiled
def _index(targets: EncodedRows, ids: np.ndarray) -> tuple:
    """The parts of an `Index`."""
    rows, size, norms = targets.rows, np.int64(1), np.empty(len(ids))
    for t in range(len(ids)):
        size += np.int64(rows.starts[ids[t] + 1] - rows.starts[ids[t]])
        norms[t] = targets.norms[ids[t]]
    features, counts = np.empty(size, np.uint32), np.zeros(targets.n_slots, np.uint32)
    used = 0
    for t in range(len(ids)):
        for entry in range(rows.starts[ids[t]], rows.starts[ids[t] + 1]):
            features[np.uint64(used)] = feature = rows.columns[entry]
            used += counts[feature] == 0
            counts[feature] += 1
    starts, places = np.zeros(used + 1, np.uint32), counts
    for k in range(used):
        count, places[features[k]] = counts[features[k]], starts[k]
        starts[k + 1] = starts[k] + (len(ids) if COMMON * count > len(ids) else count)
    owners, values = np.empty(starts[-1], np.uint16), np.zeros(starts[-1], rows.values.dtype)
    for t in range(len(ids)):
        for entry in range(rows.starts[ids[t]], rows.starts[ids[t] + 1]):
            place = places[rows.columns[entry]]
            owners[place], values[place] = t, rows.values[entry]
            places[rows.columns[entry]] = place + 1
    for k in range(used):
        first = np.int64(starts[k])
        if starts[k + 1] - first == len(ids):
            for place in range(places[features[k]] - 1, first - 1, -1):
                value, values[place] = values[place], 0
                values[first + owners[place]] = value
    return features[:used].copy(), starts, owners, values, norms


@helper
def _index_of(kept: Indexes, targets: EncodedRows, ids: np.ndarray, first: int, stop: int) -> tuple:
    if not len(kept.firsts):
        return _index(targets, ids[first:stop])
    block = 0
    while kept.firsts[block] < first:
        block += 1
    (features, starts, owners, values, norms), a, b = (
        kept.joined,
        kept.ends[block],
        kept.ends[block + 1],
    )
    postings = owners[a[2] : b[2]], values[a[3] : b[3]]
    return features[a[0] : b[0]], starts[a[1] : b[1]], *postings, norms[a[4] : b[4]]


@task_loop
def _spread_lines(
    tickets: np.ndarray,
    tasks: np.ndarray,
    program: np.ndarray,
    kept: Indexes,
    targets: EncodedRows,
    sources: EncodedRows,
    target_ids: np.ndarray,
    ids: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each e in range(starts[s], starts[s + 1]), add weights[e] times the values of source
    ids[s] against its job's targets to out[places[e]:]. With no weights, write the values."""
    line, norms = aligned_zeros(out, BLOCK, 0), aligned_zeros(out, BLOCK, 0)
    spans, block = np.zeros((sources.n_slots, 2), np.uint32), -1
    features, postings, owners, values, squares = kept.joined
    for ticket in draw_tickets(tickets):
        first, stop, first_source, source_stop, origin = tasks[ticket]
        if first != block:
            for feature in features[: len(features) * (block >= 0)]:
                spans[feature, 0] = spans[feature, 1] = 0
            index, block = _index_of(kept, targets, target_ids, first, stop), first
            features, postings, owners, values, squares = index
            for k in range(len(features)):
                spans[features[k], 0], spans[features[k], 1] = postings[k], postings[k + 1]
            for t in range(len(squares)):
                norms[t] = scaled_norm(program[0], squares[t])
        for s in range(first_source, source_stop):
            _dots(sources.rows, ids[s], spans, owners, values, line[: stop - first])
            own = scaled_norm(program[0], sources.norms[ids[s]])
            apply_to_line(program[0], own, norms, stop - first, line)
            for entry in range(starts[s], starts[s + 1]):
                part = out[places[entry] + first - origin :]
                _add_line(line[: stop - first], weights[entry : entry + 1], part)


@lean
def _add_line(line: Any, weights: Any, out: Any) -> None:
    if len(weights):
        weight = weights[0]
        for t in range(np.uint64(len(line))):
            out[t] += weight * line[t]
    else:
        for t in range(np.uint64(len(line))):
            out[t] = line[t]


@lean
def _dots(rows: Any, row: int, spans: Any, owners: Any, values: Any, line: Any) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        prefetch(owners, spans[rows.columns[entry], 0])
        prefetch(values, spans[rows.columns[entry], 0])
    for t in range(len(line)):
        line[t] = 0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        feature, x = rows.columns[entry], rows.values[entry]
        first, stop = np.uint64(spans[feature, 0]), np.uint64(spans[feature, 1])
        if stop - first == np.uint64(len(line)):
            for place in range(stop - first):
                line[place] += x * values[first + place]
        else:
            for place in range(first, stop):
                line[owners[place]] += x * values[place]
