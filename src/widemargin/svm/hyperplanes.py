"""A linear kernel's scores, through w."""

import numpy as np
import scipy.sparse as sp

from widemargin.problems.columns import spread, squeeze
from widemargin.validation import Matrix


class Hyperplanes:
    """w = Σ β x, for each column of `weights`.

    Where Σβ = 0, the vectors' common offset is taken off first, as it would only cost digits.
    """

    def __init__(self, vectors: Matrix, weights: Matrix, balanced: bool) -> None:
        self._width, self._columns = vectors.shape[1], None
        if sp.issparse(vectors):
            self._columns, firsts, which, counts = np.unique_all(vectors.indices)
            vectors = squeeze(vectors, self._columns)
            if balanced:
                offsets = vectors.data[firsts] * (counts == vectors.shape[0])
                vectors.data = vectors.data - offsets[which]
        elif balanced and len(vectors):
            vectors = vectors - vectors[0] * vectors.all(axis=0)
        self._normals = weights.T @ vectors

    def __call__(self, X: Matrix, threads: object = None) -> np.ndarray:
        if self._columns is None:
            return X @ self._normals.T
        return (squeeze(X, self._columns) @ self._normals.T).toarray()

    def normals(self) -> Matrix:
        if self._columns is not None:
            return spread(self._normals, self._columns, self._width)
        self._normals.flags.writeable = False
        return self._normals
