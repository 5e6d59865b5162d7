"""How much of ‖w‖² each feature accounts for, summed over the binary problems.

That is βᵀKβ - βᵀK'β, where K' is the kernel without the feature and β stays as it is (Guyon,
Weston, Barnhill and Vapnik's criterion). For the linear kernel it is the feature's w².
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from widemargin.kernels import Kernel
from widemargin.problems.formula import Factor, Form
from widemargin.selection.gram import kernel_of, single_factor, support_of
from widemargin.validation import Matrix, as_array

ENTRIES_AT_ONCE = 2**15


def squared_weights(X: Matrix, coefficients: Matrix) -> np.ndarray:
    if coefficients.shape[0] == 1:
        return np.square(coefficients[0] @ X)
    total, step = np.zeros(X.shape[1]), 32 * ENTRIES_AT_ONCE // X.shape[1] + 1
    for start in range(0, coefficients.shape[0], step):
        total += np.square(as_array(coefficients[start : start + step] @ X)).sum(axis=0)
    return total


def norm_changes(kernel: Kernel, X: Matrix, coefficients: Matrix) -> np.ndarray:
    support, weights = support_of(coefficients)
    vectors, factor = X[support], single_factor(kernel._formula())
    changes, step = np.zeros(X.shape[1]), ENTRIES_AT_ONCE // max(1, len(support)) + 1
    for start in range(0, len(support), step):  # over the upper triangle, a band at a time
        these, those = vectors[start : start + step], vectors[start:]
        pairs = as_array(weights[:, start : start + step].T @ weights[:, start:])
        pairs[:, step:] *= 2
        if factor:
            drops = _drops_by_subtraction(factor, these, those)
        else:
            drops = _drops_by_evaluation(kernel, these, those)
        changes += np.concatenate([np.einsum("fij,ij->f", drop, pairs) for drop in drops])
    return changes


def _drops_by_subtraction(factor: Factor, these: Matrix, those: Matrix) -> Iterator[np.ndarray]:
    """K - K' as [feature, this, that], for a few features at a time."""
    step = ENTRIES_AT_ONCE // (these.shape[0] * those.shape[0]) + 1
    these, those = (
        sp.csr_array(rows.T) if sp.issparse(rows) else rows.T.copy() for rows in (these, those)
    )

    def terms() -> Iterator[np.ndarray]:
        for start in range(0, these.shape[0], step):
            x, z = as_array(these[start : start + step]), as_array(those[start : start + step])
            x, z = x[:, :, None], z[:, None, :]
            yield np.square(x - z) if factor.form == Form.RBF else x * z

    measure = sum(term.sum(axis=0) for term in terms())
    whole = kernel_of(factor, np.asarray(measure))
    return (whole - kernel_of(factor, measure - term) for term in terms())


def _drops_by_evaluation(kernel: Kernel, these: Matrix, those: Matrix) -> Iterator[np.ndarray]:
    whole, features = kernel(these, those), np.arange(these.shape[1])
    for feature in features:
        others = features != feature
        yield (whole - kernel(these[:, others], those[:, others]))[None]
