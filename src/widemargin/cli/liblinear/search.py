"""The search of `-C`: LIBLINEAR's values of C and of the tube, with exact fits at each."""

import math
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from widemargin.arrays import Matrix
from widemargin.cli.console import say
from widemargin.cli.liblinear.fit import LinearFit, SetUp
from widemargin.cli.libsvm.conventions import percent_right
from widemargin.native.rows import row_squares, wrap
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.rows import combine

N_TUBES = 20
SETTLED_STEPS = 5


class Search:
    """It prints a line for each set of values, and then the best."""

    def __init__(
        self, set_up: SetUp, X: Matrix, y: np.ndarray, folds: list[Any], options: dict[str, Any]
    ) -> None:
        self._set_up, self._X, self._y, self._folds, self._options = set_up, X, y, folds, options
        self._log: Callable[[str], None] = (lambda _: None) if options["quiet"] else click.echo
        self._is_regression = set_up.solver.is_regression
        lengths = np.empty(len(y))
        row_squares(wrap(X), lengths)
        self._longest = lengths.max() + max(set_up.bias, 0.0) ** 2

    def run(self, run: Run) -> None:
        say(f"Doing parameter search with {len(self._folds)}-fold cross validation.")
        found = [(*self._best_on_path(tube, run), tube) for tube in self._tubes()]
        loss, C, tube = min(found, key=lambda each: each[0])
        if self._is_regression:
            say(f"Best C = {C:g} Best p = {tube:g}  CV MSE = {loss:g}")
        else:
            say(f"Best C = {C:g}  CV accuracy = {-loss:g}%")

    def _tubes(self) -> list[float]:
        widest, step = self._options["epsilon"] or math.inf, np.abs(self._y).max() / N_TUBES
        tubes = [number * step for number in reversed(range(N_TUBES))]
        return [tube for tube in tubes if tube <= widest] if self._is_regression else [0.0]

    def _least_c(self, tube: float) -> float:
        """Below it, the model hardly changes but in scale."""
        y, longest = self._y, self._longest
        if self._is_regression:
            loss = np.square(np.maximum(np.abs(y) - tube, 0)).sum()
            bound = 0.01 * loss / (8 * np.abs(y).sum() ** 2 * longest) if loss else math.inf
        else:
            bound = 1 / (len(y) * longest * (1 if self._set_up.solver.loss == "log_loss" else 2))
        return max(2.0 ** np.floor(np.log2(bound)), 1e-300)

    def _best_on_path(self, tube: float, run: Run) -> tuple[float, float]:
        """The least error, or the negated accuracy, as C doubles; and the first C that has it."""
        X, y, most = self._X, self._y, 2.0 ** (20 if self._is_regression else 10)
        fits = [LinearFit(self._set_up, X[kept], y[kept]) for kept, _ in self._folds]
        tests = [X[held_out] for _, held_out in self._folds]
        C, settled = min(self._options["C"] or self._least_c(tube), most), 0
        found: list[tuple[float, float]] = []
        while most >= C and settled < SETTLED_STEPS:
            is_settled = found and all(self._is_settled(fit, C, tube) for fit in fits)
            settled, predicted = settled + 1 if is_settled else 0, np.empty(len(y))
            for fit, test, (_, held_out) in zip(fits, tests, self._folds, strict=True):
                fit.solve(C, tube, run)
                predicted[held_out] = fit.predict(test)
            if self._is_regression:
                loss = np.mean((y - predicted) ** 2)
                self._log(f"log2c={math.log2(C):7.2f}\tp={tube:7.2f}\tMean squared error={loss:g}")
            else:
                loss = -percent_right(y, predicted)
                self._log(f"log2c={math.log2(C):7.2f}\trate={-loss:g}")
            found.append((float(loss), C))
            C *= 2
        if settled < SETTLED_STEPS:
            self._log("WARNING: maximum C reached.")
        return min(found)

    def _is_settled(self, fit: LinearFit, C: float, tube: float) -> bool:
        """Whether LIBLINEAR would take the optimum w at C/2 for that at C.

        It stops once the gradient is a small share of that at 0, and the gradient there is -w.
        """
        tol = self._options["tol"] or (1e-4 if self._is_regression else 1e-2)
        for number, weights in enumerate(fit.weights):
            rows, targets, costs, loss, _ = fit.problem(number, C, tube)
            if self._is_regression:
                slopes, share = 2 * (targets - targets.clip(-tube, tube)), 1.0
            else:
                smaller = (len(targets) - abs(float(targets.sum()))) / 2
                slopes = targets * loss.respond(1.0, 0.0, 0.0, 0.0)[0]
                share = max(smaller, 1) / max(len(targets), 1)
            gradient = np.zeros(len(weights))
            combine(rows, costs * slopes, gradient)
            if np.linalg.norm(weights) > tol * share * np.linalg.norm(gradient):
                return False
        return True
