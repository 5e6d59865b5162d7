"""A linear kernel's scores, through w."""

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, distinct, is_sparse, spread, squeeze, without_offsets

BALANCE = 1e-6  # of Σ|β|: a model file may hold as few digits
SLAB_ENTRIES = 2**17


class Hyperplanes:
    """w = Σ β x, for each column of `weights`.

    Where Σβ = 0, the vectors' common offset is taken off first, as it would only cost digits.
    """

    def __init__(self, vectors: Matrix, weights: sp.csr_array) -> None:
        self._width, self._columns = vectors.shape[1], None
        if is_sparse(vectors):
            self._columns = distinct(vectors.indices)
            vectors = squeeze(vectors, self._columns)
        sums, sizes = (np.bincount(weights.indices, v) for v in (weights.data, abs(weights.data)))
        is_balanced, lines = len(sums) and (abs(sums) <= BALANCE * sizes).all(), weights.T

        def normals(part: Matrix) -> Matrix:
            return lines @ (without_offsets(part) if is_balanced else part)

        if is_sparse(vectors) or vectors.size <= SLAB_ENTRIES:
            self._normals = normals(vectors)
        else:  # in slabs of columns, so that no copy of them all is made
            slabs = np.array_split(
                vectors, min(vectors.size // SLAB_ENTRIES, self._width // 8 + 1), axis=1
            )
            self._normals = np.hstack(list(map(normals, slabs)))

    def scores(self, X: Matrix) -> np.ndarray:
        if self._columns is None:
            return X @ self._normals.T
        return (squeeze(X, self._columns) @ self._normals.T).toarray()

    def normals(self) -> Matrix:
        if self._columns is not None:
            return spread(self._normals, self._columns, self._width)
        self._normals.flags.writeable = False
        return self._normals
