"""The least-mean-squares rule of Widrow and Hoff."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.arguments import Seed, check_number
from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.discriminant import pseudoinverse, training
from widemargin.discriminant.iterative import IterativeDiscriminant, Train
from widemargin.solvers import update_rules

# Rows that can be fitted exactly have a minimum of 0, which no ratio reaches. So `tol` applies to
# at least this fraction of the criterion at a = 0.
CRITERION_FLOOR = 1e-6
STEADY_EPOCHS = 300  # before the automatic step on rows that are not whitened starts to shrink


class WidrowHoff(IterativeDiscriminant):
    """Descends the squared error ½ Σ (f - y)², by adding step·(y - f)·(x, 1) to (w, b).

    Here y = ±1 and f = w·x + b. Training ends once the criterion is within `tol` of its minimum,
    which is that of `LeastSquaresClassifier`. A step that diverges raises a `ValueError` that names
    a safe one.

    Parameters
    ----------
    mode : {"single", "batch"}
        Update after each row, or once an epoch by the sum over all rows.
    step : float or "auto"
        A number applies the rule to the rows as they are. No number suits features that are
        correlated or differ in scale, so "auto" applies it to whitened rows, with a step that
        starts safe and then shrinks as 1/k, and converts the weights back.
    schedule : {"constant", "1/k"}
        Under "1/k", update k has length `step / k`. It has no effect on `step="auto"`.
    start : {"zero", "random"} or array of shape (features + 1,)
        The first (w, b).
    tol : float
        The fraction by which the criterion may exceed its minimum. With 0, all epochs are run.
    max_iter : int
        The most epochs (passes over the rows).
    shuffle : bool
        Take the rows in a new random order each epoch.
    random_state : int, RandomState or None
        Seeds the random start and the shuffles.
    trace : bool
        Record the steps in `trace_`.
    multi_class : {"ovr", "ovo", "ovo_sum"}
        One function for each class, or one for each pair, combined by votes or by sums.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        w and b of each binary problem.
    converged_ : bool
        Whether every binary problem came within `tol`.
    separated_ : bool
        Whether every training row of every binary problem has y·f > 0.
    n_iter_, n_updates_ : int
        The epochs of the longest problem; the updates of all problems.
    trace_ : Trace, tuple of Trace, or None
        With more than two classes, one for each binary problem.
    """

    def __init__(
        self,
        *,
        mode: str = "single",
        step: float | str = "auto",
        schedule: str = "constant",
        start: Any = "zero",
        tol: float = 1e-4,
        max_iter: int = 10_000,
        shuffle: bool = True,
        random_state: Seed = 0,
        trace: bool = False,
        multi_class: str = "ovr",
    ) -> None:
        self.mode = mode
        self.step = step
        self.schedule = schedule
        self.start = start
        self.tol = tol
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.trace = trace
        self.multi_class = multi_class

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("tol", self.tol, 0)

    def _solve(
        self, X: Matrix, signs: np.ndarray, start: np.ndarray, train: Train
    ) -> training.TrainingResult:
        n_rows, batch = len(signs), self.mode == "batch"
        (best,), whitening = pseudoinverse.solve(X, signs[:, None], np.ones(n_rows))
        minimum = _squared_error(X, signs, best)
        slack = float(self.tol) * max(minimum, CRITERION_FLOOR * n_rows / 2)
        goal = minimum + slack if self.tol else 0.0
        rule = update_rules.Rule(update_rules.SQUARED_ERROR, batch, 1.0, 0.0, np.inf, goal)

        too_large = is_sparse(X) and n_rows * X.shape[1] > pseudoinverse.DENSE_CELLS
        if self.step == "auto" and whitening is not None and not too_large:
            return _train_whitened(X, signs, rule, start, train, whitening)

        safe = training.safe_step(X, batch)
        if self.step == "auto":
            rule = rule._replace(
                step=safe, decay=np.inf if batch else safe * n_rows * STEADY_EPOCHS
            )
        else:
            rule = self._rule(update_rules.SQUARED_ERROR, 1, float(self.step))._replace(goal=goal)
        outcome = train(X, signs, rule, start)
        if outcome.status == update_rules.DIVERGED or (
            rule.step > 2 * safe  # a slow divergence may outlast max_iter
            and _squared_error(X, signs, outcome.weights)
            > max(goal, _squared_error(X, signs, start))
        ):
            raise self._divergence(X)
        return outcome

    def _shortfall(self, outcomes: list[training.TrainingResult]) -> str | None:
        if self.converged_ or self.tol == 0:
            return None
        advice = "scale the features" if self.step == "auto" else "use step='auto'"
        return (
            f"is not within tol={self.tol:g} of the least-squares criterion after "
            f"{self.n_iter_:,} epochs. Raise max_iter, or {advice}."
        )


def _squared_error(X: Matrix, signs: np.ndarray, a: np.ndarray) -> float:
    residuals = X @ a[:-1] + a[-1] - signs
    return float(residuals @ residuals / 2)


def _train_whitened(
    X: Matrix,
    signs: np.ndarray,
    rule: update_rules.Rule,
    start: np.ndarray,
    train: Train,
    whitening: pseudoinverse.Whitening,
) -> training.TrainingResult:
    """On whitened rows the mean curvature is 1 in every direction, so one step suits them all."""
    mean, basis = whitening
    centred = as_array(X) - mean
    white = centred @ basis
    first = np.append(white.T @ (centred @ start[:-1]) / len(signs), start[-1] + mean @ start[:-1])
    if rule.batch:
        rule = rule._replace(step=1 / len(signs))
    else:
        rule = rule._replace(step=training.safe_step(white, batch=False), decay=2.0)
    # A trace grows to the full width when it is converted, so it gets that much less room.
    room = -(-train.keywords["trace_cells"] * len(first) // len(start))
    outcome = train(white, signs, rule, first, trace_cells=room)

    def convert(a: np.ndarray) -> np.ndarray:
        coef = start[:-1] + basis @ (a - first)[:-1]
        return np.append(coef, a[-1] - coef @ mean)

    trace = outcome.trace
    if trace is not None:
        trace = replace(trace, weights=np.array([convert(a) for a in trace.weights]))
    return replace(outcome, weights=convert(outcome.weights), trace=trace)
