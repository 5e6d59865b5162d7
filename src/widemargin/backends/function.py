"""A kernel that Python computes, a block at a time. The CPU's cache keeps what it can of it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from widemargin.backends.base import CacheHints, KernelOperator, Products
from widemargin.backends.cpu.cache import LineCache
from widemargin.backends.cpu.matrix import KernelBlocks
from widemargin.formula import Blocks
from widemargin.native.threads import Threads
from widemargin.native.vector import VECTOR_BYTES

# A kernel that broadcasts has temporary arrays with this many times the features.
BLOCK_VALUES, BLOCK_ROWS = 2**18, 512
DIAGONAL_ROWS, TESTED_ROWS = 32, 64


class FunctionGram(NamedTuple):
    """The kernel matrix of the training rows, to be asked for in blocks."""

    blocks: Blocks
    name: str
    is_semidefinite: bool  # whether it is known to be


def pieces(n_rows: int, n_columns: int) -> Iterator[tuple[slice, slice]]:
    """Blocks that cover a matrix, and are small enough to ask for."""
    width = max(1, min(n_columns, max(BLOCK_ROWS, BLOCK_VALUES // max(n_rows, 1))))
    height = BLOCK_VALUES // max(width, BLOCK_ROWS // 8)
    for row in range(0, n_rows, height):
        for column in range(0, n_columns, width):
            yield slice(row, row + height), slice(column, column + width)


def whole_matrix(blocks: Blocks, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix = np.empty((len(rows), len(columns)))
    for these, those in pieces(*matrix.shape):
        matrix[these, those] = blocks(rows[these], columns[those])
    return matrix


def diagonal_of(blocks: Blocks, rows: np.ndarray) -> np.ndarray:
    parts = (rows[first : first + DIAGONAL_ROWS] for first in range(0, len(rows), DIAGONAL_ROWS))
    return np.concatenate([blocks(part, part).diagonal().copy() for part in parts])


class FunctionOperator(KernelOperator):
    """`KernelOperator` says what each method does. The kernel runs on the caller's thread alone."""

    def __init__(
        self, gram: FunctionGram, order: np.ndarray, threads: Threads, cache: CacheHints
    ) -> None:
        sample = order[:: len(order) // TESTED_ROWS + 1]
        block = gram.blocks(sample, sample)
        if np.abs(block - block.T).max() > 1e-5 * np.abs(block).max():
            raise ValueError(f"The kernel {gram.name} is not symmetric: k(x, z) is not k(z, x).")
        # Only of a semi-definite kernel is the diagonal a bound, but it serves as a scale.
        sizes = np.abs(diagonal_of(gram.blocks, order)).max(), np.abs(block).max()
        super().__init__(float(max(sizes)))
        self._matrix = _FunctionMatrix(gram.blocks, order, threads)
        segments = np.array([0, len(order)]) if cache.segments is None else cache.segments
        self._cache = None
        if LineCache.is_affordable(segments, cache.budget):
            self._cache, self.prefers_order = LineCache(self._matrix, segments, cache.budget), True

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return whole_matrix(self._matrix.block, rows, columns)

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        (self._cache or self._matrix).store_grams(jobs, rows, line_starts, out)

    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        sums = np.zeros(len(products.targets))
        if len(products.targets) and len(products.sources):
            if self._cache and recurs:
                self._cache.focus(products.targets)
            (self._cache or self._matrix).add_product(products, sums)
        return sums


class _FunctionMatrix:
    """The `LineSource` of a cache."""

    dtype, lanes = np.dtype(np.float64), VECTOR_BYTES // 8

    def __init__(self, blocks: Blocks, order: np.ndarray, threads: Threads) -> None:
        self._blocks, self._order, self.threads = blocks, order, threads

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        self.threads.watch()
        return self._blocks(self._order[rows], self._order[columns])

    def store_lines(
        self, blocks: KernelBlocks, line_starts: np.ndarray, out: np.ndarray, recurs: bool = False
    ) -> None:
        jobs, targets, sources = blocks
        for first_target, target_stop, first, stop in jobs.tolist():
            rows, columns = sources[first:stop], targets[first_target:target_stop]
            for these, those in pieces(len(rows), len(columns)):
                starts = line_starts[first:stop][these] + those.start
                lines = self.block(rows[these], columns[those])
                for start, line in zip(starts.tolist(), lines, strict=True):
                    out[start : start + len(line)] = line

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        self.store_lines((jobs, rows, rows), line_starts, out)

    def add_product(self, products: Products, sums: np.ndarray) -> None:
        jobs, targets, sources, weights = products
        for first_target, target_stop, first, stop in jobs.tolist():
            rows, columns = sources[first:stop], targets[first_target:target_stop]
            for these, those in pieces(len(rows), len(columns)):
                block = self.block(rows[these], columns[those])
                # Not by BLAS, whose sums depend on its threads.
                effect = np.einsum("i,ij", weights[first:stop][these], block)
                sums[first_target:target_stop][those] += effect
