"""What the five kernel estimators share: their arguments, and a fit from top to bottom."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from widemargin.advice import warn_if_short
from widemargin.arguments import check_controls
from widemargin.arrays import (
    ColumnLike,
    DeviceRows,
    Matrix,
    RowsLike,
    is_dask,
    is_sparse,
    is_tensor,
    length_of,
    take,
)
from widemargin.backends.choice import check_device_name, device_rows, open_device
from widemargin.backends.dask.collection import match_columns
from widemargin.backends.dask.rows import ClusterRows
from widemargin.backends.dask.session import Session
from widemargin.errors import warn
from widemargin.estimator import Estimator
from widemargin.formula import is_blockwise, rows_for, snapshot_of
from widemargin.models.kernel import KernelModel
from widemargin.solvers.driver import Run
from widemargin.svm.fitting import Coefficients, KernelFit, Task
from widemargin.svm.kernel_choice import (
    check_placement,
    check_solver_arguments,
    has_formula,
    is_function,
    is_precomputed,
)
from widemargin.svm.tasks import Classification
from widemargin.svm.warm_start import carried_over
from widemargin.validation import (
    check_device_rows,
    check_rows,
    group_numbers,
    refuse_dask,
    warn_if_misaligned,
)


class TakesKernel(Estimator):
    """An estimator whose `kernel` argument decides what it takes as X."""

    kernel: Any
    device: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _checked_input(
        self, kernel: object, X: Any, *, fitting: bool, keep_narrow: bool = False
    ) -> Any:
        """X in normal form. The rows of a kernel function may be anything, and stay as they are."""
        if is_function(kernel):
            refuse_dask(X, type(self).__name__, fitting=fitting)
            is_text = isinstance(X, np.ndarray) and X.dtype.kind in "OSU"  # of any width
            if len(getattr(X, "shape", ())) == 2 and not is_text:
                validate_data(self, X, reset=fitting, skip_check_array=True)
            elif fitting and is_blockwise(kernel):
                self.n_features_in_ = 1
                self.__dict__.pop("feature_names_in_", None)
            return rows_for(kernel, X) if is_blockwise(kernel) else X
        if is_precomputed(kernel) and is_sparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray().")
        return check_rows(self, X, fitting=fitting, keep_narrow=keep_narrow and has_formula(kernel))

    def _training_rows(self, X: Any, keep_narrow: bool = False) -> Any:
        """X, checked, where `device` says."""
        if self.device == "cpu":
            return self._checked_input(self.kernel, X, fitting=True, keep_narrow=keep_narrow)
        return self._on_device(X, fitting=True)

    def _on_device(self, X: Any, *, fitting: bool) -> DeviceRows:
        open_device(self.device)
        if not check_device_rows(self, X, fitting=fitting):
            X = check_rows(self, X, fitting=fitting, keep_narrow=True)
        if not (rows := device_rows(self.device, X)).is_finite():
            raise ValueError("Input X contains NaN or infinity.")
        return rows


class KernelMachine(TakesKernel):
    """A subclass names its `_formulation`. `_fit` does the rest."""

    _formulation: type[Task]
    tol: float
    cache_size: float
    max_iter: int
    n_jobs: int | None
    max_time: float | None
    verbose: bool
    warm_start: bool
    intercept_: np.ndarray
    _frozen_model: KernelModel
    _cached_resume: Coefficients | None = None
    _cached_groups: Any = None  # only during `fit_in_groups`
    _cached_device: str | None = None  # the one that a loaded model was saved with

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_frozen_model" in state and getattr(self, "device", "cpu") != "cpu":
            self._cached_device = self.device

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def _check_arguments(self) -> None:
        check_solver_arguments(self)
        check_controls(self)
        check_device_name(self.device)
        self._formulation.check(self)

    def _report(self, fit: KernelFit) -> None:
        """Set the attributes that tell of the fit, and are no part of the model."""
        self.n_iter_: Any = fit.answers.iterations.item()

    def _fit(self, X: RowsLike, y: ColumnLike, sample_weight: ColumnLike) -> Self:
        """A fit that fails leaves the last model. Ctrl-C also leaves a point to go on from."""
        self._check_arguments()
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        with (
            self._restoring_on_failure(),
            Run(self.n_jobs, self.max_time, self.verbose) as run,
            self._placed(X, y, sample_weight) as (X, y, sample_weight),
        ):
            task = self._formulation.of(self, y, sample_weight, length_of(X))
            if isinstance(task, Classification) and self._cached_groups is not None:
                task = replace(task, groups=group_numbers(self._cached_groups, length_of(X)))
            fit = KernelFit(task, X, self, run)
            try:
                fit.solve(self._start(fit, X) if self.warm_start else None)
            finally:
                self._cached_resume = fit.unfinished
            task.advise(fit, self)
            shape = tuple(getattr(X, "shape", [len(task.labels)]))
            self._adopt(fit.model(shape, **self._function_fields(fit, X)))
            self.certificate_ = fit.certificate
            self.__dict__.pop("agreement_", None)  # that of a compressed model, now replaced
            self.fit_status_ = int(not self.certificate_.converged)
            self._report(fit)
        warn_if_short(self.certificate_, type(self).__name__)
        return self

    @contextmanager
    def _placed(self, X: RowsLike, y: Any, sample_weight: Any) -> Iterator[tuple[Any, Any, Any]]:
        """X, checked; or, of a Dask collection, its rows on the workers and its columns here."""
        check_placement(self, X)
        if not is_dask(X):
            yield self._training_rows(X, keep_narrow=True), y, sample_weight
            return
        if not has_formula(self.kernel):
            raise TypeError(
                f"{type(self).__name__} cannot train on a Dask collection with a precomputed "
                "kernel, or one that Python computes. Use a named kernel, or a compiled one from "
                "widemargin.kernels."
            )
        with Session() as session:
            rows = ClusterRows(session, X, y, sample_weight)
            match_columns(self, X, fitting=True)
            yield rows, rows.y, rows.weights

    def _start(self, fit: KernelFit, X: Any) -> Coefficients | None:
        """Where an unfinished fit of this shape stood; or else the last model."""
        shape, resume = (len(fit.task.labels), fit.task.decision.n_problems), self._cached_resume
        if resume is not None and resume.shape == shape:
            return resume
        return carried_over(self._fitted_model(), fit, X) if self.__sklearn_is_fitted__() else None

    def _function_fields(self, fit: KernelFit, X: Any) -> dict[str, Any]:
        """Those of a model whose kernel Python computes."""
        if is_blockwise(self.kernel):
            vectors = take(X, fit.layout["support"])
            return {"function": snapshot_of(self.kernel), "training_rows": vectors}
        return {"function": self.kernel, "training_rows": X} if is_function(self.kernel) else {}

    def _check_loaded(self) -> None:
        if (model := self._fitted_model()).function is None:
            super()._check_loaded()
        elif not model.is_blockwise:
            raise ValueError("its kernel function is no kernel")
        elif len(model.support):
            rows = rows_for(model.function, model.training_rows)
            model.scores(take(rows, np.zeros(1, int)))

    @property
    def coef_(self) -> Matrix:
        """The feature weights w, with a row for each problem. Only with the linear kernel."""
        if not (self.__sklearn_is_fitted__() and self._frozen_model.is_linear):
            raise AttributeError("coef_ is only available after a fit with a linear kernel")
        return self._fitted_model().hyperplanes.normals()

    @property
    def gamma_(self) -> float:
        """The gamma that the fit used, such as the one that "scale" gave."""
        formula = self._frozen_model.formula if self.__sklearn_is_fitted__() else None
        factors = formula.factors if formula else []
        if len(factors) != 1 or "gamma" not in factors[0].arguments:
            raise AttributeError("gamma_ is only available after a fit whose kernel has one gamma")
        return factors[0].gamma

    def _scores(
        self, model: KernelModel, X: RowsLike, finish: Callable[[np.ndarray], np.ndarray] = np.ravel
    ) -> np.ndarray:
        device = self._scoring_device()
        return model.scores(self._new_rows(model, X, device), finish, self.n_jobs, device=device)

    def _scoring_device(self) -> str:
        """A loaded model still predicts where its device is absent, and says so."""
        if self.device == "cpu":
            return "cpu"
        check_placement(self, None)
        try:
            open_device(self.device)
        except ValueError as error:
            if self.device != self._cached_device:
                raise
            warn(f"This model predicts on the CPU, as {error}")
            return "cpu"
        return self.device

    def _new_rows(self, model: KernelModel, X: RowsLike, device: str) -> Any:
        if device != "cpu" and is_tensor(X):  # an array goes there a part at a time
            return self._on_device(X, fitting=False)
        if is_blockwise(model.function) and len(model.shape_fit) != 2:  # no columns to match
            return rows_for(model.function, X)
        kernel = model.function or ("precomputed" if model.formula is None else model.formula)
        return self._checked_input(kernel, X, fitting=False, keep_narrow=device != "cpu")


def fit_in_groups(groups: Any, estimator: Any, /, *data: Any, **arguments: Any) -> Any:
    """Fit any estimator. If it calibrates probabilities, its folds keep these groups whole.

    `SVC.fit` cannot take them itself: scikit-learn's searches would treat it otherwise than theirs.
    """
    final = estimator.steps[-1][1] if type(estimator) is Pipeline else estimator
    if groups is None or not (isinstance(final, KernelMachine) and hasattr(final, "predict_proba")):
        return estimator.fit(*data, **arguments)
    final.__dict__.update(_cached_groups=groups)
    try:
        return estimator.fit(*data, **arguments)
    finally:
        final.__dict__.pop("_cached_groups")


def fit_from(
    start: Coefficients, groups: Any, estimator: KernelMachine, *data: Any
) -> KernelMachine:
    """Fit a new estimator, starting from coefficients that were found elsewhere."""
    estimator.__setstate__({"_cached_resume": start})
    fit_in_groups(groups, estimator.set_params(warm_start=True), *data)
    return estimator.set_params(warm_start=False)
