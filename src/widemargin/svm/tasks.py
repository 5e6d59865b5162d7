"""The five formulations as tasks for `KernelFit`: each poses problems, and reads their answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from widemargin.errors import warn
from widemargin.multiclass import BinaryProblems, class_pairs
from widemargin.problems import formulations
from widemargin.problems.dual import DualProblem, Solution
from widemargin.problems.formulations import Function
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.kernel.decomposition import Decomposition
from widemargin.solvers.kernel.starts import started_at
from widemargin.svm.fitting import KernelFit, Task
from widemargin.svm.hard_margin import raise_if_not_separable
from widemargin.svm.probability import Calibration


@dataclass(frozen=True, eq=False, kw_only=True)
class Classification(Task):
    """C-SVC. `random` draws the folds that calibrate probabilities, if those are wanted."""

    random: np.random.RandomState | None = None

    def pose(self, training: TrainingSet) -> Iterator[DualProblem]:
        decision = self.decision
        for rows, signs in BinaryProblems(training.labels, decision.n_classes, decision.scheme):
            if not len(rows):  # two classes without weight: a problem with nothing to choose
                rows, signs = np.zeros(1, int), np.zeros(1)
            yield self.pose_binary(rows, signs, training.weights[rows])

    def pose_binary(self, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> DualProblem:
        return formulations.c_svc(rows, signs, weights, self.C)

    def function(self, fit: KernelFit, problem: DualProblem, solution: Solution) -> Function:
        return formulations.classifier_function(solution)

    def refine(
        self, fit: KernelFit, problems: list[DualProblem], solutions: list[Solution]
    ) -> list[Solution]:
        if np.inf == self.C and not fit.solver.run.was_cut_short:
            solved = zip(problems, solutions, strict=True)
            for number, (problem, solution) in enumerate(solved, len(fit.answers)):
                if not solution.certificate.converged:
                    raise_if_not_separable(fit, problem, solution, self.decision.sides(number))
        return solutions

    def calibration(self, fit: KernelFit) -> Calibration | None:
        if self.random is None:
            return None
        return Calibration(fit.solver, self.pose_binary, fit.training, self.random)


@dataclass(frozen=True, eq=False, kw_only=True)
class NuClassification(Classification):
    nu: float

    def __post_init__(self) -> None:
        totals = np.bincount(self.labels, self.weights, self.decision.n_classes)
        if self.decision.scheme == "ovr":
            ones, others = totals, totals.sum() - totals
        else:
            ones, others = (totals[side] for side in class_pairs(len(totals)))
        smaller = np.minimum(ones, others)
        largest_nu = np.divide(2 * smaller, ones + others, np.ones(len(ones)), where=smaller > 0)
        if self.nu > largest_nu.min() * (1 + 1e-12):
            sides = self.decision.sides(int(largest_nu.argmin()))
            raise ValueError(
                f"The specified nu is infeasible: nu={self.nu:g}, but the sizes of {sides} allow "
                f"at most {largest_nu.min():.6g}."
            )

    def pose_binary(self, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> DualProblem:
        return formulations.nu_svc(rows, signs, weights, self.nu)

    def refine(
        self, fit: KernelFit, problems: list[DualProblem], solutions: list[Solution]
    ) -> list[Solution]:
        solutions = list(map(partial(_sharpened, fit.solver), problems, solutions))
        if any(map(formulations.lacks_margin, solutions)):
            warn(
                "nu is so small that the best margin is empty, and the scores mean nothing. "
                "Raise nu, or use a more flexible kernel."
            )
        return solutions


def _sharpened(solver: Decomposition, problem: DualProblem, solution: Solution) -> Solution:
    """Scores are divided by the margin ρ. If that is near tol, they need a tighter one."""
    tol = solver.criteria.tol
    while formulations.lacks_margin(solution) and tol > 1e-10:
        tol /= 1000
        [sharper] = solver.solve([started_at(problem, solution.point.beta, solution.point)], tol)
        if not sharper.certificate.converged:
            break
        solution = sharper
    return solution


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Task):
    epsilon: float

    def pose(self, training: TrainingSet) -> list[DualProblem]:
        return [formulations.epsilon_svr(training.labels, training.weights, self.C, self.epsilon)]


@dataclass(frozen=True, eq=False, kw_only=True)
class NuRegression(Task):
    nu: float

    def pose(self, training: TrainingSet) -> list[DualProblem]:
        return [formulations.nu_svr(training.labels, training.weights, self.C, self.nu)]


@dataclass(frozen=True, eq=False, kw_only=True)
class OneClass(Task):
    nu: float
    is_balanced = False

    @property
    def tol_share(self) -> float:
        """Scores scale with Σβ = ν Σw. Where that is small, any point would meet a plain tol."""
        return min(1.0, self.nu * self.weights.sum())

    def pose(self, training: TrainingSet) -> list[DualProblem]:
        return [formulations.one_class(training.weights, self.nu)]

    def function(self, fit: KernelFit, problem: DualProblem, solution: Solution) -> Function:
        return formulations.one_class_function(problem, fit.solver.operator.largest_value, solution)
