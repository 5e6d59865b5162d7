"""`SVR` and `NuSVR`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from widemargin.arrays import ColumnLike, RowsLike
from widemargin.backends.dask.lazy import blockwise, scores_blockwise
from widemargin.svm.base import KernelMachine
from widemargin.svm.tasks import NuRegression, Regression


class KernelRegressor(RegressorMixin, KernelMachine):
    C: float

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Fit to the rows of X and their targets y. A weight of k counts as k copies of a row."""
        return self._fit(X, y, sample_weight)

    score = scores_blockwise(RegressorMixin.score)

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """The fitted function's value on each row."""
        return self._scores(self._fitted_model(), X)


class SVR(KernelRegressor):
    """Support vector regression: min ½‖w‖² + C Σ max(0, |y - f(x)| - epsilon).

    It has the arguments and attributes of `sklearn.svm.SVR`; and, as `SVC` has, kernel objects,
    `n_jobs`, `device`, `max_time`, `warm_start` and `certificate_`. `C=float("inf")` asks for a
    tube that holds every row, and raises `NotSeparableError` if there is none.
    """

    epsilon: float
    _formulation = Regression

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


class NuSVR(KernelRegressor):
    """Support vector regression that chooses its own tube: at most a share `nu` lie outside it.

    It has the arguments and attributes of `sklearn.svm.NuSVR`, and those that `SVR` adds.
    """

    nu: float
    _formulation = NuRegression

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
