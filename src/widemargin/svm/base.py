"""What the five kernel estimators share: arguments, stored attributes and scoring."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin.certificate import Certificate, warn_if_short, worst_of
from widemargin.engines.cpu.expansion import Expansion
from widemargin.engines.dask.collection import match_columns
from widemargin.engines.dask.rows import ClusterRows
from widemargin.estimator import Estimator
from widemargin.kernels import Kernel, Linear
from widemargin.kernels.gram import call_kernel
from widemargin.native.threads import Threads
from widemargin.problems.dual import Problem, Solution
from widemargin.problems.formula import Form
from widemargin.problems.formulations import Function
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.svm.fitting import Coefficients, Fitting, Outcome
from widemargin.svm.hyperplanes import Hyperplanes
from widemargin.svm.kernel_choice import (
    check_dense,
    check_kernel_arguments,
    is_function,
    is_precomputed,
)
from widemargin.validation import (
    Matrix,
    as_array,
    as_rows,
    check_choice,
    check_controls,
    check_flags,
    check_number,
    check_rows,
    check_stored,
    refuse_dask,
    warn_if_misaligned,
)

Solved = list[tuple[Problem, Solution]]
Scorer = Callable[[Matrix, Threads], np.ndarray]
SCORES_AT_ONCE = 2**22
_SCORERS: WeakKeyDictionary[Any, tuple[tuple[Any, ...], Scorer | None]] = WeakKeyDictionary()


class KernelMachine(Estimator):
    """Scores come from the public attributes and `_kernel`, the kernel as it was at the fit."""

    kernel: Any
    tol: float
    cache_size: float
    max_iter: int
    n_jobs: int | None
    device: str
    max_time: float | None
    verbose: bool
    warm_start: bool
    n_features_in_: int
    _is_balanced = True  # Σβ = 0, so that a shift of the rows changes only a linear model's b

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def _check_arguments(self) -> None:
        check_kernel_arguments(self)
        check_controls(self)
        check_flags(self, "shrinking")
        check_number("tol", self.tol, 0, above=True)
        check_number("cache_size", self.cache_size, 0, above=True)
        check_number("max_iter", self.max_iter, -1, whole=True)
        check_choice("device", self.device, ("cpu", "cuda"))
        if self.device == "cuda":
            raise ValueError("device='cuda' is not available: this release has no GPU engine.")

    @contextmanager
    def _fitting(self, X: Any, **columns: Any) -> Iterator[tuple[Any, int, Run]]:
        """Gives X, checked, and its length. A fit that fails leaves the last model as it was.

        `columns` are the fit's other arguments that have an entry for each row.
        """
        self._check_arguments()
        warn_if_misaligned(X, **columns)
        with self._restoring_on_failure(), Run(self.n_jobs, self.max_time, self.verbose) as run:
            X = self._check_input(self.kernel, X, fitting=True)
            yield X, _length(X), run
        warn_if_short(self.certificate_, type(self).__name__)

    def _check_input(self, kernel: Any, X: Any, *, fitting: bool) -> Any:
        if isinstance(X, ClusterRows):
            match_columns(self, X.collection, fitting=True)
            return X
        if is_function(kernel):  # its rows may be anything, and reach it as they are
            refuse_dask(X, type(self).__name__, fitting=fitting)
            is_text = isinstance(X, np.ndarray) and X.dtype.kind in "OSU"  # of any width
            if len(getattr(X, "shape", ())) == 2 and not is_text:
                validate_data(self, X, reset=fitting, skip_check_array=True)
            return X
        if is_precomputed(kernel):
            check_dense(X)
        return check_rows(self, X, fitting=fitting)

    def _training_set(self, X: Any, labels: np.ndarray, weights: np.ndarray) -> TrainingSet:
        if isinstance(X, ClusterRows):
            return X.training_set(labels, weights)
        has_features = not (is_function(self.kernel) or is_precomputed(self.kernel))
        return TrainingSet.of(X if has_features else None, labels, weights)

    def _solve(
        self,
        fit: Fitting,
        problems: Iterable[Problem],
        previous: Coefficients | None,
        read: Callable[[Solved, Outcome], None],
        report: Callable[[Outcome], Coefficients],
    ) -> tuple[Outcome, Coefficients]:
        """Solve, and have `read` add each batch to the outcome. Ctrl-C leaves a point to resume."""
        outcome, is_reading, n_problems = Outcome(), False, self._layout()[1]
        try:
            for batch in fit.solve(fit.warmed(problems, previous, n_problems)):
                is_reading = True
                read(batch, outcome)
                is_reading = False
        except KeyboardInterrupt:
            for problem, beta in [] if is_reading else fit.unfinished:
                outcome.add_coefficients(problem, beta)
            self._cached_resume = report(outcome).completed(previous, len(outcome.betas))
            raise
        except OutOfTime:
            outcome.add_unreached(n_problems)
            self._cached_resume = report(outcome).completed(previous, len(outcome.betas))
        else:
            self.__dict__.pop("_cached_resume", None)
        return outcome, report(outcome)

    def _fit_one(
        self, fit: Fitting, problem: Problem, C: float, function: Callable[[Solution], Function]
    ) -> Outcome:
        """All that is left to do for an estimator with a single problem."""

        def read(batch: Solved, outcome: Outcome) -> None:
            outcome.add(*batch[0], function(batch[0][1]))

        report = partial(fit.coefficients, fit.training, C, 1)
        outcome, found = self._solve(fit, [problem], self._previous_coefficients(), read, report)
        order = found.rows.argsort()
        self._store(fit, outcome, found.rows[order], found.values[None, order])
        self.n_support_ = np.array([len(order)], np.int32)
        self.n_iter_: Any = outcome.iterations[0]
        return outcome

    def _previous_coefficients(self) -> Coefficients | None:
        if self.warm_start and hasattr(self, "_cached_resume"):
            return self._cached_resume
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        rows, columns, values, shape = self._coefficients()
        sign = self._orientation()
        return Coefficients(
            self.support_[rows], columns, sign * values, (self.shape_fit_[0], shape[1])
        )

    def _orientation(self) -> float:
        """-1 where the public attributes are the negated solution."""
        return 1.0

    def _store(self, fit: Fitting, outcome: Outcome, support: np.ndarray, dual: np.ndarray) -> None:
        self.__dict__.pop("_training_rows", None)
        X, sign = fit.X, self._orientation()
        self._kernel = fit.kernel
        self.shape_fit_ = tuple(getattr(X, "shape", (fit.n_rows,)))
        self.support_ = support.astype(np.int32)
        self.support_vectors_: Matrix = np.empty((0, 0)) if fit.formula is None else X[support]
        if is_function(fit.kernel):
            self._training_rows = X
        self.dual_coef_ = sign * dual + 0.0
        if sp.issparse(self.support_vectors_):
            self.support_vectors_ = sp.csr_matrix(self.support_vectors_)
            self.dual_coef_ = sp.csr_matrix(self.dual_coef_)
        self.intercept_ = sign * np.array([function.intercept for function in outcome.functions])
        if fit.centre is not None:
            self.intercept_ -= self._scorer()(fit.centre, fit.run.threads)[0]
        self.certificate_: Certificate = worst_of(outcome.certificates)
        self.fit_status_ = int(not self.certificate_.converged)

    def _coefficients(self) -> Coefficients:
        """The weight of each support vector in each score."""
        dual = as_array(self.dual_coef_)
        columns, rows = np.nonzero(dual)
        return Coefficients(rows, columns, dual[columns, rows], dual.shape[::-1])

    def _hyperplanes(self) -> Hyperplanes:
        return Hyperplanes(
            self.support_vectors_, self._coefficients().to_sparse(), self._is_balanced
        )

    @property
    def coef_(self) -> Matrix:
        """The weights of the features, with a row for each problem. Linear kernel only."""
        if not isinstance(getattr(self, "_kernel", None), Linear):
            raise AttributeError("coef_ is only available after a fit with a linear kernel")
        return self._hyperplanes().normals()

    @property
    def gamma_(self) -> float:
        """The number that the fit used, such as the one that "scale" chose."""
        kernel = getattr(self, "_kernel", None)
        factors = kernel._formula().factors if isinstance(kernel, Kernel) else []
        if len(factors) != 1 or factors[0].form == Form.LINEAR:
            raise AttributeError("gamma_ is only available after a fit whose kernel has one gamma")
        return float(factors[0].gamma)

    def _map_scores(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `finish` to the scores of all problems, for as many rows at a time as fit."""
        check_is_fitted(self)
        X = self._check_input(self._kernel, X, fitting=False)
        if is_function(self._kernel):
            shape = _length(X), self.shape_fit_[0]
            X = call_kernel(self._kernel, X, self._training_rows, shape)
        return self._map_checked_scores(X, finish)

    def _map_checked_scores(
        self, X: Matrix, finish: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """X holds rows in normal form; or kernel values, if the kernel has no formula."""
        scorer = self._scorer()
        step = max(64, SCORES_AT_ONCE // len(self.intercept_))
        parts = []
        with Threads(self.n_jobs) as threads:
            for start in range(0, X.shape[0], step):
                scores = scorer(X if X.shape[0] <= step else X[start : start + step], threads)
                if not np.isfinite(scores).all():
                    raise ValueError("Scores overflow: X is on a far larger scale than at the fit.")
                parts.append(finish(scores + self.intercept_))
        return np.concatenate(parts)

    def _scorer(self) -> Scorer:
        """Prepared once for each fit, and kept outside the estimator, so that it is not saved."""
        basis = self._kernel, self.support_vectors_, self.dual_coef_
        known, scorer = _SCORERS.get(self, ((), None))
        if scorer is None or any(a is not b for a, b in zip(basis, known, strict=True)):
            scorer = self._new_scorer()
            _SCORERS[self] = basis, scorer
        return scorer

    def _new_scorer(self) -> Scorer:
        if isinstance(self._kernel, Linear):
            return self._hyperplanes()
        weights, support = self._coefficients().to_sparse(), self.support_
        if isinstance(self._kernel, Kernel):
            if not len(support):
                return lambda X, _: np.zeros((X.shape[0], weights.shape[1]))
            return Expansion(self._kernel._formula(), as_rows(self.support_vectors_), weights)
        return lambda gram, _: gram[:, support] @ weights

    def _check_loaded(self) -> None:
        self._check_arguments()
        check_stored("support_", self.support_, (None,), "i")
        n_vectors, n_rows = len(self.support_), self.shape_fit_[0]
        if n_vectors and not 0 <= self.support_.min() <= self.support_.max() < n_rows:
            raise ValueError("support_ names rows that the training data did not have")
        if isinstance(self._kernel, Kernel):
            self._kernel._formula()
            check_stored(
                "support_vectors_", self.support_vectors_, (n_vectors, self.n_features_in_)
            )
        elif not is_precomputed(self._kernel) or n_rows != self.n_features_in_:
            raise ValueError("the fitted kernel is not valid")
        n_lines, n_problems = self._layout()
        check_stored("dual_coef_", self.dual_coef_, (n_lines, n_vectors))
        check_stored("intercept_", self.intercept_, (n_problems,))

    def _layout(self) -> tuple[int, int]:
        """The rows of `dual_coef_`, and the number of problems."""
        return 1, 1


def _length(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)
