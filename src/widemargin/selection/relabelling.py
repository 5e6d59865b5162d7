"""One kernel matrix of a fold, on which an `SVC` or `SVR` is solved for many labellings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from widemargin.advice import warn_if_short
from widemargin.arrays import Matrix, is_sparse
from widemargin.backends.choice import kernel_operator
from widemargin.formula import Formula
from widemargin.problems.dual import DualProblem
from widemargin.problems.training_set import TrainingSet
from widemargin.scoring.responses import Responses
from widemargin.selection.gram import coefficient_matrix, matrix_megabytes
from widemargin.selection.outer_fold import OuterFold
from widemargin.solvers.driver import Run
from widemargin.solvers.kernel.linear_starts import linear_starts
from widemargin.svm.classifiers import SVC
from widemargin.svm.fitting import Task
from widemargin.svm.kernel_choice import formula_for, has_formula, solver_for
from widemargin.svm.regressors import SVR
from widemargin.svm.tasks import Classification, Regression
from widemargin.validation import as_rows, check_rows, check_weights

VARIABLES_AT_ONCE = 2**14
_TASKS: dict[type, type[Task]] = {SVC: Classification, SVR: Regression}


def can_share(fold: OuterFold) -> bool:
    """Whether a fit is no more than its optimum, and the matrix fits in `cache_size`."""
    model, n_rows = fold.estimator, len(fold.train) + len(fold.test)
    if type(model) not in _TASKS or not has_formula(model.kernel) or model.device != "cpu":
        return False
    is_limited = model.max_iter >= 0 or model.max_time is not None
    does_more = np.inf == model.C or getattr(model, "probability", False)
    return not (is_limited or does_more) and matrix_megabytes(n_rows) <= model.cache_size


class SharedKernel:
    """Its rows are the training rows that have weight, and then the held-out ones.

    Attributes
    ----------
    at_once : how many labellings are best solved together.
    """

    def __init__(
        self, fold: OuterFold, X: Matrix, training: TrainingSet, formula: Formula, run: Run
    ) -> None:
        self._fold, self._X, self._training, self._formula = fold, X, training, formula
        order = np.append(training.rows, np.arange(len(fold.train), X.shape[0]))
        everything, is_linear = np.arange(len(order)), formula.is_plain("linear")
        operator = kernel_operator(formula, X, order, run.threads, centred=is_linear)
        gram = operator.block(everything, everything)
        self._solver = solver_for(fold.estimator, None, gram, everything, run, convex=True)
        self._trained, self._held_out = np.split(everything, [len(training.rows)])
        self.at_once = VARIABLES_AT_ONCE // len(order) + 1

    @classmethod
    def of(cls, fold: OuterFold, run: Run) -> Self | None:
        """None under an indefinite kernel, where the order of the rows picks the optimum."""
        model = fold.estimator
        parts = [check_rows(clone(model), X, fitting=True) for X in (fold.X_train, fold.X_test)]
        weights = check_weights(fold.weights(fold.train), len(fold.train))
        training = TrainingSet.of(None, np.zeros(len(weights), int), weights)
        formula = formula_for(model, parts[0], training)
        if formula is None or not formula.is_semidefinite:
            return None
        X = as_rows(sp.vstack(parts, "csr")) if is_sparse(parts[0]) else np.vstack(parts)
        return cls(fold, X, training, formula, run)

    def responses(self, labellings: Sequence[np.ndarray]) -> list[Responses]:
        """Those for the held-out rows, after a fit to each labelling of all rows."""
        model, train = self._fold.estimator, self._fold.train
        weights, formulation = self._fold.weights(train), _TASKS[type(model)]
        tasks = [formulation.of(model, y[train], weights, len(train)) for y in labellings]
        problems = (problem for task in tasks for problem in self._posed(task))
        values = np.hstack(list(self._decision_values(problems)))
        stops = np.cumsum([task.decision.n_problems for task in tasks])
        return list(map(self._responses, tasks, np.hsplit(values, stops[:-1])))

    def _posed(self, task: Task) -> Iterator[DualProblem]:
        training = replace(self._training, labels=task.labels[self._training.rows])
        if task.class_factors is not None:
            training = training.scaled(task.class_factors)
        problems = task.pose(training)
        yield from linear_starts(problems, self._formula, self._X, training, self._solver)

    def _decision_values(self, problems: Iterator[DualProblem]) -> Iterator[np.ndarray]:
        """[held-out row, problem], a batch at a time."""
        for batch in self._solver.batches(problems):
            solutions = self._solver.begin(batch).finish()
            for index in np.flatnonzero(solutions.certificates[:, 1] != "optimal")[:1]:
                warn_if_short(solutions[index].certificate, type(self._fold.estimator).__name__)
            betas = np.split(solutions.point.beta, batch.starts[1:-1])
            coefficients = coefficient_matrix(list(batch), betas, len(self._trained))
            sums = self._solver.operator.weighted_sums(self._held_out, self._trained, coefficients)
            yield sums + solutions.offsets[:, 0]

    def _responses(self, task: Task, values: np.ndarray) -> Responses:
        decision, model = task.decision, self._fold.estimator
        if not decision.n_classes:
            return Responses(values[:, 0])
        predictions = decision.labels(decision.vote(values, model.break_ties))
        scores = decision.decision_function(values, model.decision_function_shape == "ovo")
        return Responses(predictions, scores, classes_=decision.classes)
