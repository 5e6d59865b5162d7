"""Where one fit's kernel values come from: which precision, and whether from the cache."""

from collections.abc import Sequence

import numpy as np

from widemargin.engines.cpu.cache import LineCache
from widemargin.engines.cpu.cells import NEGLIGIBLE, Cells
from widemargin.engines.cpu.encoding import EXPANSION_LIMIT, encode_rows, reach
from widemargin.engines.cpu.linear import LinearMatrix
from widemargin.engines.cpu.matrix import FLOAT32_ROUNDING, MOST_STRIPES, KernelMatrix, Product
from widemargin.engines.cpu.panels import GramRows, Rows
from widemargin.engines.cpu.stored import StoredMatrix
from widemargin.engines.cpu.tiles import compile_formula
from widemargin.native.threads import Threads
from widemargin.problems.dual import Problem
from widemargin.problems.formula import Factor, Form, Formula
from widemargin.validation import Matrix

WORTH_FLOAT32 = 3e6  # cycles for the whole kernel matrix; below it, float64 is quick enough
WORTH_CACHING = 5.0  # cycles for one value, or half that if problems share it
WORTH_GATHERING = 8.0  # cycles for one value; picking it out of a cached line takes about as many
WORTH_NEIGHBOURS, WORTH_CELLS = 2000, 3000  # rows
USED_SHARE = 0.15  # of a problem's kernel matrix, about, that its solution asks for


