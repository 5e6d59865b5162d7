"""Whole Gram matrices, and Mercer's condition on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import RowsLike, length_of
from widemargin.backends.choice import kernel_operator
from widemargin.backends.stored import call_kernel
from widemargin.formula import Expandable, Formula
from widemargin.native.threads import Threads
from widemargin.validation import as_rows, refuse_dask

MAX_MERCER_ROWS = 10_000


def gram_matrix(formula: Formula, X: RowsLike, Z: RowsLike = None) -> np.ndarray:
    X = as_rows(X)
    Z = X if Z is None else as_rows(Z)
    if X.shape[1] != Z.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but Z has {Z.shape[1]}.")
    with Threads(None) as threads:
        operator = kernel_operator(formula, Z, np.arange(Z.shape[0]), threads)
        return operator.expand(X, sp.eye_array(Z.shape[0], format="csr"), threads)


@dataclass(frozen=True)
class MercerReport:
    """What `check_mercer` found. As a condition, it is true if the kernel passed.

    Attributes
    ----------
    symmetric : bool
        Whether the Gram matrix K equals its transpose, to within rounding.
    min_eigenvalue : float
        The smallest eigenvalue of (K + Kᵀ) / 2. Rounding can put it just below 0 in a pass.
    positive_semidefinite : bool
        Whether K is symmetric and has no negative eigenvalue, each to within rounding: 1e-12 times
        the largest eigenvalue in size.

    Examples
    --------
    >>> from widemargin.kernels import Sigmoid, check_mercer
    >>> report = check_mercer(Sigmoid(), [[1], [2]])
    >>> report.symmetric, round(report.min_eigenvalue, 2), report.positive_semidefinite
    (True, -0.09, False)
    """

    symmetric: bool
    min_eigenvalue: float
    positive_semidefinite: bool

    def __bool__(self) -> bool:
        return self.positive_semidefinite


def check_mercer(kernel: Callable[..., Any], X: RowsLike) -> MercerReport:
    """Test whether a kernel's Gram matrix on some rows is symmetric and positive semi-definite.

    That is Mercer's condition, which makes an SVM's problem convex. A failure proves that the
    kernel does not meet it. A pass speaks for these rows alone.

    Parameters
    ----------
    kernel : Kernel or callable
        A kernel object, or any function of two sets of rows that returns their matrix of values.
    X : array-like or sparse matrix
        Up to 10,000 rows, of the kind that the kernel takes.

    Returns
    -------
    MercerReport
        With `symmetric`, `min_eigenvalue` and `positive_semidefinite`. As a condition, it is true
        if the kernel passed.

    Examples
    --------
    >>> from widemargin.kernels import RBF, check_mercer
    >>> X = [[0, 1], [1, 0], [1, 1]]
    >>> bool(check_mercer(RBF(), X))
    True
    >>> bool(check_mercer(lambda X, Z: X @ Z.T - 1, X))
    False
    """
    if not callable(kernel):
        raise TypeError(f"kernel must be a kernel object or a function; got {kernel!r}.")
    refuse_dask(X, "check_mercer")
    X = X if hasattr(X, "shape") or isinstance(kernel, Expandable) else np.asarray(X)
    n = length_of(X)
    if n > MAX_MERCER_ROWS:
        raise ValueError(f"X has {n:,} rows; the limit is {MAX_MERCER_ROWS:,}. Pass a sample.")
    gram = call_kernel(kernel, X, X, (n, n))
    eigenvalues = np.linalg.eigvalsh((gram + gram.T) / 2)
    rounding = 1e-12 * np.abs(eigenvalues).max()
    symmetric = bool(np.abs(gram - gram.T).max() <= rounding)
    smallest = float(eigenvalues[0])
    return MercerReport(symmetric, smallest, symmetric and bool(smallest >= -rounding))
