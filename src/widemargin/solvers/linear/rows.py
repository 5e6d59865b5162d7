"""Dense and sparse rows behind one type, so that each loop is written and compiled once."""

from typing import NamedTuple

import numba
import numpy as np
import scipy.sparse as sp

from widemargin.native.jit import LEAN_OPTIONS, compiled, compiled_reduction
from widemargin.validation import Matrix, as_array

# Above this share of non-zeros, vectorised dense loops beat sparse ones.
DENSE_ABOVE = 0.3
_NO_COLUMNS = np.empty(0, np.uint32)

# For what runs once a row: a call would cost more than a short row does.
inlined = numba.njit(**LEAN_OPTIONS | {"fastmath": {"contract", "reassoc"}, "forceinline": True})


class Rows(NamedTuple):
    """A matrix and one more column, all `constant`, whose weight gives the intercept.

    Indices are unsigned, which spares compiled code the test for negative ones.
    """

    values: np.ndarray
    columns: np.ndarray  # of each value; empty if the rows are dense
    starts: np.ndarray  # of each row in `values`, then the end of the last
    width: int  # without the constant column
    constant: float

    @property
    def dense(self) -> bool:
        return not len(self.columns) and bool(len(self.values))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def entries(self) -> int:
        return int(self.starts[-1] - self.starts[0]) + self.height

    def between(self, first: int, stop: int) -> "Rows":
        return Rows(self.values, self.columns, self.starts[first : stop + 1], *self[3:])

    def matrix(self) -> Matrix:
        """A view for NumPy or SciPy, without the constant column."""
        span, shape = slice(int(self.starts[0]), int(self.starts[-1])), (self.height, self.width)
        if self.dense:
            return self.values[span].reshape(shape)
        starts = (self.starts - self.starts[0]).astype(np.int32 if span.stop < 2**31 else np.int64)
        return sp.csr_array((self.values[span], self.columns[span].view(np.int32), starts), shape)


def wrap(X: Matrix, constant: float = 0.0) -> Rows:
    """The rows of a C-ordered array or a CSR matrix, sharing its values."""
    height, width = X.shape
    if isinstance(X, np.ndarray):
        starts = np.arange(height + 1, dtype=np.uint64) * np.uint64(width)
        return Rows(X.reshape(-1), _NO_COLUMNS, starts, width, constant)
    columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(X.data, columns, X.indptr.astype(np.uint64), width, constant)


def pack(X: Matrix, constant: float) -> Rows:
    """The rows in the form that suits their values, so that the container changes no result."""
    rows = wrap(X, constant)
    count = _count_nonzero(rows.values)
    if count > DENSE_ABOVE * X.shape[0] * X.shape[1]:
        return rows if rows.dense else wrap(X.toarray(), constant)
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
    suspects = np.flatnonzero(np.abs(first - last) < 0.01 * np.abs(first))
    for sample in (slice(64), slice(None)):  # most suspects are cleared by the first few rows
        if len(suspects):
            columns = X[sample][:, suspects]
            spread = np.ptp(as_array(columns), axis=0)
            suspects = suspects[spread < 0.01 * np.abs(first[suspects])]
    if not len(suspects):
        return X, offsets
    offsets[suspects] = first[suspects]
    if rows.dense:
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


@inlined
def row_dot(rows: Rows, i: int, vector: np.ndarray) -> float:
    start, stop = rows.starts[i], rows.starts[i + 1]
    total = rows.constant * vector[rows.width]
    if len(rows.columns) == 0:
        for j in range(stop - start):
            total += rows.values[start + j] * vector[j]
    else:
        for k in range(start, stop):
            total += rows.values[k] * vector[rows.columns[k]]
    return total


@inlined
def row_add(rows: Rows, i: int, factor: float, vector: np.ndarray) -> None:
    start, stop = rows.starts[i], rows.starts[i + 1]
    vector[rows.width] += factor * rows.constant
    if len(rows.columns) == 0:
        for j in range(stop - start):
            vector[j] += factor * rows.values[start + j]
    else:
        for k in range(start, stop):
            vector[rows.columns[k]] += factor * rows.values[k]


@inlined
def column_of(rows: Rows, start: int, k: int) -> int:
    """The column of value k, in the row that begins at `start`."""
    return np.uint64(rows.columns[k]) if len(rows.columns) else k - start  # type: ignore[return-value]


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


@compiled_reduction
def row_squares(rows: Rows, out: np.ndarray) -> None:
    """Each row's squared length, without the constant column."""
    for i in range(len(out)):
        total = 0.0
        for k in range(rows.starts[i], rows.starts[i + 1]):
            total += rows.values[k] ** 2
        out[i] = total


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
