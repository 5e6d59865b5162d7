"""`OneClassSVM`."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.arrays import ColumnLike, RowsLike
from widemargin.backends.dask.lazy import blockwise
from widemargin.svm.base import KernelMachine
from widemargin.svm.tasks import OneClass


class OneClassSVM(OutlierMixin, KernelMachine):
    """A boundary around the data that leaves at most a share `nu` of the rows outside.

    It has the arguments and attributes of `sklearn.svm.OneClassSVM`, and those that `SVR` adds.
    Training rows on the boundary count as inside, and inside always means a score > 0.
    """

    nu: float
    _formulation = OneClass

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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

    def fit(self, X: RowsLike, y: ColumnLike = None, sample_weight: ColumnLike = None) -> Self:
        """Fit to the rows of X; y is ignored. A weight of k counts as k copies of a row."""
        return self._fit(X, None, sample_weight)

    @property
    def offset_(self) -> np.ndarray:
        """`score_samples` minus `decision_function`."""
        return -self.intercept_

    @blockwise
    def decision_function(self, X: RowsLike) -> np.ndarray:
        """Positive inside the boundary."""
        return self._scores(self._fitted_model(), X)

    @blockwise
    def score_samples(self, X: RowsLike) -> np.ndarray:
        """The score without its offset: the lower, the more unusual the row."""
        return self.decision_function(X) + self.offset_

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """+1 inside the boundary, and -1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1)
