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
    """Linear support vector classifier, for many rows or features.

    It separates two classes, y = ±1, by the sign of f(x) = w·x + b. The fit minimises

        penalty + C Σ loss

    with the sum over the training rows. By default that is ½(‖w‖² + b²) + C Σ max(0, 1 - y f(x))².
    More classes make several such binary problems. It takes the place of `sklearn.svm.LinearSVC`,
    and any penalty goes with any loss.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        What keeps the weights small. "l2" is half the sum of their squares, and "l1" the sum of
        their absolute values, which sets some of them to exactly 0.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        What a row costs if it is misclassified or too near the boundary. "hinge" is
        max(0, 1 - y f(x)), for the class y as +1 or -1 and the score f(x), and "squared_hinge" is
        its square.
    dual : {"auto", True, False}, default="auto"
        Which method the solver tries first: True for coordinate descent on the dual problem (where
        the penalty allows it), False for Newton's method, or "auto" to go by the size of the data.
        The optimum is the same.
    tol : float, default=1e-4
        The solver stops once the objective is proved to be within this share of its minimum.

        It bounds the relative duality gap, `certificate_.gap`. The error of the weights can be
        about as large as its square root.
    C : float, default=1.0
        The cost of errors on the training rows: finite, and above 0. A larger value fits those rows
        more closely, and a smaller one gives smaller weights.
    multi_class : {"ovr", "ovo", "ovo_sum", "crammer_singer"}, default="ovr"
        How to handle more than two classes. "ovr" fits each class against the rest, "ovo" fits each
        pair of classes and counts their votes, and "ovo_sum" adds up the pairs' scores.
        "crammer_singer" fits all classes as one problem, and ignores `penalty`, `loss` and `dual`.

        It asks each row's own class to outscore every other by 1, always penalises the intercepts,
        and does not run on a Dask cluster.
    fit_intercept : bool, default=True
        Learn an intercept, the constant that is added to every score. Otherwise it is 0.
    intercept_scaling : float, default=1
        The intercept is divided by this before it is penalised, so a larger value leaves it freer.
        It has no effect unless `penalize_intercept` is on.
    class_weight : dict, "balanced" or None, default=None
        How much the rows of each class count. "balanced" gives every class the same total weight, a
        mapping gives each label a factor, and None treats all rows alike.

        The factors multiply `sample_weight`. A label that the dict leaves out gets 1.
    verbose : int or bool, default=0
        Show the progress of the fit on standard error.
    random_state : int, RandomState or None, default=None
        Has no effect, as the fit involves no chance. It is accepted because scikit-learn's class
        has it.
    max_iter : int, default=1000
        The most iterations on one problem, counting Newton steps and passes of coordinate descent.
        A fit that it cuts short gives a warning.
    penalize_intercept : bool, default=True
        Count the intercept in the penalty, as scikit-learn does. Turn it off for the textbook SVM,
        which does not depend on where the data is centred.
    warm_start : bool, default=False
        Start from this estimator's last fit, or from where `max_time` or Ctrl-C stopped it. That
        saves time when the data or the arguments have changed little.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    coef_ : ndarray of shape (n_problems, n_features)
        The feature weights w. Two classes have one row. More have one for each class, or under
        "ovo" and "ovo_sum" for each pair, in the order (0, 1), (0, 2), ..., (1, 2), ...
    intercept_ : ndarray of shape (n_problems,) or float
        The b of each row of `coef_`. It is the number 0.0 with `fit_intercept=False`.
    multipliers_ : ndarray of shape (n_samples,)
        The dual variable α of each training row, which is 0 where the row has no effect on the
        model. Only after an exact fit to two classes, and not on a Dask cluster.
    margin_ : float
        1 / ‖w‖: the distance from the boundary to where f is ±1. Only with two classes.
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    n_iter_ : int
        The most iterations that any one problem took.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    LinearClassifier : More losses and penalties, probabilities, and learning from a stream.
    SVC : Curved boundaries, through a kernel.

    Examples
    --------
    >>> from widemargin import LinearSVC
    >>> X, y = [[-2, 1], [-1, -1], [1, 1], [2, -1]], ["left", "left", "right", "right"]
    >>> model = LinearSVC(penalty="l1", loss="hinge").fit(X, y)
    >>> model.predict([[-3, 0], [3, 0]]).tolist()
    ['left', 'right']
    >>> model.certificate_.status
    'optimal'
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
        self._keep_for_resuming(problems, weights, [(mark, multipliers)] * len(problems))
        iterate = Iterate(weights.ravel(), multipliers)

        def solve(_: int, run: Run) -> LinearResult:
            return solve_jointly(problems.rows, codes, costs, iterate, self.tol, self.max_iter, run)

        results = solve_each(run, solve, 1, problems.rows.entries)
        if results[0].certificate.converged and not self.warm_start:
            del self._cached_resume
        return Solved(weights, results)

    def sparsify(self) -> Self:
        """Keep `coef_` as a sparse matrix, which saves memory where most weights are 0.

        Returns
        -------
        self : LinearSVC
            This estimator, which predicts as before.
        """
        return self._with_coef(sp.csr_matrix)

    def densify(self) -> Self:
        """Keep `coef_` as an array, as a fit leaves it. This undoes `sparsify`.

        Returns
        -------
        self : LinearSVC
            This estimator, which predicts as before.
        """
        return self._with_coef(as_array)

    def _with_coef(self, convert: Any) -> Self:
        self.coef_ = convert(self._fitted_model().coef)
        self._fitted_model()  # lets go of the other form
        return self


class LinearSVR(_LinearSVM, LinearRegression):
    """Linear support vector regression, for many rows or features.

    It predicts f(x) = w·x + b. By default the fit minimises

        ½(‖w‖² + b²) + C Σ max(0, |y - f(x)| - epsilon)

    with the sum over the training rows. It takes the place of `sklearn.svm.LinearSVR`.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size, in the units of the target, cost nothing.
    tol : float, default=1e-4
        The solver stops once the objective is proved to be within this share of its minimum.

        It bounds the relative duality gap, `certificate_.gap`. The error of the weights can be
        about as large as its square root.
    C : float, default=1.0
        The cost of errors on the training rows: finite, and above 0. A larger value fits those rows
        more closely, and a smaller one gives smaller weights.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        What a row costs. "epsilon_insensitive" is the part of its error beyond `epsilon`, and
        "squared_epsilon_insensitive" is the square of that, which gives outliers more say.
    fit_intercept : bool, default=True
        Learn an intercept, the constant that is added to every score. Otherwise it is 0.
    intercept_scaling : float, default=1.0
        The intercept is divided by this before it is penalised, so a larger value leaves it freer.
        It has no effect unless `penalize_intercept` is on.
    dual : {"auto", True, False}, default="auto"
        Which method the solver tries first: True for coordinate descent on the dual problem (where
        the penalty allows it), False for Newton's method, or "auto" to go by the size of the data.
        The optimum is the same.
    verbose : int or bool, default=0
        Show the progress of the fit on standard error.
    random_state : int, RandomState or None, default=None
        Has no effect, as the fit involves no chance. It is accepted because scikit-learn's class
        has it.
    max_iter : int, default=1000
        The most iterations on one problem, counting Newton steps and passes of coordinate descent.
        A fit that it cuts short gives a warning.
    penalize_intercept : bool, default=True
        Count the intercept in the penalty, as scikit-learn does. Turn it off for the textbook SVM,
        which does not depend on where the data is centred.
    warm_start : bool, default=False
        Start from this estimator's last fit, or from where `max_time` or Ctrl-C stopped it. That
        saves time when the data or the arguments have changed little.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The feature weights w.
    intercept_ : ndarray of shape (1,) or float
        The constant b. It is the number 0.0 with `fit_intercept=False`.
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    n_iter_ : int
        The number of iterations that the solver took.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    LinearRegressor : More losses and penalties, and learning from a stream.
    SVR : Curved functions, through a kernel.

    Examples
    --------
    >>> from widemargin import LinearSVR
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 50, 7, 9]  # y = 2x + 1, but for one outlier
    >>> model = LinearSVR(C=10, tol=1e-8).fit(X, y)
    >>> model.coef_.round(2).tolist(), model.intercept_.round(2).tolist()
    ([2.0], [1.0])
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
