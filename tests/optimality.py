"""What a fitted model's public attributes prove, worked out slowly. It shares no solver code.

Each kernel machine's dual is: maximise tᵀβ - ½ βᵀKβ over lower <= β <= upper, with Σβ fixed in
each group of variables. The residual is t - Kβ.
"""

import itertools
from typing import NamedTuple

import numpy as np
from reference import dense

SLACK = 1e-11  # of a bound; the nu forms rescale their coefficients, which rounds them


class Dual(NamedTuple):
    rows: np.ndarray  # of each variable
    target: np.ndarray
    beta: np.ndarray
    limit: np.ndarray  # β lies between 0 and this
    sums: list  # (mask, Σβ) of each group
    intercept: float


class Evidence(NamedTuple):
    violation: float  # of the maximal violating pair
    dual: float
    primal: float  # with the best offsets, so no certificate may claim less
    misplacement: float  # of the intercept, beyond the range that the residuals allow


def evidence(model, K, y=None, weights=None):
    """For each problem of a kernel estimator. It fails if the coefficients are not feasible."""
    weights = np.ones(len(K)) if weights is None else np.asarray(weights, float)
    coefficients = np.zeros((model.dual_coef_.shape[0], len(K)))
    coefficients[:, model.support_] = dense(model.dual_coef_)
    if hasattr(model, "classes_"):
        return [_judge(K, dual) for dual in _classifier(model, coefficients, y, weights)]
    if y is None:
        return [_judge(K, _one_class(model, coefficients[0], weights))]
    return [_judge(K, _regressor(model, coefficients[0], K, y, weights))]


def _judge(K, dual):
    rows, target, beta, limit, sums, intercept = dual
    lower, upper = np.minimum(limit, 0), np.maximum(limit, 0)
    slack = SLACK * np.where(np.isfinite(limit), abs(limit), 0)
    assert ((lower - slack <= beta) & (beta <= upper + slack)).all(), "outside its bounds"
    scores = (K @ np.bincount(rows, beta, len(K)))[rows]
    residual = target - scores
    violation, primal, ends = 0.0, beta @ scores / 2, []
    for group, total in sums:
        assert abs(beta[group].sum() - total) <= 1e-9 * abs(beta).sum(), "a sum is wrong"
        up = residual[group & (beta < upper - slack)].max(initial=-np.inf)
        low = residual[group & (beta > lower + slack)].min(initial=np.inf)
        violation = max(violation, up - low)
        ends.append(sorted([up, low]))
        primal += _least_loss(residual[group], lower[group], upper[group], total)
    least, most = np.mean(ends, axis=0)
    misplacement = max(0.0, least - intercept, intercept - most)
    return Evidence(violation, target @ beta - beta @ scores / 2, primal, misplacement)


def _least_loss(residual, lower, upper, total):
    """The minimum over b of b·Σβ + the losses. It is piecewise linear, so lies at a residual."""
    if not np.isfinite(upper - lower).all():
        return 0.0
    order = np.argsort(residual)
    slopes = total - upper.sum() + np.cumsum((upper - lower)[order])
    b = residual[order[min(np.searchsorted(slopes, 0), len(order) - 1)]]
    return b * total + np.maximum(upper * (residual - b), lower * (residual - b)).sum()


def _classifier(model, coefficients, y, weights):
    codes = np.searchsorted(model.classes_, y)
    weights = weights * model.class_weight_[codes]
    problems = _binary_problems(model, coefficients, codes)
    for (signs, beta), intercept in zip(problems, model.intercept_, strict=True):
        rows = np.flatnonzero(signs * weights)
        assert not np.delete(beta, rows).any(), "a row without weight has a coefficient"
        signs, beta, limit = signs[rows], beta[rows], (signs * weights)[rows]
        if hasattr(model, "nu"):
            half = model.nu * weights[rows].sum() / 2
            margin = 2 * half / abs(beta).sum()
            sums = [(signs > 0, half), (signs < 0, -half)]
            yield Dual(rows, 0 * signs, margin * beta, limit, sums, margin * intercept)
        else:
            yield Dual(rows, signs, beta, model.C * limit, [(signs != 0, 0)], intercept)


def _binary_problems(model, coefficients, codes):
    """Every row's sign, or 0, and its coefficient."""
    n_classes = len(model.classes_)
    if n_classes == 2:
        yield 2.0 * codes - 1, coefficients[0]
    elif model.multi_class == "ovr":
        yield from ((2.0 * (codes == c) - 1, coefficients[c]) for c in range(n_classes))
    else:
        for i, j in itertools.combinations(range(n_classes), 2):
            first, second = codes == i, codes == j
            yield 1.0 * first - second, first * coefficients[j - 1] + second * coefficients[i]


def _regressor(model, net, K, y, weights):
    """Each row has a variable of each sign, and `net` is their sum."""
    rows, signs = np.tile(np.arange(len(y)), 2), np.repeat([1.0, -1.0], len(y))
    sizes, sums, [intercept] = np.maximum(signs * net[rows], 0), [(signs != 0, 0)], model.intercept_
    if hasattr(model, "nu"):
        half = model.C * model.nu * weights.sum() / 2
        sums = [(signs > 0, half), (signs < 0, -half)]
        if (spare := half - abs(net).sum() / 2) > SLACK * half:
            # In a tube of width 0, both variables of some rows are in use: take the nearest rows.
            order = np.argsort(abs(y - K @ net - intercept))
            room = (model.C * weights - abs(net))[order]
            sizes += np.clip(spare - (room.cumsum() - room), 0, room)[order.argsort()][rows]
    target = y[rows] - signs * getattr(model, "epsilon", 0)
    return Dual(rows, target, signs * sizes, signs * model.C * weights[rows], sums, intercept)


def _one_class(model, beta, weights):
    rows = np.arange(len(weights))
    sums = [(rows >= 0, model.nu * weights.sum())]
    return Dual(rows, 0.0 * rows, beta, weights, sums, model.intercept_[0])
