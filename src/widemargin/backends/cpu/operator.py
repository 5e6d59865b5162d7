"""The CPU's kernel operator: a cost model picks the precision and the route of each product."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, is_sparse
from widemargin.backends.base import CacheHints, KernelOperator, LineRecipe, Products
from widemargin.backends.cpu.cache import LineCache
from widemargin.backends.cpu.distances import distances_from
from widemargin.backends.cpu.encoding import DIFFERENCE_LIMIT, EXPANSION_LIMIT, encode_rows, reach
from widemargin.backends.cpu.lattice import as_multiples, on_lattice
from widemargin.backends.cpu.linear import LinearMatrix
from widemargin.backends.cpu.lone_row import lone_row_scores, suits_lone_row
from widemargin.backends.cpu.matrix import MOST_STRIPES, KernelMatrix
from widemargin.backends.cpu.panels import PANEL_VECTORS
from widemargin.backends.cpu.postings import PostingsMatrix, suits_postings
from widemargin.backends.cpu.pruning import NEGLIGIBLE, KdTreePruner
from widemargin.backends.cpu.tiles import compile_formula, is_gaussian, is_of_products
from widemargin.formula import Formula, RowSizes
from widemargin.native.threads import Threads
from widemargin.native.vector import VECTOR_BYTES, aligned_empty

WORTH_FLOAT32 = 3e6  # cycles for the whole kernel matrix; below it, float64 is quick enough
WORTH_CACHING = 5.0  # cycles for one value, or half that if problems share it
WORTH_GATHERING = 8.0  # cycles for one value; picking it out of a cached line takes about as many
WORTH_NEIGHBOURS, WORTH_PRUNING = 2000, 3000  # rows
SHORT_ROW, SHORT_WIDTH = 40, 512  # the non-zeros and the features of rows in a `LineRecipe`
USED_SHARE = 0.15  # of a problem's kernel matrix, about, that its solution asks for
PANEL_ROWS = PANEL_VECTORS * VECTOR_BYTES // 8
MOST_SCREENED_SCORES = 1000
FEW_VECTORS, FEWEST_CHUNK_ROWS = 2000, 1024
CHUNK_ENTRIES = 2**21  # new rows are encoded this many numbers at a time


def suits_float32(
    formula: Formula, sizes: RowSizes, largest_value: float, most_reach: float = EXPANSION_LIMIT
) -> bool:
    """Whether the rows and their kernel values are well within its range and its digits."""
    longest = float(sizes.squares.max())
    for part in formula.normalized_parts:
        diagonal = part.diagonal(sizes)
        if ((diagonal > 1e-300) & ((diagonal <= 1e-8) | (diagonal >= 1e8))).any():
            return False
    in_range = 1e-8 < largest_value < 1e8 and 1e-16 < longest < 1e24
    return in_range and reach(formula, longest) <= most_reach


class CpuOperator(KernelOperator):
    """`KernelOperator` says what each method does, and `encode_rows` what `centred` is."""

    def __init__(
        self,
        formula: Formula,
        X: Matrix,
        order: np.ndarray,
        threads: Threads,
        centred: bool | np.ndarray,
        cache: CacheHints,
    ) -> None:
        self._encoding, rows = encode_rows(formula, X, order, threads, centred)
        self._sizes = self._encoding.sizes(rows)
        super().__init__(formula.largest_value(self._sizes))
        if centred is not False:
            self.centre = self._encoding.centre_row(X.shape[1])
        self._formula, self._hints, self._n_rows = formula, cache, len(order)
        self._segments = np.array([0, len(order)]) if cache.segments is None else cache.segments
        loses_digits = reach(formula, rows.norms.max()) > EXPANSION_LIMIT
        is_linear = formula.is_plain("linear")
        program = compile_formula(formula, by_differences=loses_digits)
        kind = PostingsMatrix if suits_postings(rows, program) else KernelMatrix
        self._real = self._exact = (LinearMatrix if is_linear else kind)(rows, program, threads)
        self._is_cheap = is_linear or len(order) ** 2 * self._exact.cycles < WORTH_FLOAT32
        if is_of_products(program) and not self._is_cheap and (whole := on_lattice(rows, threads)):
            self._exact = KernelMatrix(whole, program, threads)
        self.could_use_float32 = not self._is_cheap and self._suits_float32
        self._working = self._exact
        self._cache: LineCache | None = None
        self._pruner: KdTreePruner | None = None

    @cached_property
    def _suits_float32(self) -> bool:
        return suits_float32(self._formula, self._sizes, self.largest_value, DIFFERENCE_LIMIT)

    @cached_property
    def _float32(self) -> KernelMatrix:
        exact = self._exact
        return type(exact)(exact.rows.in_float32(), exact.program, exact.threads)

    def prepare(self, allow_float32: bool, largest_problem: int) -> None:
        exact, is_rbf = self._exact, self._formula.is_plain("rbf")
        self._working, self._cache = exact, None
        if allow_float32 and self.could_use_float32:
            self._working = self._float32
        if is_rbf and largest_problem >= WORTH_PRUNING:
            self._pruner = self._pruner or self._find_pruner()
        if self._caching_pays() and self._pruner is None:
            self._cache = LineCache(self._working, self._segments, self._hints.budget)
        self.dtype, is_cached = self._working.dtype, self._cache is not None
        self.is_local = self._pruner is not None
        self.bounds_rounding = is_rbf and self._working is not exact
        self.prefers_order = is_cached and self._working.cycles >= WORTH_GATHERING
        is_large = self._n_rows > WORTH_NEIGHBOURS
        self.has_geometry = is_large and self._formula.ignores_shifts and not is_cached

    def _find_pruner(self) -> KdTreePruner | None:
        sample = np.arange(0, self._n_rows, self._n_rows // 64)
        if (self.block(sample, sample) < NEGLIGIBLE).mean() < 0.5:
            return None
        return KdTreePruner.if_it_pays(self._real.rows, self._formula.factors[0].gamma)

    def _caching_pays(self) -> bool:
        is_dear = self._real.cycles / 2 * min(self._hints.sharing, 2) >= WORTH_CACHING
        if self._is_cheap or not is_dear:
            return False
        return LineCache.is_affordable(self._segments, self._hints.budget)

    def would_thrash(self, entries: int) -> bool:
        budget, _, sharing = self._hints
        if 4 * USED_SHARE * entries <= sharing * budget:
            return False
        return 4 * self._n_rows**2 > budget and self._caching_pays()

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        matrix = self._exact
        stride = -(-len(columns) // matrix.lanes) * matrix.lanes
        out = aligned_empty(len(rows) * stride, matrix.dtype)
        jobs = np.array([[0, len(columns), 0, len(rows)]])
        matrix.store((jobs, columns, rows), np.arange(len(rows)) * stride, out, rows is columns)
        return out.reshape(len(rows), stride)[:, : len(columns)]

    def line_recipe(self, n_sets: int) -> LineRecipe | None:
        """Few rows gain nothing by it, and without it get the same bits with or without rounds."""
        encoded = self._working.rows
        rows, is_plain = encoded.rows, not (encoded.unit or self._cache or self._is_cheap)
        is_short = rows.width <= SHORT_WIDTH and rows.entries <= SHORT_ROW * self._n_rows
        if is_short and is_plain and is_gaussian(self._working.program):
            return LineRecipe(rows, encoded.norms, self._formula.factors[0].gamma)
        return None

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        if self._cache is not None and self.prefers_order:
            self._cache.store_grams(jobs, rows, line_starts, out)
        else:
            self._working.store_grams(jobs, rows, line_starts, out)

    def multiply_with_bound(self, products: Products) -> tuple[np.ndarray, np.ndarray]:
        """RBF values are positive, so the two signs of weights apart give Σ |weight| K too."""
        is_positive = products.weights > 0
        gain, loss = (
            self.multiply(products.only(own), False) for own in (is_positive, ~is_positive)
        )
        return gain + loss, self._working.product_bound(products, gain - loss)

    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        sums = np.zeros(len(products.targets))
        matrix = self._exact if exact else self._working
        if not (len(products.targets) and len(products.sources)):
            return sums
        if self._pruner is not None:
            self._pruner.add_product(matrix, products, sums)
        elif exact and self._suits_symmetry(products):
            bounds = np.append(products.jobs[:, 0], len(products.targets))
            sums = matrix.symmetric_product(bounds, *products[2:])
        elif self._cache is not None and matrix is self._working:
            if recurs:
                self._cache.focus(products.targets)
            self._cache.add_product(products, sums)
        else:
            matrix.add_product(products, sums)
        return sums

    def _suits_symmetry(self, products: Products) -> bool:
        """Support vectors against themselves, unless a stripe would keep Ctrl-C waiting."""
        jobs, targets, sources, _ = products
        if not (self.bounds_rounding and np.array_equal(targets, sources)):
            return False
        cycles = np.square(jobs[:, 1] - jobs[:, 0]).sum() * self._exact.cycles / 2
        return np.array_equal(jobs[:, :2], jobs[:, 2:]) and 1e7 < cycles < 1e9 * MOST_STRIPES

    def multiply_guests(self, products: Products, guests: Matrix, exact: bool) -> np.ndarray:
        """As `multiply`, where the sources are rows of `guests`."""
        is_float32 = not exact and self.dtype == np.float32 and not self._exact.rows.unit
        matrix, sums = self._working if is_float32 else self._real, np.zeros(len(products.targets))
        sources = self._encoding.encode(guests, np.arange(guests.shape[0]), matrix.threads)
        matrix.add_product(products, sums, sources.in_float32() if is_float32 else sources)
        return sums

    def expand(
        self, X: Matrix, weights: sp.csr_array, threads: Threads, against: np.ndarray | None = None
    ) -> np.ndarray:
        if (n_rows := X.shape[0]) == 1 and suits_lone_row(self._real):
            row = self._encoding.encode(X, np.arange(1), threads)
            return lone_row_scores(self._real, row, weights)
        scores = np.empty((n_rows, weights.shape[1]))
        per_row = X.nnz // n_rows if is_sparse(X) and self._encoding.sparse else X.shape[1]
        chunk = PANEL_ROWS * max(16, CHUNK_ENTRIES // (PANEL_ROWS * (per_row + 1)))
        # Against few vectors, encoding is much of the work. Then each thread does all of a chunk's.
        cycles = n_rows * self._n_rows * self._real.cycles
        is_large = n_rows >= 2 * FEWEST_CHUNK_ROWS and cycles >= WORTH_FLOAT32
        if is_split := is_large and self._n_rows <= FEW_VECTORS:
            chunk = min(chunk, max(FEWEST_CHUNK_ROWS, -(-n_rows // threads.count)))

        def score_chunk(number: int) -> None:
            order = np.arange(number * chunk, min((number + 1) * chunk, n_rows))
            own, out = Threads(1) if is_split else threads, scores[number * chunk :][:chunk]
            self._expand_rows(X, order, weights, own, against, out)

        if is_split:
            threads.map(score_chunk, -(-n_rows // chunk), cycles)
        else:
            for number in range(-(-n_rows // chunk)):
                score_chunk(number)
        return scores

    def _expand_rows(
        self,
        X: Matrix,
        order: np.ndarray,
        weights: sp.csr_array,
        threads: Threads,
        against: np.ndarray | None,
        out: np.ndarray,
    ) -> None:
        new = self._encoding.encode(X, order, threads)
        if unit := self._exact.rows.unit:
            whole, is_done = as_multiples(new, unit, threads)
            if is_done.any():
                out[:] = self._exact.expand(whole, weights, threads)
        elif against is not None and self._screening_pays(X.shape[0], weights):
            out[:], bounds = self._float32.expand_with_bound(new, weights, threads)
            is_done = np.abs(out - against).min(axis=1) > bounds
        else:
            out[:] = self._real.expand(new, weights, threads)
            return
        if not is_done.all():
            rest = self._encoding.encode(X, order[~is_done], threads) if is_done.any() else new
            out[~is_done] = self._real.expand(rest, weights, threads)

    def _screening_pays(self, n_rows: int, weights: sp.csr_array) -> bool:
        """Where there are very many scores, nearly every row has one that is in doubt."""
        if not (self._suits_float32 and self._formula.is_plain("rbf")):
            return False
        if n_rows * self._n_rows * self._real.cycles < WORTH_FLOAT32 or n_rows < PANEL_ROWS:
            return False
        is_panelled = type(self._real) is KernelMatrix and weights.shape[1] <= MOST_SCREENED_SCORES
        return is_panelled and 1e-20 < np.abs(weights.data).max(initial=0) < 1e20

    def distances(self, row: int, others: np.ndarray) -> np.ndarray:
        matrix = self._real if self._exact.rows.unit else self._working
        return distances_from(matrix, row, others)
