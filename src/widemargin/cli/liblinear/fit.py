"""The problems that LIBLINEAR poses for some rows, and their exact solution."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from widemargin.advice import warn_if_short
from widemargin.arrays import Matrix
from widemargin.certificate import Certificate, worst_of
from widemargin.cli.liblinear.predict import predictions
from widemargin.cli.libsvm.conventions import class_codes, class_order
from widemargin.io.liblinear_model import LinearMachine, Solver, function_count
from widemargin.multiclass import JOINT
from widemargin.solvers.driver import Run
from widemargin.solvers.linear import losses
from widemargin.solvers.linear.columns import on_used_columns
from widemargin.solvers.linear.crammer_singer.solve import solve_jointly
from widemargin.solvers.linear.exact import solve_exactly
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.rows import pack
from widemargin.solvers.linear.tasks import solve_each

MOST_ITERATIONS = 10_000
_NOTHING_TO_FIT = LinearResult(Certificate(True, "optimal", 0.0, 0.0, 0.0, 0.0), 0)


class SetUp(NamedTuple):
    """All but C and the tube, which a search varies. `factors` multiply each label's C."""

    solver: Solver
    bias: float
    is_bias_free: bool
    factors: dict[int, float]
    tol: float


class LinearFit:
    """Each solve starts from the last one's solution.

    Attributes
    ----------
    weights : (functions, columns in use + 1), as of the last solve.
    """

    def __init__(self, set_up: SetUp, X: Matrix, y: np.ndarray) -> None:
        X, self._columns = on_used_columns(X)
        self._set_up, self._y, self._rows = set_up, y, pack(X, max(set_up.bias, 0.0))
        solver, labels = set_up.solver, np.empty(0)
        if not solver.is_regression:
            labels, self._codes = np.unique(y)[class_order(y)].astype(np.int64), class_codes(y)
            self._factors = np.array([set_up.factors[label] for label in labels.tolist()])
        self._labels = labels
        self.weights = np.zeros((function_count(solver, len(labels)), X.shape[1] + 1))
        self._multipliers: dict[int, np.ndarray] = {}
        self._results: list[LinearResult] = []

    def machine(self) -> LinearMachine:
        weights = self._columns.widened(self.weights)
        return LinearMachine(self._set_up.solver, self._labels, weights, self._set_up.bias)

    def problem(self, number: int, C: float, epsilon: float) -> LinearProblem:
        """Against the rest, a class's factor counts only in the problem that is its own."""
        solver, targets, costs = self._set_up.solver, self._y, np.full(len(self._y), C)
        if not solver.is_regression:
            is_own, is_shared = self._codes == number, len(self._factors) == 2
            targets = self._codes if solver.loss == JOINT else np.where(is_own, 1.0, -1.0)
            is_weighted = is_own | is_shared | (solver.loss == JOINT)
            costs *= np.where(is_weighted, self._factors[self._codes], 1.0)
        kept = costs.nonzero()[0]
        rows = self._rows if len(kept) == len(costs) else self._rows.take(kept)
        loss = losses.make("hinge" if solver.loss == JOINT else solver.loss, epsilon)
        penalty = Penalty.named(solver.penalty, 1.0, 0.0, self._set_up.is_bias_free)
        return LinearProblem(rows, targets[kept], costs[kept], loss, penalty)

    def solve(self, C: float, epsilon: float, run: Run) -> None:
        weights, is_joint = self.weights, self._set_up.solver.loss == JOINT

        def solve_one(number: int, run: Run) -> LinearResult:
            problem, limits = self.problem(number, C, epsilon), (self._set_up.tol, MOST_ITERATIONS)
            shape = (problem.rows.height, len(weights))[: 1 + is_joint]
            multipliers = self._multipliers.setdefault(number, np.zeros(shape))
            if not problem.rows.height:
                return _NOTHING_TO_FIT
            if is_joint:
                return solve_jointly(
                    *problem[:3], Iterate(weights.ravel(), multipliers), *limits, run
                )
            if problem.penalty.free_intercept and not np.ptp(problem.targets):
                weights[number, -1] = problem.targets[0]
                return _NOTHING_TO_FIT
            return solve_exactly(problem, Iterate(weights[number], multipliers), *limits, run)

        count = 1 if is_joint else len(weights)
        self._results = solve_each(run, solve_one, count, self._rows.entries)
        warn_if_short(worst_of([result.certificate for result in self._results]), "The model")

    def predict(self, X: Matrix) -> np.ndarray:
        machine = self.machine()
        return predictions(machine, machine.functions().scores(X))

    def log_lines(self) -> Iterator[str]:
        """Those that end each of LIBLINEAR's solves. Its dual solvers minimise the negated dual."""
        solver, weights = self._set_up.solver, self.weights
        for number, (certificate, iterations) in enumerate(self._results):
            objective = -(certificate.dual or 0.0) if solver.is_dual else certificate.primal or 0.0
            yield f"optimization finished, #iter = {iterations}"
            yield f"Objective value = {objective + 0.0:f}"
            if solver.penalty == "l1":
                size = self._columns.width + (self._set_up.bias >= 0)
                yield f"#nonzeros/#features = {np.count_nonzero(weights[number])}/{size}"
            elif solver.is_dual and solver.loss != "log_loss":
                yield f"nSV = {np.count_nonzero(self._multipliers[number])}"
