"""Fitting one set of rows again and again, on ever fewer features."""

from dataclasses import replace

import numpy as np

from widemargin.arrays import Matrix, as_array, is_sparse, without_offsets
from widemargin.certificate import Certificate
from widemargin.selection.face import solve_on_face
from widemargin.selection.fold_scores import FoldAnswers
from widemargin.selection.gram import (
    coefficient_matrix,
    dot_products,
    factor_of_products,
    is_shiftable,
    kernel_matrix,
    matrix_megabytes,
    support_of,
)
from widemargin.selection.importance import norm_changes, squared_weights
from widemargin.selection.study import Study
from widemargin.solvers.driver import Run
from widemargin.solvers.kernel.decomposition import Decomposition
from widemargin.svm.kernel_choice import cache_hints, formula_for, solver_for
from widemargin.validation import as_rows

FEW_ROWS = 500
WIDE = 64
MOST_STALE = 0.2  # the share of removed features that is subtracted before starting afresh


class Features:
    """The features that remain of the distinct rows; and, if asked, the rows' dot products.

    Removed features stay in `X` for a while, and are subtracted from the products. Those are
    recomputed before their trace halves, so rounding stays relative to what remains.
    """

    def __init__(self, X: Matrix, shift: bool, keeps_products: bool, run: Run) -> None:
        self.X = without_offsets(X) if shift else X
        self._numbers, self._is_gone = np.arange(X.shape[1]), np.zeros(X.shape[1], bool)
        self._keeps_products, self._threads = keeps_products, run.threads
        self.count = X.shape[1]
        self._refresh()

    @property
    def numbers(self) -> np.ndarray:
        return self._numbers[~self._is_gone]

    def remaining(self) -> Matrix:
        if is_sparse(self.X):
            return self.X[:, ~self._is_gone]
        return self.X.compress(~self._is_gone, axis=1)  # an index would give Fortran order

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
        self.products -= as_array(block @ block.T)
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


class Elimination:
    """The fit to `rows`, which are numbers of the user's. Each fit starts from the last."""

    def __init__(self, study: Study, rows: np.ndarray, C: float, run: Run) -> None:
        self._study, self._run, model = study, run, study.model
        self._training = replace(study.training, weights=study.merged_weights(rows))
        self._problems = list(study.problems(rows, C))
        self._betas = [problem.start for problem in self._problems]
        self._offsets = np.zeros(len(self._problems))
        self.shortfall: Certificate | None = None  # of some fit that is not certified
        self.removed = np.zeros(0, int)  # before the latest fit
        self._gram: np.ndarray | None = None
        self._solver: Decomposition | None = None
        self._choose_kernel(study.X)
        n_rows, factor = len(study.training.rows), self._factor
        pays = n_rows <= FEW_ROWS or study.X.shape[1] >= WIDE
        fits = 2 * matrix_megabytes(n_rows) <= model.cache_size
        keeps_products = factor is not None and pays and fits
        shift = factor is not None and is_shiftable(factor)
        self._is_linear = self._formula.is_plain("linear")
        self.features = Features(study.X[study.training.rows], shift, keeps_products, run)

    def fit_with(self, count: int) -> None:
        """Remove the last fit's least important features, until `count` remain, and fit again."""
        if count < self.features.count:
            importance = self._importance()
            self._gram = self._solver = None  # their memory is needed again
            self.removed = self.features.remove_least(importance, self.features.count - count)
            if not self._is_linear:  # gamma="scale" follows the features
                self._choose_kernel(as_rows(self._study.X[:, self.features.numbers]))
        self._solve()

    def answers(self, rows: np.ndarray) -> FoldAnswers:
        """Those of the current fit, for these of the user's rows."""
        places = self._study.places[rows]
        if self._gram is not None:
            sums = (self._coefficients @ self._gram[:, places]).T
        else:
            assert self._solver is not None
            sums = self._solver.operator.weighted_sums(places, *support_of(self._coefficients))
        return FoldAnswers(self._coefficients, sums + self._offsets)

    def _choose_kernel(self, X: Matrix) -> None:
        formula = formula_for(self._study.model, X, self._training)
        assert formula is not None
        self._formula, self._factor = formula, factor_of_products(formula)
        self._is_convex = formula.is_semidefinite

    def _importance(self) -> np.ndarray:
        if self._is_linear:
            return squared_weights(self.features.X, self._coefficients)
        return norm_changes(self._formula, self.features.remaining(), self._coefficients)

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
            self._solver = self._new_solver()
            starts = (self._problems[i]._replace(start=self._betas[i]) for i in unsolved)
            for index, solution in zip(unsolved, self._solver.solve(starts), strict=True):
                self._betas[index], self._offsets[index] = solution.point.beta, solution.offsets[0]
                if not solution.certificate.converged:
                    self.shortfall = solution.certificate
        n_rows = len(self._training.rows)
        self._coefficients = coefficient_matrix(self._problems, self._betas, n_rows)

    def _new_solver(self) -> Decomposition:
        model, order = self._study.model, np.arange(len(self._training.rows))
        if self._gram is not None:
            return solver_for(model, None, self._gram, order, self._run, convex=self._is_convex)
        cache = cache_hints(model.cache_size, self._training, self._study.decision)
        X = as_rows(self.features.remaining())
        return solver_for(model, self._formula, X, order, self._run, cache)
