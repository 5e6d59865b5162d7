"""How much of ‖w‖² each feature accounts for, summed over the binary problems.

That is βᵀKβ - βᵀK'β, where K' is the kernel without the feature and β stays as it is (Guyon,
Weston, Barnhill and Vapnik's criterion). For the linear kernel it is the feature's w².
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.formula import Factor, Formula, Measure
from widemargin.kernels.gram import gram_matrix
from widemargin.selection.gram import factor_of_products, support_of

ENTRIES_AT_ONCE = 2**15


def squared_weights(X: Matrix, coefficients: Matrix) -> np.ndarray:
    if coefficients.shape[0] == 1:
        return np.square(coefficients[0] @ X)
    total, step = np.zeros(X.shape[1]), 32 * ENTRIES_AT_ONCE // X.shape[1] + 1
    for start in range(0, coefficients.shape[0], step):
        total += np.square(as_array(coefficients[start : start + step] @ X)).sum(axis=0)
    return total


def norm_changes(formula: Formula, X: Matrix, coefficients: Matrix) -> np.ndarray:
    support, weights = support_of(coefficients)
    vectors, factor = X[support], factor_of_products(formula)
    changes, step = np.zeros(X.shape[1]), ENTRIES_AT_ONCE // max(1, len(support)) + 1
    for start in range(0, len(support), step):  # over the upper triangle, a band at a time
        these, those = vectors[start : start + step], vectors[start:]
        pairs = as_array(weights[:, start : start + step].T @ weights[:, start:])
        pairs[:, step:] *= 2
        if factor:
            drops = _drops_by_subtraction(factor, these, those)
        else:
            drops = _drops_by_evaluation(formula, these, those)
        changes += np.concatenate([np.einsum("fij,ij->f", drop, pairs) for drop in drops])
    return changes


def _drops_by_subtraction(factor: Factor, these: Matrix, those: Matrix) -> Iterator[np.ndarray]:
    """K - K' as [feature, this, that], for a few features at a time."""
    step = ENTRIES_AT_ONCE // (these.shape[0] * those.shape[0]) + 1
    these, those = (
        sp.csr_array(rows.T) if is_sparse(rows) else rows.T.copy() for rows in (these, those)
    )

    def terms() -> Iterator[np.ndarray]:
        for start in range(0, these.shape[0], step):
            x, z = as_array(these[start : start + step]), as_array(those[start : start + step])
            x, z = x[:, :, None], z[:, None, :]
            yield np.square(x - z) if factor.form.measure is Measure.SQUARED else x * z

    measure = sum(term.sum(axis=0) for term in terms())
    whole = factor.at(np.asarray(measure))
    return (whole - factor.at(measure - term) for term in terms())


def _drops_by_evaluation(formula: Formula, these: Matrix, those: Matrix) -> Iterator[np.ndarray]:
    whole, features = gram_matrix(formula, these, those), np.arange(these.shape[1])
    for feature in features:
        others = features != feature
        yield (whole - gram_matrix(formula, these[:, others], those[:, others]))[None]
