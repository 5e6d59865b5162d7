"""From scores to probabilities: Platt's sigmoid, and Wu, Lin and Weng's coupling of pairs."""

import numpy as np
from scipy.special import expit

from widemargin.multiclass import class_pairs

LEAST_PROBABILITY = 1e-7
SYSTEM_ENTRIES = 2**22


def fit_sigmoid(scores: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """A and B of P(+) = 1 / (1 + exp(A score + B)), by damped Newton steps on the log-loss.

    The targets are drawn in from 0 and 1, as Platt's are, which keeps A finite.
    """
    plus, minus = weights[signs > 0].sum(), weights[signs < 0].sum()
    if plus + minus == 0:
        return 0.0, 0.0
    targets = np.where(signs > 0, (plus + 1) / (plus + 2), 1 / (minus + 2))
    scale = np.abs(scores).max() or 1.0
    x = scores / scale

    def loss(a: float, b: float) -> float:
        z = a * x + b
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return float((weights * (softplus - (1 - targets) * z)).sum())

    a, b = 0.0, float(np.log((minus + 1) / (plus + 1)))
    best = loss(a, b)
    for _ in range(100):
        p = expit(-(a * x + b))
        slope, bend = weights * (targets - p), weights * p * (1 - p)
        ga, gb = (slope * x).sum(), slope.sum()
        ridge = 1e-12 * (plus + minus)
        haa, hab, hbb = (bend * x * x).sum() + ridge, (bend * x).sum(), bend.sum() + ridge
        determinant = haa * hbb - hab * hab
        da, db = (hab * gb - hbb * ga) / determinant, (hab * ga - haa * gb) / determinant
        promise = -(ga * da + gb * db)
        if not promise > 1e-11 * best:
            break
        step = 1.0
        while (tried := loss(a + step * da, b + step * db)) > best - 1e-4 * step * promise:
            step /= 2
            if step < 1e-10:
                return a / scale, b
        a, b, best = a + step * da, b + step * db, tried
    return a / scale, b


def sigmoid(scores: np.ndarray, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.clip(expit(-(A * scores + B)), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)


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
