"""Newton steps for all classes at once, from the rows that have several free multipliers.

With F such a row's free classes, it adds curvature·(I - 11ᵀ/|F|) ⊗ x·xᵀ to the Hessian. That has
the rank |F| - 1, and the ranks add up to the number of *directions*.
"""

import numpy as np
from scipy.linalg.lapack import dpotrs

from widemargin.native.jit import compiled
from widemargin.native.rows import Rows, column_of, row_add, row_dot
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.blocks import LocalBlocks
from widemargin.solvers.linear.cholesky import cholesky
from widemargin.solvers.linear.conjugate import conjugate_gradients
from widemargin.solvers.linear.crammer_singer.passes import class_scores, combine
from widemargin.solvers.linear.gram import SLAB_WORK, row_products
from widemargin.solvers.linear.problem import LinearProblem
from widemargin.solvers.linear.rows import column_squares

MOST_FACTORED = 3000


class JointSteps:
    """It factors the smaller of two systems: that of the weights, or that of the directions."""

    def __init__(
        self, blocks: LocalBlocks, problem: LinearProblem, multipliers: np.ndarray, run: Run
    ) -> None:
        self._blocks, self._problem, self._run = blocks, problem, run
        self._multipliers = multipliers

    def _is_free(self) -> np.ndarray:
        classes = np.arange(self._multipliers.shape[1])
        return self._multipliers < (classes == self._problem.targets[:, None])

    def passes_for_one(self) -> float:
        """About how many passes over all rows and classes a step would cost now."""
        rows, n_classes = self._problem.rows, self._multipliers.shape[1]
        size = min(np.count_nonzero(self._is_free()) - rows.height, n_classes * (rows.width + 1))
        return np.inf if size > MOST_FACTORED else 1 + size**3 / (40 * rows.entries * n_classes)

    def __call__(self, weights: np.ndarray, pull: np.ndarray, damping: np.ndarray) -> np.ndarray:
        is_free, descent = self._is_free(), pull - weights
        curved = np.flatnonzero(is_free.sum(axis=1) > 1)
        if not len(curved):
            return descent / (1 + damping)
        curvatures = np.concatenate([block.curvatures for block in self._blocks.blocks])
        rows = self._problem.rows.take(curved)
        hessian = _Hessian(rows, is_free[curved], curvatures[curved], self._run)
        n_directions = np.count_nonzero(hessian.is_free) - len(curved)
        if n_directions <= min(len(weights), MOST_FACTORED):
            step = hessian.solve_by_directions(descent)
            # Rounding spoils that step where the penalty is tiny for the data.
            if np.linalg.norm(hessian @ step + step - descent) <= 0.1 * np.linalg.norm(descent):
                return step
        if len(weights) <= MOST_FACTORED:
            return dpotrs(cholesky(hessian.lower_triangle(), 1 + damping), descent)[0]
        scaling = 1 + damping + 1e-4 * hessian.diagonal()  # as in `ConjugateSteps`, only outliers
        return conjugate_gradients(
            lambda vector: hessian @ vector + (1 + damping) * vector, descent, scaling, self._run
        )


class _Hessian:
    """That of the smoothed loss alone."""

    def __init__(self, rows: Rows, is_free: np.ndarray, curvatures: np.ndarray, run: Run) -> None:
        self.is_free = is_free
        self._rows, self._curvatures, self._run = rows, curvatures, run

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        product = np.zeros((self.is_free.shape[1], self._rows.width + 1))
        by_class = vector.reshape(product.shape)
        _add_product(self._rows, self.is_free, self._curvatures, by_class, product)
        return product.ravel()

    def solve_by_directions(self, right: np.ndarray) -> np.ndarray:
        """(I + AᵀA)⁻¹·right by Woodbury's identity, where each line of A is a direction."""
        rows, places = self._rows, self.is_free.cumsum(axis=1)
        owners, lasts = np.nonzero(self.is_free & (places > 1))
        # Helmert's basis: each free class against the mean of those before it.
        count = places[owners, lasts] - 1
        contrasts = self.is_free[owners] * (places[owners] <= count[:, None]) * 1.0
        contrasts[np.arange(len(owners)), lasts] = -count
        contrasts *= np.sqrt(self._curvatures[owners] / (count * (count + 1)))[:, None]
        products = row_products(rows.matrix(), self._run.check_time) + rows.constant**2
        products = products[owners].take(owners, axis=1) * (contrasts @ contrasts.T)
        image = (contrasts * class_scores(rows, right)[owners]).sum(axis=1)
        solved = dpotrs(cholesky(products, np.ones(len(owners))), image)[0]
        firsts = np.flatnonzero(count == 1)
        factors = np.add.reduceat(contrasts * solved[:, None], firsts)
        return right - combine(rows, np.ones(rows.height), factors)

    def lower_triangle(self) -> np.ndarray:
        rows, n_classes = self._rows, self.is_free.shape[1]
        gram = np.zeros((n_classes, rows.width + 1) * 2)
        work = (self.is_free.sum(axis=1) ** 2).mean() * (rows.entries / rows.height) ** 2
        piece = int(SLAB_WORK / 10 / work) + 1
        for first in range(0, rows.height, piece):
            self._run.check_time()
            part = slice(first, first + piece)
            _add_blocks(
                rows.between(first, first + piece), self.is_free[part], self._curvatures[part], gram
            )
        return gram.reshape(n_classes * (rows.width + 1), -1)

    def diagonal(self) -> np.ndarray:
        """Up to twice too large."""
        squares = np.zeros((self.is_free.shape[1], self._rows.width + 1))
        for is_free, line in zip(self.is_free.T, squares, strict=True):
            column_squares(self._rows, self._curvatures * is_free, line)
        return squares.ravel()


@compiled
def _add_product(
    rows: Rows, is_free: np.ndarray, curvatures: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    scores = np.empty(len(out))
    for i in range(len(curvatures)):
        free, total = 0, 0.0
        for m in range(len(out)):
            if is_free[i, m]:
                scores[m] = row_dot(rows, i, vector[m])
                free, total = free + 1, total + scores[m]
        for m in range(len(out)):
            if is_free[i, m]:
                row_add(rows, i, curvatures[i] * (scores[m] - total / free), out[m])


@compiled
def _add_blocks(rows: Rows, is_free: np.ndarray, curvatures: np.ndarray, gram: np.ndarray) -> None:
    """`gram` is [class, feature, class, feature]. Blocks above its diagonal are left out."""
    for i in range(len(curvatures)):
        free, start = np.flatnonzero(is_free[i]), rows.starts[i]
        for place, one in enumerate(free):
            for other in free[: place + 1]:
                factor = curvatures[i] * ((one == other) - 1 / len(free))
                row_add(rows, i, factor * rows.constant, gram[one, rows.width, other])
                for k in range(start, rows.starts[i + 1]):
                    line = gram[one, column_of(rows, start, k), other]
                    row_add(rows, i, factor * rows.values[k], line)
