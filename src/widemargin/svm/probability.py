"""Platt's sigmoid for each binary problem, fitted to scores that stratified folds hold out.

A fold is the same problem with some weights set to 0. So it starts from the whole problem's
solution and residuals, shares its kernel values, and leaves the held-out scores in its residuals.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from widemargin.errors import warn, warn_unconverged
from widemargin.models.calibration import USUAL_SLOPE, fit_sigmoid
from widemargin.models.decision import Decision
from widemargin.problems.dual import DualProblem, Solution
from widemargin.problems.formulations import classifier_function
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.driver import OutOfTime
from widemargin.solvers.kernel.decomposition import Decomposition
from widemargin.solvers.kernel.starts import started_at

N_FOLDS = 5
# Distinct rows of the smaller side.
FEW_ROWS, MANY_ROWS, ENOUGH_HELD_OUT = 10, 30, 300

# From a problem's rows, signs and weights to the problem.
Pose = Callable[[np.ndarray, np.ndarray, np.ndarray], DualProblem]


class Calibration:
    def __init__(
        self,
        solver: Decomposition,
        pose: Pose,
        training: TrainingSet,
        random: np.random.RandomState,
        groups: np.ndarray | None = None,
    ) -> None:
        """The weights include the class weights, which so act on the sigmoids as on the model."""
        weights = training.weights
        self._solver, self._pose, self._weights = solver, pose, weights
        own_groups = None if groups is None else groups[training.rows]
        self._fold_of = _deal(training.labels, own_groups, random)
        self.sigmoids: list[tuple[float, float]] = []
        self._too_few = self._is_late = False

    def add(self, problems: list[DualProblem], solutions: list[Solution]) -> None:
        """Fit the sigmoids of the next problems, if there is time."""
        if not (self._is_late or self._solver.run.was_cut_short):
            with suppress(OutOfTime):
                self._add(list(zip(problems, solutions, strict=True)))

    def _add(self, batch: list[tuple[DualProblem, Solution]]) -> None:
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
        solved = self._solver.solve(folds)
        for (problem, solution), signs, count, fold_of in jobs:
            weights = self._weights[problem.rows] * np.abs(signs)
            trust = _trust(signs)
            scores = _scores(problem, solution)
            for i, fold in enumerate(islice(solved, count)):
                if fold.certificate.status == "max_time":  # it still knows its held-out rows
                    self._is_late = True
                    return
                np.copyto(scores, _scores(problem, fold), where=fold_of == i)
            if count:
                used = fold_of < count
                scores, signs, weights = scores[used], signs[used], weights[used] * N_FOLDS / count
            if count or (signs * scores < 0).any():
                self.sigmoids.append(_cautious_sigmoid(scores, signs, weights, trust))
            else:  # training rows that are all on their side say nothing of the slope
                self.sigmoids.append((USUAL_SLOPE, 0.0))

    def _folds_needed(self, signs: np.ndarray) -> int:
        """A sigmoid has two parameters, so on plenty of rows some of the folds are enough."""
        smaller = _smaller_side(signs)
        if smaller < N_FOLDS:
            self._too_few |= bool(smaller)
            return 0
        return min(N_FOLDS, max(2, math.ceil(N_FOLDS * ENOUGH_HELD_OUT / smaller)))

    def _fold(
        self, whole: DualProblem, solution: Solution, signs: np.ndarray, is_kept: np.ndarray
    ) -> DualProblem:
        signs = np.where(signs == 0, whole.target, signs)
        problem = self._pose(whole.rows, signs, self._weights[whole.rows] * is_kept)
        return started_at(problem, solution.point.beta * is_kept, solution.point)

    def finish(self, decision: Decision) -> dict[str, Any]:
        """The fields of a `KernelModel` that has these sigmoids."""
        n_problems = decision.n_problems
        table = np.array([[USUAL_SLOPE], [0.0]]).repeat(n_problems, axis=1)
        table[:, : len(self.sigmoids)] = np.reshape(self.sigmoids, (-1, 2)).T
        if len(self.sigmoids) < n_problems:
            warn_unconverged("max_time left no time to calibrate, so the probabilities are rough.")
        if self._too_few:
            warn(
                f"A class has fewer than {N_FOLDS} distinct rows, too few to hold any out, so its "
                "probabilities are rough. Add rows."
            )
        A, B = table  # of two classes, LIBSVM's sigmoid is the first's, and ours was the second's
        return {"probA": A, "probB": 0 - B if decision.n_classes == 2 else B, "most_probable": True}


def _deal(
    labels: np.ndarray, groups: np.ndarray | None, random: np.random.RandomState
) -> np.ndarray:
    """Each row's fold. Groups, or else rows, are shuffled and dealt out a class at a time."""
    if groups is not None:
        _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
        fold_of = _deal(labels[firsts], None, random)[places]
        n_folds = np.bincount(np.unique(labels * N_FOLDS + fold_of) // N_FOLDS)
        if 1 not in n_folds:
            return fold_of
        warn("A class has too few groups to hold any out, so the probabilities may be too sure.")
    shuffled, fold_of = (
        np.lexsort((random.random_sample(len(labels)), labels)),
        np.empty_like(labels, int),
    )
    fold_of[shuffled] = np.arange(len(labels)) % N_FOLDS
    return fold_of


def _smaller_side(signs: np.ndarray) -> int:
    return int(min(np.count_nonzero(signs > 0), np.count_nonzero(signs < 0)))


def _trust(signs: np.ndarray) -> float:
    """The share of its move away from the SVM's own boundary that a sigmoid may make."""
    return min(max((_smaller_side(signs) - FEW_ROWS) / (MANY_ROWS - FEW_ROWS), 0.0), 1.0)


def _cautious_sigmoid(
    scores: np.ndarray, signs: np.ndarray, weights: np.ndarray, trust: float
) -> tuple[float, float]:
    slope, offset = fit_sigmoid(scores, signs, weights) if trust else (0.0, 0.0)
    return (slope, offset) if trust == 1 else fit_sigmoid(scores, signs, weights, trust * offset)


def _scores(problem: DualProblem, solution: Solution) -> np.ndarray:
    scale, intercept = classifier_function(solution)
    return scale * (problem.target - solution.point.residual) + intercept
