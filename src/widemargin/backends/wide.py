"""The linear kernel on dense rows that are fewer than their features: all of its matrix, once."""

from functools import partial

import numpy as np

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.backends.cpu.encoding import SPARSE_BELOW
from widemargin.backends.stored import StoredOperator
from widemargin.native.threads import Threads

MOST_ROWS = 2048
WORTH_BLAS = 1e7  # multiplications
SAMPLE_ROWS = 9
SLAB = 1024  # columns
ENTRIES_AT_ONCE = 2**22  # of the slabs' products, unless the threads need more


def is_wide(X: Matrix, order: np.ndarray, budget: float) -> bool:
    """It follows from the values, and never from their container."""
    count, width = len(order), X.shape[1]
    if count > min(width, MOST_ROWS) or count**2 * width < WORTH_BLAS or 8 * count**2 > budget:
        return False
    sample = _sample(X, order)
    return bool((sample != 0).sum() >= SPARSE_BELOW * sample.shape[0] * width)


def wide_operator(X: Matrix, order: np.ndarray, threads: Threads, centred: bool) -> StoredOperator:
    """Slabs of columns have fixed bounds and add up in order, so threads change no bit."""
    from widemargin.backends.blas import single_threaded_blas  # slow to import

    count, width = len(order), X.shape[1]
    if is_sparse(X):
        X, order = as_array(X[order]), np.arange(count)
    sample = np.sort(_sample(X, order), axis=0)
    centre = sample[len(sample) // 2].astype(np.float64) if centred else np.zeros(width)

    def products(start: int, number: int) -> np.ndarray:
        columns = slice(start + number * SLAB, start + (number + 1) * SLAB)
        slab = X[order, columns].astype(np.float64, copy=False)
        slab -= centre[columns]
        return slab @ slab.T

    gram, step = np.zeros((count, count)), SLAB * max(threads.count, ENTRIES_AT_ONCE // count**2)
    with single_threaded_blas(), np.errstate(all="ignore"):  # the operator refuses overflow
        for start in range(0, width, step):
            n_slabs = -(-min(step, width - start) // SLAB)
            cycles = n_slabs * SLAB * count**2 / 6
            for part in threads.map(partial(products, start), n_slabs, cycles):
                gram += part
    operator = StoredOperator(gram, np.arange(count), threads)
    operator.centre = centre[None] if centred else None
    return operator


def _sample(X: Matrix, order: np.ndarray) -> Matrix:
    return X[order[:: len(order) // SAMPLE_ROWS + 1]]
