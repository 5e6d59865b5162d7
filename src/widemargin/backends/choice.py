"""The one place that chooses a backend, from the kind of X and from `device`."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from widemargin.arguments import check_choice
from widemargin.arrays import Matrix
from widemargin.backends.base import NO_CACHE, CacheHints, KernelOperator
from widemargin.backends.cpu.operator import CpuOperator
from widemargin.backends.function import FunctionGram, FunctionOperator
from widemargin.backends.stored import StoredOperator
from widemargin.formula import Formula
from widemargin.native.threads import Threads
from widemargin.problems.training_set import TrainingSet, entry_variance

if TYPE_CHECKING:
    from widemargin.backends.dask.rows import ClusterRows

TrainingRows: TypeAlias = "Matrix | ClusterRows"


def check_device(device: str) -> None:
    check_choice("device", device, ("cpu", "cuda"))
    if device == "cuda":
        raise ValueError("device='cuda' is not available: this release has no GPU backend.")


def kernel_operator(
    formula: Formula | None,
    X: "TrainingRows | FunctionGram",
    order: np.ndarray,
    threads: Threads,
    *,
    centred: bool = False,
    cache: CacheHints = NO_CACHE,
) -> KernelOperator:
    """The kernel matrix of X[order]. Without a formula, X is the kernel matrix of all rows.

    `centred` allows a shift of the rows even though it changes the kernel.
    """
    if isinstance(X, FunctionGram):
        return FunctionOperator(X, order, threads, cache)
    if formula is None:
        return StoredOperator(np.asarray(X), order, threads)
    if isinstance(X, Matrix):
        return CpuOperator(formula, X, order, threads, centred, cache)
    from widemargin.backends.dask.operator import DaskOperator

    return DaskOperator(formula, X, order, threads, centred, cache)


def training_set_of(
    X: "TrainingRows | None", labels: np.ndarray, weights: np.ndarray, threads: Threads | None
) -> TrainingSet:
    """X is None where rows have no features, as under a precomputed kernel."""
    if isinstance(X, Matrix | None):
        return TrainingSet.of(X, labels, weights, threads)
    return X.training_set(labels, weights)


def entry_variance_of(X: TrainingRows, training: TrainingSet, threads: Threads | None) -> float:
    if isinstance(X, Matrix):
        return entry_variance(X, training.rows, training.weights, threads)
    return X.entry_variance(training)
