"""Fitting one set of rows again and again, on ever fewer features."""

import copy
from dataclasses import replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from widemargin.certificate import Certificate
from widemargin.kernels import Kernel
from widemargin.problems.formula import Form
from widemargin.selection.face import solve_on_face
from widemargin.selection.gram import (
    SHIFTABLE,
    GramFitting,
    coefficient_matrix,
    dot_products,
    kernel_matrix,
    matrix_megabytes,
    single_factor,
    weighted_sums,
)
from widemargin.selection.importance import norm_changes, squared_weights
from widemargin.selection.study import Study
from widemargin.solvers.driver import Run
from widemargin.svm.fitting import Fitting
from widemargin.svm.kernel_choice import fitted_kernel
from widemargin.validation import Matrix, as_array, as_rows

FEW_ROWS = 500
WIDE = 64
MOST_STALE = 0.2  # the share of removed features that is subtracted before starting afresh


class Features:
    """The features that remain of the distinct rows; and, if asked, the rows' dot products.

    Removed features stay in `X` for a while, and are subtracted from the products. Those are
    recomputed before their trace halves, so rounding stays relative to what remains.
    """

    def __init__(self, X: Matrix, shift: bool, keeps_products: bool, run: Run) -> None:
        self.X = _without_offsets(X) if shift else X
        self._numbers, self._is_gone = np.arange(X.shape[1]), np.zeros(X.shape[1], bool)
        self._keeps_products, self._threads = keeps_products, run.threads
        self.count = X.shape[1]
        self._refresh()

    @property
    def numbers(self) -> np.ndarray:
        return self._numbers[~self._is_gone]

    def remaining(self) -> Matrix:
        return self.X[:, ~self._is_gone]

    def remove_least(self, importance: np.ndarray, count: int) -> np.ndarray:
        """Returns their numbers. `importance` is by remaining feature, or by column of `X`."""
        if len(importance) < len(self._is_gone):
            importance, given = np.empty(len(self._is_gone)), importance
            importance[~self._is_gone] = given
        np.putmask(importance, self._is_gone, np.inf)
        order = (
            importance.argmin(0, keepdims=True) if count == 1 else importance.argsort(stable=True)
        )
        least = order[:count]
        numbers = self._numbers[least]
        self._is_gone[least], self.count = True, self.count - count
        if self.products is None or self.count < (1 - MOST_STALE) * len(self._numbers):
            self._refresh()
            return numbers
        block = self.X[:, least]
        self.products[:, : len(self.products)] -= as_array(block @ block.T)
        if self.products.trace() < self._trace / 2:
            self._refresh()
        return numbers

    def _refresh(self) -> None:
        self.X, self._numbers = as_rows(self.remaining()), self.numbers
        self._is_gone = np.zeros(self.count, bool)
        self.products: np.ndarray | None = None
        if self._keeps_products:
            self.products = dot_products(self.X, np.arange(self.X.shape[0]), False, self._threads)
            self._trace = self.products.trace()


def _without_offsets(X: Matrix) -> Matrix:
    """X less its first row, in the columns that have no zero."""
    if not sp.issparse(X):
        return X - X[0] * X.all(axis=0)
    X = sp.csr_array(X, copy=True)
    is_full = np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) == X.shape[0]
    X.data -= (X[[0]].toarray()[0] * is_full)[X.indices]
    return X


class Elimination:
    """The fit to `rows`, which are numbers of the user's. Each fit starts from the last."""

    def __init__(self, study: Study, rows: np.ndarray, run: Run) -> None:
        self._study, self._run, model = study, run, study.model
        self._training = replace(study.training, weights=study.merged_weights(rows))
        self._problems = list(study.problems(rows, model.C))
        self._betas = [problem.start for problem in self._problems]
        self._offsets = np.zeros(len(self._problems))
        self.shortfall: Certificate | None = None  # of some fit that is not certified
        self.removed = np.zeros(0, int)  # before the latest fit
        self._gram: np.ndarray | None = None
        self._fit: Fitting | GramFitting | None = None
        self._choose_kernel(study.X)
        n_rows, factor = len(study.training.rows), self._factor
        pays = n_rows <= FEW_ROWS or study.X.shape[1] >= WIDE
        fits = 2 * matrix_megabytes(n_rows) <= model.cache_size
        keeps_products = factor is not None and pays and fits
        shift = factor is not None and factor.form in SHIFTABLE
        self._is_linear = factor is not None and factor.form == Form.LINEAR
        self.features = Features(study.X[study.training.rows], shift, keeps_products, run)

    def fit_with(self, count: int) -> None:
        """Remove the last fit's least important features, until `count` remain, and fit again."""
        if count < self.features.count:
            importance = self._importance()
            self._gram = self._fit = None  # their memory is needed again
            self.removed = self.features.remove_least(importance, self.features.count - count)
            if not self._is_linear:  # gamma="scale" follows the features
                self._choose_kernel(as_rows(self._study.X[:, self.features.numbers]))
        self._solve()

    def values(self, rows: np.ndarray) -> np.ndarray:
        """The current fit's decision values as [row, problem], for these of the user's rows."""
        places = self._study.places[rows]
        if self._gram is not None:
            return (self._coefficients @ self._gram[:, places]).T + self._offsets
        assert self._fit is not None
        return weighted_sums(self._fit.source, self._coefficients, places) + self._offsets

    def _choose_kernel(self, X: Matrix) -> None:
        self._kernel: Kernel = fitted_kernel(self._study.model, X, self._training)
        formula = self._kernel._formula()
        self._factor, self._is_convex = single_factor(formula), formula.is_semidefinite

    def _importance(self) -> np.ndarray:
        if self._is_linear:
            return squared_weights(self.features.X, self._coefficients)
        return norm_changes(self._kernel, self.features.remaining(), self._coefficients)

    def _solve(self) -> None:
        products, tol = self.features.products, self._study.model.tol
        if products is not None and self._factor is not None:
            self._gram = kernel_matrix(self._factor, products)
        unsolved = []
        for index, (problem, beta) in enumerate(zip(self._problems, self._betas, strict=True)):
            found = None
            if self._gram is not None and len(beta) <= FEW_ROWS and self._is_convex:
                found = solve_on_face(self._gram, problem, beta, tol)
            if found:
                self._betas[index], self._offsets[index] = found
            else:
                unsolved.append(index)
        if unsolved:
            self._fit = self._fitting()
            starts = (replace(self._problems[i], start=self._betas[i]) for i in unsolved)
            solved = chain.from_iterable(self._fit.solve(starts))
            for index, (_, solution) in zip(unsolved, solved, strict=True):
                self._betas[index], self._offsets[index] = solution.point.beta, solution.offsets[0]
                if not solution.certificate.converged:
                    self.shortfall = solution.certificate
        n_rows = len(self._training.rows)
        self._coefficients = coefficient_matrix(self._problems, self._betas, n_rows)

    def _fitting(self) -> Fitting | GramFitting:
        study, model = self._study, copy.copy(self._study.model)
        if self._gram is not None:
            return GramFitting(model, self._gram, self._is_convex, self._run)
        model.kernel, X = self._kernel, as_rows(self.features.remaining())
        training = replace(self._training, rows=np.arange(X.shape[0]))
        return Fitting(model, X, training, X.shape[0], self._run, segments=study.segments)
