"""A kernel model's scores, imitated by some of its support vectors with new weights.

Each binary problem has f(x) = w·φ(x) + b. First a *pool* of its vectors is chosen, whose span comes
nearest to w. Then g(x) = Σ βᵢ K(zᵢ, x) + b' on the pool's vectors z minimises

    Σ weight(x) (f(x) - g(x))² + λ ‖w - Σ βᵢ φ(zᵢ)‖²

over the user's rows x. The second term decides where rows are few. The same problem ranks the
pool, so that any number of its best vectors can be kept.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array, is_sparse, normal_form
from widemargin.backends.base import KernelOperator
from widemargin.backends.choice import kernel_operator
from widemargin.compression.agreement import Agreement
from widemargin.compression.stepwise import (
    PANEL,
    ForwardSelection,
    add_gram,
    block_of,
    worth_by_elimination,
)
from widemargin.models.kernel import KernelModel
from widemargin.multiclass import class_pairs
from widemargin.native.threads import Threads

MOST_CANDIDATES = 30_000  # of one problem's vectors; more are sampled, to bound the memory
ROWS_PER_VECTOR, FEWEST_ROWS, ROWS_AT_ONCE = 16, 4_000, 4_096


class _Problem:
    """`vectors` and `rows` are numbers in the operator, and `sums` and `targets` their f - b."""

    def __init__(
        self,
        operator: KernelOperator,
        vectors: np.ndarray,
        sums: np.ndarray,
        rows: np.ndarray,
        targets: np.ndarray,
        weigh: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._operator, self._vectors, self._sums = operator, vectors, sums
        self._rows, self._targets, self._weights = rows, targets, weigh(targets)
        parts = np.split(vectors, range(PANEL, len(vectors), PANEL)) if len(vectors) else []
        diagonal = np.concatenate([[], *(operator.block(part, part).diagonal() for part in parts)])
        self._least_ridge = 1e-9 * np.abs(diagonal).max(initial=0)
        self._gram, self._means = np.zeros((0, 1)), np.zeros(1)
        self._pool = ForwardSelection(
            lambda rows, columns: operator.block(vectors[rows], vectors[columns]),
            diagonal,
            sums,
            1e-7,
            np.sqrt(weigh(sums)),
        )

    def widen(self, size: int, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
        """Grow the pool. Returns its vectors, and the worth of each."""
        self._pool.grow(size, threads)
        if not len(pool := self._vectors[self._pool.chosen]):
            return pool, np.zeros(0)
        gram = np.zeros((len(pool) + 2,) * 2)  # of the kernel's columns, the target, and 1
        used = min(len(self._rows), max(FEWEST_ROWS, ROWS_PER_VECTOR * len(pool)))
        for start in range(0, used, ROWS_AT_ONCE):
            part = slice(start, min(used, start + ROWS_AT_ONCE))
            roots, lines = np.sqrt(self._weights[part]), np.empty((len(gram), part.stop - start))
            np.multiply(self._operator.block(pool, self._rows[part]), roots, out=lines[:-2])
            lines[-2], lines[-1] = self._targets[part] * roots, roots
            add_gram(lines, gram, threads)
        self._means = gram[-1, :-1] / (gram[-1, -1] + 1e-3)  # without rows, b stays
        gram = gram[:-2, :-1] - np.outer(gram[-1, :-2], self._means)
        # λ is the mean squared distance of a vector from the pool's span.
        ridge = max(self._pool.unexplained.mean(), self._least_ridge)
        gram[:, :-1] += ridge * self._operator.block(pool, pool)
        gram[:, -1] += ridge * self._sums[self._pool.chosen]
        gram[np.diag_indices(len(pool))] *= 1 + 1e-10  # which keeps β from cancelling wildly
        self._gram = gram
        return pool, worth_by_elimination(gram[:, :-1], gram[:, -1], threads)

    def solve(self, is_kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Those of the kept vectors that are in its pool, their β, and b' - b."""
        pool = self._vectors[self._pool.chosen]
        own = np.flatnonzero(is_kept[pool])
        beta = np.linalg.solve(block_of(self._gram, own, own), self._gram[own, -1])
        return pool[own], beta, self._means[-1] - self._means[own] @ beta


class ReducedSet:
    """`X` are rows in random order."""

    def __init__(self, model: KernelModel, X: Matrix, judge: Agreement, threads: Threads) -> None:
        scores = model.scores(X, n_jobs=threads.count)
        nearness, is_relevant = judge.nearness(scores), judge.is_relevant(scores)
        self._model, self._threads, n_vectors = model, threads, len(model.support)
        vectors = model.support_vectors.astype(np.float64)
        if is_sparse(vectors):
            both = normal_form(sp.vstack([vectors, sp.csr_matrix(X)], "csr"))
        else:
            both = np.vstack([vectors, as_array(X)])
        operator = kernel_operator(model.formula, both, np.arange(both.shape[0]), threads)
        by_problem, self._problems = sp.csc_array(model.weights), []
        for number, intercept in enumerate(model.intercept):
            own = slice(*by_problem.indptr[number : number + 2])
            support, rows = (
                by_problem.indices[own].astype(int),
                np.flatnonzero(is_relevant[:, number]),
            )
            candidates = np.sort(np.random.default_rng(0).permutation(support)[:MOST_CANDIDATES])
            sums = operator.weighted_sums(candidates, support, by_problem.data[None, own])[:, 0]
            fitted = n_vectors + rows, scores[rows, number] - intercept
            weigh = partial(lambda b, sums: nearness(sums + b), intercept)
            self._problems.append(_Problem(operator, candidates, sums, *fitted, weigh))
        self._ranked = np.zeros(0, int)

    def widen(self, size: int) -> int:
        """Give each problem a pool of this size. Returns how many vectors can now be kept."""
        worth = np.zeros(len(self._model.support))
        for problem in self._problems:
            vectors, own = problem.widen(size, self._threads)
            worth[vectors] += own
        self._ranked = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
        return len(self._ranked)

    def model(self, count: int) -> KernelModel:
        """That of the best so many vectors."""
        exact, kept = self._model, np.sort(self._ranked[:count])
        is_kept = np.isin(np.arange(len(exact.support)), kept)
        owners = np.arange(len(exact.n_support)).repeat(exact.n_support)
        dual, intercept = np.zeros((exact.dual_coef.shape[0], count)), exact.intercept.copy()
        for number, problem in enumerate(self._problems):
            vectors, beta, shift = problem.solve(is_kept)
            lines: np.ndarray | int = number
            if exact.has_pairs:  # a vector has a line for each class but its own
                first, second = (side[number] for side in class_pairs(exact.n_classes))
                lines = np.where(owners[vectors] == first, second - 1, first)
            dual[lines, kept.searchsorted(vectors)] = beta
            intercept[number] += shift
        return replace(
            exact,
            support=exact.support[kept],
            support_vectors=exact.support_vectors[kept],
            n_support=np.bincount(owners[kept], minlength=len(exact.n_support)).astype(np.int32),
            dual_coef=sp.csr_matrix(dual) if is_sparse(exact.dual_coef) else dual,
            intercept=intercept,
            norms=None,
            row_bounds=None,
            fingerprint="",
        )
