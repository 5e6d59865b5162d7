"""From an estimator's `kernel` argument to a kernel object or a Gram matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.engines.dask.rows import ClusterRows
from widemargin.errors import warn
from widemargin.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from widemargin.problems.training_set import TrainingSet, entry_variance
from widemargin.validation import Matrix, check_choice, check_number

NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")
TESTED_ROWS = 2000  # of a Gram matrix, for positive semi-definiteness


def check_kernel_arguments(estimator: Any) -> None:
    if isinstance(estimator.kernel, Kernel):
        estimator.kernel._formula()
    elif not callable(estimator.kernel):
        check_choice("kernel", estimator.kernel, NAMES)
    if isinstance(estimator.gamma, str):
        check_choice("gamma", estimator.gamma, ("scale", "auto"))
    else:
        check_number("gamma", estimator.gamma, 0)
    check_number("degree", estimator.degree, 0, whole=True)
    check_number("coef0", estimator.coef0)


def is_function(kernel: Any) -> bool:
    return callable(kernel) and not isinstance(kernel, Kernel)


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def fitted_kernel(estimator: Any, X: Matrix, training: TrainingSet) -> Kernel:
    """A kernel object of the fit's own, with gamma as a number."""
    kernel, gamma = estimator.kernel, estimator.gamma
    if isinstance(kernel, Kernel):
        return kernel.__sklearn_clone__()
    if kernel == "linear":
        return Linear()
    if gamma == "scale":
        gamma = scale_gamma(X, training)
    elif gamma == "auto":
        gamma = 1 / X.shape[1]
    if kernel == "rbf":
        return RBF(float(gamma))
    if kernel == "poly":
        return Polynomial(int(estimator.degree), float(gamma), float(estimator.coef0))
    return Sigmoid(float(gamma), float(estimator.coef0))


def scale_gamma(X: Matrix, training: TrainingSet) -> float:
    measure = ClusterRows.entry_variance if isinstance(X, ClusterRows) else entry_variance
    variance = measure(X, training)
    gamma = 1 / (X.shape[1] * variance) if variance else 1.0
    if not 0 < gamma < np.inf:
        raise ValueError("The variance of X is beyond the range of float64. Scale the features.")
    return gamma


def check_dense(X: Any) -> None:
    if sp.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray().")


def checked_gram(gram: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, bool]:
    """A symmetric training matrix, and whether it passes as positive semi-definite."""
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {gram.shape[0]}x{gram.shape[1]} matrix."
        )
    size = max(gram.max(), -gram.min())
    if size and not gram.diagonal().any():
        warn(
            "The kernel matrix has a zero diagonal: it looks like distances, and is no kernel. "
            "Pass similarities, such as exp(-gamma * distances**2)."
        )
    blocks = [slice(start, start + 512) for start in range(0, len(gram), 512)]
    skew = max(
        np.abs(gram[a, b] - gram[b, a].T).max() for i, a in enumerate(blocks) for b in blocks[i:]
    )
    if skew > 1e-5 * size:
        warn(
            "The kernel matrix is not symmetric, so it is no kernel. The fit uses its mean with "
            "its transpose."
        )
    if skew > 1e-14 * size:
        gram = (gram + gram.T) / 2
    sample = rows[:: len(rows) // TESTED_ROWS + 1]
    block = gram[np.ix_(sample, sample)]
    block[np.diag_indices(len(block))] += 1e-11 * abs(block.trace()) + 1e-300
    try:
        np.linalg.cholesky(block)
    except np.linalg.LinAlgError:
        return gram, False
    return gram, True
