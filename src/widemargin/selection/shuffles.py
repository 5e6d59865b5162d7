"""Permutations of the labels that change nothing, if the features tell nothing of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Labels move between *units* of one *stratum*.

    A group with one label is a unit, and all such groups are one stratum. In any other group each
    row is a unit, and the group is their stratum. Rows without weight keep their labels.
    """

    labels: np.ndarray  # of each row
    rows: np.ndarray  # those that have weight
    units: np.ndarray  # of each of `rows`
    firsts: np.ndarray  # a row of each unit
    strata: np.ndarray  # of each unit

    @classmethod
    def of(cls, labels: np.ndarray, groups: np.ndarray | None, weights: np.ndarray | None) -> Self:
        rows = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
        group = _numbered(rows if groups is None else groups.ravel()[rows])
        distinct = np.unique(_numbered(group, labels[rows]), return_index=True)[1]
        is_mixed = (np.bincount(group[distinct]) > 1)[group]
        units = _numbered(group, np.where(is_mixed, rows, -1))
        firsts = np.unique(units, return_index=True)[1]
        return cls(labels, rows, units, rows[firsts], np.where(is_mixed, group, -1)[firsts])

    def within(self, folds: Iterable[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Those that leave each side of each fold with the same count of each label."""
        strata = _numbered(self.strata, np.bincount(self.units))
        for train, test in folds:
            strata = _numbered(strata, np.isin(self.firsts, train), np.isin(self.firsts, test))
        return replace(self, strata=strata)

    @property
    def log_count(self) -> float:
        """The logarithm of the number of different labellings."""
        strata, alike = _numbered(self.strata), _numbered(self.strata, self.labels[self.firsts])
        return float(gammaln(np.bincount(strata) + 1).sum() - gammaln(np.bincount(alike) + 1).sum())

    def draw(self, count: int, seed: int) -> Iterator[np.ndarray]:
        """So many labellings, each as likely as any other."""
        random, places = np.random.default_rng(seed), self.strata.argsort(kind="stable")
        sources = np.empty_like(self.firsts)
        for _ in range(count):
            sources[places] = self.firsts[np.lexsort((random.random(len(places)), self.strata))]
            labels = self.labels.copy()
            labels[self.rows] = self.labels[sources[self.units]]
            yield labels


def _numbered(*keys: np.ndarray) -> np.ndarray:
    """A number from 0 up for each combination of the keys' values."""
    numbers = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        codes = np.unique(key, return_inverse=True)[1]
        numbers = np.unique(numbers * len(codes) + codes, return_inverse=True)[1]
    return numbers
