"""Whole kernel matrices, from dot products that are computed once."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.engines.cpu.encoding import EXPANSION_LIMIT
from widemargin.engines.cpu.engine import CpuEngine
from widemargin.engines.cpu.source import KernelSource
from widemargin.kernels import Linear
from widemargin.native.threads import Threads
from widemargin.problems.dual import Problem, Solution
from widemargin.problems.formula import Factor, Form, Formula
from widemargin.solvers.decomposition import Decomposition, Rules
from widemargin.solvers.driver import Run
from widemargin.validation import Matrix

FROM_PRODUCTS = (Form.LINEAR, Form.POLYNOMIAL, Form.SIGMOID, Form.RBF)
SHIFTABLE = (Form.LINEAR, Form.RBF)  # since Σβ = 0, a shift of the rows changes no score
ENTRIES_AT_ONCE = 2**16
VALUES_AT_ONCE = 2**19


class GramFitting:
    """As `Fitting`, for a matrix of the distinct rows that needs no checking."""

    def __init__(self, model: Any, gram: np.ndarray, convex: bool, run: Run) -> None:
        self.source = KernelSource.of_gram(gram, np.arange(len(gram)), run.threads)
        rules = Rules(model.tol, model.max_iter, convex)
        self._decomposition = Decomposition(CpuEngine(self.source, model.shrinking), rules, run)

    def warmed(self, problems: Iterable[Problem], previous: None, count: int) -> Iterable[Problem]:
        return problems

    def solve(self, problems: Iterable[Problem]) -> Iterator[list[tuple[Problem, Solution]]]:
        return self._decomposition.solve(problems)


def matrix_megabytes(n_rows: int) -> float:
    """The size of a whole matrix, with its padding, in the unit of `cache_size`."""
    return 8 * n_rows * (n_rows + 16) / 2**20


def single_factor(formula: Formula) -> Factor | None:
    """The kernel's one factor, if it is a function of the dot products among the rows."""
    factor = formula.factors[0]
    return factor if factor.form in FROM_PRODUCTS and formula.is_plain(factor.form) else None


def kernel_block(source: KernelSource, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """K[rows, columns] in float64, with a few columns of padding on the right."""
    matrix = source.exact
    stride = -(-len(columns) // matrix.lanes) * matrix.lanes
    out = matrix.allocate(len(rows) * stride)
    jobs = np.array([[0, len(columns), 0, len(rows)]])
    matrix.store(jobs, columns, rows, np.arange(len(rows)) * stride, out)
    block = out.reshape(len(rows), stride)
    block[:, len(columns) :] = 0
    return block


def dot_products(X: Matrix, rows: np.ndarray, centred: bool, threads: Threads) -> np.ndarray:
    """Those among X[rows], padded as by `kernel_block`."""
    everything, whole = np.arange(len(rows)), np.array([0, len(rows)])
    source, _ = KernelSource.of_rows(Linear()._formula(), X, rows, centred, whole, 1, 0, threads)
    return kernel_block(source, everything, everything)


def kernel_matrix(factor: Factor, products: np.ndarray) -> np.ndarray | None:
    """From the dot products, which may be padded. None where distances would lose digits."""
    if factor.form == Form.LINEAR:
        return products
    count, norms = len(products), products.diagonal().copy()
    if factor.form == Form.RBF and factor.gamma * norms.max() > EXPANSION_LIMIT:
        return None
    gram, step = np.empty((count, count)), ENTRIES_AT_ONCE // count + 1
    for start in range(0, count, step):
        part = slice(start, start + step)
        measure = products[part, :count]
        if factor.form == Form.RBF:
            measure = norms[part, None] + norms - 2 * measure
        gram[part] = kernel_of(factor, measure)
    return gram


def kernel_of(factor: Factor, measure: np.ndarray) -> np.ndarray:
    """The kernel at these squared distances, if it is the RBF; else at these dot products."""
    if factor.form == Form.RBF:
        return np.exp(np.clip(-factor.gamma * measure, -300, 0))  # denormal numbers are slow
    affine = factor.gamma * measure + factor.coef0
    if factor.form == Form.SIGMOID:
        return np.tanh(affine)
    with np.errstate(over="ignore"):  # the solver refuses it, with a message
        return affine**factor.degree


def coefficient_matrix(problems: list[Problem], betas: list[np.ndarray], n_rows: int) -> Matrix:
    """[problem, distinct row]: an array for one problem, and CSR for more."""
    if len(problems) == 1:
        return np.bincount(problems[0].rows, betas[0], n_rows)[None]
    supports = [np.flatnonzero(beta) for beta in betas]
    rows = np.concatenate([p.rows[at] for p, at in zip(problems, supports, strict=True)])
    values = np.concatenate([beta[at] for beta, at in zip(betas, supports, strict=True)])
    starts = np.cumsum([0, *map(len, supports)])
    return sp.csr_array((values, rows, starts), (len(problems), n_rows))


def support_of(coefficients: Matrix) -> tuple[np.ndarray, Matrix]:
    """The rows that any problem uses, and the coefficients of those alone."""
    used = coefficients.indices if sp.issparse(coefficients) else coefficients.nonzero()[1]
    support = np.flatnonzero(np.bincount(used))
    return support, coefficients[:, support]


def weighted_sums(source: KernelSource, coefficients: Matrix, rows: np.ndarray) -> np.ndarray:
    """Σ β K as [row, problem], in float64. Each kernel value serves all the problems."""
    support, weights = support_of(coefficients)
    if weights.shape[0] == 1:
        return source.sums(rows, support, weights[0])[:, None]
    sums = np.zeros((len(rows), weights.shape[0]))
    step = max(64, VALUES_AT_ONCE // max(1, len(support)) // 64 * 64)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        sums[start : start + step] = (weights @ kernel_block(source, support, part)).T[: len(part)]
    return sums
