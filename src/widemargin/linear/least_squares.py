"""Drop-ins for scikit-learn's `Ridge` and `Lasso`."""

import dataclasses
from contextlib import suppress
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import MultiOutputMixin

from widemargin.linear.base import Batch, refuse
from widemargin.linear.regression import LinearRegression
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.linear import losses
from widemargin.solvers.linear.exact import solve_exactly
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import Iterate, Outcome, Problem
from widemargin.solvers.linear.ridge import ClosedForm, has_closed_form
from widemargin.solvers.linear.rows import Rows, multiply
from widemargin.solvers.linear.tasks import single_threaded_blas
from widemargin.validation import Matrix, check_flags, check_number, check_targets


class _LeastSquares(MultiOutputMixin, LinearRegression):
    alpha: Any

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flags(self, "copy_X")  # X is never changed, which either value allows
        refuse(self, "positive", (False,), "the weights cannot be held to one sign")

    def _fit_targets(self, X: Matrix, y: Any, sample_weight: Any, run: Run) -> None:
        if sp.issparse(y):
            raise TypeError("y is sparse, but dense targets are required. Use y.toarray().")
        y = None if y is None else np.asarray(y)
        several = y is not None and y.ndim == 2 and y.size > 0
        columns = [check_targets(self, part, X.shape[0]) for part in (y.T if several else [y])]
        if np.size(self.alpha) not in (1, len(columns)):
            raise ValueError(
                f"alpha has {np.size(self.alpha)} values, but y has {len(columns)} targets."
            )
        self._report(self._fit_columns(X, columns, sample_weight, run))
        if len(columns) == 1:
            self.coef_ = self.coef_[0]
        if not several or not self.fit_intercept:
            self.intercept_ = self.intercept_[0]

    def _report(self, outcomes: list[Outcome]) -> None:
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
        random_state: Any = None,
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

    def _problem(
        self, number: int, rows: Rows, targets: np.ndarray, weights: np.ndarray
    ) -> Problem:
        alpha = np.ravel(self.alpha)[number % np.size(self.alpha)]
        penalty = Penalty.named("l2", 2 * alpha, 0.0, self.fit_intercept)
        return Problem(rows, targets, 2 * weights, losses.make("squared_error"), penalty)

    def _solve(self, batch: Batch, run: Run) -> tuple[np.ndarray, list[Outcome]]:
        self.solver_ = self.solver
        if self.solver == "auto":
            self.solver_ = "cholesky" if has_closed_form(batch.rows, run) else "iterative"
        return super()._solve(batch, run)

    def _starts(self, batch: Batch, run: Run) -> tuple[np.ndarray, list[Any]]:
        """The closed form is the start, which the exact solver certifies or refines."""
        if self.solver_ == "iterative":
            return super()._starts(batch, run)
        targets = np.column_stack([batch.pose(number)[1] for number in range(batch.count)])
        alphas = np.broadcast_to(np.ravel(self.alpha), batch.count)
        weights = np.zeros((batch.count, batch.rows.width + 1))
        with single_threaded_blas(), np.errstate(all="ignore"), suppress(OutOfTime):
            form = ClosedForm(batch.rows, batch.weights, run)
            for alpha in set(alphas):
                chosen = alphas == alpha
                weights[chosen] = form.solve(targets[:, chosen], alpha, self.solver == "svd").T
        return weights, [None] * batch.count

    def _solve_one(self, number: int, problem: Problem, iterate: Iterate, run: Run) -> Outcome:
        if iterate.weights.any():
            multiply(problem.rows, iterate.weights, iterate.multipliers)
            np.subtract(problem.targets, iterate.multipliers, out=iterate.multipliers)
        # The weights' error is about the gap's root, and `tol` bounds the former in scikit-learn.
        aim = min(self.tol, max(self.tol**2, 1e-10))
        certificate, iterations = solve_exactly(problem, iterate, aim, self.max_iter or 1000, run)
        if certificate.gap is not None and certificate.gap <= self.tol:
            certificate = dataclasses.replace(certificate, converged=True, status="optimal")
        return Outcome(certificate, iterations)

    def _report(self, outcomes: list[Outcome]) -> None:
        self.n_iter_ = np.array([max(outcome.iterations, 1) for outcome in outcomes])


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
        random_state: Any = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to the rows of X and their targets y. The input is always checked."""
        if not check_input:
            raise ValueError("Lasso does not implement check_input=False: checking costs little.")
        return super().fit(X, y, sample_weight)

    def _problem(
        self, number: int, rows: Rows, targets: np.ndarray, weights: np.ndarray
    ) -> Problem:
        penalty = Penalty.named("l1", self.alpha, 1.0, self.fit_intercept)
        return Problem(
            rows, targets, weights / weights.sum(), losses.make("squared_error"), penalty
        )

    def _solve_one(self, number: int, problem: Problem, iterate: Iterate, run: Run) -> Outcome:
        return solve_exactly(problem, iterate, self.tol, self.max_iter, run, gram=self.precompute)

    def _report(self, outcomes: list[Outcome]) -> None:
        counts = [outcome.iterations for outcome in outcomes]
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
