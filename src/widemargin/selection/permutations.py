"""The permutation test of `nested_cv`: which labellings it tries, and on which folds.

Folds that are stratified by the true labels are not so by shuffled ones. A class that abounds in
the held-out rows is then scarce in training, null scores fall below chance, and p is too small.
So labels move only within folds, which then stay as they are; or else the folds are drawn again.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widemargin.errors import warn, warn_unconverged
from widemargin.selection.outer_fold import OuterFold
from widemargin.selection.permuted_fold import PermutedFold
from widemargin.selection.shuffles import Shuffles
from widemargin.solvers.progress import ProgressBar

Splits = list[tuple[np.ndarray, np.ndarray]]

# Shuffling within folds must leave so many labellings for each one drawn, and this share of the
# logarithm of their number. With less, labels would stay near the true ones and hide an effect.
SPARE, FREEDOM = 10, 2 / 3
TRIALS = 3  # labellings that tell whether a splitter looks at labels


class PermutationTest:
    """`redraw` gives the folds for other labels. It is None where folds were given as they are."""

    def __init__(
        self,
        shuffles: Shuffles,
        count: int,
        seed: int,
        folds: Splits,
        redraw: Callable[[np.ndarray], Splits] | None,
    ) -> None:
        self._count, self._seed, self._redraw = count, seed, redraw
        self._totals, self._n_folds = np.zeros(count), len(folds)
        self._failure: ValueError | None = None
        self._shortfall: Warning | str | None = None
        within = shuffles.within(folds)
        is_ample = within.log_count >= math.log(SPARE * count)
        is_free = within.log_count >= FREEDOM * shuffles.log_count
        if is_ample and (is_free or redraw is None):
            shuffles, self._redraw = within, None
        elif redraw is not None:
            with self._quietly():
                trials = map(redraw, shuffles.draw(TRIALS, seed))
                if all(_are_same(trial, folds) for trial in trials):
                    self._redraw = None
        elif within.log_count > 1e-9:
            warn(
                "The folds of cv leave too few permutations within them, so labels move across "
                "them. If they are stratified, p_value is too small: give cv a splitter."
            )
        self._shuffles = shuffles

    def add_fold(self, fold: OuterFold, metric: Any, model: Any, bar: ProgressBar) -> None:
        """If the folds stay, try all labellings on this one. `model` is its true fit."""
        if self._redraw is not None:
            return
        with self._quietly():
            permuted = PermutedFold(fold, metric, model)
            labellings = self._shuffles.draw(self._count, self._seed)
            for number, score in enumerate(permuted.scores(labellings)):
                self._totals[number] += score
                bar.advance()
        self._failure = self._failure or permuted.failure

    def finish(
        self, new_fold: Callable[[np.ndarray, np.ndarray], OuterFold], metric: Any, bar: ProgressBar
    ) -> np.ndarray:
        """The mean score under each labelling, once every fold has been added."""
        means = self._totals / self._n_folds
        if self._redraw is not None:
            with self._quietly():
                for number, y in enumerate(self._shuffles.draw(self._count, self._seed)):
                    folds = (new_fold(*split) for split in self._redraw(y))
                    means[number] = np.mean([self._score(each, metric, y, bar) for each in folds])
        if self._shortfall:
            warn_unconverged(f"With permuted labels: {self._shortfall}")
        if n_failed := np.count_nonzero(np.isnan(means)):
            cause = self._failure or "The scorer gave NaN; a fold may lack a class."
            warn(
                f"{n_failed} of {self._count} permutations have no score, and count as at least as "
                f"good as the true labels. {cause}"
            )
        return means

    def _score(self, fold: OuterFold, metric: Any, y: np.ndarray, bar: ProgressBar) -> float:
        permuted = PermutedFold(fold, metric)
        [score] = permuted.scores([y])
        self._failure = self._failure or permuted.failure
        bar.advance()
        return score

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Models of noise are poor on purpose. Only an uncertified fit is told of, and once."""
        with warnings.catch_warnings(record=True, action="ignore") as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            yield
        self._shortfall = self._shortfall or (caught[0].message if caught else None)


def checked_shuffles(y: Any, metadata: dict[str, np.ndarray], classifying: bool) -> Shuffles:
    labels, weights = np.asarray(y), metadata.get("sample_weight")
    if labels.shape[1:] not in ((), (1,)) or not labels.ndim:
        raise ValueError(f"permutations need one label for each row. y has shape {labels.shape}.")
    shuffles = Shuffles.of(labels.ravel(), metadata.get("groups"), weights)
    if shuffles.log_count < 1e-9:
        raise ValueError("permutations need labels that can be exchanged, but all are the same.")
    if classifying and weights is not None:
        labels, weights = shuffles.labels[shuffles.rows], weights[shuffles.rows]
        _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
        if np.ptp(weights) and (weights == weights[firsts][codes]).all():
            raise ValueError(
                "sample_weight has one value for each class, so it gives the labels away, and "
                "permutations would find an effect in noise. Use class_weight instead."
            )
    return shuffles


def _are_same(these: Splits, those: Splits) -> bool:
    return len(these) == len(those) and all(
        np.array_equal(one, other)
        for pair in zip(these, those, strict=True)
        for one, other in zip(*pair, strict=True)
    )
