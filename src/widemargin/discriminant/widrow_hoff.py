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
    """A linear classifier that descends the squared error by the least-mean-squares (LMS) rule.

    With y = ±1 and f = w·x + b, it lowers ½ Σ (f - y)² by adding step·(y - f)·(x, 1) to (w, b).
    Training ends once that criterion is within `tol` of its minimum, which is computed first, as
    `LeastSquaresClassifier` would. So the rule is for study, and is never the quicker way.

    Parameters
    ----------
    mode : {"single", "batch"}, default="single"
        Whether to update the weights after each row, or once an epoch by the sum over all rows.
    step : float or "auto", default="auto"
        The factor on each update. "auto" runs the rule on whitened rows, with a step that starts
        safe and then shrinks, so that the scale of the features does not matter.

        A number applies the rule to the rows as they are. If it diverges, `fit` raises a
        `ValueError` that names a safe one.
    schedule : {"constant", "1/k"}, default="constant"
        Whether every update has the factor `step`, or update k has `step / k`. It has no effect
        with `step="auto"`.
    start : {"zero", "random"} or array of shape (features + 1,), default="zero"
        The first weights, with the intercept last. "random" is standard normal.

        An array may also have a row for each binary problem.
    tol : float, default=1e-4
        Training ends when the squared error exceeds its minimum by at most this fraction. With 0,
        all epochs are run unless the fit is exact.
    max_iter : int, default=10000
        The most epochs (passes over the rows) for each binary problem.
    shuffle : bool, default=True
        Whether to take the rows in a new random order each epoch. Batch mode ignores it.
    random_state : int, RandomState or None, default=0
        The seed of the random start and of the shuffles.
    trace : bool, default=False
        Whether to record the updates in `trace_`.
    multi_class : {"ovr", "ovo", "ovo_sum"}, default="ovr"
        How more than two classes become binary problems: each class against the rest ("ovr"), or
        each pair of classes, combined by votes ("ovo") or by the sums of their scores ("ovo_sum").

    Attributes
    ----------
    coef_ : ndarray of shape (problems, features)
        The weights w of each binary problem. Two classes make one problem.
    intercept_ : ndarray of shape (problems,)
        The intercept b of each binary problem.
    converged_ : bool
        Whether every binary problem came within `tol` of its minimum.
    separated_ : bool
        Whether every training row of every binary problem has y·f > 0.
    n_iter_ : int
        The number of epochs of the binary problem that took the most.
    n_updates_ : int
        The number of updates, summed over the binary problems.
    trace_ : Trace, tuple of Trace, or None
        The record of the updates if `trace=True`. With more than two classes it is a tuple with one
        for each binary problem, and prints as a table of their last entries.
    classes_ : ndarray of shape (classes,)
        The labels, sorted. With two, a positive score means `classes_[1]`.
    n_features_in_ : int
        The number of features in the fit.
    feature_names_in_ : ndarray of shape (features,)
        The names of the features, only if X was a data frame whose columns are named by strings.

    Examples
    --------
    >>> from widemargin.discriminant import WidrowHoff
    >>> model = WidrowHoff(mode="batch").fit([[10], [11], [12], [13]], [0, 0, 1, 1])
    >>> model.converged_, model.coef_.round(2), model.intercept_.round(2)
    (True, array([[0.8]]), array([-9.2]))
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
