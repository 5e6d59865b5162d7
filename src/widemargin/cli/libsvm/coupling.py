"""The coupling of pairs as `svm-predict` does it, so that the two print the same probabilities.

It stops short of the minimum that `calibration.couple` finds, by as much as 0.01.
"""

import numpy as np

from widemargin.native.jit import compiled


@compiled
def couple_by_sweeps(firsts_win: np.ndarray, n_classes: int) -> np.ndarray:
    """Coordinate steps on pᵀQp with Σp = 1, until each (Qp)_i is within 0.005 / k of pᵀQp."""
    probabilities = np.full((len(firsts_win), n_classes), 1 / n_classes)
    for row in range(len(firsts_win)):
        Q, p, pair = np.zeros((n_classes, n_classes)), probabilities[row], 0
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                wins = firsts_win[row, pair]
                Q[i, i] += (1 - wins) ** 2
                Q[j, j] += wins**2
                Q[i, j] = Q[j, i] = -wins * (1 - wins)
                pair += 1
        for _ in range(max(100, n_classes)):
            Qp = (Q * p).sum(axis=1)
            if np.abs(Qp - (p * Qp).sum()).max() < 0.005 / n_classes:
                break
            for i in range(n_classes):
                step = ((p * Qp).sum() - Qp[i]) / Q[i, i]
                p[i] += step
                p /= 1 + step
                Qp = (Qp + step * Q[i]) / (1 + step)
    return probabilities
