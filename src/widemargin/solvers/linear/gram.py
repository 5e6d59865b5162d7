"""Newton steps from the Gram matrix Xᵀ diag(curvatures) X, for problems with few features."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrs

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.native.jit import compiled
from widemargin.native.rows import Rows, row_add
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.blocks import Block, Blocks, total
from widemargin.solvers.linear.cholesky import cholesky
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.sparse_step import Columns, sparse_step

SLAB_WORK = 3e9  # multiplications between two looks at the clock
TILE_ENTRIES = 1 << 16  # dense rows go to BLAS in tiles that stay in the cache


class GramSteps:
    def __init__(self, blocks: Blocks, penalty: Penalty, size: int, run: Run) -> None:
        self._blocks, self._penalty, self._run = blocks, penalty, run
        self._l2 = penalty.spread(penalty.l2, size)

    def __call__(self, weights: np.ndarray, pull: np.ndarray, damping: np.ndarray) -> np.ndarray:
        gram = total(self._blocks, block_gram)
        factor = cholesky(gram, self._l2 + damping)
        descent = pull - self._l2 * weights
        if not self._penalty.l1:
            return dpotrs(factor, descent)[0]
        # The factor's columns stand in for those of the data: they have the same products.
        columns = Columns(factor.T, self._penalty)
        return sparse_step(columns, np.zeros(len(pull)), descent, weights, 1e-8, self._run)


def block_gram(block: Block) -> np.ndarray:
    """The block's Gram matrix, in the lower triangle. It is updated if few curvatures changed."""
    factors = np.empty(len(block.curvatures))
    afresh = _choose_rows(block.curvatures, block.gram_curvatures, factors)
    if block.gram is None or afresh:
        block.gram = np.zeros((block.rows.width + 1,) * 2)
    add_gram(block.rows, factors, block.gram, block.check_time)
    return block.gram


def add_gram(
    rows: Rows, factors: np.ndarray, gram: np.ndarray, check_time: Callable[[], None]
) -> None:
    """Add Xᵀ diag(factors) X to the lower triangle of `gram`."""
    if not rows.dense or rows.entries * len(gram) < 200_000:
        _add_products(rows, factors, gram)
        return
    tile = np.empty((max(TILE_ENTRIES // len(gram), 256), len(gram)))
    for sign, accumulate in ((1.0, np.add), (-1.0, np.subtract)):
        first = 0
        while first < len(factors):
            first, count = _fill_tile(rows, factors, sign, first, tile)
            if count:
                accumulate(gram, tile[:count].T @ tile[:count], out=gram)
            if first < len(factors):
                check_time()


def row_products(X: Matrix, check_time: Callable[[], None]) -> np.ndarray:
    """XXᵀ, of which only the lower triangle is sure to be right."""
    height = X.shape[0]
    step = max(64, int(SLAB_WORK / (X.size + 1)))
    if step >= height:
        return as_array(X @ X.T)
    X, products = X.tocsr() if is_sparse(X) else X, np.zeros((height, height))
    for first in range(0, height, step):
        check_time()
        stop = first + step
        products[first:stop, :stop] = as_array(X[first:stop] @ X[:stop].T)
    return products


@compiled
def _choose_rows(curvatures: np.ndarray, held: np.ndarray, factors: np.ndarray) -> bool:
    """Fill `factors` with the curvatures or, if that is much less work, with their changes."""
    curved, changed = 0, 0
    for i in range(len(held)):
        curved += curvatures[i] != 0
        changed += curvatures[i] != held[i]
    afresh = 2 * changed > curved
    for i in range(len(held)):
        factors[i] = curvatures[i] if afresh else curvatures[i] - held[i]
        held[i] = curvatures[i]
    return afresh


@compiled
def _add_products(rows: Rows, factors: np.ndarray, gram: np.ndarray) -> None:
    values, columns, constants = rows.values, rows.columns, gram[rows.width]
    for i in range(len(factors)):
        if factors[i] == 0:
            continue
        start = rows.starts[i]
        row_add(rows, i, factors[i] * rows.constant, constants)
        for k in range(start, rows.starts[i + 1]):
            factor, through = factors[i] * values[k], k + np.uint64(1)
            if len(columns) == 0:
                for j in range(through - start):
                    gram[k - start, j] += factor * values[start + j]
            else:
                column = columns[k]
                for other in range(start, through):
                    gram[column, columns[other]] += factor * values[other]


@compiled
def _fill_tile(
    rows: Rows, factors: np.ndarray, sign: float, first: int, tile: np.ndarray
) -> tuple[int, int]:
    """Copy dense rows whose factor has this sign, times its root. Returns (next row, count)."""
    count = 0
    for i in range(first, len(factors)):
        if sign * factors[i] > 0:
            if count == len(tile):
                return i, count
            root, start = np.sqrt(sign * factors[i]), rows.starts[i]
            for j in range(np.uint64(rows.width)):
                tile[count, j] = root * rows.values[start + j]
            tile[count, rows.width] = root * rows.constant
            count += 1
    return len(factors), count
