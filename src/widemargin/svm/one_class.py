"""`OneClassSVM`."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.engines.dask.lazy import blockwise
from widemargin.problems import formulations
from widemargin.svm.advice import advise
from widemargin.svm.base import KernelMachine
from widemargin.svm.cluster import fit_on_cluster, start_fitting
from widemargin.validation import check_number, check_weights, is_dask


class OneClassSVM(OutlierMixin, KernelMachine):
    """A boundary around the data that leaves at most a share `nu` of the rows outside.

    It has the arguments and attributes of `sklearn.svm.OneClassSVM`, and those that `SVR` adds.
    Training rows on the boundary count as inside, and inside always means a score > 0.
    """

    nu: float
    _is_balanced = False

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

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("nu", self.nu, 0, 1, above=True)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X; y is ignored. A weight of k counts as k copies of a row."""
        if is_dask(X):
            return fit_on_cluster(self, X, None, sample_weight)
        with self._fitting(X, sample_weight=sample_weight) as (X, n_rows, run):
            weights = check_weights(sample_weight, n_rows)
            training = self._training_set(X, np.zeros(n_rows, int), weights)
            fit = start_fitting(self, X, training, n_rows, run)
            problem = formulations.one_class(training.weights, self.nu)
            # Scores scale with Σβ = ν Σw. Where that is small, any point would meet a plain tol.
            fit.rules = replace(fit.rules, tol=self.tol * min(1.0, problem.start.sum()))
            function = partial(formulations.one_class_function, problem, fit.source.largest_value)
            advise(fit, self._fit_one(fit, problem, 1.0, function), usual_share=1.0)
        return self

    @property
    def offset_(self) -> np.ndarray:
        """`score_samples` minus `decision_function`."""
        return -self.intercept_

    @blockwise
    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the boundary."""
        return self._map_scores(X, np.ravel)

    @blockwise
    def score_samples(self, X: Any) -> np.ndarray:
        """The score without its offset: the lower, the more unusual the row."""
        return self.decision_function(X) + self.offset_

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """+1 inside the boundary, and -1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1)
