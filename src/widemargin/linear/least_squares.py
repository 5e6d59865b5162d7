"""Drop-ins for scikit-learn's `Ridge` and `Lasso`."""

import dataclasses
from contextlib import suppress
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from widemargin.arguments import Seed, check_flags, check_number
from widemargin.arrays import ColumnLike, Matrix, RowsLike, is_sparse
from widemargin.linear.base import Objective, ProblemSet, Solved, refuse
from widemargin.linear.regression import LinearRegression
from widemargin.native.rows import Rows
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.linear import losses
from widemargin.solvers.linear.cluster import ClusterGroups
from widemargin.solvers.linear.exact import MOST_REMOTE_GRAM_FEATURES, solve_exactly
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.ridge import ClosedForm, has_closed_form
from widemargin.solvers.linear.rows import multiply
from widemargin.validation import check_targets


class _LeastSquares(MultiOutputMixin, LinearRegression):
    alpha: Any

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flags(self, "copy_X")  # X is never changed, which either value allows
        refuse(self, "positive", (False,), "the weights cannot be held to one sign")

    def _fit_targets(self, X: Matrix | ClusterGroups, y: Any, sample_weight: Any, run: Run) -> None:
        if is_sparse(y):
            raise TypeError("y is sparse, but dense targets are required. Use y.toarray().")
        y = None if y is None else np.asarray(y)
        several = y is not None and y.ndim == 2 and y.size > 0
        columns = [check_targets(self, part, X.shape[0]) for part in (y.T if several else [y])]
        if np.size(self.alpha) not in (1, len(columns)):
            raise ValueError(
                f"alpha has {np.size(self.alpha)} values, but y has {len(columns)} targets."
            )
        self._report(self._fit_columns(X, columns, sample_weight, run))
        if not several or not self.fit_intercept:
            self.intercept_ = self.intercept_[0]

    def _report(self, results: list[LinearResult]) -> None:
        raise NotImplementedError


class Ridge(_LeastSquares):
    """Minimises ‖y - Xw - b‖² + alpha·‖w‖², for one target or several.

    Parameters
    ----------
    alpha : a number, or one for each target. At 0, singular data gets the shortest solution.
    solver : "auto" takes the closed form unless the data is large in both directions, and then
        iterates. "cholesky" and "svd" always take it.
    tol, max_iter : the bound on the relative duality gap, and the limit on iterations.
    random_state : has no effect, as the fit involves no chance.
    warm_start, max_time, n_jobs, verbose : as for `SVC`.
    """

    solver: str

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Seed = None,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        refuse(
            self, "solver", ("auto", "cholesky", "svd"), "'auto' iterates when the data is large"
        )
        for alpha in np.ravel(self.alpha).tolist():
            check_number("alpha", alpha, 0)

    def _check_limits(self) -> None:
        check_number("tol", self.tol, 0)
        if self.max_iter is not None:
            check_number("max_iter", self.max_iter, 1, whole=True)

    def _objective(self, number: int, weights: np.ndarray) -> Objective:
        alpha = np.ravel(self.alpha)[number % np.size(self.alpha)]
        penalty = Penalty.named("l2", 2 * alpha, 0.0, self.fit_intercept)
        return Objective(2 * weights, losses.make("squared_error"), penalty)

    def _solve(self, problems: ProblemSet, run: Run) -> Solved:
        self.solver_ = self.solver
        if not problems.is_local:
            is_narrow = problems.rows.width <= MOST_REMOTE_GRAM_FEATURES
            self.solver_ = "cholesky" if is_narrow else "iterative"
        elif self.solver == "auto":
            self.solver_ = "cholesky" if has_closed_form(problems.rows, run) else "iterative"
        return super()._solve(problems, run)

    def _starts(self, problems: ProblemSet, run: Run) -> tuple[np.ndarray, list[Any]]:
        """The closed form is the start, which the exact solver certifies or refines."""
        if self.solver_ == "iterative" or not problems.is_local:
            return super()._starts(problems, run)
        targets = np.column_stack([column for _, column in problems.targets])
        alphas = np.broadcast_to(np.ravel(self.alpha), len(problems))
        weights = np.zeros((len(problems), problems.rows.width + 1))
        with suppress(OutOfTime):
            form = ClosedForm(problems.rows, problems.weights, run)
            for alpha in set(alphas):
                chosen = alphas == alpha
                weights[chosen] = form.solve(targets[:, chosen], alpha, self.solver == "svd").T
        return weights, [None] * len(problems)

    def _solve_one(self, problem: LinearProblem, iterate: Iterate, run: Run) -> LinearResult:
        if iterate.weights.any() and isinstance(problem.rows, Rows):
            multiply(problem.rows, iterate.weights, iterate.multipliers)
            np.subtract(problem.targets, iterate.multipliers, out=iterate.multipliers)
        # The weights' error is about the gap's root, and `tol` bounds the former in scikit-learn.
        aim = min(self.tol, max(self.tol**2, 1e-10))
        certificate, iterations = solve_exactly(problem, iterate, aim, self.max_iter or 1000, run)
        if certificate.gap is not None and certificate.gap <= self.tol:
            certificate = dataclasses.replace(certificate, converged=True, status="optimal")
        return LinearResult(certificate, iterations)

    def _report(self, results: list[LinearResult]) -> None:
        self.n_iter_ = np.array([max(result.iterations, 1) for result in results])


class Lasso(_LeastSquares):
    """Minimises ‖y - Xw - b‖² / (2·rows) + alpha·‖w‖₁, for one target or several.

    Parameters
    ----------
    tol : the bound on the relative duality gap.
    precompute : True asks for the Gram matrix, which is otherwise used when it is quicker.
    random_state : has no effect, as the fit involves no chance.
    warm_start, max_time, n_jobs, verbose : as for `SVC`.
    """

    precompute: bool

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("alpha", self.alpha, 0)
        refuse(self, "precompute", (False, True), "pass True, and the Gram matrix is computed")
        refuse(self, "selection", ("cyclic",), "the optimum does not depend on it")

    def fit(
        self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None, check_input: bool = True
    ) -> Self:
        """Fit to the rows of X and their targets y. The input is always checked."""
        if not check_input:
            raise ValueError("Lasso does not implement check_input=False: checking costs little.")
        return super().fit(X, y, sample_weight)

    def _objective(self, number: int, weights: np.ndarray) -> Objective:
        penalty = Penalty.named("l1", self.alpha, 1.0, self.fit_intercept)
        return Objective(weights / weights.sum(), losses.make("squared_error"), penalty)

    def _solve_one(self, problem: LinearProblem, iterate: Iterate, run: Run) -> LinearResult:
        return solve_exactly(problem, iterate, self.tol, self.max_iter, run, gram=self.precompute)

    def _report(self, results: list[LinearResult]) -> None:
        counts = [result.iterations for result in results]
        gaps = [
            np.nan if p.primal is None else p.primal - (p.dual or 0)
            for p in self.certificate_.parts
        ]
        self.n_iter_ = counts if len(counts) > 1 else counts[0]
        self.dual_gap_ = np.array(gaps) if len(gaps) > 1 else gaps[0]

    @property
    def sparse_coef_(self) -> Matrix:
        """`coef_` as a sparse matrix."""
        return sp.csr_matrix(np.atleast_2d(self.coef_))
