"""The kernel matrix of the training rows, in one precision, computed on demand."""

import numpy as np
import scipy.sparse as sp

from widemargin.backends.base import Products
from widemargin.backends.cpu import sweeps
from widemargin.backends.cpu.panels import FEATURE_RUN, PANEL_VECTORS, TILE_SOURCES, EncodedRows
from widemargin.backends.cpu.tiles import GAMMA, is_of_products
from widemargin.native.threads import Threads
from widemargin.native.vector import SMALLEST_FLOAT32_EXP2, VECTOR_BYTES

CYCLES_PER_TASK = 1e5
MOST_STRIPES = 64
LINE_STRETCH = 10 * TILE_SOURCES
FLOAT32_ROUNDING = 2.0**-24
CLAMPED_BEYOND = 6.5  # √gamma ‖x - z‖, at which a float32 RBF value has reached its floor
SHARED_BOUND = 2e-5  # so tight that a bound for each row would settle few more

KernelBlocks = tuple[np.ndarray, np.ndarray, np.ndarray]  # as `Products`, without weights


class KernelMatrix:
    _widened: tuple[sp.csr_array, sp.csr_array] | None = None  # a model's weights come again

    def __init__(self, rows: EncodedRows, program: np.ndarray, threads: Threads) -> None:
        self.rows, self.program, self.threads = rows, program, threads
        values = rows.rows.values
        self.dtype, self.lanes = values.dtype, VECTOR_BYTES // values.itemsize
        product = values.size / max(1, len(rows.norms)) / (10 if rows.n_slots else 16)
        self.cycles = (product + 1) * len(program) * values.itemsize / 4  # for one kernel value

    def reordered(self, order: np.ndarray) -> "KernelMatrix":
        rows = self.rows._replace(rows=self.rows.rows.take(order), norms=self.rows.norms[order])
        rows = rows._replace(scales=rows.scales.take(order, axis=1))
        return KernelMatrix(rows, self.program, self.threads)

    def _tasks(self, jobs: np.ndarray) -> tuple[np.ndarray, int]:
        return sweeps.cut_jobs(jobs, CYCLES_PER_TASK / self.cycles, sweeps.WIDEST_PANEL)

    def store(
        self,
        blocks: KernelBlocks,
        line_starts: np.ndarray,
        out: np.ndarray,
        symmetric: bool = False,
    ) -> None:
        jobs, targets, sources = blocks
        tasks, entries = self._tasks(jobs)
        arguments = tasks, self.program, self.rows, targets, sources, line_starts, out, symmetric
        self.threads.run(sweeps.store_values, len(tasks), entries * self.cycles, *arguments)

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        self.store((jobs, rows, rows), line_starts, out, symmetric=True)

    def store_lines(
        self, blocks: KernelBlocks, line_starts: np.ndarray, out: np.ndarray, recurs: bool = False
    ) -> None:
        """As `store`, and quicker where each job has few sources and many targets.

        `recurs`: this very array of targets will come again.
        """
        jobs, columns, rows = blocks
        if len(panels := sweeps.cut_sources(jobs, PANEL_VECTORS * self.lanes)):
            tasks, entries = sweeps.cut_jobs(panels, 0.0, LINE_STRETCH)
            arguments = tasks, self.program, self.rows, columns, rows, line_starts, out
            self.threads.run(sweeps.store_lines, len(tasks), entries * self.cycles, *arguments)

    def add_product(
        self, products: Products, sums: np.ndarray, sources: EncodedRows | None = None
    ) -> None:
        """Add them to `sums`. The sources are among the own rows, unless others are given."""
        tasks, entries = self._tasks(products.jobs)
        arguments = tasks, self.program, self.rows, sources or self.rows, *products[1:], sums
        self.threads.run(sweeps.sum_values, len(tasks), entries * self.cycles, *arguments)

    def symmetric_product(
        self, bounds: np.ndarray, ids: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """K[ids, ids] @ weights within each range of `bounds`, for plain RBF in float64."""
        cycles = np.square(np.diff(bounds)) * self.cycles / 2
        stripe_cycles = max(cycles.sum() / MOST_STRIPES, 1e6)
        counts = np.minimum(MOST_STRIPES, 1 + cycles // stripe_cycles).astype(int)
        ranges = zip(bounds[:-1], bounds[1:], counts, strict=True)
        stripes = np.array([(first, stop, k, n) for first, stop, n in ranges for k in range(n)])
        sums = np.zeros((counts.max(), len(ids)))
        arguments = stripes, self.program, self.rows, ids, weights, sums
        self.threads.run(sweeps.sum_symmetric, len(stripes), cycles.sum(), *arguments)
        return sums.sum(axis=0)

    def expand(self, new: EncodedRows, weights: sp.csr_array, threads: Threads) -> np.ndarray:
        """K(new, own rows) @ weights."""
        count, width = len(new.norms), PANEL_VECTORS * self.lanes
        places = (np.asarray(part, np.int64) for part in (weights.indptr, weights.indices))
        scores = np.zeros((count, weights.shape[1]))
        run = _run_of(weights) if self.dtype == np.float32 else weights.shape[0]
        cycles = count * (len(self.rows.norms) * self.cycles + len(weights.data))
        arguments = self.program, new, self.rows, *places, weights.data, run, scores
        threads.run(sweeps.score_rows, -(-count // width), cycles, *arguments)
        return scores

    def expand_with_bound(
        self, new: EncodedRows, weights: sp.csr_array, threads: Threads
    ) -> tuple[np.ndarray, np.ndarray]:
        """`expand` of float64 rows by a float32 RBF matrix, and a bound on each row's errors."""
        if (kept := self._widened) is None or kept[0] is not weights:
            largest = abs(weights).max(axis=1).reshape(-1, 1)
            kept = self._widened = weights, sp.hstack([weights, largest], format="csr")
        widened = kept[1]
        with np.errstate(over="ignore", invalid="ignore"):  # such rows get no finite bound
            sums = self.expand(new.in_float32(), widened, threads)
            terms = min(_run_of(widened), np.bincount(weights.indices).max())
            relative = self._relative_error(new, self.rows.norms.max(), terms, of_worst=True)
            if not relative.max() < SHARED_BOUND:
                relative = self._relative_error(new, self.rows.norms.max(), terms)
            return sums[:, :-1], relative * sums[:, -1] + _underflow(weights.data)

    def product_bound(self, product: Products, sizes: np.ndarray) -> np.ndarray:
        """On the errors of a float32 product of a plain RBF kernel; `sizes` is Σ |weight| K."""
        farthest = self.rows.norms[product.sources].max(initial=0)
        relative = self._relative_error(self.rows, farthest, TILE_SOURCES)
        return relative[product.targets] * sizes + _underflow(product.weights)

    def _relative_error(
        self, targets: EncodedRows, farthest: float, terms: int, of_worst: bool = False
    ) -> np.ndarray:
        """A rigorous bound, as a share of Σ |weight| K, for sources of squared norm <= `farthest`.

        With u = 2⁻²⁴ and dot products m terms deep, the exponent of K(x, z) is off by at most
        (m + 10) u gamma (‖x‖² + ‖z‖²). By differences of dense rows, with d = ‖x - z‖, that is
        u gamma d (2 ‖x‖ + 2 ‖z‖ + (m + 10) d). The exponential adds a fixed number of u, and so
        does each of the `terms` that are summed in float32. `of_worst` gives one bound for all.
        """
        gamma, width = self.program[0, GAMMA], targets.panel_depth
        run = 4 if targets.unit else FEATURE_RUN  # whole numbers round only as they are scaled
        depth = (
            np.diff(targets.rows.starts)
            if targets.n_slots
            else min(width, run) + width // FEATURE_RUN
        )
        own = gamma * (targets.norms.max() if of_worst else targets.norms)
        depth = np.max(depth) if of_worst else depth
        # A source much farther from the centre than the target gives a value under the clamp.
        other = np.minimum(np.square(np.sqrt(own) + CLAMPED_BEYOND), gamma * farthest)
        if is_of_products(self.program) or targets.n_slots:
            exponent = (depth + 10) * (own + other)
        else:
            lengths = np.sqrt(own) + np.sqrt(other)
            distance = np.minimum(lengths, CLAMPED_BEYOND)
            exponent = distance * (2 * lengths + (depth + 10) * distance)
        relative = FLOAT32_ROUNDING * (exponent + terms + 16)
        # The factor covers second-order terms, which it can while the error is under 4%.
        return np.where(relative < 0.04, 1.1 * relative, 1 / SMALLEST_FLOAT32_EXP2**2)


def _underflow(weights: np.ndarray) -> float:
    return 2 * SMALLEST_FLOAT32_EXP2 * np.abs(weights).sum()


def _run_of(weights: sp.csr_array) -> int:
    """How many sources `score_rows` sums in float32 before it carries the sums over."""
    return TILE_SOURCES * min(2 + weights.shape[1] // 4, 1000)
