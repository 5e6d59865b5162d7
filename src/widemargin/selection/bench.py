"""What all tasks of a search share: the data, its folds, and its dot products."""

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
    matrices_in_budget,
    single_factor,
)
from widemargin.selection.study import Fold, Study
from widemargin.solvers.driver import Run
from widemargin.svm.fitting import Fitting
from widemargin.svm.kernel_choice import fitted_kernel, is_function, is_precomputed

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
    def _room(self) -> int:
        return matrices_in_budget(self.study.model, len(self.study.training.rows))

    @cached_property
    def _reads_matrix(self) -> bool:
        X, kernel = self.study.X, self.study.model.kernel
        if is_function(kernel) or is_precomputed(kernel) or not self._room:
            return False
        return np.count_nonzero(X.data if sp.issparse(X) else X) >= WIDE * X.shape[0]

    @property
    def most_tasks_at_once(self) -> int:
        """So that each can hold a whole kernel matrix within the budget."""
        return max(1, self._room - self._reads_matrix)

    def fitting(self, settings: dict[str, Any], n_cells: int, run: Run) -> Fitting | GramFitting:
        """A solver with the kernel of these settings."""
        study, training = self.study, self.study.training
        model = clone(study.model).set_params(**settings)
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
