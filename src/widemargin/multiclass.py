"""From binary scores to one of many classes.

Under "ovo" and "ovo_sum" there is a score for each pair of classes, in the order of `class_pairs`,
and a positive one favours the pair's first class. Under "ovr" there is a score for each class.
"""

import functools

import numpy as np

SCHEMES = ("ovo", "ovo_sum", "ovr")


@functools.lru_cache(maxsize=8)
def class_pairs(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the second class of (0, 1), (0, 2), ..., (1, 2), ..."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def votes(pair_scores: np.ndarray, n_classes: int) -> np.ndarray:
    """The pairs that each class wins. As in LIBSVM, a score of 0 goes to the second class."""
    won = pair_scores > 0
    return _totals(won, ~won, n_classes)


def summed_scores(pair_scores: np.ndarray, n_classes: int) -> np.ndarray:
    return _totals(pair_scores, -pair_scores, n_classes)


def class_scores(scores: np.ndarray, n_classes: int, scheme: str) -> np.ndarray:
    """A score for each class. Under "ovo" it is the votes, with ties broken by summed scores."""
    if scheme == "ovr":
        return scores
    sums = summed_scores(scores, n_classes)
    if scheme == "ovo_sum":
        return sums
    won = scores >= 0  # scikit-learn's rule here, though not in its `predict`
    return _totals(won, ~won, n_classes) + sums / (3 * (np.abs(sums) + 1))


def _totals(to_first: np.ndarray, to_second: np.ndarray, n_classes: int) -> np.ndarray:
    totals = np.zeros((len(to_first), n_classes))
    start = 0
    for first in range(n_classes - 1):
        pairs = slice(start, start + n_classes - 1 - first)
        totals[:, first] += to_first[:, pairs].sum(axis=1)
        totals[:, first + 1 :] += to_second[:, pairs]
        start = pairs.stop
    return totals
