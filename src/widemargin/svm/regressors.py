"""`SVR` and `NuSVR`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from widemargin.arguments import check_number
from widemargin.arrays import ColumnLike, RowsLike
from widemargin.backends.dask.lazy import blockwise, scores_blockwise
from widemargin.svm.advice import advise_regressor
from widemargin.svm.base import KernelMachine
from widemargin.svm.fitting import KernelFit, Task
from widemargin.svm.tasks import NuRegression, Regression
from widemargin.validation import check_targets, check_weights


class KernelRegressor(RegressorMixin, KernelMachine):
    C: float

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("C", self.C, 0, above=True)

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Fit to the rows of X and their targets y. A weight of k counts as k copies of a row."""
        return self._fit(X, y, sample_weight)

    def _report(self, fit: KernelFit) -> None:
        self.n_iter_ = fit.answers[0].iterations
        advise_regressor(fit, getattr(self, "epsilon", None))

    score = scores_blockwise(RegressorMixin.score)

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """The fitted function's value on each row."""
        return self._scores(self._fitted_model(), X)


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

    def _task(self, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Task:
        y, weights = check_targets(self, y, n_rows), check_weights(sample_weight, n_rows)
        return Regression(labels=y, weights=weights, C=self.C, epsilon=self.epsilon)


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

    def _task(self, y: ColumnLike, sample_weight: ColumnLike, n_rows: int) -> Task:
        y, weights = check_targets(self, y, n_rows), check_weights(sample_weight, n_rows)
        return NuRegression(labels=y, weights=weights, C=self.C, nu=self.nu)
