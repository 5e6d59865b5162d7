"""The five formulations as tasks for `KernelFit`: from arguments to problems, and back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, Context
from itertools import pairwise
from typing import Any, Self

import numpy as np

from widemargin.arguments import check_number
from widemargin.arrays import ColumnLike
from widemargin.errors import warn
from widemargin.models.decision import Decision
from widemargin.multiclass import BinaryProblems, class_pairs, rows_of_pairs
from widemargin.problems import formulations
from widemargin.problems.batch import Batch, Solutions
from widemargin.problems.dual import DualProblem, Solution
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.kernel.decomposition import Decomposition
from widemargin.solvers.kernel.linear_starts import takes_linear_starts
from widemargin.solvers.kernel.starts import started_at
from widemargin.svm.advice import advise, advise_classifier, advise_regressor
from widemargin.svm.fitting import KernelFit, Task
from widemargin.svm.hard_margin import raise_if_infeasible
from widemargin.svm.probability import Calibration
from widemargin.validation import (
    check_labels,
    check_targets,
    check_weights,
    class_weights,
    random_state_of,
)

SMALL_CLASS = 128  # distinct rows
VARIABLES_AT_ONCE = 2**15  # of small problems; they should stay in the processor's cache
NO_MARGIN = (
    "The {sides} are not separable with this kernel: rows {rows} conflict, as the convex hulls of "
    "their classes meet. Use a finite C, or another kernel."
)
NO_TUBE = (
    "No tube of this epsilon holds all rows with this kernel: rows {rows} conflict. "
    "Use a finite C, a larger epsilon, or another kernel."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Classification(Task):
    """C-SVC. `random` draws the folds that calibrate probabilities, if those are wanted.

    They keep `groups` whole, which has a number for each of the user's rows.
    """

    class_weights: np.ndarray | None = None
    random: np.random.RandomState | None = None
    groups: np.ndarray | None = None
    usual_share = 0.95  # of the rows, that may be support vectors without cause for concern

    @classmethod
    def check(cls, arguments: Any) -> None:
        check_number("C", arguments.C, 0, above=True, infinite=True)

    @classmethod
    def of(cls, arguments: Any, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Self:
        fields = _classifier_fields(arguments, y, sample_weight, n_rows)
        return cls(**fields, class_factors=fields["class_weights"], C=arguments.C)

    def pose(self, training: TrainingSet) -> Iterator[DualProblem]:
        decision = self.decision
        for rows, signs in BinaryProblems(training.labels, decision.n_classes, decision.scheme):
            if not len(rows):  # two classes without weight: a problem with nothing to choose
                rows, signs = np.zeros(1, int), np.zeros(1)
            yield self.pose_binary(rows, signs, training.weights[rows])

    def pose_batches(self, fit: KernelFit) -> Iterator[Batch] | None:
        decision, training = self.decision, fit.training
        if not (decision.has_pairs and np.inf > self.C):
            return None
        sizes = np.bincount(training.labels, minlength=decision.n_classes)
        is_small = max(listed := sizes.tolist()) <= SMALL_CLASS
        if not min(listed) or (not is_small and takes_linear_starts(fit.formula, fit.X)):
            return None
        if is_small:
            step = VARIABLES_AT_ONCE * len(sizes) // (2 * len(training.labels))
            firsts = list(range(0, decision.n_problems, step))
        else:
            first, second = class_pairs(len(sizes))
            firsts = fit.solver.batch_starts(sizes[first] + sizes[second])
        parts = (rows_of_pairs(sizes, slice(*ends)) for ends in pairwise([*firsts, None]))
        return (
            Batch.cut(self.pose_binary(rows, signs, training.weights[rows]), starts)
            for rows, signs, starts in parts
        )

    def pose_binary(self, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> DualProblem:
        return formulations.c_svc(rows, signs, weights, self.C)

    def refine(self, fit: KernelFit, solutions: Solutions) -> None:
        if np.inf == self.C and not fit.solver.run.was_cut_short:
            solved = zip(solutions.batch, solutions, strict=True)
            for number, (problem, solution) in enumerate(solved, fit.n_solved):
                if not solution.certificate.converged:
                    message = NO_MARGIN.replace("{sides}", self.decision.sides(number))
                    raise_if_infeasible(fit, problem, solution, message)

    def calibration(self, fit: KernelFit) -> Calibration | None:
        if self.random is None:
            return None
        return Calibration(fit.solver, self.pose_binary, fit.training, self.random, self.groups)

    def advise(self, fit: KernelFit, arguments: Any) -> None:
        advise(fit, self.usual_share)
        if fit.certificate.converged:
            advise_classifier(fit, arguments.break_ties)


def _classifier_fields(
    arguments: Any, y: ColumnLike, sample_weight: ColumnLike, n_rows: int
) -> dict[str, Any]:
    classes, codes = check_labels(arguments, y, n_rows)
    weights = check_weights(sample_weight, n_rows)
    factors = class_weights(arguments.class_weight, classes, codes, weights)
    totals = np.bincount(codes, weights, len(classes))
    has_weight = totals * factors > 0
    if np.count_nonzero(totals) < 2 or not np.count_nonzero(has_weight):
        raise ValueError("Only one class has rows of positive weight; two are needed.")
    return {
        "labels": codes,
        "weights": weights,
        "class_weights": factors,
        "decision": Decision(classes=classes, scheme=arguments.multi_class, has_weight=has_weight),
        "random": random_state_of(arguments.random_state) if arguments.probability else None,
    }


def _check_nu(arguments: Any) -> None:
    check_number("nu", arguments.nu, 0, 1, above=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class NuClassification(Classification):
    nu: float
    usual_share = 1.0

    @classmethod
    def check(cls, arguments: Any) -> None:
        _check_nu(arguments)

    @classmethod
    def of(cls, arguments: Any, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Self:
        fields = _classifier_fields(arguments, y, sample_weight, n_rows)
        fields["weights"] *= fields["class_weights"][fields["labels"]]
        return cls(**fields, class_factors=np.ones(fields["decision"].n_classes), nu=arguments.nu)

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
            # Rounded down, so that the value in the message is itself feasible.
            most = Context(6, ROUND_DOWN).create_decimal(f"{largest_nu.min():.13g}")
            raise ValueError(
                f"The specified nu is infeasible: nu={self.nu:g}, but the sizes of {sides} allow "
                f"at most {float(most):g}."
            )

    def pose_binary(self, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> DualProblem:
        return formulations.nu_svc(rows, signs, weights, self.nu)

    def pose_batches(self, fit: KernelFit) -> None:
        """Each problem has a start of its own."""

    def functions(self, fit: KernelFit, solutions: Solutions) -> np.ndarray:
        return np.array(list(map(formulations.classifier_function, solutions)))

    def refine(self, fit: KernelFit, solutions: Solutions) -> None:
        for index, solution in enumerate(solutions):
            if formulations.lacks_margin(solution):
                solutions[index] = _sharpened(fit.solver, solutions.batch[index], solution)
        if any(map(formulations.lacks_margin, solutions)):
            warn(
                "nu is so small that the best margin is empty, and the scores mean nothing. "
                "Raise nu, or use a more flexible kernel."
            )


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

    @classmethod
    def check(cls, arguments: Any) -> None:
        check_number("C", arguments.C, 0, above=True, infinite=True)
        check_number("epsilon", arguments.epsilon, 0)

    @classmethod
    def of(cls, arguments: Any, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Self:
        y, weights = check_targets(arguments, y, n_rows), check_weights(sample_weight, n_rows)
        return cls(labels=y, weights=weights, C=arguments.C, epsilon=arguments.epsilon)

    def pose(self, training: TrainingSet) -> list[DualProblem]:
        return [formulations.epsilon_svr(training.labels, training.weights, self.C, self.epsilon)]

    def refine(self, fit: KernelFit, solutions: Solutions) -> None:
        if np.inf > self.C:
            return
        # Rows are in the tube only to within tol, and no scaling mends that as it does a margin.
        solution = solutions[0]
        certificate = replace(solution.certificate, primal=None, gap=None)
        solutions[0] = solution._replace(certificate=certificate)
        if not (certificate.converged or fit.solver.run.was_cut_short):
            raise_if_infeasible(fit, solutions.batch[0], solution, NO_TUBE)

    def advise(self, fit: KernelFit, arguments: Any) -> None:
        advise_regressor(fit, self.epsilon)


@dataclass(frozen=True, eq=False, kw_only=True)
class NuRegression(Task):
    nu: float

    @classmethod
    def check(cls, arguments: Any) -> None:
        check_number("C", arguments.C, 0, above=True)
        _check_nu(arguments)

    @classmethod
    def of(cls, arguments: Any, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Self:
        y, weights = check_targets(arguments, y, n_rows), check_weights(sample_weight, n_rows)
        return cls(labels=y, weights=weights, C=arguments.C, nu=arguments.nu)

    def pose(self, training: TrainingSet) -> list[DualProblem]:
        return [formulations.nu_svr(training.labels, training.weights, self.C, self.nu)]

    def advise(self, fit: KernelFit, arguments: Any) -> None:
        advise_regressor(fit, None)


@dataclass(frozen=True, eq=False, kw_only=True)
class OneClass(Task):
    nu: float
    is_balanced = False

    @classmethod
    def check(cls, arguments: Any) -> None:
        _check_nu(arguments)

    @classmethod
    def of(cls, arguments: Any, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Self:
        weights = check_weights(sample_weight, n_rows)
        return cls(labels=np.zeros(n_rows, int), weights=weights, nu=arguments.nu)

    @property
    def tol_share(self) -> float:
        """Scores scale with Σβ = ν Σw. Where that is small, any point would meet a plain tol."""
        return min(1.0, self.nu * self.weights.sum())

    def pose(self, training: TrainingSet) -> list[DualProblem]:
        return [formulations.one_class(training.weights, self.nu)]

    def functions(self, fit: KernelFit, solutions: Solutions) -> np.ndarray:
        problem, largest_value = solutions.batch.whole, fit.solver.operator.largest_value
        return np.array([formulations.one_class_function(problem, largest_value, solutions[0])])

    def advise(self, fit: KernelFit, arguments: Any) -> None:
        advise(fit, usual_share=1.0)
