"""Sparse rows can have billions of columns, as hashed features do. Work only on those in use."""

import numpy as np
import scipy.sparse as sp

from widemargin.validation import Matrix


def squeeze(X: Matrix, columns: np.ndarray) -> Matrix:
    """X on these ascending columns, and one more where the entries of all others fall."""
    X = sp.csr_array(X)
    places = np.searchsorted(columns, X.indices)
    places[np.append(columns, -1)[places] != X.indices] = len(columns)
    return sp.csr_array((X.data, places, X.indptr), shape=(X.shape[0], len(columns) + 1))


def spread(squeezed: Matrix, columns: np.ndarray, width: int) -> Matrix:
    """The reverse, for a matrix whose last column is empty."""
    X = sp.csr_array(squeezed)
    return sp.csr_matrix((X.data, columns[X.indices], X.indptr), shape=(X.shape[0], width))
