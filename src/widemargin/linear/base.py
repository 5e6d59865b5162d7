"""What the linear estimators share: posing their problems, resuming and storing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from widemargin.advice import warn_if_short
from widemargin.arguments import check_controls, check_flags, check_number
from widemargin.arrays import Matrix, RowsLike, as_array, is_dask
from widemargin.backends.blas import single_threaded_blas
from widemargin.backends.dask.collection import match_columns, row_blocks
from widemargin.backends.dask.session import Session
from widemargin.certificate import Certificate, worst_of
from widemargin.errors import warn_unconverged
from widemargin.linear_decision import WithLinearModel
from widemargin.models.decision import Decision
from widemargin.models.linear import LinearModel
from widemargin.multiclass import BinaryProblems
from widemargin.native.rows import Rows
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.cluster import ClusterGroups, RemoteRows
from widemargin.solvers.linear.columns import Columns, on_used_columns
from widemargin.solvers.linear.exact import MOST_GRAM_FEATURES, solve_exactly
from widemargin.solvers.linear.losses.interface import Loss
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.rows import pack, remove_offsets
from widemargin.solvers.linear.sgd import Descent
from widemargin.solvers.linear.tasks import solve_each
from widemargin.validation import check_rows, require_y, warn_if_misaligned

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
_TRIVIAL = LinearResult(Certificate(True, "optimal", 0.0, 0.0, 0.0, 0.0), 1)


@dataclass(frozen=True)
class ProblemSet:
    """The problems of one fit. They share the rows of positive weight, less `offsets`.

    The rows, and all weights, have only `columns`.
    `targets` has, for each problem, which of those rows it takes and their targets.
    """

    rows: Rows
    columns: Columns
    offsets: np.ndarray
    weights: np.ndarray
    targets: BinaryProblems | list[tuple[np.ndarray, np.ndarray]]
    decision: Decision

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def is_local(self) -> bool:
        return isinstance(self.rows, Rows)

    def part(self, number: int) -> tuple[Rows, np.ndarray, np.ndarray]:
        """The rows, targets and weights of a problem."""
        chosen, targets = self.targets[number]
        if len(chosen) == len(self.weights):
            return self.rows, targets, self.weights
        return self.rows.take(chosen), targets, self.weights[chosen]


class Objective(NamedTuple):
    """Σ costs · loss + penalty: the end of a `LinearProblem`."""

    costs: np.ndarray
    loss: Loss
    penalty: Penalty


class Solved(NamedTuple):
    weights: np.ndarray  # [problem, column of the rows], and the constant's last
    results: list[LinearResult]
    multipliers: np.ndarray | None = None  # cᵢ·tᵢ·aᵢ, after an exact solve of one problem here
    descent: Descent | None = None  # after SGD


class LinearEstimator(WithLinearModel):
    """A fit goes `_fitting`, `_rows`, `_fit_problems`. A subclass states its `_objective`.

    `_cached_resume` is where a fit stood when it ended: the weights of each problem, the offsets
    that they are measured from, each problem's multipliers with a mark, or None, and the fields of
    its `Columns`. Release 0.1.0 pickled it without those.
    """

    tol: Any
    max_iter: Any
    fit_intercept: bool
    warm_start: bool
    n_jobs: int | None
    max_time: float | None
    verbose: Any
    n_iter_: Any
    _streaming = False  # true during `partial_fit`

    def _check_arguments(self) -> None:
        check_controls(self)
        check_flags(self, "fit_intercept")
        self._check_limits()

    def _check_limits(self) -> None:
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)

    def _objective(self, number: int, weights: np.ndarray) -> Objective:
        """That of the problem of this number, whose rows have these weights."""
        raise NotImplementedError

    def _constant(self) -> float:
        """The value of the column whose weight gives the intercept."""
        return float(self.fit_intercept)

    def _shifts_freely(self) -> bool:
        """Whether a shift of the rows changes only the intercept."""
        return bool(self.fit_intercept)

    def _lasting_weights(self) -> Iterable[np.ndarray]:
        """Those of an earlier fit that count even where this one's columns are empty."""
        return ()

    def _solve_one(self, problem: LinearProblem, iterate: Iterate, run: Run) -> LinearResult:
        return solve_exactly(problem, iterate, self.tol, self.max_iter, run)

    def _constant_score(self, targets: np.ndarray, decision: Decision) -> float | None:
        """The answer to a problem that needs no solving."""
        return None

    @contextmanager
    def _fitting(
        self, X: RowsLike, y: Any, sample_weight: Any, in_parts: bool = False
    ) -> Iterator[tuple[Any, Any, Any, Run]]:
        """Gives X, checked, with y and the weights; of a Dask collection, those of its groups.

        A fit that fails leaves the last model, and a point to resume from.
        """
        self._check_arguments()
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        with (
            self._restoring_on_failure(),
            Run(self.n_jobs, self.max_time, self.verbose) as run,
            single_threaded_blas(),
            np.errstate(all="ignore"),  # solvers test for overflow themselves
        ):
            self._streaming, first = in_parts, not (in_parts and self.__sklearn_is_fitted__())
            if is_dask(X) and not in_parts:
                self._check_for_cluster(X := row_blocks(X), y)
                with Session() as session:
                    groups = ClusterGroups(session, X, y, sample_weight, is_classifier(self))
                    yield groups, groups.labels, groups.totals, run
            else:
                yield check_rows(self, X, fitting=first), y, sample_weight, run
            del self._streaming
            self._fitted_model()  # takes up the shapes that scikit-learn's attributes have
        name, status = type(self).__name__, self.certificate_.status
        if status in _WARNINGS:
            warn_unconverged(f"{name} {_WARNINGS[status]}.")
        warn_if_short(self.certificate_, name)

    def _check_for_cluster(self, X: RowsLike, y: object) -> None:
        refusal = f"{type(self).__name__} cannot train on a Dask collection with"
        if (solver := getattr(self, "solver", None)) in ("sgd", "svd"):
            raise TypeError(f"{refusal} solver={solver!r}: use 'auto'.")
        require_y(self, y)
        match_columns(self, X, fitting=True)
        if self._objective(0, np.ones(1)).penalty.l1 and self.n_features_in_ > MOST_GRAM_FEATURES:
            raise ValueError(
                f"{refusal} a 1-norm penalty and {self.n_features_in_:,} features: the limit is "
                f"{MOST_GRAM_FEATURES:,}. Use penalty='l2'."
            )

    def _rows(self, X: Matrix | ClusterGroups, kept: np.ndarray) -> tuple[Any, Columns, np.ndarray]:
        """The rows X[kept] as the solvers take them, their columns, and the offsets taken off."""
        shifts = self._shifts_freely()
        if isinstance(X, ClusterGroups):
            offsets = X.common_offsets() if shifts else np.zeros(X.shape[1])
            return RemoteRows(X, kept, offsets, self._constant()), Columns(X.shape[1]), offsets
        X = X if len(kept) == X.shape[0] else X[kept]
        X, columns = on_used_columns(X, self._lasting_weights())
        X, offsets = remove_offsets(X) if shifts else (X, np.zeros(X.shape[1]))
        return pack(X, self._constant()), columns, offsets

    def _keep_for_resuming(self, problems: ProblemSet, weights: np.ndarray, reached: list) -> None:
        """The solvers change these in place."""
        self._cached_resume = weights, problems.offsets, reached, *problems.columns

    def _kept_for_resuming(self) -> tuple[np.ndarray, np.ndarray, list]:
        """On all columns."""
        weights, offsets, reached, *fields = self._cached_resume
        columns = Columns._make(fields) if fields else Columns(len(offsets))
        return columns.widened(weights), columns.widened(offsets), reached

    def _solve(self, problems: ProblemSet, run: Run) -> Solved:
        weights, earlier = self._starts(problems, run)
        reached: list[Any] = list(earlier)
        multipliers = []
        self._keep_for_resuming(problems, weights, reached)

        def solve(number: int, run: Run) -> LinearResult:
            rows, targets, row_weights = problems.part(number)
            if (score := self._constant_score(targets, problems.decision)) is not None:
                weights[number, :-1], weights[number, -1] = 0, score / (rows.constant or np.inf)
                return _TRIVIAL
            problem = LinearProblem(rows, targets, *self._objective(number, row_weights))
            iterate = Iterate(weights[number], np.zeros(rows.height))
            # Multipliers are sure to be feasible only for the same loss and signs of the targets.
            mark = problem.loss, (targets > 0).tobytes()
            if earlier[number] and earlier[number][0] == mark:
                iterate.multipliers[:] = earlier[number][1]
            reached[number] = mark, iterate.multipliers
            attempt = partial(self._solve_one, problem, iterate, run)
            result = rows.cluster.surviving(attempt) if isinstance(rows, RemoteRows) else attempt()
            if problems.decision.n_classes == 2 and problems.is_local:
                multipliers.append(problem.costs * targets * iterate.multipliers + 0.0)
            if result.certificate.converged and not self.warm_start:
                reached[number] = None
            return result

        results = solve_each(run, solve, len(problems), problems.rows.entries)
        if not self.warm_start and not any(reached):
            del self._cached_resume
        return Solved(weights, results, *multipliers)

    def _starts(self, problems: ProblemSet, run: Run) -> tuple[np.ndarray, list[Any]]:
        """Each problem's first weights, and what is known of its multipliers."""
        shape, nothing = (len(problems), problems.rows.width + 1), [None] * len(problems)
        columns, earlier = problems.columns, nothing
        if self.warm_start and hasattr(self, "_cached_resume"):
            weights, offsets, earlier = self._kept_for_resuming()
            if weights.shape != (len(problems), columns.width + 1):
                return np.zeros(shape), nothing
            weights, offsets = columns.narrowed(weights).copy(), columns.narrowed(offsets)
        elif self.warm_start and self._has_weights_for(problems):
            weights, offsets = self._stored_weights(columns), np.zeros(problems.rows.width)
        else:
            return np.zeros(shape), nothing
        weights[:, -1] += weights[:, :-1] @ (problems.offsets - offsets)
        weights[:, -1] *= bool(self.fit_intercept)
        return weights, earlier

    def _has_weights_for(self, problems: ProblemSet) -> bool:
        shape = np.shape(self.coef_) if self.__sklearn_is_fitted__() else ()
        return (1, *shape)[-2:] == (len(problems), problems.columns.width)

    def _stored_weights(self, columns: Columns) -> np.ndarray:
        coef = columns.narrowed(np.atleast_2d(as_array(self.coef_)))
        intercept = np.broadcast_to(self.intercept_, len(coef)) / (self._constant() or np.inf)
        return np.column_stack([coef, intercept])

    def _fit_problems(self, problems: ProblemSet, run: Run) -> Solved:
        """Solve, and store a row of `coef_` and an entry of `intercept_` for each problem."""
        weights, results, _, descent = solved = self._solve(problems, run)
        coef = weights[:, :-1] + 0.0
        model = LinearModel(
            **vars(problems.decision),
            coef=problems.columns.widened(coef),
            intercept=problems.rows.constant * weights[:, -1] - coef @ problems.offsets,
            sgd_weights=descent and problems.columns.widened(descent.latest),
            sgd_tallies=descent and descent.tallies,
        )
        self._adopt(model)
        self.certificate_ = worst_of([result.certificate for result in results])
        self.n_iter_ = max(result.iterations for result in results)
        return solved

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if not isinstance(self.certificate_, Certificate):
            raise ValueError("certificate_ is not a certificate")


def refuse(estimator: Any, name: str, allowed: tuple[Any, ...], advice: str) -> None:
    """For values that scikit-learn's class of the same name takes, and ours does not."""
    value = getattr(estimator, name)
    if np.ndim(value) or value not in allowed:
        shown = "an array" if np.ndim(value) else repr(value)
        kind = type(estimator).__name__
        raise ValueError(f"{kind} does not implement {name}={shown}: {advice}.")
