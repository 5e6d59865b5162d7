"""Platt's sigmoid for each binary problem, fitted to scores that five folds hold out.

A fold is the same problem with some weights set to 0. So it starts from the whole problem's
solution and residuals, shares its kernel values, and leaves the held-out scores in its residuals.
"""

import warnings
from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np

from widemargin.problems.calibration import fit_sigmoid
from widemargin.problems.dual import Problem, Solution
from widemargin.problems.formulations import classifier_function
from widemargin.problems.warm import started_at
from widemargin.svm.fitting import Fitting

N_FOLDS = 5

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
        counts = [min(np.count_nonzero(side > 0), np.count_nonzero(side < 0)) for side in sides]
        self._too_few |= any(0 < count < N_FOLDS for count in counts)
        folds = (
            self._folds(problem, solution, signs)
            for (problem, solution), signs, count in zip(batch, sides, counts, strict=True)
            if count >= N_FOLDS
        )
        solved = chain.from_iterable(self._fit.solve(chain.from_iterable(folds)))
        for (problem, solution), signs, count in zip(batch, sides, counts, strict=True):
            weights = self._fit.training.weights[problem.rows] * np.abs(signs)
            own_scores, sigmoid = _scores(problem, solution), (0.0, 0.0)
            if count >= N_FOLDS:
                held_out = np.array([_scores(*fold) for fold in islice(solved, N_FOLDS)])
                scores = held_out[self._fold_of[problem.rows], np.arange(len(signs))]
                sigmoid = fit_sigmoid(scores, signs, weights)
            if count < N_FOLDS:
                sigmoid = fit_sigmoid(own_scores, signs, weights)
            if (
                sigmoid[0] >= 0
            ):  # chance, on weak data; the probability must not fall as scores rise
                prior = fit_sigmoid(np.zeros(len(signs)), signs, weights)[1]
                sigmoid = -1e-3, prior
            self.sigmoids.append(sigmoid)

    def _folds(self, whole: Problem, solution: Solution, signs: np.ndarray) -> Iterator[Problem]:
        point, signs = solution.point, np.where(signs == 0, whole.target, signs)
        for fold in range(N_FOLDS):
            is_kept = self._fold_of[whole.rows] != fold
            problem = self._pose(whole.rows, signs, self._weights[whole.rows] * is_kept)
            beta = point.beta * is_kept
            yield started_at(problem, beta, point)

    def warn(self) -> None:
        if self._too_few:
            warnings.warn(
                f"A class has fewer than {N_FOLDS} distinct rows, too few to hold any out, so its "
                "probabilities come from training scores and are rough. Add rows.",
                stacklevel=2,
            )


def _scores(problem: Problem, solution: Solution) -> np.ndarray:
    scale, intercept = classifier_function(solution)
    return scale * (problem.target - solution.point.residual) + intercept
