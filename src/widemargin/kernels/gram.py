"""Whole Gram matrices, and Mercer's condition on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.engines.cpu.expansion import kernel_values
from widemargin.problems.formula import Formula
from widemargin.validation import as_array, as_rows, refuse_dask

MAX_MERCER_ROWS = 10_000


def gram_matrix(formula: Formula, X: Any, Z: Any = None) -> np.ndarray:
    X = as_rows(X)
    Z = X if Z is None else as_rows(Z)
    if X.shape[1] != Z.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but Z has {Z.shape[1]}.")
    return kernel_values(formula, X, Z)


def call_kernel(kernel: Callable[..., Any], X: Any, Z: Any, shape: tuple[int, int]) -> np.ndarray:
    """The values of a user's kernel function, checked."""
    values = kernel(X, Z)
    values = np.asarray(as_array(values), np.float64, order="C")
    if values.shape != shape:
        raise ValueError(f"The kernel returned shape {values.shape}, where {shape} was needed.")
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity.")
    return values


@dataclass(frozen=True)
class MercerReport:
    """Whether a Gram matrix is symmetric and positive semi-definite, each to within rounding."""

    symmetric: bool
    min_eigenvalue: float
    positive_semidefinite: bool

    def __bool__(self) -> bool:
        return self.positive_semidefinite


def check_mercer(kernel: Callable[..., Any], X: Any) -> MercerReport:
    """Test a kernel, or any function of two sets of rows, on the rows of X.

    A failure proves that it is no Mercer kernel. A pass speaks for these rows alone.
    """
    if not callable(kernel):
        raise TypeError(f"kernel must be a kernel object or a function; got {kernel!r}.")
    refuse_dask(X, "check_mercer")
    X = X if hasattr(X, "shape") else np.asarray(X)
    n = X.shape[0]
    if n > MAX_MERCER_ROWS:
        raise ValueError(f"X has {n:,} rows; the limit is {MAX_MERCER_ROWS:,}. Pass a sample.")
    gram = call_kernel(kernel, X, X, (n, n))
    eigenvalues = np.linalg.eigvalsh((gram + gram.T) / 2)
    rounding = 1e-12 * np.abs(eigenvalues).max()
    symmetric = bool(np.abs(gram - gram.T).max() <= rounding)
    smallest = float(eigenvalues[0])
    return MercerReport(symmetric, smallest, symmetric and bool(smallest >= -rounding))
