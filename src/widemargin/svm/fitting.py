"""One fit in progress: its rows, its kernel and its engine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.certificate import UNVERIFIED, Certificate
from widemargin.engines.cpu.engine import CpuEngine
from widemargin.engines.cpu.source import KernelSource
from widemargin.kernels.gram import call_kernel
from widemargin.problems.dual import Problem, Solution
from widemargin.problems.formula import Form
from widemargin.problems.formulations import Function
from widemargin.problems.training_set import TrainingSet
from widemargin.problems.warm import rescaled, started_at
from widemargin.solvers.decomposition import Decomposition, Rules
from widemargin.solvers.driver import Run
from widemargin.svm.kernel_choice import checked_gram, fitted_kernel, is_function, is_precomputed
from widemargin.validation import Matrix


class Coefficients(NamedTuple):
    """The non-zeros of a matrix with a row for each row of data and a column for each problem."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]

    def to_sparse(self) -> Matrix:
        return sp.csr_array((self.values, (self.rows, self.columns)), shape=self.shape)

    def completed(self, earlier: "Coefficients | None", n_columns: int) -> "Coefficients":
        """With the columns of `earlier` after the first `n_columns`."""
        if earlier is None or earlier.shape != self.shape:
            return self
        is_kept = earlier.columns >= n_columns
        parts = (
            np.append(own, old[is_kept]) for own, old in zip(self[:3], earlier[:3], strict=True)
        )
        return Coefficients(*parts, self.shape)  # type: ignore[call-arg, arg-type]


@dataclass
class Outcome:
    """What is kept of the solved problems. Coefficients are non-zero ones, of distinct rows."""

    rows: list[np.ndarray] = field(default_factory=list)
    betas: list[np.ndarray] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    squared_norms: list[float] = field(default_factory=list)
    iterations: list[int] = field(default_factory=list)
    certificates: list[Certificate] = field(default_factory=list)
    n_rows: int = 0  # in all problems together

    def add_coefficients(self, problem: Problem, beta: np.ndarray) -> None:
        rows = problem.rows
        if problem.has_twins:
            rows, beta = rows[::2], beta[::2] + beta[1::2]
        support = beta.nonzero()[0]
        self.rows.append(rows[support])
        self.betas.append(beta[support])
        self.n_rows += len(rows)

    def add(self, problem: Problem, solution: Solution, function: Function) -> None:
        self.add_coefficients(problem, solution.point.beta)
        self.functions.append(function)
        self.squared_norms.append(solution.squared_norm)
        self.iterations.append(solution.iterations)
        self.certificates.append(solution.certificate)

    def add_unreached(self, n_problems: int) -> None:
        """Fill up to so many with problems that time did not reach. Their scores are 0."""
        count = n_problems - len(self.functions)
        self.functions += [Function(1.0, 0.0)] * count
        self.squared_norms += [0.0] * count
        self.iterations += [0] * count
        self.certificates += [UNVERIFIED] * count


