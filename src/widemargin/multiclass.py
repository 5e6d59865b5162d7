"""From many classes to binary problems, and from their scores back to classes.

Two classes make one problem, and a positive score favours the second. With more, under "ovo" and
"ovo_sum" there is a score for each pair of classes, in the order of `class_pairs`, and a positive
one favours the pair's first class. Under "ovr" there is a score for each class.
"""

import functools
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from widemargin.native.jit import compiled

SCHEMES = ("ovo", "ovo_sum", "ovr")
JOINT = "crammer_singer"  # no scheme of binary problems, though it gives the scores that "ovr" does
_SIGNS = np.array([-1.0, 1.0])


def scheme_of(estimator: object) -> str:
    """How to read the scores of an estimator that has more than two classes."""
    named = getattr(estimator, "multi_class", "ovr")
    return "ovr" if named == JOINT else named


@functools.lru_cache(maxsize=8)
def class_pairs(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the second class of (0, 1), (0, 2), ..., (1, 2), ..."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def votes(pair_scores: np.ndarray, n_classes: int) -> np.ndarray:
    """The pairs that each class wins. As in LIBSVM, a score of 0 goes to the second class."""
    return _votes(np.ascontiguousarray(pair_scores > 0), n_classes)


def summed_scores(pair_scores: np.ndarray, n_classes: int) -> np.ndarray:
    totals = np.zeros((len(pair_scores), n_classes))
    start = 0
    for first in range(n_classes - 1):
        scores = pair_scores[:, start : start + n_classes - 1 - first]
        totals[:, first] += scores.sum(axis=1)
        totals[:, first + 1 :] -= scores
        start += scores.shape[1]
    return totals


def class_scores(scores: np.ndarray, n_classes: int, scheme: str) -> np.ndarray:
    """A score for each class. Under "ovo" it is the votes, with ties broken by summed scores."""
    if scheme == "ovr":
        return scores
    sums = summed_scores(scores, n_classes)
    if scheme == "ovo_sum":
        return sums
    won = np.ascontiguousarray(scores >= 0)  # scikit-learn's rule here, though not in `predict`
    return _votes(won, n_classes) + sums / (3 * (np.abs(sums) + 1))


@compiled
def _votes(first_wins: np.ndarray, n_classes: int) -> np.ndarray:
    totals = np.zeros((len(first_wins), n_classes), np.int32)
    for row in range(len(totals)):
        start = 0
        for first in range(n_classes - 1):
            won, seconds, wins = first_wins[row, start:], totals[row, first + 1 :], 0
            for k in range(len(seconds)):
                wins += won[k]
                seconds[k] += 1 - won[k]
            totals[row, first] += wins
            start += len(seconds)
    return totals


def pair_numbers(one: np.ndarray, other: np.ndarray, n_classes: int) -> np.ndarray:
    """The place in `class_pairs` of each pair of classes, given in either order."""
    first, second = np.minimum(one, other), np.maximum(one, other)
    return first * (2 * n_classes - first - 1) // 2 + second - first - 1


def rows_of_pairs(sizes: np.ndarray, pairs: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and signs of these pairs' problems end to end, and where each starts, for rows that
    are sorted into classes of these sizes."""
    return _rows_of_pairs(sizes, *(side[pairs] for side in class_pairs(len(sizes))))


@compiled
def _rows_of_pairs(sizes: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple:
    ends, starts = np.zeros(len(sizes) + 1, np.int64), np.zeros(len(first) + 1, np.int64)
    for code in range(len(sizes)):
        ends[code + 1] = ends[code] + sizes[code]
    for pair in range(len(first)):
        starts[pair + 1] = starts[pair] + sizes[first[pair]] + sizes[second[pair]]
    rows, signs, at = np.empty(starts[-1], np.int64), np.empty(starts[-1]), 0
    for pair in range(len(first)):
        for code, sign in (first[pair], 1.0), (second[pair], -1.0):
            for row in range(ends[code], ends[code + 1]):
                rows[at], signs[at], at = row, sign, at + 1
    return rows, signs, starts


def problem_count(n_classes: int, scheme: str) -> int:
    return n_classes if scheme == "ovr" and n_classes > 2 else n_classes * (n_classes - 1) // 2


class BinaryProblems:
    """The rows, ascending, and the signs ±1 of each binary problem, for rows of these classes."""

    def __init__(self, codes: np.ndarray, n_classes: int, scheme: str) -> None:
        self.codes, self._n_classes = codes, n_classes
        self._count = problem_count(n_classes, scheme)
        self._members: list[np.ndarray] = []
        if n_classes > 2 and scheme != "ovr":
            self._pairs, order = class_pairs(n_classes), codes.argsort(kind="stable")
            self._are_sorted = (codes[:-1] <= codes[1:]).all()
            bounds = codes[order].searchsorted(np.arange(n_classes + 1)).tolist()
            self._members = [order[first:stop] for first, stop in pairwise(bounds)]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return map(self.__getitem__, range(self._count))

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        if not self._members:
            positive = 1 if self._n_classes == 2 else number
            return np.arange(len(self.codes)), _SIGNS.take(self.codes == positive)
        first, second = (self._members[side.item(number)] for side in self._pairs)
        rows = np.concatenate((first, second))
        signs = _SIGNS[::-1].repeat((len(first), len(second)))
        if self._are_sorted:
            return rows, signs
        order = rows.argsort(kind="stable")
        return rows[order], signs[order]
