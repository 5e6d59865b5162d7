"""Cholesky factors that survive rounding."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from widemargin.native.jit import inlined_reduction, lean
from widemargin.solvers.linear.problem import OVERFLOW


def cholesky(gram: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """The upper triangular R with RᵀR = gram + diag(diagonal), from the lower triangle of gram.

    Where rounding has made that matrix indefinite, its diagonal is raised a little.
    """
    for extra in (0.0, 1e-13, 1e-10, 1e-7, 1e-4, 1.0):
        matrix = gram.copy()
        on_diagonal = matrix.reshape(-1)[:: len(gram) + 1]
        on_diagonal += diagonal + extra * np.abs(on_diagonal) if extra else diagonal
        factor, failed = dpotrf(matrix.T, overwrite_a=True)
        if not failed:
            return factor
    raise ValueError(OVERFLOW)


@inlined_reduction
def solve_factored(factor: np.ndarray, size: int, right: np.ndarray, out: np.ndarray) -> None:
    """Solve RᵀR·out = right, where R is the leading `size` rows and columns of `factor`."""
    for i in range(size):
        out[i] = right[i]
    for i in range(size):
        solved = out[i] = out[i] / factor[i, i]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            out[j] -= solved * factor[i, j]
    for i in range(size - 1, -1, -1):
        known = 0.0
        for j in range(np.uint64(i + 1), np.uint64(size)):
            known += factor[i, j] * out[j]
        out[i] = (out[i] - known) / factor[i, i]


@lean
def drop_column(factor: np.ndarray, size: int, column: int) -> None:
    """Make `factor` that of the matrix without this row and column, which leaves `size` of them."""
    for i in range(size + 1):
        for j in range(max(column, i - 1), size):
            factor[i, j] = factor[i, j + 1]
    for i in range(column, size):  # a Givens rotation clears each entry below the diagonal
        length = np.hypot(factor[i, i], factor[i + 1, i])
        cosine, sine = factor[i, i] / length, factor[i + 1, i] / length
        for j in range(np.uint64(i), np.uint64(size)):
            upper, lower = factor[i, j], factor[i + 1, j]
            factor[i, j] = cosine * upper + sine * lower
            factor[i + 1, j] = cosine * lower - sine * upper
