"""A kernel fit after the checks: order, pose, start, solve, refine, calibrate, model."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import ColumnLike, Matrix, is_sparse
from widemargin.backends.choice import TrainingRows
from widemargin.certificate import UNVERIFIED, Certificate, worst_of
from widemargin.models.decision import Decision
from widemargin.models.hyperplanes import Hyperplanes
from widemargin.models.kernel import KernelModel, weights_of
from widemargin.multiclass import class_pairs
from widemargin.problems import formulations
from widemargin.problems.dual import DualProblem, Solution
from widemargin.problems.formulations import Function
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.kernel.starts import linear_starts, rescaled, started_at
from widemargin.svm.kernel_choice import (
    cache_hints,
    distinct_rows,
    formula_for,
    kernel_input,
    solver_for,
)
from widemargin.svm.probability import Calibration


class Coefficients(NamedTuple):
    """The non-zeros of a matrix with a row for each row of data and a column for each problem.

    Pickles of interrupted fits name this class, so it stays here.
    """

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(cls, weights: Matrix, rows: np.ndarray, n_rows: int) -> "Coefficients":
        """From a matrix whose lines belong to these of `n_rows` rows."""
        entries = sp.coo_array(weights)
        return cls(rows[entries.row], entries.col, entries.data, (n_rows, weights.shape[1]))

    def to_sparse(self) -> sp.csr_array:
        return sp.csr_array((self.values, (self.rows, self.columns)), shape=self.shape)

    def completed(self, earlier: "Coefficients | None", n_columns: int) -> "Coefficients":
        """With the columns of `earlier` after the first `n_columns`."""
        if earlier is None or earlier.shape != self.shape:
            return self
        is_kept = earlier.columns >= n_columns
        rows, columns, values = map(np.append, self[:3], (old[is_kept] for old in earlier[:3]))
        return Coefficients(rows, columns, values, self.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """What a fit is to learn from the user's rows. `tasks` has one for each formulation.

    Here and in `KernelFit`, `arguments` is an estimator, or any object with its arguments.

    Attributes
    ----------
    labels : class numbers, or targets.
    weights : of the rows.
    C : the bound on |β| for a weight of 1.
    class_factors : further factors on the weights, or None.
    """

    labels: np.ndarray
    weights: np.ndarray
    C: float = 1.0
    decision: Decision = field(default_factory=Decision)
    class_factors: np.ndarray | None = None
    is_balanced = True  # whether Σβ = 0

    @classmethod
    def check(cls, arguments: Any) -> None:
        """Raise an error for any argument of this formulation that is out of its range."""
        raise NotImplementedError

    @classmethod
    def of(cls, arguments: Any, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Self:
        """The task for these labels and weights, which it checks."""
        raise NotImplementedError

    @property
    def tol_share(self) -> float:
        """The share of the user's tol that the solver is to reach."""
        return 1.0

    def pose(self, training: TrainingSet) -> Iterable[DualProblem]:
        raise NotImplementedError

    def function(self, fit: "KernelFit", problem: DualProblem, solution: Solution) -> Function:
        return formulations.regressor_function(solution)

    def refine(
        self, fit: "KernelFit", problems: list[DualProblem], solutions: list[Solution]
    ) -> list[Solution]:
        """A chance to refuse or improve the solutions of a batch before they are kept."""
        return solutions

    def calibration(self, fit: "KernelFit") -> Calibration | None:
        return None

    def advise(self, fit: "KernelFit", model: KernelModel, arguments: Any) -> None:
        """Warn of a model that is unlikely to be what the user wanted."""
        raise NotImplementedError


class Answer(NamedTuple):
    """What is kept of a problem's solution: its non-zero coefficients, of distinct rows."""

    rows: np.ndarray
    beta: np.ndarray
    n_rows: int = 0
    function: Function = Function(1.0, 0.0)
    squared_norm: float = 0.0
    iterations: int = 0
    certificate: Certificate = UNVERIFIED

    @classmethod
    def of(cls, problem: DualProblem, beta: np.ndarray, *verdict: Any) -> "Answer":
        rows = problem.rows
        if problem.two_variables_per_row:
            rows, beta = rows[::2], beta[::2] + beta[1::2]
        support = beta.nonzero()[0]
        return cls(rows[support], beta[support], len(rows), *verdict)


_UNREACHED = Answer(np.zeros(0, int), np.zeros(0))


