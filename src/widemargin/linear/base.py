"""What the linear estimators share: posing a batch of problems, resuming and storing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widemargin.certificate import Certificate, warn_if_short, worst_of
from widemargin.errors import warn
from widemargin.estimator import Estimator
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.exact import solve_exactly
from widemargin.solvers.linear.problem import Iterate, Outcome, Problem
from widemargin.solvers.linear.rows import Rows, pack, remove_offsets, wrap
from widemargin.solvers.linear.tasks import solve_each
from widemargin.validation import (
    Matrix,
    check_controls,
    check_flags,
    check_number,
    check_rows,
    check_stored,
    warn_if_misaligned,
)

_WARNINGS = {
    "no_minimiser": (
        "has no minimiser: the classes are separable, wholly or in part, so without a penalty the "
        "loss keeps falling as the weights grow. Use a penalty, with alpha > 0"
    ),
    "diverged": (
        "diverged: it ended with a larger objective than w = 0 has, as its steps are too long. "
        "Scale the features, or lower eta0"
    ),
    "stalled": (
        "stalled: SGD had stopped gaining, far from the optimum. Centre and scale the features, or "
        "use solver='auto'"
    ),
}
_TRIVIAL = Outcome(Certificate(True, "optimal", 0.0, 0.0, 0.0, 0.0), 1)


@dataclass(frozen=True)
class Batch:
    """The problems of one fit. They share the rows of positive weight, less `offsets`."""

    rows: Rows
    offsets: np.ndarray
    weights: np.ndarray
    kept: np.ndarray | slice  # which rows of X these are
    count: int
    pose: Callable[[int], tuple[np.ndarray | None, np.ndarray]]  # the chosen rows, and targets

    def part(self, number: int) -> tuple[Rows, np.ndarray, np.ndarray]:
        """The rows, targets and weights of a problem."""
        chosen, targets = self.pose(number)
        if chosen is None:
            return self.rows, targets, self.weights
        return wrap(self.rows.matrix()[chosen], self.rows.constant), targets, self.weights[chosen]


class LinearModel(Estimator):
    """A fit goes `_fitting`, `_batch`, `_fit_batch`; a subclass states its objective in `_problem`.

    `_cached_resume` is where a fit stood when it ended: the weights of each problem, the offsets
    that they are measured from, and each problem's multipliers with a mark, or None.
    """

    tol: Any
    max_iter: Any
    fit_intercept: bool
    warm_start: bool
    n_jobs: int | None
    max_time: float | None
    verbose: Any
    n_features_in_: int
    coef_: np.ndarray
    intercept_: Any
    n_iter_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _check_arguments(self) -> None:
        check_controls(self)
        check_flags(self, "fit_intercept")
        self._check_limits()

    def _check_limits(self) -> None:
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)

    def _problem(
        self, number: int, rows: Rows, targets: np.ndarray, weights: np.ndarray
    ) -> Problem:
        raise NotImplementedError

    def _constant(self) -> float:
        """The value of the column whose weight gives the intercept."""
        return float(self.fit_intercept)

    def _shifts_freely(self) -> bool:
        """Whether a shift of the rows changes only the intercept."""
        return bool(self.fit_intercept)

    def _solve_one(self, number: int, problem: Problem, iterate: Iterate, run: Run) -> Outcome:
        return solve_exactly(problem, iterate, self.tol, self.max_iter, run)

    def _constant_score(self, targets: np.ndarray) -> float | None:
        """The answer to a problem that needs no solving."""
        return None

    @contextmanager
    def _fitting(self, X: Any, first: bool = True, **columns: Any) -> Iterator[tuple[Matrix, Run]]:
        """Gives X, checked. A fit that fails leaves the last model, and a point to resume from.

        `columns` are the fit's other arguments that have an entry for each row.
        """
        self._check_arguments()
        warn_if_misaligned(X, **columns)
        with self._restoring_on_failure(), Run(self.n_jobs, self.max_time, self.verbose) as run:
            yield check_rows(self, X, fitting=first), run
        name, status = type(self).__name__, self.certificate_.status
        if status in _WARNINGS:
            warn(f"{name} {_WARNINGS[status]}.", ConvergenceWarning)
        warn_if_short(self.certificate_, name)

    def _fit_on_cluster(self, X: Any, y: Any, sample_weight: Any) -> Any:
        from widemargin.linear.cluster import fit_on_cluster  # it builds on the estimators

        return fit_on_cluster(self, X, y, sample_weight)

    def _batch(self, X: Matrix, weights: np.ndarray, count: int, pose: Callable[..., Any]) -> Batch:
        """`pose(kept, number)` poses a problem on `kept`, the rows of positive weight."""
        kept: Any = slice(None)
        if not weights.all():
            kept = np.flatnonzero(weights)
            X = X[kept]
        X, offsets = remove_offsets(X) if self._shifts_freely() else (X, np.zeros(X.shape[1]))
        rows = pack(X, self._constant())
        return Batch(rows, offsets, weights[kept], kept, count, partial(pose, kept))

    def _solve(self, batch: Batch, run: Run) -> tuple[np.ndarray, list[Outcome]]:
        """The weights of each problem in a row, the constant's last."""
        weights, earlier = self._starts(batch, run)
        reached: list[Any] = list(earlier)
        self._cached_resume = weights, batch.offsets, reached

        def solve(number: int, run: Run) -> Outcome:
            rows, targets, row_weights = batch.part(number)
            if (score := self._constant_score(targets)) is not None:
                weights[number, :-1], weights[number, -1] = 0, score / (rows.constant or np.inf)
                return _TRIVIAL
            problem = self._problem(number, rows, targets, row_weights)
            iterate = Iterate(weights[number], np.zeros(rows.height))
            # Multipliers are sure to be feasible only for the same loss and signs of the targets.
            mark = problem.loss, (targets > 0).tobytes()
            if earlier[number] and earlier[number][0] == mark:
                iterate.multipliers[:] = earlier[number][1]
            reached[number] = mark, iterate.multipliers
            outcome = self._solve_one(number, problem, iterate, run)
            if batch.count == 1:
                self._keep_multipliers(problem, iterate)
            if outcome.certificate.converged and not self.warm_start:
                reached[number] = None
            return outcome

        outcomes = solve_each(run, solve, batch.count, batch.rows.entries)
        if not self.warm_start and not any(reached):
            del self._cached_resume
        return weights, outcomes

    def _keep_multipliers(self, problem: Problem, iterate: Iterate) -> None:
        """Called where a fit has one problem, for a model that publishes its multipliers."""

    def _starts(self, batch: Batch, run: Run) -> tuple[np.ndarray, list[Any]]:
        """Each problem's first weights, and what is known of its multipliers."""
        shape, nothing = (batch.count, batch.rows.width + 1), [None] * batch.count
        weights, offsets, earlier = np.zeros(shape), batch.offsets, nothing
        if self.warm_start and hasattr(self, "_cached_resume"):
            weights, offsets, earlier = self._cached_resume
        elif self.warm_start and self.__sklearn_is_fitted__():
            weights, offsets = self._stored_weights(), np.zeros(self.coef_.shape[-1])
        if weights.shape != shape:
            return np.zeros(shape), nothing
        weights = weights.copy()
        weights[:, -1] += weights[:, :-1] @ (batch.offsets - offsets)
        weights[:, -1] *= bool(self.fit_intercept)
        return weights, earlier

    def _stored_weights(self) -> np.ndarray:
        coef = np.atleast_2d(self.coef_)
        intercept = np.broadcast_to(self.intercept_, len(coef)) / (self._constant() or np.inf)
        return np.column_stack([coef, intercept])

    def _fit_batch(self, batch: Batch, run: Run) -> list[Outcome]:
        """Solve, and store a row of `coef_` and an entry of `intercept_` for each problem."""
        weights, outcomes = self._solve(batch, run)
        self.coef_ = weights[:, :-1] + 0.0
        self.intercept_ = batch.rows.constant * weights[:, -1] - self.coef_ @ batch.offsets
        self.certificate_ = worst_of([outcome.certificate for outcome in outcomes])
        self.n_iter_ = max(outcome.iterations for outcome in outcomes)
        return outcomes

    def _check_loaded(self) -> None:
        self._check_arguments()
        # As in scikit-learn, `coef_` may lack its axis of problems, and `intercept_` be a number.
        problems = np.shape(self.coef_)[:1] if np.ndim(self.coef_) > 1 else ()
        check_stored("coef_", self.coef_, (*problems, self.n_features_in_))
        shape = problems if np.ndim(self.intercept_) and problems else (1,)
        check_stored("intercept_", np.atleast_1d(self.intercept_), shape)
        if not isinstance(self.certificate_, Certificate):
            raise ValueError("certificate_ is not a certificate")


def refuse(estimator: Any, name: str, allowed: tuple[Any, ...], advice: str) -> None:
    """For values that scikit-learn's class of the same name takes, and ours does not."""
    value = getattr(estimator, name)
    if np.ndim(value) or value not in allowed:
        shown = "an array" if np.ndim(value) else repr(value)
        kind = type(estimator).__name__
        raise ValueError(f"{kind} does not implement {name}={shown}: {advice}.")
