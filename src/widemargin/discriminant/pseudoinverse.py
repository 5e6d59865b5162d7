"""a = Y⁺t: the shortest of the vectors a = (w, b) that minimise Σ sᵢ (w·xᵢ + b - tᵢ)².

Y is X with a column of ones, t holds the targets and s the rows' weights.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.errors import warn_unconverged

DENSE_CELLS = 50_000_000  # the most entries that a dense copy of sparse rows may have
NARROW = 1_000  # up to this width, sparse rows are factorised however many they are
BLOCK_CELLS = 500_000
MAX_CONJUGATE_STEPS = 10_000


class Whitening(NamedTuple):
    """Over the weighted rows, (x - mean) @ basis has mean 0 and the identity as covariance."""

    mean: np.ndarray
    basis: np.ndarray


def solve(
    X: Matrix, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, Whitening | None]:
    """One vector a for each column of `targets`; and the rows' whitening, if it was computed."""
    n_rows, width = X.shape
    if not is_sparse(X) or width <= NARROW or n_rows * width <= DENSE_CELLS:
        return _by_factorising(X, targets, weights)
    root = np.sqrt(weights)
    Y = sp.diags_array(root) @ sp.hstack([X, np.ones((n_rows, 1))], format="csr")
    return np.array([_by_conjugate_gradients(Y, root * column) for column in targets.T]), None


def _by_factorising(
    X: Matrix, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, Whitening]:
    n_rows, width = X.shape
    shares = weights / weights.sum()
    mean = as_array(sp.csr_array(shares[None]) @ X)[0]
    triangle = _triangle(X, mean, targets, np.sqrt(shares))
    left_over = triangle[0] / triangle[0, 0]
    mean, mean_target = mean + left_over[1 : width + 1], left_over[width + 1 :]
    factor, projected = triangle[1:, 1 : width + 1], triangle[1:, width + 1 :]

    # A column's rounding noise is in proportion to its size before centring. In those units one
    # cut-off tells noise from signal, whatever the scales and offsets of the features.
    size = np.hypot(np.hypot.reduce(factor, axis=0), mean)
    used = np.argsort(-size, kind="stable")[: np.count_nonzero(size)]
    U, singular, Vt = np.linalg.svd(factor[:, used] / size[used], full_matrices=False)
    noise = 8 * np.finfo(float).eps * max(len(used), n_rows**0.5) * singular.max(initial=1)
    rank = np.count_nonzero(singular > noise)
    U, singular, V = U[:, :rank], singular[:rank], Vt[:rank].T

    basis = np.zeros((width, rank))
    basis[used] = V / singular / size[used, None]
    coef = (basis @ (U.T @ projected)).T
    if rank < len(used):
        shortest = coef.copy()
        shortest[:, used] = _shortest(coef[:, used], V * size[used, None], mean[used], mean_target)
        # Between features of wildly different sizes, rounding can make the move spoil the fit.
        if np.abs(factor @ (shortest - coef).T).max(initial=0) < 1e-7:
            coef = shortest
    return np.column_stack([coef, mean_target - coef @ mean]), Whitening(mean, basis)


def _shortest(
    coef: np.ndarray, directions: np.ndarray, mean: np.ndarray, mean_target: np.ndarray
) -> np.ndarray:
    """The w of the shortest (w, b) that fits as `coef` does. `directions` span the centred rows."""
    # With the largest features first, pivoted QR finds the span accurately for small ones too.
    span = scipy.linalg.qr(directions, mode="economic", pivoting=True)[0]
    coef = coef @ span @ span.T
    unseen = mean
    for _ in range(2):  # the second pass removes the rounding of the first
        unseen = unseen - span @ (span.T @ unseen)
    # Along `unseen` all rows are alike, so there w can do a part of the intercept's work.
    return coef + np.outer(mean_target - coef @ mean, unseen / (1 + unseen @ unseen))


def _triangle(X: Matrix, mean: np.ndarray, targets: np.ndarray, root: np.ndarray) -> np.ndarray:
    """R of the QR factorisation of [1, X - mean, targets], weighted, a block of rows at a time."""
    columns = 1 + X.shape[1] + targets.shape[1]
    height = max(2 * columns, BLOCK_CELLS // columns)
    triangle: Any = np.empty((0, columns))
    for start in range(0, X.shape[0], height):
        rows = slice(start, start + height)
        dense = as_array(X[rows])
        block = np.column_stack([np.ones(len(dense)), dense - mean, targets[rows]])
        triangle = np.linalg.qr(np.vstack([triangle, block * root[rows, None]]), mode="r")
    return triangle


def _by_conjugate_gradients(Y: Matrix, target: np.ndarray) -> np.ndarray:
    """From zero every step stays in the span of the rows, so the limit is the shortest solution."""
    a, residual = np.zeros(Y.shape[1]), target.copy()
    direction = Y.T @ residual
    slope = direction @ direction
    goal = 1e-20 * slope
    for _ in range(MAX_CONJUGATE_STEPS):
        if slope <= goal:
            return a
        image = Y @ direction
        length = slope / (image @ image)
        a += length * direction
        residual -= length * image
        downhill = Y.T @ residual
        slope, last_slope = downhill @ downhill, slope
        direction = downhill + slope / last_slope * direction
    warn_unconverged(
        f"Least squares stopped short after {MAX_CONJUGATE_STEPS:,} conjugate-gradient steps: the "
        "rows are ill-conditioned. Scale the features, or use a penalty, as Ridge does."
    )
    return a
