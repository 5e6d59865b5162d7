"""Platt's sigmoid for each binary problem, fitted to scores that stratified folds hold out.

A fold is the same problem with some weights set to 0. So it starts from the whole problem's
solution and residuals, shares its kernel values, and leaves the held-out scores in its residuals.
"""

import math
from collections.abc import Callable
from itertools import chain, islice

import numpy as np

from widemargin.errors import warn
from widemargin.problems.calibration import fit_sigmoid
from widemargin.problems.dual import Problem, Solution
from widemargin.problems.formulations import classifier_function
from widemargin.problems.warm import started_at
from widemargin.svm.fitting import Fitting

N_FOLDS = 5
ENOUGH_HELD_OUT = 300  # rows of the smaller side

# From a problem's rows, signs and weights to the problem.
Pose = Callable[[np.ndarray, np.ndarray, np.ndarray], Problem]


class Calibration:
    def __init__(
        self, fit: Fitting, pose: Pose, weights: np.ndarray, random: np.random.RandomState
    ) -> None:
        """`weights` include the class weights, which shape the model but not the probabilities."""
        self._fit, self._pose, self._weights = fit, pose, weights
        shuffled = np.lexsort((random.random_sample(len(weights)), fit.training.labels))
        self._fold_of = np.empty(len(weights), int)
        self._fold_of[shuffled] = np.arange(len(weights)) % N_FOLDS
        self.sigmoids: list[tuple[float, float]] = []
        self._too_few = False

    def add(self, batch: list[tuple[Problem, Solution]]) -> None:
        sides = [np.sign(problem.upper + problem.lower) for problem, _ in batch]
        counts = [self._folds_needed(signs) for signs in sides]
        # Problems take turns at the folds, so that between them they hold out every row.
        turns = enumerate(batch, len(self.sigmoids))
        places = [(self._fold_of[problem.rows] + turn) % N_FOLDS for turn, (problem, _) in turns]
        jobs = list(zip(batch, sides, counts, places, strict=True))
        folds = (
            self._fold(*whole, signs, fold_of != i)
            for whole, signs, count, fold_of in jobs
            for i in range(count)
        )
        solved = chain.from_iterable(self._fit.solve(folds))
        for (problem, solution), signs, count, fold_of in jobs:
            weights = self._fit.training.weights[problem.rows] * np.abs(signs)
            scores = _scores(problem, solution)
            for i, fold in enumerate(islice(solved, count)):
                np.copyto(scores, _scores(*fold), where=fold_of == i)
            if count:
                used = fold_of < count
                scores, signs, weights = scores[used], signs[used], weights[used] * N_FOLDS / count
            slope, offset = fit_sigmoid(scores, signs, weights)
            if slope >= 0:  # chance, on weak data; the probability must not fall as scores rise
                slope, offset = -1e-3, fit_sigmoid(0 * scores, signs, weights)[1]
            self.sigmoids.append((slope, offset))

    def _folds_needed(self, signs: np.ndarray) -> int:
        """A sigmoid has two parameters, so on plenty of rows some of the folds are enough."""
        smaller = min(np.count_nonzero(signs > 0), np.count_nonzero(signs < 0))
        if smaller < N_FOLDS:
            self._too_few |= bool(smaller)
            return 0
        return min(N_FOLDS, max(2, math.ceil(N_FOLDS * ENOUGH_HELD_OUT / smaller)))

    def _fold(
        self, whole: Problem, solution: Solution, signs: np.ndarray, is_kept: np.ndarray
    ) -> Problem:
        signs = np.where(signs == 0, whole.target, signs)
        problem = self._pose(whole.rows, signs, self._weights[whole.rows] * is_kept)
        return started_at(problem, solution.point.beta * is_kept, solution.point)

    def warn(self) -> None:
        if self._too_few:
            warn(
                f"A class has fewer than {N_FOLDS} distinct rows, too few to hold any out, so its "
                "probabilities come from training scores and are rough. Add rows."
            )


def _scores(problem: Problem, solution: Solution) -> np.ndarray:
    scale, intercept = classifier_function(solution)
    return scale * (problem.target - solution.point.residual) + intercept
