"""What the perceptron and the Widrow-Hoff rule share: arguments, starts and the fit's outline."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from widemargin.arguments import Seed, check_choice, check_flags, check_number
from widemargin.arrays import Matrix, RowsLike
from widemargin.discriminant import training
from widemargin.discriminant.base import Discriminant, rows_by_problem
from widemargin.discriminant.trace import NO_ROW, Traces, check_stored_trace
from widemargin.errors import warn_unconverged
from widemargin.multiclass import SCHEMES, class_pairs, problem_count
from widemargin.solvers import update_rules
from widemargin.validation import check_labels

Train = partial[training.TrainingResult]  # `training.train`, with what all problems share


class IterativeDiscriminant(Discriminant):
    """A discriminant that improves its weights step by step."""

    mode: str
    step: float | str
    schedule: str
    start: Any
    max_iter: int
    shuffle: bool
    random_state: Seed
    trace: bool
    multi_class: str
    trace_: Any

    def fit(self, X: RowsLike, y: ArrayLike) -> Self:
        """Train each binary problem from its start.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The training rows.
        y : array of shape (rows,)
            The label of each row.

        Returns
        -------
        Self
            The estimator, fitted.
        """
        self._check_arguments()
        with self._fitting(X, y=y) as X:
            classes, codes = check_labels(self, y, X.shape[0])
            outcomes = self._solve_all(X, codes, len(classes))
            self._store_outcomes(classes, outcomes)
        if shortfall := self._shortfall(outcomes):
            warn_unconverged(f"{type(self).__name__} {shortfall}")
        return self

    def _solve_all(
        self, X: Matrix, codes: np.ndarray, n_classes: int
    ) -> list[training.TrainingResult]:
        count = problem_count(n_classes, self.multi_class)
        chance = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        train = partial(
            training.train,
            max_epochs=self.max_iter,
            shuffler=chance if self.shuffle else None,
            trace_cells=training.TRACE_CELLS // count if self.trace else 0,
        )
        starts = self._starts((count, X.shape[1] + 1), chance)
        problems = rows_by_problem(X, codes, n_classes, self.multi_class)
        return [
            _renumbered(self._solve(rows, signs, start, train), chosen)
            for (rows, signs, chosen), start in zip(problems, starts, strict=True)
        ]

    def _store_outcomes(self, classes: np.ndarray, outcomes: list[training.TrainingResult]) -> None:
        self._store(classes, self.multi_class, np.array([each.weights for each in outcomes]))
        self.n_iter_ = max(each.epochs for each in outcomes)
        self.n_updates_ = sum(each.updates for each in outcomes)
        self.separated_ = all(each.separated for each in outcomes)
        self.converged_ = all(each.status == update_rules.REACHED for each in outcomes)
        traces = tuple(each.trace for each in outcomes)
        self.trace_ = traces if self.trace and len(traces) > 1 else traces[0]
        self._name_traces()

    def _name_traces(self) -> None:
        """Give several traces the names of their problems, by which they print."""
        if type(getattr(self, "trace_", None)) is not tuple or not self.__sklearn_is_fitted__():
            return
        model = self._fitted_model()
        if len(self.trace_) == model.n_problems > 1:
            self.trace_ = Traces(self.trace_, problem_names(model.classes, model.scheme))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._name_traces()  # a model file, or an older pickle, holds a plain tuple

    def _solve(
        self, X: Matrix, signs: np.ndarray, start: np.ndarray, train: Train
    ) -> training.TrainingResult:
        raise NotImplementedError

    def _shortfall(self, outcomes: list[training.TrainingResult]) -> str | None:
        """What to warn of, if anything."""
        raise NotImplementedError

    def _check_arguments(self) -> None:
        check_choice("mode", self.mode, ("single", "batch"))
        check_choice("schedule", self.schedule, ("constant", "1/k"))
        check_choice("multi_class", self.multi_class, SCHEMES)
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_flags(self, "shuffle", "trace")
        if self.step != "auto":
            check_number("step", self.step, 0, above=True)

    def _rule(self, criterion: int, margin: float, step: float) -> update_rules.Rule:
        decay = step if self.schedule == "1/k" else np.inf
        return update_rules.Rule(
            criterion, self.mode == "batch", float(margin), float(step), float(decay)
        )

    def _is_stuck_at_zero(self) -> bool:
        return False

    def _starts(self, shape: tuple[int, int], chance: np.random.Generator) -> np.ndarray:
        if isinstance(self.start, str):
            check_choice("start", self.start, ("auto", "zero", "random"))
            if self.start == "random" or (self.start == "auto" and self._is_stuck_at_zero()):
                return chance.standard_normal(shape)
            return np.zeros(shape)
        given = np.asarray(self.start, dtype=np.float64)
        if given.shape not in (shape, shape[1:]) or not np.isfinite(given).all():
            raise ValueError(
                f"start must be {shape[1]} finite numbers, a weight for each feature and then the "
                f"intercept, or a row of them for each binary problem. Got shape {given.shape}."
            )
        return np.broadcast_to(given, shape)

    def _divergence(self, X: Matrix) -> ValueError:
        safe = training.safe_step(X, self.mode == "batch")
        advice = f"A safe step for these rows is {safe:.2g}" if safe else "Scale the features"
        return ValueError(f"{type(self).__name__} diverged with step={self.step!r}. {advice}.")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.trace_ is not None:
            for trace in self.trace_ if isinstance(self.trace_, tuple) else [self.trace_]:
                check_stored_trace(trace, self.n_features_in_)


def problem_names(classes: np.ndarray, scheme: str) -> list[str]:
    """Those of the binary problems of more than two classes."""
    if scheme == "ovr":
        return [f"class {label} against the rest" for label in classes]
    pairs = zip(*class_pairs(len(classes)), strict=True)
    return [f"class {classes[first]} against {classes[second]}" for first, second in pairs]


def _renumbered(outcome: training.TrainingResult, chosen: np.ndarray) -> training.TrainingResult:
    """With its trace's rows counted in all of X, of which the problem has the `chosen`."""
    if (trace := outcome.trace) is None or trace.rows is None:
        return outcome
    rows = np.where(trace.rows == NO_ROW, NO_ROW, chosen[trace.rows])
    return replace(outcome, trace=replace(trace, rows=rows))
