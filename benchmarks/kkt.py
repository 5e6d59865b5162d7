"""A fitted RBF model's maximal violating pair, in float64, sharing no code with the solver."""

from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel


def violation(model: Any, X: Any, y: np.ndarray, C: float, gamma: float) -> float:
    dual = model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_
    coefficients = np.zeros((len(dual), len(y)))
    coefficients[:, model.support_] = dual
    if not hasattr(model, "classes_"):
        beta = coefficients[0]
        residual = y - kernel_sums(X, beta, gamma)
        rising = residual - np.where(beta >= 0, model.epsilon, -model.epsilon)
        falling = residual + np.where(beta <= 0, model.epsilon, -model.epsilon)
        return spread(beta, rising, falling, -C, C)
    worst, codes = 0.0, np.searchsorted(model.classes_, y)
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((codes == i) | (codes == j))
        is_first = codes[rows] == i
        beta = np.where(is_first, coefficients[j - 1, rows], coefficients[i, rows])
        signs = np.where(is_first, 1.0, -1.0) * (-1 if len(model.classes_) == 2 else 1)
        residual = signs - kernel_sums(X[rows], beta, gamma)
        bounds = np.minimum(C * signs, 0), np.maximum(C * signs, 0)
        worst = max(worst, spread(beta, residual, residual, *bounds))
    return worst


def kernel_sums(X: Any, beta: np.ndarray, gamma: float) -> np.ndarray:
    X = X.toarray() if sp.issparse(X) and X.shape[1] < 1000 else X
    vectors, weights = X[beta != 0], beta[beta != 0]
    blocks = (X[start : start + 500] for start in range(0, X.shape[0], 500))
    return np.concatenate([rbf_kernel(block, vectors, gamma=gamma) @ weights for block in blocks])


def spread(
    beta: np.ndarray, rising: np.ndarray, falling: np.ndarray, lower: Any, upper: Any
) -> float:
    """Infinite where beta is not feasible."""
    if (beta < lower).any() or (beta > upper).any() or abs(beta.sum()) > 1e-9 * abs(beta).sum():
        return np.inf
    return max(0.0, rising[beta < upper].max() - falling[beta > lower].min())