class KernelSource:
    """`segments` are the bounds of the classes among the rows; `sharing`, how many problems
    need each kernel value."""

    def __init__(
        self,
        formula: Formula,
        rows: Rows,
        program: np.ndarray,
        segments: np.ndarray,
        sharing: float,
        cache_bytes: float,
        threads: Threads,
    ) -> None:
        self.threads = threads
        self._is_linear = formula.is_plain(Form.LINEAR) and not isinstance(rows, GramRows)
        kind: type[KernelMatrix] = LinearMatrix if self._is_linear else KernelMatrix
        if isinstance(rows, GramRows):
            kind = StoredMatrix
        self.exact = self.working = kind(rows, program, threads)
        self.largest_value = formula.largest_value(float(np.abs(rows.norms).max()))
        if not self.largest_value < 1e150:
            raise ValueError(
                "Kernel values overflow at this scale of the data. Scale the features, or lower "
                "gamma or the degree."
            )
        self._formula, self._segments, self._cache_bytes = formula, segments, cache_bytes
        self._sharing = sharing
        self._cache: LineCache | None = None
        self._cells: Cells | None = None
        self._owns_rows = False  # else they may be written to, and cells would go stale
        self._is_prepared = False

    @classmethod
    def of_rows(
        cls,
        formula: Formula,
        X: Matrix,
        order: np.ndarray,
        shift: bool,
        segments: np.ndarray,
        sharing: float,
        cache_bytes: float,
        threads: Threads,
    ) -> tuple["KernelSource", Matrix]:
        """The source for X[order], and the centre that was taken off them."""
        encoding, rows = encode_rows(formula, X, order, threads, shift)
        program = encoding.program(rows)
        source = cls(formula, rows, program, segments, sharing, cache_bytes, threads)
        source._owns_rows = True
        return source, encoding.centre_row(X.shape[1])

    @classmethod
    def of_gram(cls, gram: np.ndarray, order: np.ndarray, threads: Threads) -> "KernelSource":
        formula = Formula.of(Factor(Form.LINEAR))
        rows = GramRows(gram, order, gram.diagonal()[order], 0, 0)
        segments = np.array([0, len(order)])
        return cls(formula, rows, compile_formula(formula, False), segments, 1, 0, threads)

    @property
    def can_screen(self) -> bool:
        """Whether float32 products come with a rigorous bound on their error."""
        return self.working is not self.exact and self._formula.is_plain(Form.RBF)

    @property
    def has_geometry(self) -> bool:
        """Whether rows that lie close together have similar kernel columns, and others do not."""
        return (
            self._formula.ignores_shifts
            and self._cache is None
            and self._segments[-1] > WORTH_NEIGHBOURS
        )

    @property
    def gathers(self) -> bool:
        """Whether Gram matrices are picked out of stored kernel values."""
        is_cached = self._cache is not None and self.working.cycles >= WORTH_GATHERING
        return is_cached or isinstance(self.exact.rows, GramRows)

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        """The Gram matrix of each job's rows."""
        if self._cache is None or not self.gathers:
            self.working.store(jobs, rows, rows, line_starts, out)
        else:
            self._cache.store_grams(jobs, rows, line_starts, out)

    def prepare_for(self, problems: Sequence[Problem]) -> None:
        """Choose the precision, on seeing the first batch."""
        if not self._is_prepared:
            self._is_prepared = True
            self._cells = self._find_cells(problems)
            self.work_in(self.exact.in_float32() if self._float32_pays(problems) else self.exact)

    def _find_cells(self, problems: Sequence[Problem]) -> Cells | None:
        rows = self.exact.rows
        is_large = max(len(problem.rows) for problem in problems) >= WORTH_CELLS
        is_local = self._owns_rows and self._formula.is_plain(Form.RBF)
        if isinstance(rows, GramRows) or not (is_large and is_local):
            return None
        sample = self.gram(np.arange(0, len(rows.norms), len(rows.norms) // 64))
        if (sample < NEGLIGIBLE).mean() < 0.5:
            return None
        return Cells.if_they_pay(rows, self._formula.factors[0].gamma)

    def _float32_pays(self, problems: Sequence[Problem]) -> bool:
        rows = self.exact.rows
        if isinstance(rows, GramRows) or self._is_cheap():
            return False
        largest_step = max(max(p.upper.max(), -p.lower.min()) for p in problems)
        target_scale = max(np.ptp(p.target) for p in problems) or 1.0
        noise = FLOAT32_ROUNDING * self.largest_value * largest_step
        scales = (self.largest_value, rows.norms.max(), target_scale)
        in_range = all(1e-8 < scale < 1e8 for scale in scales)
        return (
            in_range
            and noise < 0.01 * target_scale
            and reach(self._formula, rows) <= EXPANSION_LIMIT
        )

    def _is_cheap(self) -> bool:
        return self._is_linear or self._segments[-1] ** 2 * self.exact.cycles < WORTH_FLOAT32

    def gram(self, rows: np.ndarray) -> np.ndarray:
        """The kernel values among a few rows, in float64."""
        count, matrix = len(rows), self.exact
        stride = count + matrix.lanes
        out = matrix.allocate(count * stride)
        matrix.store(np.array([[0, count, 0, count]]), rows, rows, np.arange(count) * stride, out)
        return out.reshape(count, stride)[:, :count]

    def sums(self, rows: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """K[rows, sources] @ weights in float64, past the cache."""
        both = np.zeros((2, len(rows)))
        if len(rows) and len(sources):
            jobs = np.array([[0, len(rows), 0, len(sources)]])
            self.exact.add_product(Product(jobs, rows, sources, weights), both)
        return both[0]

    def work_in(self, matrix: KernelMatrix) -> None:
        self.working, self._cache = matrix, None
        if self._caching_pays() and self._cells is None:
            self._cache = LineCache(matrix, self._segments, self._cache_bytes)

    def _caching_pays(self) -> bool:
        cycles = self.exact.cycles / 2
        affordable = LineCache.is_affordable(self._segments, self._cache_bytes)
        is_dear = cycles * min(self._sharing, 2) >= WORTH_CACHING
        return affordable and is_dear and not self._is_cheap()

    def would_thrash(self, entries: int) -> bool:
        """Whether problems whose kernel matrices have so many entries overflow the cache."""
        if 4 * USED_SHARE * entries <= self._sharing * self._cache_bytes:
            return False
        return 4 * self._segments[-1] ** 2 > self._cache_bytes and self._caching_pays()

    def _suits_symmetry(self, product: Product) -> bool:
        """Support vectors against themselves, unless a stripe would keep Ctrl-C waiting."""
        jobs, targets, sources, _ = product
        cycles = np.square(jobs[:, 1] - jobs[:, 0]).sum() * self.exact.cycles / 2
        is_square = np.array_equal(jobs[:, :2], jobs[:, 2:]) and np.array_equal(targets, sources)
        return self.can_screen and is_square and 1e7 < cycles < 1e9 * MOST_STRIPES

    def multiply(self, product: Product, exactly: bool = False, recurs: bool = False) -> np.ndarray:
        """The product, and that with |weights|. `recurs`: these targets will come again."""
        sums = np.zeros((2, len(product.targets)))
        matrix = self.exact if exactly else self.working
        if not (len(product.targets) and len(product.sources)):
            return sums
        if self._cells is not None:
            self._cells.add_product(matrix, product, sums)
        elif exactly and self._suits_symmetry(product):
            bounds = np.append(product.jobs[:, 0], len(product.targets))
            sums[0] = matrix.symmetric_product(bounds, *product[2:])
        elif self._cache is not None and matrix is self.working:
            if recurs:
                self._cache.focus(product.targets)
            self._cache.add_product(product, sums)
        else:
            matrix.add_product(product, sums)
        return sums
