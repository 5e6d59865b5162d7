"""What `LinearClassifier` and `LinearRegressor` share: their objective, and the choice of SGD."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from widemargin.certificate import Certificate
from widemargin.linear.base import Batch, LinearModel
from widemargin.solvers.driver import Run
from widemargin.solvers.linear import losses, sgd
from widemargin.solvers.linear.penalty import PENALTIES, Penalty
from widemargin.solvers.linear.problem import Outcome, Problem
from widemargin.solvers.linear.rows import Rows
from widemargin.solvers.linear.tasks import solve_each
from widemargin.validation import Matrix, check_choice, check_flags, check_number, check_stored

_SGD_STATE = ("_latest", "_tallies")


class MeanLossModel(LinearModel):
    """`_latest` and `_tallies` hold the state of SGD, in a row for each problem."""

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
    random_state: Any
    _task: str
    _streaming = False  # true during `partial_fit`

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

    @contextmanager
    def _fitting_a_part(self, X: Any, **columns: Any) -> Iterator[tuple[Matrix, Run]]:
        """`_fitting`, for `partial_fit`."""
        with self._fitting(X, not self.__sklearn_is_fitted__(), **columns) as checked:
            self._streaming = True
            yield checked
            del self._streaming

    def _problem(
        self, number: int, rows: Rows, targets: np.ndarray, weights: np.ndarray
    ) -> Problem:
        loss = losses.make(self.loss, getattr(self, "epsilon", 0.0))
        penalty = Penalty.named(self.penalty, self.alpha, self.l1_ratio, self.fit_intercept)
        return Problem(rows, targets, weights / weights.sum(), loss, penalty)

    def _shifts_freely(self) -> bool:
        return super()._shifts_freely() and not self._by_sgd()

    def _by_sgd(self) -> bool:
        return self.solver == "sgd" or self._streaming

    def _solve(self, batch: Batch, run: Run) -> tuple[np.ndarray, list[Outcome]]:
        if not self._by_sgd():
            for name in _SGD_STATE:
                self.__dict__.pop(name, None)
            return super()._solve(batch, run)
        descents = self._descents(batch, run)
        if not self._streaming:
            self._cached_resume = descents.weights, batch.offsets, [None] * batch.count
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=batch.count)
        tol, epochs = (None, 1) if self._streaming else (self.tol, self.max_iter)

        def solve(number: int, run: Run) -> Outcome:
            rows, targets, weights = batch.part(number)
            if not len(targets):
                return Outcome(Certificate(False, "sgd", None, 0.0, None, None), 1)
            descent = sgd.Descent(*(part[number] for part in descents))
            seed = int(seeds[number] + descent.tallies[sgd.STEPS]) if self.shuffle else None
            sizes = float(self.eta0), min(int(self.batch_size), rows.height)
            plan = sgd.Plan(self.learning_rate, *sizes, bool(self.average), seed)
            problem = self._problem(number, rows, targets, weights)
            return sgd.descend(problem, descent, plan, tol, epochs, run)

        outcomes = solve_each(run, solve, batch.count, batch.rows.entries)
        self.__dict__.pop("_cached_resume", None)
        _, self._latest, self._tallies = descents
        return descents.weights, outcomes

    def _descents(self, batch: Batch, run: Run) -> sgd.Descent:
        """A copy of where SGD stands, in a row for each problem."""
        weights = self._starts(batch, run)[0]
        if self._streaming and self.__sklearn_is_fitted__():
            weights = self._stored_weights()
        going_on = (self._streaming or self.warm_start) and not hasattr(self, "_cached_resume")
        if going_on and hasattr(self, "_latest") and self._latest.shape == weights.shape:
            return sgd.Descent(weights, self._latest.copy(), self._tallies.copy())
        return sgd.Descent(weights, weights.copy(), np.zeros((batch.count, sgd.TALLIES)))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if any(hasattr(self, name) for name in _SGD_STATE):
            count = len(np.atleast_2d(self.coef_))
            check_stored("_latest", self._latest, (count, self.n_features_in_ + 1))
            check_stored("_tallies", self._tallies, (count, sgd.TALLIES))
