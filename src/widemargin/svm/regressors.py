"""`SVR` and `NuSVR`."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from widemargin.engines.dask.lazy import blockwise, scores_blockwise
from widemargin.problems import formulations
from widemargin.problems.dual import Problem
from widemargin.svm.advice import advise_regressor
from widemargin.svm.base import KernelMachine
from widemargin.svm.cluster import fit_on_cluster, start_fitting
from widemargin.validation import check_number, check_targets, check_weights, is_dask


class KernelRegressor(RegressorMixin, KernelMachine):
    C: float

    def _pose(self, y: np.ndarray, weights: np.ndarray) -> Problem:
        raise NotImplementedError

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("C", self.C, 0, above=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y. A weight of k counts as k copies of a row."""
        if is_dask(X):
            return fit_on_cluster(self, X, y, sample_weight)
        with self._fitting(X, y=y, sample_weight=sample_weight) as (X, n_rows, run):
            y, weights = check_targets(self, y, n_rows), check_weights(sample_weight, n_rows)
            training = self._training_set(X, y, weights)
            fit = start_fitting(self, X, training, n_rows, run)
            problem = self._pose(training.labels, training.weights)
            outcome = self._fit_one(fit, problem, self.C, formulations.regressor_function)
            advise_regressor(fit, outcome, self.C, getattr(self, "epsilon", None))
        return self

    score = scores_blockwise(RegressorMixin.score)

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The fitted function's value on each row."""
        return self._map_scores(X, np.ravel)


class SVR(KernelRegressor):
    """Support vector regression: min ½‖w‖² + C Σ max(0, |y - f(x)| - epsilon).

    It has the arguments and attributes of `sklearn.svm.SVR`; and, as `SVC` has, kernel objects,
    `n_jobs`, `device`, `max_time`, `warm_start` and `certificate_`.
    """

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("epsilon", self.epsilon, 0)

    def _pose(self, y: np.ndarray, weights: np.ndarray) -> Problem:
        return formulations.epsilon_svr(y, weights, self.C, self.epsilon)


class NuSVR(KernelRegressor):
    """Support vector regression that chooses its own tube: at most a share `nu` lie outside it.

    It has the arguments and attributes of `sklearn.svm.NuSVR`, and those that `SVR` adds.
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("nu", self.nu, 0, 1, above=True)

    def _pose(self, y: np.ndarray, weights: np.ndarray) -> Problem:
        return formulations.nu_svr(y, weights, self.C, self.nu)
