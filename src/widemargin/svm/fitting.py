"""A kernel fit after the checks: order, pose, start, solve, refine, calibrate, model."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import ColumnLike, DeviceRows, Matrix, is_sparse
from widemargin.backends.choice import TrainingRows
from widemargin.certificate import Certificate, worst_in
from widemargin.models.decision import Decision
from widemargin.models.kernel import SCORES_AT_ONCE, KernelModel
from widemargin.native.spans import take_rows
from widemargin.problems.batch import Batch, Solutions
from widemargin.problems.dual import DualProblem
from widemargin.problems.training_set import TrainingSet, fingerprint
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.kernel.linear_starts import linear_starts
from widemargin.solvers.kernel.starts import rescaled, started_at
from widemargin.svm.answers import Answers
from widemargin.svm.kernel_choice import (
    cache_hints,
    distinct_rows,
    formula_for,
    kernel_input,
    solver_for,
)
from widemargin.svm.layout import libsvm_layout
from widemargin.svm.probability import Calibration
from widemargin.svm.sample_figures import GramFigures

SAMPLE_ROWS = 32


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

    def pose_batches(self, fit: "KernelFit") -> Iterator[Batch] | None:
        """The same problems, if they need no starts and so can be posed many at a time."""
        return None

    def functions(self, fit: "KernelFit", solutions: Solutions) -> np.ndarray:
        """A line for each problem, with its `Function`."""
        functions = np.ones((len(solutions), 2))
        functions[:, 1] = (solutions.offsets[:, 0] + solutions.offsets[:, 1]) / 2
        return functions

    def refine(self, fit: "KernelFit", solutions: Solutions) -> None:
        """A chance to refuse or improve the solutions of a batch before they are kept."""

    def calibration(self, fit: "KernelFit") -> Calibration | None:
        return None

    def advise(self, fit: "KernelFit", arguments: Any) -> None:
        """Warn of a model that is unlikely to be what the user wanted."""
        raise NotImplementedError


class KernelFit:
    """One fit in progress, on rows that have been checked.

    Attributes
    ----------
    X : the rows, of any numeric type if they are dense; without a formula, their kernel matrix.
    training : the distinct rows, with weights that include the class factors.
    n_solved : the problems that have their answers so far.
    answers : those of all problems, after `solve`.
    unfinished : where to go on from, if Ctrl-C or the clock ended `solve` early; or None.
    """

    answers: Answers

    def __init__(self, task: Task, X: TrainingRows, arguments: Any, run: Run) -> None:
        training = distinct_rows(arguments.kernel, X, task.labels, task.weights, run.threads)
        self.formula = formula_for(arguments, X, training, run.threads)
        self.task, self.X = task, kernel_input(arguments.kernel, X)
        cache = cache_hints(arguments.cache_size, training, task.decision)
        self.solver = solver_for(
            arguments, self.formula, self.X, training.rows, run, cache, task.is_balanced
        )
        factors = task.class_factors
        self.training = training if factors is None else training.scaled(factors)
        self.n_solved = 0
        self.unfinished: Coefficients | None = None
        self._shape = len(task.labels), task.decision.n_problems
        self._calibration = task.calibration(self)

    def solve(self, previous: Coefficients | None = None) -> None:
        """`previous` has a start for each problem. Those that time does not reach score 0."""
        task, solver = self.task, self.solver
        tol, solving = task.tol_share * solver.criteria.tol, None
        found: list[Answers] = []
        try:
            for batch in self._batches(previous):
                solving = solver.begin(batch, tol, is_near=previous is not None)
                solutions = solving.finish()
                with suppress(OutOfTime):
                    task.refine(self, solutions)
                answers = Answers.of(solutions, task.functions(self, solutions))
                found, solving, self.n_solved = [*found, answers], None, self.n_solved + len(batch)
                if self._calibration:
                    self._calibration.add(list(batch), list(solutions))
            self.answers = Answers.joined(found)
        except (KeyboardInterrupt, OutOfTime) as stop:
            if solving:
                found.append(Answers.interrupted(batch, solving.beta))
            reached = sum(len(each.certificates) for each in found)
            self.answers = Answers.joined([*found, Answers.unreached(self._shape[1] - reached)])
            self.unfinished = self._coefficients().completed(previous, reached)
            if isinstance(stop, KeyboardInterrupt):
                raise

    @cached_property
    def certificate(self) -> Certificate:
        """Of all the problems, once `solve` has ended."""
        return worst_in(self.answers.certificates)

    def _batches(self, previous: Coefficients | None) -> Iterator[Batch]:
        batches = self.task.pose_batches(self) if previous is None else None
        if batches is None:
            yield from self.solver.batches(self._started(self.task.pose(self.training), previous))
        for batch in batches or ():
            if self.n_solved:
                self.solver.run.check_time()
            yield batch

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

    def _coefficients(self) -> Coefficients:
        """The answers' weights on the user's rows, among whose copies they are shared out."""
        answers = self.answers
        origins, members, beta = self.training.share_out(answers.rows, answers.beta, self.task.C)
        problems = np.arange(self._shape[1]).repeat(answers.n_support)[origins]
        scales = answers.functions[:, 0]
        return Coefficients(members, problems, beta * scales[problems], self._shape)

    @property
    def sample(self) -> np.ndarray:
        """A few of the distinct rows, for advice."""
        n_rows = len(self.training.rows)
        return np.arange(0, n_rows, n_rows // SAMPLE_ROWS + 1)

    @cached_property
    def sample_gram(self) -> GramFigures:
        return GramFigures.of(self.solver.operator.block(sample := self.sample, sample))

    @cached_property
    def layout(self) -> dict[str, Any]:
        """The model's `support`, `n_support` and `dual_coef`."""
        decision = self.task.decision
        codes = self.task.labels if decision.n_classes else np.zeros(self._shape[0], int)
        return libsvm_layout(*self._coefficients()[:3], codes, decision)

    @cached_property
    def _sigmoids(self) -> dict[str, Any]:
        return self._calibration.finish(self.task.decision) if self._calibration else {}

    def classify(self, rows: np.ndarray, break_ties: bool) -> np.ndarray:
        """The number of the class that the model will give to each of these distinct rows."""
        answers, decision, n_rows = self.answers, self.task.decision, len(self.training.rows)
        support = np.bincount(answers.rows, minlength=n_rows).nonzero()[0]
        places = np.zeros(n_rows, int)
        places[support] = np.arange(len(support))
        entries = answers.beta, places[answers.rows], np.append(0, answers.n_support.cumsum())
        weights = sp.csr_array(entries, (self._shape[1], len(support)))
        (scales, intercepts), step = answers.functions.T, SCORES_AT_ONCE // self._shape[1] + 1
        chosen = []
        for start in range(0, len(rows), step):
            sums = self.solver.operator.weighted_sums(rows[start : start + step], support, weights)
            scores = sums * scales + intercepts
            if sigmoids := self._sigmoids:
                chances = decision.calibrated(scores, sigmoids["probA"], sigmoids["probB"])
                chosen.append(chances.argmax(axis=1))
            else:
                chosen.append(decision.vote(scores, break_ties))
        return np.concatenate(chosen)

    def model(self, shape_fit: tuple[int, ...], **user_kernel: Any) -> KernelModel:
        """It ends the fit: the solver's copy of the rows makes room for the model's.

        `user_kernel` holds the fields of a model whose kernel is a function.
        """
        decision, layout, centre = self.task.decision, self.layout, self.solver.operator.centre
        self.solver.release()
        vectors, (scales, intercept) = self._vectors(layout["support"]), self.answers.functions.T
        if is_sparse(vectors):
            layout = layout | {"dual_coef": sp.csr_matrix(layout["dual_coef"])}
        return KernelModel(
            **vars(decision) | user_kernel | (self._margins(scales) if decision.n_classes else {}),
            **self._sigmoids | layout,
            formula=self.formula,
            shape_fit=shape_fit,
            support_vectors=vectors,
            intercept=intercept,
            centre=centre,
        )

    def _vectors(self, support: np.ndarray) -> Matrix:
        if self.formula is None:
            return np.empty((0, 0))
        X, threads = self.X, self.solver.run.threads
        X = X.host if isinstance(X, DeviceRows) and isinstance(X.host, np.ndarray) else X
        vectors = take_rows(X, support, threads) if isinstance(X, np.ndarray) else X[support]
        if isinstance(vectors, np.ndarray):
            vectors.flags.writeable = False  # so the model need not copy them
        return vectors

    def _margins(self, scales: np.ndarray) -> dict[str, Any]:
        """The fields of a classifier's model that `margins` needs."""
        task, bounds = self.task, None
        if task.decision.n_classes == 2 and task.class_factors is not None:
            weights = task.weights * task.class_factors[task.labels]
            bounds = np.where(weights > 0, task.C, 0) * weights * scales[0]
        norms = scales * np.sqrt(np.maximum(self.answers.squared_norms, 0))
        stamp = fingerprint(self.training.hashes, task.labels)
        return {"norms": norms, "row_bounds": bounds, "fingerprint": stamp}
