"""What `LinearClassifier` and `LinearRegressor` share: their objective, and the choice of SGD."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils import check_random_state

from widemargin.arguments import Seed, check_choice, check_flags, check_number
from widemargin.arrays import as_array, check_stored
from widemargin.certificate import Certificate
from widemargin.linear.base import LinearEstimator, Objective, ProblemSet, Solved
from widemargin.solvers.driver import Run
from widemargin.solvers.linear import losses, sgd
from widemargin.solvers.linear.penalty import PENALTIES, Penalty
from widemargin.solvers.linear.problem import LinearProblem, LinearResult
from widemargin.solvers.linear.tasks import solve_each


class MeanLossModel(LinearEstimator):
    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: float
    solver: str
    batch_size: int
    learning_rate: str
    eta0: float
    average: bool
    shuffle: bool
    random_state: Seed
    _task: str

    def _check_arguments(self) -> None:
        check_choice("solver", self.solver, ("auto", "sgd"))
        super()._check_arguments()
        check_choice("loss", self.loss, losses.names(self._task))
        check_choice("penalty", self.penalty, PENALTIES)
        check_choice("learning_rate", self.learning_rate, sgd.RATES)
        check_number("alpha", self.alpha, 0)
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_number("batch_size", self.batch_size, 1, whole=True)
        check_number("eta0", self.eta0, 0, above=True)
        check_flags(self, "average", "shuffle")

    def _check_limits(self) -> None:
        if self.tol is not None or self.solver != "sgd":
            check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)

    def _objective(self, number: int, weights: np.ndarray) -> Objective:
        loss = losses.make(self.loss, getattr(self, "epsilon", 0.0))
        penalty = Penalty.named(self.penalty, self.alpha, self.l1_ratio, self.fit_intercept)
        return Objective(weights / weights.sum(), loss, penalty)

    def _shifts_freely(self) -> bool:
        return super()._shifts_freely() and not self._by_sgd()

    def _by_sgd(self) -> bool:
        return self.solver == "sgd" or self._streaming

    def _lasting_weights(self) -> Iterator[np.ndarray]:
        """SGD goes on from them, and a weight that no row touches only decays."""
        if not self._by_sgd() or not (self._streaming or self.warm_start):
            return
        if self.__sklearn_is_fitted__():
            yield as_array(self.coef_)
            if (latest := self._frozen_model.sgd_weights) is not None:
                yield latest
        if hasattr(self, "_cached_resume"):
            yield self._kept_for_resuming()[0]

    def _solve(self, problems: ProblemSet, run: Run) -> Solved:
        if not self._by_sgd():
            return super()._solve(problems, run)
        descents = self._descents(problems, run)
        if not self._streaming:
            self._keep_for_resuming(problems, descents.weights, [None] * len(problems))
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=len(problems))
        tol, epochs = (None, 1) if self._streaming else (self.tol, self.max_iter)

        def solve(number: int, run: Run) -> LinearResult:
            rows, targets, weights = problems.part(number)
            if not len(targets):
                return LinearResult(Certificate(False, "sgd", None, 0.0, None, None), 1)
            descent = sgd.Descent(*(part[number] for part in descents))
            seed = int(seeds[number] + descent.tallies[sgd.STEPS]) if self.shuffle else None
            sizes = float(self.eta0), min(int(self.batch_size), rows.height)
            plan = sgd.Plan(self.learning_rate, *sizes, bool(self.average), seed)
            problem = LinearProblem(rows, targets, *self._objective(number, weights))
            return sgd.descend(problem, descent, plan, tol, epochs, run)

        results = solve_each(run, solve, len(problems), problems.rows.entries)
        self.__dict__.pop("_cached_resume", None)
        return Solved(descents.weights, results, descent=descents)

    def _descents(self, problems: ProblemSet, run: Run) -> sgd.Descent:
        """A copy of where SGD stands, in a row for each problem."""
        weights, columns = self._starts(problems, run)[0], problems.columns
        if self._streaming and self.__sklearn_is_fitted__():
            weights = self._stored_weights(columns)
        going_on = (self._streaming or self.warm_start) and not hasattr(self, "_cached_resume")
        model = getattr(self, "_frozen_model", None)
        if going_on and model and np.shape(model.sgd_weights) == (len(weights), columns.width + 1):
            latest = columns.narrowed(model.sgd_weights).copy()
            return sgd.Descent(weights, latest, model.sgd_tallies.copy())
        return sgd.Descent(weights, weights.copy(), np.zeros((len(problems), sgd.TALLIES)))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if (model := self._fitted_model()).sgd_weights is not None:
            check_stored("sgd_weights", model.sgd_weights, (model.n_problems, model.n_features + 1))
            check_stored("sgd_tallies", model.sgd_tallies, (model.n_problems, sgd.TALLIES))
