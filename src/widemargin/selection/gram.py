"""Whole kernel matrices, from dot products that are computed once."""

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, is_sparse
from widemargin.backends.choice import kernel_operator
from widemargin.backends.cpu.encoding import EXPANSION_LIMIT
from widemargin.formula import LINEAR, Factor, Formula, Measure
from widemargin.native.threads import Threads
from widemargin.problems.dual import DualProblem

ENTRIES_AT_ONCE = 2**16


def matrix_megabytes(n_rows: int) -> float:
    """The size of a whole matrix, with its padding, in the unit of `cache_size`."""
    return 8 * n_rows * (n_rows + 16) / 2**20


def factor_of_products(formula: Formula | None) -> Factor | None:
    """The kernel's one factor, if it is a function of the dot products among the rows."""
    factor = None if formula is None else formula.sole_factor
    return factor if factor and factor.form.measure in (Measure.DOT, Measure.SQUARED) else None


def is_shiftable(factor: Factor) -> bool:
    """Whether a shift of the rows changes no score, given that Σβ = 0."""
    return factor.name == "linear" or factor.form.measure is Measure.SQUARED


def dot_products(X: Matrix, rows: np.ndarray, centred: bool, threads: Threads) -> np.ndarray:
    """Those among X[rows]."""
    everything = np.arange(len(rows))
    return kernel_operator(LINEAR, X, rows, threads, centred=centred).block(everything, everything)


def kernel_matrix(factor: Factor, products: np.ndarray) -> np.ndarray | None:
    """From the dot products. None where distances would lose digits."""
    if factor.name == "linear":
        return products
    count, norms = len(products), products.diagonal().copy()
    is_distance = factor.form.measure is Measure.SQUARED
    if is_distance and factor.gamma * norms.max() > EXPANSION_LIMIT:
        return None
    gram, step = np.empty((count, count)), ENTRIES_AT_ONCE // count + 1
    for start in range(0, count, step):
        part = slice(start, start + step)
        measure = products[part]
        if is_distance:
            measure = norms[part, None] + norms - 2 * measure
        gram[part] = factor.at(measure)
    return gram


def coefficient_matrix(problems: list[DualProblem], betas: list[np.ndarray], n_rows: int) -> Matrix:
    """[problem, distinct row]: an array for one problem, and CSR for more."""
    if len(problems) == 1:
        return np.bincount(problems[0].rows, betas[0], n_rows)[None]
    supports = [np.flatnonzero(beta != 0) for beta in betas]
    rows = np.concatenate([p.rows[at] for p, at in zip(problems, supports, strict=True)])
    values = np.concatenate([beta[at] for beta, at in zip(betas, supports, strict=True)])
    starts = np.cumsum([0, *map(len, supports)])
    return sp.csr_array((values, rows, starts), (len(problems), n_rows))


def support_of(coefficients: Matrix) -> tuple[np.ndarray, Matrix]:
    """The rows that any problem uses, and the coefficients of those alone."""
    if is_sparse(coefficients):
        support = np.flatnonzero(np.bincount(coefficients.indices))
        return support, coefficients[:, support]
    support = (coefficients != 0).any(axis=0).nonzero()[0]
    return support, coefficients.take(support, axis=1)
