"""Whole kernel matrices, from dot products that are computed once."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from widemargin.engines.cpu.engine import CpuEngine
from widemargin.engines.cpu.source import KernelSource
from widemargin.kernels import Linear
from widemargin.native.threads import Threads
from widemargin.problems.dual import Problem, Solution
from widemargin.problems.formula import Factor, Form
from widemargin.solvers.decomposition import Decomposition, Rules
from widemargin.solvers.driver import Run
from widemargin.validation import Matrix

# The kernels that are functions of one matrix, and those of them that no shift of X changes.
FROM_PRODUCTS = ("linear", "poly", "sigmoid", "rbf")
SHIFTABLE = ("linear", "rbf")
BLOCK_ENTRIES = 2**16


class GramFitting:
    """As `Fitting`, for a matrix of the distinct rows that needs no checking."""

    def __init__(self, model: Any, gram: np.ndarray, convex: bool, run: Run) -> None:
        self.source = KernelSource.of_gram(gram, np.arange(len(gram)), run.threads)
        rules = Rules(model.tol, model.max_iter, convex)
        self._decomposition = Decomposition(CpuEngine(self.source, model.shrinking), rules, run)

    def solve(self, problems: Iterable[Problem]) -> Iterator[list[tuple[Problem, Solution]]]:
        return self._decomposition.solve(problems)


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


def kernel_matrix(factor: Factor, products: np.ndarray) -> np.ndarray:
    """The kernel's values, from a square matrix of dot products that may be padded."""
    if factor.form == Form.LINEAR:
        return products
    count, norms = len(products), products.diagonal()
    gram, step = np.empty((count, count)), BLOCK_ENTRIES // count + 1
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
