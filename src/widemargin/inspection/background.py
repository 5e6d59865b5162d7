"""The rows that a model keeps of its training data, to stand for a typical one in explanations."""

from typing import Any

import numpy as np

from widemargin.arrays import Matrix
from widemargin.inspection.wrappers import unwrap

BACKGROUND_ROWS = 32


def is_linear(model: Any) -> bool:
    """Whether the scores of a fitted model are linear in its features."""
    return hasattr(unwrap(model)[1], "coef_")


def typical_rows(X: Matrix, weights: np.ndarray | None, as_mean: bool) -> Matrix:
    """A fair sample that does not depend on the order of the rows.

    A linear model's Shapley values depend only on the background's mean, so it keeps no row.
    """
    shares = np.ones(X.shape[0]) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    if as_mean:
        return (X.T @ shares)[None]
    order = np.argsort(X @ np.cos(np.arange(X.shape[1]) ** 2.0), kind="stable")
    if weights is None and len(order) <= BACKGROUND_ROWS:
        return X[order]
    middles = (np.arange(BACKGROUND_ROWS) + 0.5 - 1e-6) / BACKGROUND_ROWS  # off every exact tie
    return X[order[shares[order].cumsum().searchsorted(middles)]]
