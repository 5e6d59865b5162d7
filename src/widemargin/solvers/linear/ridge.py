"""Ridge regression in closed form:  minimise Σ cᵢ·(tᵢ - xᵢ·w - b)² + alpha·‖w‖².

It factors the smaller of XᵀX and XXᵀ. Those square the condition number, so a system near to
singular is solved by the SVD of X instead, which at alpha = 0 gives the shortest solution. Nothing
can interrupt an SVD, so a large one gives way to QR, which is as accurate while the rank is full.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpocon, dpotrf, dpotrs, dtpqrt

from widemargin.arrays import as_array
from widemargin.native.rows import Rows
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.exact import MOST_GRAM_FEATURES, gram_passes
from widemargin.solvers.linear.gram import SLAB_WORK, add_gram, row_products
from widemargin.solvers.linear.problem import OVERFLOW

LEAST_RECIPROCAL_CONDITION = 1e-9
MOST_SVD_ENTRIES = 100_000_000
QUICK_SVD = 2e8  # rows x columns x the fewer of them
FLOPS = 2e10  # of a modest core


def has_closed_form(rows: Rows, run: Run) -> bool:
    """Whether a factorisation is likely to be no slower than iterating, and to end in time."""
    side = min(rows.height, rows.width)
    if (rows.dense * rows.entries * side + side**3 / 3) / FLOPS > max(run.seconds_left, 0.1):
        return False
    short = rows.height <= (MOST_GRAM_FEATURES if rows.dense else 1500)
    return short or gram_passes(rows) <= 400


class ClosedForm:
    def __init__(self, rows: Rows, costs: np.ndarray, run: Run) -> None:
        self._rows, self._X, self._costs, self._run = rows, rows.matrix(), costs, run
        self._roots = np.sqrt(costs)
        self._shares = rows.constant * costs / costs.sum()  # 0 without an intercept
        self._mean = self._X.T @ self._shares
        self._wide = rows.width > rows.height

    def solve(self, targets: np.ndarray, alpha: float, by_svd: bool) -> np.ndarray:
        """The weights, intercept last, for each column of `targets`."""
        mean_targets = self._shares @ targets
        targets = self._roots[:, None] * (targets - mean_targets)
        inverse = None if by_svd else self._invert(alpha)
        if inverse is None and self._rows.height * self._rows.width <= MOST_SVD_ENTRIES:
            is_large = self._rows.entries * min(self._X.shape) > QUICK_SVD
            if not is_large or (weights := self._by_qr(targets, alpha)) is None:
                left, singular, right = self._svd
                shrunk = singular / (singular**2 + alpha)
                weights = right.T @ (shrunk[:, None] * (left.T @ targets))
        else:
            inverse = inverse or self._pseudo_invert(alpha)
            weights = self._pull(inverse(targets)) if self._wide else inverse(self._pull(targets))
        return np.vstack([weights, mean_targets - self._mean @ weights])

    def _by_qr(self, targets: np.ndarray, alpha: float) -> np.ndarray | None:
        """From the triangle R with RᵀR = the products plus alpha; None if that is near singular."""
        tall = self._centred().T if self._wide else np.hstack([self._centred(), targets])
        size, side = min(self._X.shape), tall.shape[1]
        triangle = np.asfortranarray(alpha**0.5 * np.eye(side))
        step = max(64, int(SLAB_WORK / side**2))
        for first in range(0, len(tall), step):
            self._run.check_time()
            triangle = dtpqrt(0, min(side, 32), triangle, tall[first : first + step], True)[0]
        factor = triangle[:size, :size]
        norm = np.linalg.norm(factor, 1) * np.linalg.norm(factor, np.inf)
        if not dpocon(factor, norm)[0] > LEAST_RECIPROCAL_CONDITION**2:
            return None
        if self._wide:
            return tall @ dpotrs(factor, targets)[0]
        return scipy.linalg.solve_triangular(factor, triangle[:size, size:])

    def _centred(self) -> np.ndarray:
        return self._roots[:, None] * (as_array(self._X) - self._mean)

    def _pull(self, values: np.ndarray) -> np.ndarray:
        """Aᵀ·values, where A is X centred and scaled by the roots of the costs."""
        values = self._roots[:, None] * values
        return self._X.T @ values - np.outer(self._mean, values.sum(axis=0))

    @cached_property
    def _products(self) -> np.ndarray:
        """AAᵀ if X is wide, else AᵀA. Only the lower triangle is sure to be right."""
        X, mean = self._X, self._mean
        if self._wide:
            along = X @ mean
            products = row_products(X, self._run.check_time) - along - along[:, None] + mean @ mean
            products *= np.outer(self._roots, self._roots)
        else:
            products = self._gram()[:-1, :-1] - self._costs.sum() * np.outer(mean, mean)
        if not np.isfinite(products).all():
            raise ValueError(OVERFLOW)
        return products

    def _gram(self) -> np.ndarray:
        rows, size = self._rows, self._rows.width + 1
        count = 1 if rows.entries * size < 1e8 else 8 if rows.entries > 32 * size**2 else 2

        def part(number: int) -> np.ndarray:
            first, stop = (rows.height * end // count for end in (number, number + 1))
            gram = np.zeros((size, size))
            add_gram(rows.between(first, stop), self._costs[first:stop], gram, self._run.check_time)
            return gram

        return np.sum(self._run.threads.map(part, count, 2 * rows.entries), axis=0)

    def _invert(self, alpha: float) -> Callable[[np.ndarray], np.ndarray] | None:
        """Multiplication by the inverse of the products plus alpha, if that is stable."""
        matrix = self._products + alpha * np.eye(len(self._products))
        if not matrix.diagonal().min() > 0:
            return None
        scales = matrix.diagonal()[:, None] ** -0.5
        factor, failed = dpotrf((matrix * scales * scales.T).T, overwrite_a=True)
        if failed or dpocon(factor, len(factor) ** 0.5)[0] < LEAST_RECIPROCAL_CONDITION:
            return None
        return lambda right: scales * dpotrs(factor, scales * right)[0]

    def _pseudo_invert(self, alpha: float) -> Callable[[np.ndarray], np.ndarray]:
        values, vectors = scipy.linalg.eigh(self._products)
        kept = values > 1e-15 * len(values) * values[-1]
        values, vectors = values[kept, None], vectors[:, kept]
        return lambda right: vectors @ (vectors.T @ right / (values + alpha))

    @cached_property
    def _svd(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of A, without the directions that are only rounding."""
        self._run.check_time()
        centred = self._centred()
        left, singular, right = scipy.linalg.svd(centred, full_matrices=False)
        size = np.hypot(singular[0], np.linalg.norm(self._mean) * self._costs.sum() ** 0.5)
        kept = singular > 1e-15 * max(centred.shape) ** 0.5 * size
        return left[:, kept], singular[kept], right[kept]
