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
    """Least-squares regression that shrinks the weights towards 0.

    It predicts w·x + b. For each target, the fit minimises

        ‖y - Xw - b‖² + alpha ‖w‖²

    It takes the place of `sklearn.linear_model.Ridge`.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty on the squared weights, at least 0. A larger value gives smaller
        weights, and 0 is ordinary least squares.

        An array gives each target its own. Where 0 leaves many solutions, the closed form takes the
        one with the smallest ‖w‖.
    fit_intercept : bool, default=True
        Learn an intercept, the constant that is added to every score. Otherwise it is 0.
    copy_X : bool, default=True
        Has no effect, as the data is never changed. It is accepted because scikit-learn's class has
        it.
    max_iter : int or None, default=None
        The most iterations for one target; None means 1,000. A fit that it cuts short gives a
        warning.
    tol : float, default=1e-4
        The fit has converged if the objective is proved to be within this share of its minimum. The
        solver aims lower, so that the weights are about this exact too.
    solver : {"auto", "cholesky", "svd"}, default="auto"
        "cholesky" solves in closed form, and turns to the singular value decomposition if the data
        is nearly singular; "svd" takes that slower but safer way from the start. "auto" is
        "cholesky", but iterates if the data has both many rows and many features.
    positive : bool, default=False
        Must be left off: holding the weights to one sign, as scikit-learn's class can, is not
        implemented.
    random_state : int, RandomState or None, default=None
        Has no effect, as the fit involves no chance. It is accepted because scikit-learn's class
        has it.
    warm_start : bool, default=False
        Where the solver iterates, start from this estimator's last fit, or from where `max_time` or
        Ctrl-C stopped it. The closed form ignores it.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.
    verbose : int or bool, default=0
        Show the progress of the fit on standard error.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The feature weights w, with a row for each target if there are several.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant b: an array if y has two dimensions, and 0.0 with `fit_intercept=False`.
    solver_ : str
        The method that was chosen: "cholesky", "svd" or "iterative".
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    n_iter_ : ndarray of shape (n_targets,)
        The iterations that each target took, and at least 1.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    Lasso : Sets some weights to exactly 0.

    Examples
    --------
    >>> from widemargin import Ridge
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]  # y = 2x + 1
    >>> Ridge(alpha=0).fit(X, y).coef_.round(2).tolist()
    [2.0]
    >>> Ridge(alpha=5).fit(X, y).coef_.round(2).tolist()
    [1.0]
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
    """Least-squares regression that sets some weights to exactly 0.

    It predicts w·x + b. For each target, and n training rows, the fit minimises

        ‖y - Xw - b‖² / (2n) + alpha ‖w‖₁

    It takes the place of `sklearn.linear_model.Lasso`, but has no `path`.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty on the weights' absolute values, at least 0. A larger value
        tends to set more of them to 0.
    fit_intercept : bool, default=True
        Learn an intercept, the constant that is added to every score. Otherwise it is 0.
    precompute : bool, default=False
        Always work from the Gram matrix, which holds the dot products of the features. Otherwise
        the solver does so where it is quicker.

        A matrix of your own is not accepted.
    copy_X : bool, default=True
        Has no effect, as the data is never changed. It is accepted because scikit-learn's class has
        it.
    max_iter : int, default=1000
        The most iterations on one problem, counting Newton steps and passes of coordinate descent.
        A fit that it cuts short gives a warning.
    tol : float, default=1e-4
        The solver stops once the objective is proved to be within this share of its minimum.

        It bounds the relative duality gap, `certificate_.gap`. The error of the weights can be
        about as large as its square root.
    warm_start : bool, default=False
        Start from this estimator's last fit, or from where `max_time` or Ctrl-C stopped it. That
        saves time when the data or the arguments have changed little.
    positive : bool, default=False
        Must be left off: holding the weights to one sign, as scikit-learn's class can, is not
        implemented.
    random_state : int, RandomState or None, default=None
        Has no effect, as the fit involves no chance. It is accepted because scikit-learn's class
        has it.
    selection : {"cyclic"}, default="cyclic"
        Must be "cyclic". scikit-learn's class also has "random", another order of updates that
        leads to the same optimum.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.
    verbose : int or bool, default=0
        Show the progress of the fit on standard error.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The feature weights w, with a row for each target if there are several.
    sparse_coef_ : csr_matrix of shape (n_targets, n_features)
        `coef_` as a sparse matrix.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant b: an array if y has two dimensions, and 0.0 with `fit_intercept=False`.
    dual_gap_ : float or ndarray of shape (n_targets,)
        The most by which each target's objective can exceed its minimum.
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    n_iter_ : int or list of int
        The iterations that the solver took, as a list if there are several targets.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    LinearRegressor : Other losses, and the elastic net.

    Examples
    --------
    >>> from widemargin import Lasso
    >>> X, y = [[1, 1], [1, -1], [-1, 1], [-1, -1]], [3.2, 2.8, -2.8, -3.2]  # weights 3 and 0.2
    >>> Lasso(alpha=0.5).fit(X, y).coef_.round(1).tolist()
    [2.5, 0.0]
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
        """Fit the regressor to rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows. A Dask collection is fitted on its cluster.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target of each row, or a column for each of several.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, at least 0. A weight of k acts as k copies of the row.
        check_input : bool, default=True
            Must be True: unlike in scikit-learn, the checks cannot be skipped.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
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
