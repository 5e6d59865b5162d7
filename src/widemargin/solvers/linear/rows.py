"""Rows as the linear solvers want them, and their products with a vector."""

import numpy as np

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.native.jit import compiled
from widemargin.native.rows import Rows, row_add, row_dot, wrap

# Above this share of non-zeros, vectorised dense loops beat sparse ones.
DENSE_ABOVE = 0.3


def pack(X: Matrix, constant: float) -> Rows:
    """The rows in the form that suits their values, so that the container changes no result."""
    rows = wrap(X, constant)
    count = _count_nonzero(rows.values)
    if count > DENSE_ABOVE * X.shape[0] * X.shape[1]:
        return rows if rows.dense else wrap(as_array(X), constant)
    if count == len(rows.values):
        return rows
    values, columns = np.empty(count + 1), np.empty(count + 1, np.uint32)
    starts = np.zeros_like(rows.starts)
    _drop_zeros(rows, values, columns, starts)
    return Rows(values[:count], columns[:count], starts, rows.width, constant)


def remove_offsets(X: Matrix) -> tuple[Matrix, np.ndarray]:
    """X less the offset of each column that dwarfs its spread, and the offsets.

    A free intercept absorbs them, whereas products of such columns would lose the spread.
    """
    rows, offsets = wrap(X), np.zeros(X.shape[1])
    ends = rows.between(0, 1), rows.between(rows.height - 1, rows.height)
    first, last = np.zeros(rows.width + 1), np.zeros(rows.width + 1)
    combine(ends[0], np.ones(1), first)
    combine(ends[1], np.ones(1), last)
    suspects = (np.abs(first - last) < 0.01 * np.abs(first)).nonzero()[0]
    for sample in (slice(64), slice(None)):  # most suspects are cleared by the first few rows
        if len(suspects):
            columns = X[sample][:, suspects]
            spread = np.ptp(as_array(columns), axis=0)
            suspects = suspects[spread < 0.01 * np.abs(first[suspects])]
    if not len(suspects):
        return X, offsets
    offsets[suspects] = first[suspects]
    if not is_sparse(X):
        return X - offsets, offsets
    X = X.copy()
    X.data -= offsets[X.indices]  # such a column has no absent entry
    return X, offsets


def row_variance(rows: Rows) -> float:
    """The sum of the columns' variances."""
    shares = np.full(rows.height, 1 / rows.height)
    means, squares = np.zeros((2, rows.width + 1))
    _combine(rows, shares, means)
    column_squares(rows, shares, squares)
    return float((squares - means**2).sum())


@compiled
def _count_nonzero(values: np.ndarray) -> int:
    count = 0
    for k in range(len(values)):
        count += values[k] != 0
    return count


@compiled
def _drop_zeros(rows: Rows, values: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> None:
    dense, kept = len(rows.columns) == 0, np.uint64(0)
    for i in range(len(starts) - 1):
        start = rows.starts[i]
        for k in range(start, rows.starts[i + 1]):
            values[kept] = rows.values[k]  # written always and kept sometimes: no branch to miss
            columns[kept] = k - start if dense else rows.columns[k]
            kept += np.uint64(rows.values[k] != 0)
        starts[i + 1] = kept


def multiply(rows: Rows, vector: np.ndarray, out: np.ndarray) -> None:
    """out = X vector"""
    if _suits_blas(rows):
        np.matmul(rows.matrix(), vector[:-1], out=out)
        out += rows.constant * vector[-1]
    else:
        _multiply(rows, vector, out)


def combine(rows: Rows, factors: np.ndarray, out: np.ndarray) -> None:
    """out += Xᵀ factors"""
    if _suits_blas(rows) and 2 * _count_nonzero(factors) > len(factors):
        out[:-1] += factors @ rows.matrix()
        out[-1] += rows.constant * factors.sum()
    else:
        _combine(rows, factors, out)


def _suits_blas(rows: Rows) -> bool:
    return len(rows.starts) > 1000 and rows.dense


@compiled
def _multiply(rows: Rows, vector: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = row_dot(rows, i, vector)


@compiled
def _combine(rows: Rows, factors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(factors)):
        if factors[i] != 0:
            row_add(rows, i, factors[i], out)


@compiled
def column_squares(rows: Rows, factors: np.ndarray, out: np.ndarray) -> None:
    """out += the diagonal of Xᵀ diag(factors) X"""
    for i in range(len(factors)):
        start, stop, factor = rows.starts[i], rows.starts[i + 1], factors[i]
        out[rows.width] += factor * rows.constant**2
        if len(rows.columns) == 0:
            for j in range(stop - start):
                out[j] += factor * rows.values[start + j] ** 2
        else:
            for k in range(start, stop):
                out[rows.columns[k]] += factor * rows.values[k] ** 2
