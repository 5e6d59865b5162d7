"""Under the linear kernel, the linear solvers can come near the optimum far sooner than SMO."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from widemargin.arrays import DeviceRows, Matrix
from widemargin.backends.choice import TrainingRows
from widemargin.formula import Formula
from widemargin.problems.dual import DualProblem
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.kernel.decomposition import Decomposition
from widemargin.solvers.kernel.starts import started_at

# From this width on, SMO has a trial, of so many steps for each feature. They take about as long as
# the linear solvers' Newton steps, and are plenty where the classes hardly overlap.
TRIAL_WIDTH, TRIAL_STEPS = 150, 100


def linear_starts(
    problems: Iterable[DualProblem],
    formula: Formula | None,
    X: TrainingRows,
    training: TrainingSet,
    solver: Decomposition,
) -> Iterable[DualProblem]:
    if not takes_linear_starts(formula, X):
        return problems
    rows = _on_host(X)
    if rows.shape[1] >= TRIAL_WIDTH and solver.criteria.max_iter < 0:
        problems = _after_trial(problems, rows.shape[1], solver)
    return (_linear_start(each, rows, training, solver) for each in problems)


def takes_linear_starts(formula: Formula | None, X: TrainingRows) -> bool:
    """The linear solvers take no part where they would have to fetch every row."""
    return formula is not None and formula.is_plain("linear") and isinstance(_on_host(X), Matrix)


def _on_host(X: TrainingRows) -> Any:
    return X.host if isinstance(X, DeviceRows) else X


def _is_open(problem: DualProblem) -> bool:
    return not (problem.start.any() or problem.is_hard)


def _after_trial(
    problems: Iterable[DualProblem], width: int, solver: Decomposition
) -> Iterator[DualProblem]:
    """Those that SMO solves in its trial start from there. A regression would seldom be one."""
    steps = TRIAL_STEPS * width
    for batch in solver.batches(problems):
        is_due = any(_is_open(each) and 4 * width <= len(each.rows) <= steps for each in batch)
        if batch.whole.two_variables_per_row or not is_due:
            yield from batch
            continue
        solutions = solver.begin(batch, max_iter=steps).finish()
        for problem, solution in zip(batch, solutions, strict=True):
            is_hopeless = solution.certificate.status == "max_iter"
            yield problem if is_hopeless else started_at(problem, solution.point.beta)


def _linear_start(
    problem: DualProblem, X: Matrix, training: TrainingSet, solver: Decomposition
) -> DualProblem:
    from widemargin.solvers.linear.dual_start import dual_start, pays  # slow to import

    is_regression, (tol, max_iter, _) = problem.two_variables_per_row, solver.criteria
    rows = training.rows[problem.rows[:: 1 + is_regression]]
    is_capped = 0 <= max_iter < len(rows)
    if is_capped or not (_is_open(problem) and pays(X, len(rows), is_regression)):
        return problem
    target, lower, upper, epsilon = problem.target, problem.lower, problem.upper, 0.0
    if is_regression:
        target, lower, upper = training.labels, lower[1::2], upper[::2]
        epsilon = float(problem.target[1] - problem.target[0]) / 2
    own = X[rows].astype(np.float64, copy=False)
    beta = dual_start(own, target, lower, upper, epsilon, tol, solver.run)
    return started_at(problem, beta.repeat(1 + is_regression))