class KernelFit:
    """One fit in progress, on rows that have been checked.

    Attributes
    ----------
    X : the rows; without a formula, their kernel matrix.
    training : the distinct rows, with weights that include the class factors.
    answers : those so far. After `solve` there is one for each problem.
    unfinished : where to go on from, if Ctrl-C or the clock ended `solve` early; or None.
    """

    def __init__(self, task: Task, X: TrainingRows, arguments: Any, run: Run) -> None:
        training = distinct_rows(arguments.kernel, X, task.labels, task.weights)
        self.formula = formula_for(arguments, X, training)
        self.task, self.X = task, kernel_input(arguments.kernel, X)
        cache = cache_hints(arguments.cache_size, training, task.decision)
        self.solver = solver_for(
            arguments, self.formula, self.X, training.rows, run, cache, task.is_balanced
        )
        factors = task.class_factors
        self.training = training if factors is None else training.scaled(factors)
        self.answers: list[Answer] = []
        self.unfinished: Coefficients | None = None
        self._shape = len(task.labels), task.decision.n_problems
        self._calibration = task.calibration(self)

    def solve(self, previous: Coefficients | None = None) -> None:
        """`previous` has a start for each problem. Those that time does not reach score 0."""
        task, solver = self.task, self.solver
        tol, batch, solving = task.tol_share * solver.criteria.tol, [], None
        try:
            for problems in solver.batches(self._started(task.pose(self.training), previous)):
                batch, solving = problems, solver.begin(problems, tol)
                solutions = solving.finish()
                with suppress(OutOfTime):
                    solutions = task.refine(self, batch, solutions)
                self.answers += list(map(self._answer, batch, solutions))
                solving = None
                if self._calibration:
                    self._calibration.add(batch, solutions)
        except (KeyboardInterrupt, OutOfTime) as stop:
            if solving and len(self.answers) + len(batch) <= self._shape[1]:
                self.answers += [Answer.of(each, solving.beta(i)) for i, each in enumerate(batch)]
            self.unfinished = self._coefficients().completed(previous, len(self.answers))
            self.answers += [_UNREACHED] * (self._shape[1] - len(self.answers))
            if isinstance(stop, KeyboardInterrupt):
                raise

    @cached_property
    def certificate(self) -> Certificate:
        """Of all the problems, once `solve` has ended."""
        return worst_of([answer.certificate for answer in self.answers])

    def _started(
        self, problems: Iterable[DualProblem], previous: Coefficients | None
    ) -> Iterator[DualProblem]:
        """Each from its column of `previous`, or else from the linear solvers, if they apply."""
        if previous is None or previous.shape != self._shape:
            yield from linear_starts(problems, self.formula, self.X, self.training, self.solver)
            return
        places, matrix = self.training.places_of(self._shape[0]), previous.to_sparse().tocsc()
        for index, problem in enumerate(problems):
            column = slice(*matrix.indptr[index : index + 2])
            rows, values = places[matrix.indices[column]] + 1, matrix.data[column]
            beta = np.bincount(rows, values, len(self.training.rows) + 1)[problem.rows + 1]
            beta = beta * (beta * np.sign(problem.upper + problem.lower) > 0)
            yield started_at(problem, rescaled(problem, beta)) if beta.any() else problem

    def _answer(self, problem: DualProblem, solution: Solution) -> Answer:
        verdict = solution.squared_norm, solution.iterations, solution.certificate
        function = self.task.function(self, problem, solution)
        return Answer.of(problem, solution.point.beta, function, *verdict)

    def _coefficients(self) -> Coefficients:
        """The answers' weights on the user's rows, among whose copies they are shared out."""
        answers = self.answers or [_UNREACHED]
        rows, betas, _, functions, *_ = zip(*answers, strict=True)
        entries = np.concatenate(rows), np.concatenate(betas)
        origins, members, beta = self.training.share_out(*entries, self.task.C)
        problems = np.arange(len(answers)).repeat(list(map(len, rows)))[origins]
        scales = np.array([function.scale for function in functions])
        return Coefficients(members, problems, beta * scales[problems], self._shape)

    def model(self, shape_fit: tuple[int, ...], **user_kernel: Any) -> KernelModel:
        """`user_kernel` holds the fields of a model whose kernel is a function."""
        decision, found = self.task.decision, self._coefficients()
        codes = self.task.labels if decision.n_classes else np.zeros(self._shape[0], int)
        support, dual = _libsvm_layout(found, codes, decision)
        vectors = np.empty((0, 0)) if self.formula is None else self.X[support]
        scales, intercept = np.array([answer.function for answer in self.answers]).T
        n_support = np.bincount(codes[support], minlength=decision.n_classes or 1).astype(np.int32)
        if (centre := self.solver.operator.centre) is not None:  # b was measured from there
            planes = Hyperplanes(vectors, weights_of(dual, n_support, decision))
            intercept -= planes.scores(centre)[0]
        return KernelModel(
            **vars(decision) | user_kernel | (self._margins(scales) if decision.n_classes else {}),
            **self._calibration.finish(decision) if self._calibration else {},
            formula=self.formula,
            shape_fit=shape_fit,
            support=support.astype(np.int32),
            support_vectors=vectors,
            n_support=n_support,
            dual_coef=sp.csr_matrix(dual) if is_sparse(vectors) else dual,
            intercept=intercept,
        )

    def _margins(self, scales: np.ndarray) -> dict[str, Any]:
        """The fields of a classifier's model that `margins` needs."""
        task, bounds = self.task, None
        if task.decision.n_classes == 2 and task.class_factors is not None:
            weights = task.weights * task.class_factors[task.labels]
            bounds = np.where(weights > 0, task.C, 0) * weights * scales[0]
        norms = scales * np.sqrt(np.maximum([answer.squared_norm for answer in self.answers], 0))
        return {"norms": norms, "row_bounds": bounds, "fingerprint": self.training.fingerprint}


def _libsvm_layout(
    found: Coefficients, codes: np.ndarray, decision: Decision
) -> tuple[np.ndarray, np.ndarray]:
    """`support` and `dual_coef`, as `KernelModel` describes them."""
    support = np.bincount(found.rows, minlength=1).nonzero()[0]
    support = support[codes[support].argsort(kind="stable")]
    lines, n_lines = found.columns, decision.n_problems
    if decision.has_pairs:
        first, second = (side[lines] for side in class_pairs(decision.n_classes))
        lines = np.where(codes[found.rows] == first, second - 1, first)
        n_lines = decision.n_classes - 1
    place = np.empty(len(codes), int)
    place[support] = np.arange(len(support))
    dual = np.zeros((n_lines, len(support)))
    dual[lines, place[found.rows]] = found.values + 0.0
    return support, dual
