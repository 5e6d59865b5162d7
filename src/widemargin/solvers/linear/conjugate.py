"""Newton steps by conjugate gradients, for problems with too many features for a Gram matrix."""

import math
from collections.abc import Callable

import numpy as np

from widemargin.native.jit import compiled
from widemargin.native.rows import Rows, row_add, row_dot
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.blocks import Block, Blocks, total
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.rows import column_squares

MOST_PRODUCTS = 1000


class ConjugateSteps:
    def __init__(self, blocks: Blocks, penalty: Penalty, size: int, run: Run) -> None:
        self._blocks, self._run = blocks, run
        self._l2 = penalty.spread(penalty.l2, size)
        self._free_intercept = penalty.free_intercept

    def __call__(self, weights: np.ndarray, pull: np.ndarray, damping: np.ndarray) -> np.ndarray:
        diagonal, squares = self._l2 + damping, total(self._blocks, _diagonal)
        # With fewer curved rows than features, most eigenvalues equal l2. Scaling by the whole
        # diagonal would scatter them, so only its outliers are evened out.
        scaling = diagonal + 0.01 * squares
        if self._free_intercept:
            scaling[-1] = max(scaling[-1], scaling[:-1].min())

        def product(vector: np.ndarray) -> np.ndarray:
            return total(self._blocks, _product, vector) + diagonal * vector

        return conjugate_gradients(product, pull - self._l2 * weights, scaling, self._run)


def conjugate_gradients(
    product: Callable[[np.ndarray], np.ndarray], right: np.ndarray, scaling: np.ndarray, run: Run
) -> np.ndarray:
    """A rough solution of `product(step) = right`, with a diagonal preconditioner."""
    step, residual = np.zeros(len(right)), right.copy()
    direction = residual / scaling
    size = residual @ direction
    goal = 1e-3 * size
    for _ in range(MOST_PRODUCTS):
        if not goal < size < math.inf or run.seconds_left <= 0:
            break
        image = product(direction)
        length = size / (direction @ image)
        step += length * direction
        residual -= length * image
        scaled = residual / scaling
        previous, size = size, residual @ scaled
        direction = scaled + size / previous * direction
    return step


def _diagonal(block: Block) -> np.ndarray:
    squares = np.zeros(block.rows.width + 1)
    column_squares(block.rows, block.curvatures, squares)
    return squares


def _product(block: Block, vector: np.ndarray) -> np.ndarray:
    product = np.zeros(len(vector))
    _add_product(block.rows, block.curvatures, vector, product)
    return product


@compiled
def _add_product(rows: Rows, curvatures: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(curvatures)):
        if curvatures[i] != 0:
            row_add(rows, i, curvatures[i] * row_dot(rows, i, vector), out)
