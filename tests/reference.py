"""Slow, obvious versions of what the kernel solver computes. They share no code with it."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.spatial.distance import cdist


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X, float)


def gram(X, Z, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    X, Z = dense(X), dense(Z)
    if kernel == "rbf":
        return np.exp(-gamma * cdist(X, Z, "sqeuclidean"))
    dots = X @ Z.T
    if kernel == "poly":
        return (gamma * dots + coef0) ** degree
    return dots if kernel == "linear" else np.tanh(gamma * dots + coef0)


def coefficients(model, n_rows):
    """The signed coefficient of every training row, for a model with one problem."""
    beta = np.zeros(n_rows)
    beta[model.support_] = dense(model.dual_coef_)[0]
    return beta


def pair_violation(K, beta, signs, bounds):
    """LIBSVM's maximal violating pair for C-SVC, after checking that beta is feasible."""
    alpha = signs * beta
    assert ((alpha >= 0) & (alpha <= bounds)).all()
    assert abs(beta.sum()) <= 1e-9 * max(1, alpha.sum())
    v = signs - K @ beta
    up = np.where(signs > 0, alpha < bounds, alpha > 0)
    low = np.where(signs > 0, alpha > 0, alpha < bounds)
    return max(0.0, v[up].max() - v[low].min())


def svc_violation(model, K, y, weights=1.0):
    """The worst violation over the binary problems of a fitted SVC."""
    codes = np.searchsorted(model.classes_, y)
    bounds = model.C * (weights * model.class_weight_[codes])
    n_classes, dual = len(model.classes_), np.zeros((model.dual_coef_.shape[0], len(y)))
    dual[:, model.support_] = dense(model.dual_coef_)
    if n_classes == 2:
        return pair_violation(K, dual[0], 2.0 * codes - 1, bounds)
    if model.multi_class == "ovr":
        sides = (np.where(codes == c, 1.0, -1.0) for c in range(n_classes))
        return max(pair_violation(K, b, s, bounds) for b, s in zip(dual, sides, strict=True))
    worst = 0.0
    for i, j in zip(*np.triu_indices(n_classes, 1), strict=True):
        rows = np.flatnonzero((codes == i) | (codes == j))
        is_first = codes[rows] == i
        beta = np.where(is_first, dual[j - 1, rows], dual[i, rows])
        signs = np.where(is_first, 1.0, -1.0)
        worst = max(worst, pair_violation(K[np.ix_(rows, rows)], beta, signs, bounds[rows]))
    return worst


def svr_violation(model, K, y):
    beta, C, epsilon = coefficients(model, len(y)), model.C, model.epsilon
    assert np.abs(beta).max() <= C
    residual = y - K @ beta
    up = (residual - np.where(beta >= 0, epsilon, -epsilon))[beta < C]
    low = (residual + np.where(beta <= 0, epsilon, -epsilon))[beta > -C]
    return max(0.0, up.max() - low.min())


def assert_margins_are_optimal(model, y, scores):
    """The KKT conditions of a two-class SVC or an SVR, where K is too large to hold."""
    is_classifier = hasattr(model, "classes_")
    margins = (2 * y - 1) * scores - 1 if is_classifier else model.epsilon - np.abs(y - scores)
    sizes = np.abs(coefficients(model, len(y)))
    assert margins[sizes < model.C].min() >= -model.tol
    assert margins[sizes > 0].max() <= model.tol


def qp_dual_optimum(K, signs, bounds):
    """C-SVC's dual, by a general solver."""
    Q = K * np.outer(signs, signs)
    found = minimize(
        lambda a: a @ Q @ a / 2 - a.sum(),
        np.zeros(len(signs)),
        jac=lambda a: Q @ a - 1,
        bounds=[(0, bound) for bound in bounds],
        constraints={"type": "eq", "fun": lambda a: a @ signs, "jac": lambda a: signs},
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return -found.fun


def blobs(n_rows, n_features=4, n_classes=2, density=1.0, seed=0):
    """Overlapping classes, with a share `density` of the entries non-zero."""
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = random.normal(size=(n_classes, n_features)) * 1.5 / np.sqrt(n_features * density)
    X = centres[y] + random.normal(size=(n_rows, n_features))
    return X * (random.random(X.shape) < density), y


def column(values):
    return np.asarray(values, float)[:, None]
