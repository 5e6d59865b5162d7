"""Kernel fits on Dask collections: the usual fit, with rows and an engine that are elsewhere."""

from typing import Any

from widemargin.engines.dask.engine import DaskEngine
from widemargin.engines.dask.rows import ClusterRows
from widemargin.engines.dask.session import Session
from widemargin.problems.dual import Problem
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.decomposition import Rules
from widemargin.solvers.driver import Run
from widemargin.svm.fitting import Fitting
from widemargin.svm.kernel_choice import fitted_kernel, is_function, is_precomputed


def fit_on_cluster(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    estimator._check_arguments()
    if is_function(estimator.kernel) or is_precomputed(estimator.kernel):
        raise TypeError(
            f"{type(estimator).__name__} cannot train on a Dask collection with a precomputed "
            "kernel or a Python function. Use a named kernel, or one from widemargin.kernels."
        )
    with Session() as session:
        rows = ClusterRows(session, X, y, sample_weight)
        return estimator.fit(rows, rows.y, rows.weights)


def start_fitting(
    estimator: Any, X: Any, training: TrainingSet, n_rows: int, run: Run, **layout: Any
) -> Fitting:
    if isinstance(X, ClusterRows):
        return ClusterFitting(estimator, X, training, run)
    return Fitting(estimator, X, training, n_rows, run, **layout)


class ClusterFitting(Fitting):
    def __init__(self, estimator: Any, X: ClusterRows, training: TrainingSet, run: Run) -> None:
        self.X, self.training, self.n_rows, self.run = X, training, X.shape[0], run
        self.kernel = fitted_kernel(estimator, X, training)
        self.formula = formula = self.kernel._formula()
        self.rules = Rules(estimator.tol, estimator.max_iter, formula.is_semidefinite)
        shift, budget = estimator._is_balanced and self.is_linear, estimator.cache_size * 2**20
        engine: Any = DaskEngine(
            formula, X, training.rows, shift, estimator.shrinking, budget, run.threads
        )
        self.engine = self.source = engine  # of a source, others ask `gram` and `largest_value`
        self.centre, self.gram = engine.centre, None
        self.unfinished = []

    def _linear_start(self, problem: Problem) -> Problem:
        """The linear solvers' start would bring every row here."""
        return problem
