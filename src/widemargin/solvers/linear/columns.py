"""Leaving out the empty columns of very wide rows, so that a solver's memory follows the rest."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, distinct, is_sparse

WIDE = 2**18  # features; the weights of fewer cost less than finding the empty ones


class Columns(NamedTuple):
    """Those of `width` columns that a solver sees: their `numbers`, or None for all.

    Arrays have the columns on their last axis. What follows them there, such as the weight of the
    constant, is carried along.
    """

    width: int
    numbers: np.ndarray | None = None

    def narrowed(self, wide: np.ndarray) -> np.ndarray:
        if self.numbers is None:
            return wide
        return np.concatenate([wide.take(self.numbers, axis=-1), wide[..., self.width :]], axis=-1)

    def widened(self, narrow: np.ndarray) -> np.ndarray:
        """With zeros for the columns left out."""
        if self.numbers is None:
            return narrow
        count = len(self.numbers)
        wide = np.zeros((*narrow.shape[:-1], narrow.shape[-1] - count + self.width))
        wide[..., self.numbers], wide[..., self.width :] = narrow[..., :count], narrow[..., count:]
        return wide


def on_used_columns(
    X: Matrix, weights: Iterable[np.ndarray] = (), wide: int = WIDE
) -> tuple[Matrix, Columns]:
    """X on the columns where it or any of `weights` is not 0, if it has fewer values than columns.

    The choice is by the values, so that the container changes no result.
    """
    height, width = X.shape
    if width <= wide or np.count_nonzero(X.data if is_sparse(X) else X) >= width:
        return X, Columns(width)
    X = sp.csr_array(X, copy=True)
    X.eliminate_zeros()
    weighted = [each[..., :width].nonzero()[-1] for each in weights]
    numbers = distinct(np.concatenate([[0], X.indices, *weighted]))  # solvers need one at least
    places = numbers.searchsorted(X.indices).astype(np.int32)
    return sp.csr_array((X.data, places, X.indptr), (height, len(numbers))), Columns(width, numbers)