class Fitting:
    """`segments` are the bounds of the classes among the distinct rows. `sharing` is how many
    problems need each kernel value."""

    def __init__(
        self,
        estimator: Any,
        X: Any,
        training: TrainingSet,
        n_rows: int,
        run: Run,
        *,
        segments: np.ndarray | None = None,
        sharing: float = 1.0,
    ) -> None:
        self.X, self.training, self.n_rows, self.run = X, training, n_rows, run
        self.kernel = estimator.kernel
        self.formula, self.centre, self.gram = None, None, None
        if is_function(self.kernel) or is_precomputed(self.kernel):
            gram = call_kernel(self.kernel, X, X, (n_rows, n_rows)) if callable(self.kernel) else X
            self.gram, convex = checked_gram(gram, training.rows)
            self.source = KernelSource.of_gram(self.gram, training.rows, run.threads)
        else:
            self.kernel = fitted_kernel(estimator, X, training)
            self.formula = self.kernel._formula()
            convex = self.formula.is_semidefinite
            shift = estimator._is_balanced and self.is_linear
            segments = np.array([0, len(training.rows)]) if segments is None else segments
            budget = estimator.cache_size * 2**20
            self.source, centre = KernelSource.of_rows(
                self.formula, X, training.rows, shift, segments, sharing, budget, run.threads
            )
            self.centre = centre if shift else None
        self.rules = Rules(estimator.tol, estimator.max_iter, convex)
        self.engine = CpuEngine(self.source, estimator.shrinking)
        self.unfinished: list[tuple[Problem, np.ndarray]] = []

    @property
    def is_linear(self) -> bool:
        return self.formula is not None and self.formula.is_plain(Form.LINEAR)

    def solve(
        self, problems: Iterable[Problem], tol: float | None = None
    ) -> Iterator[list[tuple[Problem, Solution]]]:
        """Solve the problems a batch at a time. After Ctrl-C, see `unfinished`."""
        rules = self.rules if tol is None else replace(self.rules, tol=tol)
        decomposition = Decomposition(self.engine, rules, self.run)
        try:
            yield from decomposition.solve(problems)
        finally:
            self.unfinished = decomposition.unfinished

    def warmed(
        self, problems: Iterable[Problem], previous: Coefficients | None, n_problems: int
    ) -> Iterator[Problem]:
        """Start each problem from its column of `previous`, a coefficient for each user's row."""
        if previous is None or previous.shape != (self.n_rows, n_problems):
            yield from map(self._linear_start, problems) if self.is_linear else problems
            return
        places, matrix = self.training.places_of(self.n_rows), previous.to_sparse().tocsc()
        for index, problem in enumerate(problems):
            column = slice(*matrix.indptr[index : index + 2])
            rows, values = places[matrix.indices[column]] + 1, matrix.data[column]
            beta = np.bincount(rows, values, len(self.training.rows) + 1)[problem.rows + 1]
            beta = beta * (beta * np.sign(problem.upper + problem.lower) > 0)
            yield started_at(problem, rescaled(problem, beta)) if beta.any() else problem

    def _linear_start(self, problem: Problem) -> Problem:
        """Under the linear kernel, the linear solvers can come near the optimum far sooner."""
        from widemargin.solvers.linear.dual_start import dual_start, pays

        has_twins = problem.has_twins
        rows = self.training.rows[problem.rows[:: 1 + has_twins]]
        is_capped = 0 <= self.rules.max_iter < len(rows)
        is_open = not (problem.start.any() or problem.is_hard or is_capped)
        if not (is_open and pays(self.X, len(rows), has_twins)):
            return problem
        target, lower, upper, epsilon = problem.target, problem.lower, problem.upper, 0.0
        if has_twins:
            target, lower, upper = self.training.labels, lower[1::2], upper[::2]
            epsilon = float(problem.target[1] - problem.target[0]) / 2
        beta = dual_start(self.X[rows], target, lower, upper, epsilon, self.rules.tol, self.run)
        return started_at(problem, beta.repeat(1 + has_twins))

    def coefficients(
        self, weighted: TrainingSet, C: float, n_problems: int, outcome: Outcome
    ) -> Coefficients:
        """The outcome on the user's rows, where |β| <= C times the weight in `weighted`."""
        counts = [len(beta) for beta in outcome.betas]
        rows = np.concatenate([np.zeros(0, int), *outcome.rows[: len(counts)]])
        beta = np.concatenate([np.zeros(0), *outcome.betas])
        origins, rows, beta = weighted.share_out(rows, beta, C)
        columns = np.repeat(np.arange(len(counts)), counts)[origins]
        scales = np.ones(n_problems)
        scales[: len(outcome.functions)] = [function.scale for function in outcome.functions]
        return Coefficients(rows, columns, beta * scales[columns], (self.n_rows, n_problems))
