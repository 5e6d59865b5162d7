"""What all tasks of a search share: the data, its folds, its dot products and its memory."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from widemargin.arrays import is_sparse
from widemargin.formula import Factor, Formula
from widemargin.selection.gram import (
    dot_products,
    factor_of_products,
    is_shiftable,
    kernel_matrix,
    matrix_megabytes,
)
from widemargin.selection.study import Fold, Study
from widemargin.solvers.driver import Run
from widemargin.solvers.kernel.decomposition import Decomposition
from widemargin.svm.kernel_choice import (
    cache_hints,
    formula_for,
    has_formula,
    kernel_input,
    solver_for,
)

VARIABLE_MEGABYTES = 480 / 2**20  # measured: the solver's arrays, and the last C's solution
WIDE = 128  # non-zeros in a row; with fewer, a kernel value is quicker to recompute than to read


class KernelSolver(NamedTuple):
    solver: Decomposition
    formula: Formula | None
    reads_matrix: bool


@dataclass
class SearchWorkspace:
    study: Study
    folds: list[Fold]
    metrics: dict[str, Any]
    deadline: float  # by `time.time`, which other machines know too
    _products: np.ndarray | None = field(default=None, init=False, repr=False)
    _lock: Any = field(default_factory=threading.Lock, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchWorkspace, (self.study, self.folds, self.metrics, self.deadline)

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
        if not (has_formula(kernel) and self._room and self.study.is_here):
            return False
        return np.count_nonzero(X.data if is_sparse(X) else X) >= WIDE * X.shape[0]

    @property
    def most_tasks_at_once(self) -> int:
        """So that each can hold a whole kernel matrix within the budget."""
        matrix = matrix_megabytes(len(self.study.training.rows))
        unshared = self.study.model.cache_size - self._reads_matrix * matrix
        return max(1, int(unshared / (matrix + self.folds_at_once * self._fold_megabytes)))

    def solver(self, settings: dict[str, Any], n_cells: int, run: Run) -> KernelSolver:
        """For the kernel of these settings."""
        study, rows = self.study, self.study.training.rows
        model = clone(study.model).set_params(**settings)
        formula, everything = formula_for(model, study.X, study.training), np.arange(len(rows))
        factor, gram = factor_of_products(formula), None
        if factor and self._reads_matrix and self._room >= 2:
            gram = kernel_matrix(factor, self._dots(factor, run))
        if gram is None:
            repeats = len(self.folds) * n_cells
            cache = cache_hints(self._kernel_megabytes, study.training, study.decision, repeats)
            X = kernel_input(model.kernel, study.X)
            solver = solver_for(model, formula, X, rows, run, cache)
            if not self._reads_matrix:
                return KernelSolver(solver, formula, reads_matrix=False)
            gram = solver.operator.block(everything, everything)
        convex = formula is not None and formula.is_semidefinite
        solver = solver_for(model, None, gram, everything, run, convex=convex)
        return KernelSolver(solver, formula, reads_matrix=True)

    def _dots(self, factor: Factor, run: Run) -> np.ndarray:
        with self._lock:
            if self._products is None:
                X, rows = self.study.X, self.study.training.rows
                self._products = dot_products(X, rows, is_shiftable(factor), run.threads)
            return self._products
