"""Newton steps for wide problems in this process, from a copy of the rows that have curvature."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpotrs

from widemargin.arrays import Matrix, as_array
from widemargin.native.rows import Rows, wrap
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.blocks import LocalBlocks
from widemargin.solvers.linear.cholesky import cholesky
from widemargin.solvers.linear.conjugate import ConjugateSteps
from widemargin.solvers.linear.gram import row_products
from widemargin.solvers.linear.problem import LinearProblem
from widemargin.solvers.linear.sparse_step import Columns, sparse_step

MOST_FACTORED = 1500
CANDIDATES_PER_ROW = 4  # a 1-norm seldom keeps more columns than there are rows


class ColumnSteps:
    """For a 1-norm penalty: coordinate descent over the columns."""

    def __init__(self, blocks: LocalBlocks, problem: LinearProblem, run: Run) -> None:
        self._blocks, self._problem, self._run = blocks, problem, run
        self._l2 = problem.penalty.spread(problem.penalty.l2, problem.rows.width + 1)
        self._curvatures = np.empty(0)

    def __call__(self, weights: np.ndarray, pull: np.ndarray, damping: np.ndarray) -> np.ndarray:
        rows, curvatures = self._problem.rows, _curvatures(self._blocks)
        descent, kept = pull - self._l2 * weights, _candidates(rows, weights, pull)
        if kept is not None or not np.array_equal(curvatures, self._curvatures):
            self._curvatures = curvatures if kept is None else np.empty(0)
            if kept is not None:
                rows = wrap(rows.matrix().take(kept[:-1], axis=1), rows.constant)
            self._columns = Columns(_transpose(rows, curvatures), self._problem.penalty)
        step, at = np.zeros(len(weights)), slice(None) if kept is None else kept
        diagonal = (self._l2 + damping)[at]
        step[at] = sparse_step(self._columns, diagonal, descent[at], weights[at], 3e-3, self._run)
        return step


def _candidates(rows: Rows, weights: np.ndarray, pull: np.ndarray) -> np.ndarray | None:
    """Of very wide dense rows, the columns that a step may move: the non-zeros, those pulled most,
    and last the constant one. Otherwise None, for all."""
    room = CANDIDATES_PER_ROW * max(rows.height, 64) + 2 * np.count_nonzero(weights)
    if not rows.dense or 3 * room > rows.width:
        return None
    urges = np.where(weights != 0, np.inf, np.abs(pull))[:-1]
    return np.append(np.sort(np.argpartition(urges, -room)[-room:]), rows.width)


class RowSteps:
    """For a 2-norm penalty: a system with a row for each curved row, while those are few.

    With A the curved rows and s the step, it solves for u = A·s. A free intercept is eliminated.
    """

    def __init__(self, blocks: LocalBlocks, problem: LinearProblem, run: Run) -> None:
        self._blocks, self._problem, self._run = blocks, problem, run
        self._otherwise = ConjugateSteps(blocks, problem.penalty, problem.rows.width + 1, run)

    def __call__(self, weights: np.ndarray, pull: np.ndarray, damping: np.ndarray) -> np.ndarray:
        curvatures, (_, l2, free) = _curvatures(self._blocks), self._problem.penalty
        if not 0 < np.count_nonzero(curvatures) <= MOST_FACTORED:
            return self._otherwise(weights, pull, damping)
        transposed = _transpose(self._problem.rows, curvatures)
        penalised = len(pull) - free
        part, descent = transposed[:penalised], (pull - l2 * weights)[:penalised]
        products = row_products(part.T, self._run.check_time)
        factor = cholesky(products, np.full(len(products), l2))
        image = dpotrs(factor, part.T @ descent)[0]
        step = np.empty(len(pull))
        if free:
            constant = as_array(transposed[penalised:])[0]
            response = l2 * dpotrs(factor, constant)[0]
            step[-1] = (pull[-1] - constant @ image) / (constant @ response + damping[-1])
            image += step[-1] * response
        step[:penalised] = (descent - part @ image) / l2
        # Dividing by l2 magnifies rounding, which spoils the step if l2 is tiny for the data.
        missed = descent - l2 * step[:penalised] - part @ (transposed.T @ step)
        if missed @ missed > 0.01 * (descent @ descent):
            return self._otherwise(weights, pull, damping)
        return step


def _curvatures(blocks: LocalBlocks) -> np.ndarray:
    return np.concatenate([block.curvatures for block in blocks.blocks])


def _transpose(rows: Rows, curvatures: np.ndarray) -> Matrix:
    """Aᵀ, where A holds the curved rows, constant column included, times the curvature's root."""
    curved = np.flatnonzero(curvatures)
    roots, part = np.sqrt(curvatures[curved]), rows.matrix()
    if len(curved) < rows.height:
        part = part[curved]
    if rows.dense:
        transposed = np.empty((rows.width + 1, len(curved)))
        for first in range(0, len(curved), 64):  # in strips, which stay in the cache
            strip = slice(first, first + 64)
            np.multiply(part[strip].T, roots[strip], out=transposed[:-1, strip])
        transposed[-1] = rows.constant * roots
        return transposed
    part = sp.csc_array(part)
    places = np.concatenate([part.indices, np.arange(len(curved), dtype=part.indices.dtype)])
    values = np.concatenate([part.data, np.full(len(curved), rows.constant)])
    values *= roots.take(places)
    starts = np.append(part.indptr, np.array(len(values), part.indptr.dtype))
    return sp.csr_array((values, places, starts), (rows.width + 1, len(curved)))
