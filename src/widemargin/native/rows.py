"""Dense and sparse rows behind one type, so that each loop is written and compiled once."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix
from widemargin.native.jit import compiled_reduction, inlined_reduction

_NO_COLUMNS = np.empty(0, np.uint32)


class Rows(NamedTuple):
    """A matrix and one more column, all `constant`, whose weight gives a linear intercept.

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

    def take(self, chosen: np.ndarray) -> "Rows":
        return wrap(self.matrix()[chosen], self.constant)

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
        starts = np.arange(0, X.size + 1, width) if width else np.zeros(height + 1, np.int64)
        return Rows(X.reshape(-1), _NO_COLUMNS, starts.view(np.uint64), width, constant)
    columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(X.data, columns, X.indptr.astype(np.uint64), width, constant)


@inlined_reduction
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


@inlined_reduction
def row_add(rows: Rows, i: int, factor: float, vector: np.ndarray) -> None:
    start, stop = rows.starts[i], rows.starts[i + 1]
    vector[rows.width] += factor * rows.constant
    if len(rows.columns) == 0:
        for j in range(stop - start):
            vector[j] += factor * rows.values[start + j]
    else:
        for k in range(start, stop):
            vector[rows.columns[k]] += factor * rows.values[k]


@inlined_reduction
def column_of(rows: Rows, start: int, k: int) -> int:
    """The column of value k, in the row that begins at `start`."""
    return np.uint64(rows.columns[k]) if len(rows.columns) else k - start  # type: ignore[return-value]


@compiled_reduction
def row_squares(rows: Rows, out: np.ndarray) -> None:
    """Each row's squared length, without the constant column."""
    for i in range(len(out)):
        total = 0.0
        for k in range(rows.starts[i], rows.starts[i + 1]):
            total += rows.values[k] ** 2
        out[i] = total
