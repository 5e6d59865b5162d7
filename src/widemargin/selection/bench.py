"""What all tasks of a search share: the data, its folds, its dot products and its memory."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from widemargin.problems.formula import Factor
from widemargin.selection.gram import (
    SHIFTABLE,
    GramFitting,
    dot_products,
    kernel_block,
    kernel_matrix,
    matrix_megabytes,
    single_factor,
)
from widemargin.selection.study import Fold, Study
from widemargin.solvers.driver import Run
from widemargin.svm.fitting import Fitting
from widemargin.svm.kernel_choice import fitted_kernel, is_function, is_precomputed

VARIABLE_MEGABYTES = 480 / 2**20  # measured: the solver's arrays, and the last C's solution
WIDE = 128  # non-zeros in a row; with fewer, a kernel value is quicker to recompute than to read


@dataclass
class Bench:
    study: Study
    folds: list[Fold]
    metrics: dict[str, Any]
    deadline: float  # by `time.time`, which other machines know too
    _products: np.ndarray | None = field(default=None, init=False, repr=False)
    _lock: Any = field(default_factory=threading.Lock, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bench, (self.study, self.folds, self.metrics, self.deadline)

    @cached_property
    def _fold_megabytes(self) -> float:
        study = self.study
        per_row = {0: 2, 2: 1}.get(study.n_classes, study.n_classes)
        return VARIABLE_MEGABYTES * per_row * len(study.training.rows)

    @property
    def folds_at_once(self) -> int:
        """As many as half of `cache_size` can hold."""
        affordable = self.study.model.cache_size / 2 / self._fold_megabytes
        return max(1, min(len(self.folds), int(affordable)))

    @property
    def _kernel_megabytes(self) -> float:
        """What the folds leave of `cache_size`."""
        budget = self.study.model.cache_size
        return max(budget / 2, budget - self.folds_at_once * self._fold_megabytes)

    @property
    def _room(self) -> int:
        """For whole matrices."""
        return int(self._kernel_megabytes / matrix_megabytes(len(self.study.training.rows)))

    @cached_property
    def _reads_matrix(self) -> bool:
        X, kernel = self.study.X, self.study.model.kernel
        if is_function(kernel) or is_precomputed(kernel) or not self._room:
            return False
        return np.count_nonzero(X.data if sp.issparse(X) else X) >= WIDE * X.shape[0]

    @property
    def most_tasks_at_once(self) -> int:
        """So that each can hold a whole kernel matrix within the budget."""
        matrix = matrix_megabytes(len(self.study.training.rows))
        unshared = self.study.model.cache_size - self._reads_matrix * matrix
        return max(1, int(unshared / (matrix + self.folds_at_once * self._fold_megabytes)))

    def fitting(self, settings: dict[str, Any], n_cells: int, run: Run) -> Fitting | GramFitting:
        """A solver with the kernel of these settings."""
        study, training = self.study, self.study.training
        model = clone(study.model).set_params(**settings, cache_size=self._kernel_megabytes)
        if self._reads_matrix and self._room >= 2:
            formula = fitted_kernel(model, study.X, training)._formula()
            factor = single_factor(formula)
            if factor and (gram := kernel_matrix(factor, self._dots(factor, run))) is not None:
                return GramFitting(model, gram, formula.is_semidefinite, run)
        n_rows, sharing = len(study.labels), len(self.folds) * n_cells
        fit = Fitting(
            model, study.X, training, n_rows, run, segments=study.segments, sharing=sharing
        )
        if not self._reads_matrix:
            return fit
        everything = np.arange(len(training.rows))
        gram = kernel_block(fit.source, everything, everything)
        return GramFitting(model, gram, fit.rules.convex, run)

    def _dots(self, factor: Factor, run: Run) -> np.ndarray:
        with self._lock:
            if self._products is None:
                X, rows = self.study.X, self.study.training.rows
                self._products = dot_products(X, rows, factor.form in SHIFTABLE, run.threads)
            return self._products
