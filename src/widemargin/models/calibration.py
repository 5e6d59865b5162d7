"""From scores to probabilities: Platt's sigmoid, and Wu, Lin and Weng's coupling of pairs."""

import math

import numpy as np

from widemargin.multiclass import class_pairs
from widemargin.native.jit import compiled

LEAST_PROBABILITY = 1e-7
STEPS = [0.5**halvings for halvings in range(34)]
SYSTEM_ENTRIES = 2**22
LEAST_SLOPE = -1e-3
USUAL_SLOPE = -3.0  # for scores whose margin is at ±1; only a start


def fit_sigmoid(
    scores: np.ndarray, signs: np.ndarray, weights: np.ndarray, offset: float | None = None
) -> tuple[float, float]:
    """A < 0 and B of P(+) = 1 / (1 + exp(A score + B)), by damped Newton steps on the log-loss.

    B is `offset`, if that is given. The targets are drawn in from 0 and 1, as Platt's are, which
    keeps A finite; small weights do not draw them in further.
    """
    sides = weights[(signs > 0) & (weights > 0)], weights[(signs < 0) & (weights > 0)]
    plus, minus = (max(side.sum(), len(side)) for side in sides)
    if plus + minus == 0:
        return 0.0, 0.0
    targets = np.where(signs > 0, (plus + 1) / (plus + 2), 1 / (minus + 2))
    scale, total, share = np.abs(scores).max() or 1.0, weights.sum(), weights @ targets
    rows, ridge = (scores / scale, targets, weights), 1e-12 * total
    level = math.log(max(total - share, ridge) / share) if offset is None else offset
    a, b = 0.0, level
    here = _log_loss(a, b, *rows)
    if (guess := _log_loss(USUAL_SLOPE * scale, offset or 0.0, *rows))[0] < here[0]:
        a, b, here = USUAL_SLOPE * scale, offset or 0.0, guess
    for _ in range(100):
        loss, ga, gb, haa, hab, hbb = here
        if offset is not None:
            gb = hab = 0.0
        haa, hbb = haa + ridge, hbb + ridge
        determinant = haa * hbb - hab * hab
        da, db = (hab * gb - hbb * ga) / determinant, (hab * ga - haa * gb) / determinant
        promise = -(ga * da + gb * db)
        if not promise > 1e-11 * loss:
            break
        for step in STEPS:
            here = _log_loss(a + step * da, b + step * db, *rows)
            if here[0] <= loss - 1e-4 * step * promise:
                break
        else:
            break
        a, b = a + step * da, b + step * db
    # On weak data a may be positive by chance, but the probability must not fall as scores rise.
    return (a / scale, b) if a < 0 else (LEAST_SLOPE, level)


@compiled
def _log_loss(
    a: float, b: float, x: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, ...]:
    """The loss of 1 / (1 + exp(a x + b)), its gradient in a and b, and its Hessian."""
    loss = ga = gb = haa = hab = hbb = 0.0
    for i in range(len(x)):
        z = a * x[i] + b
        small = math.exp(-abs(z))
        p = (small if z > 0 else 1.0) / (1 + small)
        loss += weights[i] * (max(z, 0.0) + math.log1p(small) - (1 - targets[i]) * z)
        slope, bend = weights[i] * (targets[i] - p), weights[i] * p * (1 - p)
        ga, gb = ga + slope * x[i], gb + slope
        haa, hab, hbb = haa + bend * x[i] * x[i], hab + bend * x[i], hbb + bend
    return loss, ga, gb, haa, hab, hbb


def sigmoid(scores: np.ndarray, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    odds_against = np.exp(np.minimum(A * scores + B, 700))  # SciPy's expit is slow to import
    return np.clip(1 / (1 + odds_against), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)


def couple(firsts_win: np.ndarray, n_classes: int) -> np.ndarray:
    """The p with Σp = 1 that minimises Σ (r_ji p_i - r_ij p_j)², where r_ij = P(i | i or j)."""
    first, second = class_pairs(n_classes)
    step = SYSTEM_ENTRIES // (n_classes + 1) ** 2 + 1
    probabilities = np.empty((len(firsts_win), n_classes))
    diagonal = np.arange(n_classes)
    for start in range(0, len(firsts_win), step):
        part = firsts_win[start : start + step]
        r = np.zeros((len(part), n_classes, n_classes))
        r[:, first, second], r[:, second, first] = part, 1 - part
        # Adding 1 to every entry changes nothing where Σp = 1, and makes the matrix regular.
        system = 1 - r * r.transpose(0, 2, 1)
        system[:, diagonal, diagonal] += np.square(r).sum(axis=1)
        solved = np.linalg.solve(system, np.ones((len(part), n_classes, 1)))[..., 0]
        probabilities[start : start + step] = np.maximum(solved, 1e-300)
    return probabilities / probabilities.sum(axis=1, keepdims=True)
