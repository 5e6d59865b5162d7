"""Shapley values of any score, estimated from random orders of the columns.

A *walk* turns a background row into the row, a column at a time, and credits each column with the
change of score at its step. Each order is also walked backwards, which cancels all interactions
of two columns. Every background row gets as many walks, so the estimates add up to the score.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array, distinct, is_sparse

ORDERS = 64  # for each row; but at least two for each background row, to measure the error by
_ENTRIES_AT_ONCE = 2**21

Score = Callable[[Matrix], np.ndarray]


def sample_shares(
    values: np.ndarray,
    error: np.ndarray,
    score: Score,
    rows: Matrix,
    background: Matrix,
    owners: np.ndarray,
) -> None:
    """Set values[row, column, score] and their standard errors. `owners` has each feature's column.

    Each row starts from the same seed, so its values do not depend on the other rows.
    """
    n_typical = background.shape[0]
    n_orders = max(2, -(-ORDERS // n_typical))
    for number in range(rows.shape[0]):
        random, row = np.random.default_rng(0), _line(rows, number)
        for other in range(n_typical):
            start = _line(background, other)
            columns = distinct(owners[start != row])
            if not len(columns):
                continue
            turns = np.array([random.permutation(len(columns)) for _ in range(n_orders)])
            turns = np.vstack([turns, len(columns) - 1 - turns])
            scores = _walk(score, start, row, columns.searchsorted(owners), turns, is_sparse(rows))
            gains = np.take_along_axis(np.diff(scores, axis=1), turns[..., None], axis=1)
            estimates = (gains[:n_orders] + gains[n_orders:]) / (2 * n_typical)
            values[number, columns] += estimates.mean(axis=0)
            error[number, columns] += estimates.var(axis=0, ddof=1) / n_orders
    np.sqrt(error, out=error)


def _line(X: Matrix, number: int) -> np.ndarray:
    return as_array(X[number : number + 1])[0]


def _walk(
    score: Score,
    start: np.ndarray,
    end: np.ndarray,
    places: np.ndarray,
    turns: np.ndarray,
    sparse: bool,
) -> np.ndarray:
    """scores[walk, step, score], where feature f changes after step turns[walk, places[f]]."""
    n_walks, n_steps = len(turns), turns.shape[1] + 1
    used = np.flatnonzero((start != 0) | (end != 0)) if sparse else np.arange(len(start))
    turns = turns.take(places[used], axis=1, mode="clip")  # of equal features, any turn will do
    at_once, parts = _ENTRIES_AT_ONCE // len(used) + 1, []
    for first in range(0, n_walks * n_steps, at_once):
        walks, steps = np.divmod(np.arange(first, min(first + at_once, n_walks * n_steps)), n_steps)
        mixed = np.where(turns[walks] < steps[:, None], end[used], start[used])
        if sparse:
            X = sp.csr_matrix(mixed)
            mixed = sp.csr_matrix((X.data, used[X.indices], X.indptr), (len(mixed), len(start)))
        parts.append(score(mixed))
    return np.concatenate(parts).reshape(n_walks, n_steps, -1)
