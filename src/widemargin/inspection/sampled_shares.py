"""Shapley values of any score, estimated from random orders of the columns.

A *walk* turns a background row into the row, a column at a time, and credits each column with the
change of score at its step. Each order is also walked backwards, which cancels all interactions
of two columns. Every background row gets as many walks, so the estimates add up to the score.
"""

import math
from functools import partial

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array, distinct, is_sparse
from widemargin.formula import Formula, Measure
from widemargin.models.kernel import KernelModel

ORDERS = 64  # for each row; but at least two for each background row, to measure the error by
WIDE = 500  # features, from which updating dot products is quicker than scoring rows
_ENTRIES_AT_ONCE = 2**21


def sample_shares(
    values: np.ndarray,
    error: np.ndarray,
    model: KernelModel,
    rows: Matrix,
    background: Matrix,
    owners: np.ndarray,
    n_jobs: int | None,
) -> None:
    """Set values[row, column, score] and their standard errors. `owners` has each feature's column.

    Each row starts from the same seed, so its values do not depend on the other rows.
    """
    formula, n_typical = model.formula, background.shape[0]
    n_orders = max(2, -(-ORDERS // n_typical))
    walk = partial(_score_walks, model, n_jobs, is_sparse(rows))
    is_wide = not is_sparse(rows) and len(owners) >= WIDE
    if is_wide and formula and all(each.form.measure is Measure.DOT for each in formula.factors):
        walk = partial(_update_walks, model, formula)
    for number in range(rows.shape[0]):
        random, row = np.random.default_rng(0), _line(rows, number)
        for other in range(n_typical):
            start = _line(background, other)
            columns = distinct(owners[start != row])
            if not len(columns):
                continue
            turns = np.array([random.permutation(len(columns)) for _ in range(n_orders)])
            turns = np.vstack([turns, len(columns) - 1 - turns])
            places = columns[:-1].searchsorted(owners)  # for an equal feature, any will do
            scores = walk(start, row, places, turns)
            gains = np.take_along_axis(np.diff(scores, axis=1), turns[..., None], axis=1)
            estimates = (gains[:n_orders] + gains[n_orders:]) / (2 * n_typical)
            values[number, columns] += estimates.mean(axis=0)
            error[number, columns] += estimates.var(axis=0, ddof=1) / n_orders
    np.sqrt(error, out=error)


def _line(X: Matrix, number: int) -> np.ndarray:
    return as_array(X[number : number + 1])[0]


def _score_walks(
    model: KernelModel,
    n_jobs: int | None,
    sparse: bool,
    start: np.ndarray,
    end: np.ndarray,
    places: np.ndarray,
    turns: np.ndarray,
) -> np.ndarray:
    """scores[walk, step, score], where feature f changes after step turns[walk, places[f]]."""
    n_walks, n_steps = len(turns), turns.shape[1] + 1
    used = np.flatnonzero((start != 0) | (end != 0)) if sparse else np.arange(len(start))
    at_once = _ENTRIES_AT_ONCE // max(len(used), model.n_features if model.function else 1) + 1
    parts = []
    for first in range(0, n_walks * n_steps, at_once):
        walks, steps = np.divmod(np.arange(first, min(first + at_once, n_walks * n_steps)), n_steps)
        has_changed = turns[walks[:, None], places[used]] < steps[:, None]
        mixed: Matrix = np.where(has_changed, end[used], start[used])
        if sparse:
            X = sp.csr_matrix(mixed)
            mixed = sp.csr_matrix((X.data, used[X.indices], X.indptr), (len(walks), len(start)))
        parts.append(model.scores(mixed, n_jobs=n_jobs))
    return np.concatenate(parts).reshape(n_walks, n_steps, -1)


def _update_walks(
    model: KernelModel,
    formula: Formula,
    start: np.ndarray,
    end: np.ndarray,
    places: np.ndarray,
    turns: np.ndarray,
) -> np.ndarray:
    """The same without the intercept, for a kernel of dot products: a step adds to each of them."""
    n_steps = turns.shape[1] + 1
    scores = np.zeros((len(turns), n_steps, len(model.intercept)))
    changes = sp.csr_array((end - start, (places, np.arange(len(start)))))
    at_once = _ENTRIES_AT_ONCE // len(start) + 1
    for first in range(0, len(model.support), at_once):
        vectors = as_array(model.support_vectors[first : first + at_once])
        weights = model.weights[first : first + at_once].toarray()
        additions, steps = changes @ vectors.T, np.empty((n_steps, len(vectors)))
        steps[0] = vectors @ start
        for walk, order in enumerate(turns):
            steps[1 + order] = additions
            dots = steps.cumsum(axis=0)
            terms = (w * math.prod(each.at(dots) for each in of) for w, of in formula.terms)
            scores[walk] += sum(terms) @ weights
    return scores
