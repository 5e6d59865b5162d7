"""Rows of features, in the *normal form* that compiled code takes.

That form is float64, and either a C-ordered array or a CSR matrix with sorted, distinct indices.
Compiled code has no bounds checks, so nothing may reach it in another.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias, TypeGuard

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

Matrix: TypeAlias = np.ndarray | sp.csr_array | sp.csr_matrix
# What a user may pass as X: also a data frame, a Dask collection, or a kernel function's objects.
RowsLike: TypeAlias = ArrayLike | sp.sparray | sp.spmatrix | Sequence[object]
ColumnLike: TypeAlias = ArrayLike | None  # labels, targets or weights

MAX_FEATURES = 2**31 - 1


class DeviceRows(ABC):
    """Stands for X where it lies on a PyTorch device. X[rows] fetches those rows in normal form.

    Attributes
    ----------
    size : the entries that it stores.
    host : the same rows here, if the user gave them so; or None.
    """

    shape: tuple[int, int]
    size: int
    host: Matrix | None = None

    @abstractmethod
    def __getitem__(self, rows: np.ndarray) -> Matrix: ...

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self:
        """These rows, which stay on the device."""

    @abstractmethod
    def as_given(self, rows: np.ndarray | None = None) -> Any:
        """These rows, or all, as an estimator takes them: a tensor if the user gave one."""

    @abstractmethod
    def is_finite(self) -> bool: ...

    @abstractmethod
    def hashes(self) -> np.ndarray:
        """Those that `training_set.hash_rows` would give."""

    @abstractmethod
    def differ(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        """Whether each of these rows differs from its partner among those."""

    @abstractmethod
    def moments(self) -> np.ndarray:
        """[row, 3]: the mean of its entries, that mean's own rounding, and their variance."""

    @abstractmethod
    def column_moments(
        self, rows: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and variance among these rows."""


def is_sparse(X: object) -> TypeGuard[sp.csr_array]:
    return not isinstance(X, np.ndarray) and sp.issparse(X)


def as_array(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if is_sparse(matrix) else np.asarray(matrix)


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def is_tensor(X: object) -> bool:
    """Without importing PyTorch, which whoever has a tensor has done."""
    return isinstance(X, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_host(column: Any) -> Any:
    """Labels, weights or groups. Any that are a tensor become an array."""
    if not is_tensor(column):
        return column
    column = column.detach().cpu()
    return (column.float() if "bfloat" in str(column.dtype) else column).numpy()


def check_structure(X: Any) -> None:
    if not is_sparse(X) or X.ndim != 2:
        return
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"X has {X.shape[1]:,} features; the limit is {MAX_FEATURES:,}.")
    if X.format in ("csr", "csc"):
        try:  # on a twin, as the check may replace the arrays of the matrix that it is given
            type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"X is not a valid sparse matrix: {error}.") from None


def normal_form(X: Matrix) -> Matrix:
    if not is_sparse(X):
        return np.require(X, requirements=("C", "A", "W"))
    X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # forgets any stale flags
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    X.data, X.indices, X.indptr = (
        np.require(part, requirements=("C", "A", "W")) for part in (X.data, X.indices, X.indptr)
    )
    return X


def check_stored(name: str, value: Any, shape: tuple[int | None, ...], kinds: str = "f") -> None:
    """Require a finite array of this shape, where (None,) is any one-dimensional one."""
    if not isinstance(value, Matrix) or value.dtype.kind not in kinds:
        raise ValueError(f"{name} is not an array of the right type")
    if value.shape != shape and (value.ndim != 1 or shape != (None,)):
        raise ValueError(f"{name} has shape {value.shape}, not {shape}")
    entries = value.data if is_sparse(value) else value
    if value.dtype.kind == "f" and np.count_nonzero(np.isfinite(entries)) < entries.size:
        raise ValueError(f"{name} holds NaN or infinity")


def distinct(numbers: np.ndarray) -> np.ndarray:
    """Ascending. It is several times as quick as `np.unique`, which hashes integers."""
    ordered, is_first = np.sort(numbers), np.ones(len(numbers), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return ordered[is_first]


def squeeze(X: Matrix, columns: np.ndarray) -> sp.csr_array:
    """X on these ascending columns, and one more where the entries of all others fall.

    Sparse rows can have billions of columns, as hashed features do, of which few are in use.
    """
    X = sp.csr_array(X)
    places = np.searchsorted(columns, X.indices)
    places[np.append(columns, -1)[places] != X.indices] = len(columns)
    return sp.csr_array((X.data, places, X.indptr), shape=(X.shape[0], len(columns) + 1))


def spread(squeezed: Matrix, columns: np.ndarray, width: int) -> sp.csr_matrix:
    """The reverse of `squeeze`, for a matrix whose last column is empty."""
    X = sp.csr_array(squeezed)
    return sp.csr_matrix((X.data, columns[X.indices], X.indptr), shape=(X.shape[0], width))


def length_of(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def without_offsets(X: Matrix) -> Matrix:
    """X less its first row, in the columns that have no zero. Sparse rows stay sparse."""
    if not is_sparse(X):
        return X - X[0] * X.all(axis=0)
    X = sp.csr_array(X, copy=True)
    is_full = np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) == X.shape[0]
    X.data -= (X[[0]].toarray()[0] * is_full)[X.indices]
    return X


def take(X: Any, rows: np.ndarray, columns: np.ndarray | None = None) -> Any:
    """Part of an array, a CSR matrix, a data frame, a mapping from names to columns or a list."""
    if isinstance(X, Mapping):
        return {name: take(column, rows) for name, column in X.items()}
    if isinstance(X, DeviceRows):
        return X.as_given(rows)
    X = X.tocsr() if is_sparse(X) else X
    if columns is not None:
        return (X if is_sparse(X) else np.asarray(X))[rows][:, columns]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if type(X).__module__.startswith("pyarrow"):
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def take_span(X: Any, span: slice) -> Any:
    """Consecutive rows of a matrix or of `DeviceRows`, where they are."""
    rows = range(X.shape[0])[span]
    if len(rows) == X.shape[0]:
        return X
    return X.take(np.arange(rows.start, rows.stop)) if isinstance(X, DeviceRows) else X[span]
