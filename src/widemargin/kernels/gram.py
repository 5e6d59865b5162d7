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
    """Whether a Gram matrix is symmetric and positive semi-definite, each to within rounding."""

    symmetric: bool
    min_eigenvalue: float
    positive_semidefinite: bool

    def __bool__(self) -> bool:
        return self.positive_semidefinite


def check_mercer(kernel: Callable[..., Any], X: RowsLike) -> MercerReport:
    """Test a kernel, or any function of two sets of rows, on the rows of X.

    A failure proves that it is no Mercer kernel. A pass speaks for these rows alone.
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
