"""Drop-ins for scikit-learn's `LinearSVC` and `LinearSVR`."""

from typing import Any, Self, cast

import numpy as np
import scipy.sparse as sp

from widemargin.arguments import ClassWeight, Seed, check_choice, check_flags, check_number
from widemargin.arrays import RowsLike, as_array
from widemargin.errors import warn
from widemargin.linear.base import LinearEstimator, Objective, ProblemSet, Solved, refuse
from widemargin.linear.classification import LinearClassification
from widemargin.linear.regression import LinearRegression
from widemargin.multiclass import JOINT, SCHEMES, BinaryProblems
from widemargin.solvers.driver import Run
from widemargin.solvers.linear import losses
from widemargin.solvers.linear.crammer_singer.solve import solve_jointly
from widemargin.solvers.linear.exact import solve_exactly
from widemargin.solvers.linear.intercept import freeing_halves_objective
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.tasks import solve_each


class _LinearSVM(LinearEstimator):
    """Minimises penalty + C·Σ loss."""

    C: float
    loss: str
    dual: str | bool
    intercept_scaling: float
    penalize_intercept: bool

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("C", self.C, 0, above=True)
        check_number("intercept_scaling", self.intercept_scaling, 0, above=True)
        check_choice("dual", self.dual, ("auto", True, False))
        check_flags(self, "penalize_intercept")

    def _shifts_freely(self) -> bool:
        return bool(self.fit_intercept and not self.penalize_intercept)

    def _constant(self) -> float:
        return float(
            self.fit_intercept * (self.intercept_scaling if self.penalize_intercept else 1)
        )

    def _objective(self, number: int, weights: np.ndarray) -> Objective:
        loss = losses.make(self.loss, getattr(self, "epsilon", 0.0))
        penalty = Penalty.named(getattr(self, "penalty", "l2"), 1.0, 0.0, self._shifts_freely())
        return Objective(float(self.C) * weights, loss, penalty)

    def _solve_one(self, problem: LinearProblem, iterate: Iterate, run: Run) -> LinearResult:
        dual = None if self.dual == "auto" else bool(self.dual)
        return solve_exactly(problem, iterate, self.tol, self.max_iter, run, descent_first=dual)

    def _fit_problems(self, problems: ProblemSet, run: Run) -> Solved:
        solved = super()._fit_problems(problems, run)
        if not self.fit_intercept:
            self.intercept_ = 0.0  # scikit-learn's form
        elif self.penalize_intercept and problems.is_local and len(solved.results) == len(problems):
            self._warn_of_intercept(problems, solved, run)
        return solved

    def _warn_of_intercept(self, problems: ProblemSet, solved: Solved, run: Run) -> None:
        """The problem with the largest objective speaks for all."""
        primals = [result.certificate.primal or 0.0 for result in solved.results]
        worst = primals.index(max(primals))
        if not (primals[worst] and solved.results[worst].certificate.converged):
            return
        rows, targets, weights = problems.part(worst)
        problem = LinearProblem(rows, targets, *self._objective(worst, weights))
        if freeing_halves_objective(problem, solved.weights[worst], primals[worst], run):
            warn(
                f"The intercept's penalty dominates this {type(self).__name__}: a free "
                "intercept would more than halve the objective. Set penalize_intercept=False, "
                "or centre the data."
            )


class LinearSVC(_LinearSVM, LinearClassification):
    """A linear support vector classifier, with scikit-learn's arguments, solved exactly.

    Parameters
    ----------
    penalty, loss, C, fit_intercept, intercept_scaling, class_weight : as in scikit-learn. Every
        pair of penalty and loss works, "l1" with "hinge" too.
    penalize_intercept : whether the intercept counts in the penalty, as it does in scikit-learn.
    dual : whether to begin with coordinate descent on the dual. The optimum is the same.
    tol : the bound on the relative duality gap.
    multi_class : "ovr", "ovo" or "ovo_sum"; or "crammer_singer", which fits all classes as one
        problem, and ignores `penalty`, `loss` and `dual`.
    random_state : has no effect, as the fit involves no chance.
    warm_start, max_time, n_jobs, verbose : as for `SVC`.
    """

    penalty: str
    _multi_class_choices = (*SCHEMES, JOINT)

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("penalty", self.penalty, ("l1", "l2"))
        check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        if self.multi_class == JOINT and self.fit_intercept:
            advice = f"with multi_class={JOINT!r}, raise intercept_scaling to free the intercepts"
            refuse(self, "penalize_intercept", (True,), advice)

    def _check_for_cluster(self, X: RowsLike, y: object) -> None:
        refuse(self, "multi_class", SCHEMES, "on a Dask collection, use 'ovr', 'ovo' or 'ovo_sum'")
        super()._check_for_cluster(X, y)

    def _objective(self, number: int, weights: np.ndarray) -> Objective:
        if self.multi_class != JOINT:
            return super()._objective(number, weights)
        # Two classes have the weights ±w/2, so their problem is a plain one in w.
        return Objective(float(self.C) * weights, losses.make("hinge"), Penalty(0.0, 0.5, False))

    def _solve(self, problems: ProblemSet, run: Run) -> Solved:
        if self.multi_class != JOINT or len(problems) == 1:
            return super()._solve(problems, run)
        codes, costs = cast(BinaryProblems, problems.targets).codes, self.C * problems.weights
        weights, (earlier, *_) = self._starts(problems, run)
        multipliers, mark = np.zeros((len(codes), len(problems))), (JOINT, codes.tobytes())
        if earlier and earlier[0] == mark:
            multipliers[:] = earlier[1]
        self._cached_resume = weights, problems.offsets, [(mark, multipliers)] * len(problems)
        iterate = Iterate(weights.ravel(), multipliers)

        def solve(_: int, run: Run) -> LinearResult:
            return solve_jointly(problems.rows, codes, costs, iterate, self.tol, self.max_iter, run)

        results = solve_each(run, solve, 1, problems.rows.entries)
        if results[0].certificate.converged and not self.warm_start:
            del self._cached_resume
        return Solved(weights, results)

    def sparsify(self) -> Self:
        """Keep `coef_` as a sparse matrix, which saves memory where most weights are 0."""
        return self._with_coef(sp.csr_matrix)

    def densify(self) -> Self:
        """Keep `coef_` as an array, as a fit leaves it."""
        return self._with_coef(as_array)

    def _with_coef(self, convert: Any) -> Self:
        self.coef_ = convert(self._fitted_model().coef)
        self._fitted_model()  # lets go of the other form
        return self


class LinearSVR(_LinearSVM, LinearRegression):
    """Linear support vector regression, with scikit-learn's arguments, solved exactly.

    `loss` is "epsilon_insensitive" or "squared_epsilon_insensitive". See `LinearSVC` for the rest.
    """

    epsilon: float

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: str | bool = "auto",
        verbose: int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("epsilon", self.epsilon, 0)
        check_choice("loss", self.loss, ("epsilon_insensitive", "squared_epsilon_insensitive"))
