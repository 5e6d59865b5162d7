"""The kernel matrix of the training rows, in one precision, computed on demand."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from widemargin.engines.cpu import sweeps
from widemargin.engines.cpu.encoding import cycles_per_entry
from widemargin.engines.cpu.panels import FEATURE_RUN, PANEL_VECTORS, TILE_SOURCES, Rows, SparseRows
from widemargin.engines.cpu.tiles import GAMMA
from widemargin.engines.cpu.vector import SMALLEST_FLOAT32_EXP2, VECTOR_BYTES
from widemargin.native.threads import Threads

CYCLES_PER_TASK = 1e5
MOST_STRIPES = 64
LINE_STRETCH = 10 * TILE_SOURCES
FLOAT32_ROUNDING = 2.0**-24


class Product(NamedTuple):
    """Many products K[targets, sources] @ weights at once; each job names its ranges of both.

    Within a job, the targets must ascend.
    """

    jobs: np.ndarray
    targets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray


class KernelMatrix:
    def __init__(self, rows: Rows, program: np.ndarray, threads: Threads) -> None:
        self.rows = rows
        self.program = program
        self.threads = threads
        self.dtype = rows.values.dtype
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        self.cycles = cycles_per_entry(rows, program)

    def in_float32(self) -> "KernelMatrix":
        values = self.rows.values.astype(np.float32)
        return KernelMatrix(self.rows._replace(values=values), self.program, self.threads)

    def allocate(self, size: int) -> np.ndarray:
        """Room for kernel values, starting on a cache line, and safe to read a vector beyond."""
        spare = np.empty(size + 2 * self.lanes, self.dtype)
        skip = -spare.__array_interface__["data"][0] % VECTOR_BYTES // self.dtype.itemsize
        return spare[skip : skip + size]

    def store(
        self,
        jobs: np.ndarray,
        targets: np.ndarray,
        sources: np.ndarray,
        line_starts: np.ndarray,
        out: np.ndarray,
    ) -> None:
        tasks, entries = sweeps.cut_jobs(jobs, CYCLES_PER_TASK / self.cycles, sweeps.WIDEST_PANEL)
        arguments = tasks, self.program, self.rows, targets, sources, line_starts, out
        self.threads.run(sweeps.store_values, len(tasks), entries * self.cycles, *arguments)

    def store_lines(
        self,
        jobs: np.ndarray,
        columns: np.ndarray,
        rows: np.ndarray,
        line_starts: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """As `store`, and quicker where each job has few sources and many targets."""
        width = PANEL_VECTORS * self.lanes
        panels = [
            (first_target, target_stop, start, min(start + width, stop))
            for first_target, target_stop, first, stop in jobs.tolist()
            for start in range(first, stop, width)
        ]
        if panels:
            tasks, entries = sweeps.cut_jobs(np.array(panels), 0.0, LINE_STRETCH)
            arguments = tasks, self.program, self.rows, columns, rows, line_starts, out
            self.threads.run(sweeps.store_lines, len(tasks), entries * self.cycles, *arguments)

    def add_product(self, product: Product, sums: np.ndarray) -> None:
        """Add the product to sums[0], and the same with |weights| to sums[1]."""
        tasks, entries = sweeps.cut_jobs(
            product.jobs, CYCLES_PER_TASK / self.cycles, sweeps.WIDEST_PANEL
        )
        arguments = tasks, self.program, self.rows, *product[1:], sums
        self.threads.run(sweeps.sum_values, len(tasks), entries * self.cycles, *arguments)

    def symmetric_product(
        self, bounds: np.ndarray, ids: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """K[ids, ids] @ weights within each range of `bounds`, for plain RBF in float64."""
        cycles = np.square(np.diff(bounds)) * self.cycles / 2
        counts = np.minimum(
            MOST_STRIPES, 1 + cycles // max(cycles.sum() / MOST_STRIPES, 1e6)
        ).astype(int)
        stripes = np.array(
            [
                (first, stop, number, count)
                for (first, stop), count in zip(pairwise(bounds), counts, strict=True)
                for number in range(count)
            ]
        )
        sums = np.zeros((counts.max(), len(ids)))
        arguments = stripes, self.program, self.rows, ids, weights, sums
        self.threads.run(sweeps.sum_symmetric, len(stripes), cycles.sum(), *arguments)
        return sums.sum(axis=0)

    def rounding_bound(self, product: Product, sizes: np.ndarray) -> np.ndarray:
        """A rigorous bound on the error of a float32 product of a plain RBF kernel.

        With u = 2⁻²⁴ and sums m terms deep, the exponent of K(x, z) is off by at most
        (m + 10) u gamma (‖x‖² + ‖z‖²). The exponential and the sum over one tile add a fixed
        number of u. All of it is relative, so it scales `sizes`, which is Σ |weight| K.
        """
        norms = self.rows.norms
        own = self.program[0, GAMMA] * norms
        # A source much farther from the centre than the target gives a value under the clamp.
        other = np.minimum(np.square(np.sqrt(own) + 6.5), own[product.sources].max(initial=0))
        reach = own + other
        relative = FLOAT32_ROUNDING * ((self._sum_depth + 10) * reach + TILE_SOURCES + 16)
        # The factor covers second-order terms, which it can while the error is under 4%.
        relative = np.where(relative < 0.04, 1.1 * relative, 1 / SMALLEST_FLOAT32_EXP2**2)
        underflow = 2 * SMALLEST_FLOAT32_EXP2 * np.abs(product.weights).sum()
        return relative[product.targets] * sizes + underflow

    @cached_property
    def _sum_depth(self) -> np.ndarray | int:
        if isinstance(self.rows, SparseRows):
            return np.diff(self.rows.indptr)
        return min(self.rows.panel_depth, FEATURE_RUN) + self.rows.panel_depth // FEATURE_RUN
