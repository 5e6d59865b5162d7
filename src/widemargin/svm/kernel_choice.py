"""From an estimator's `kernel` argument to a formula or a Gram matrix, and to a solver for it."""

from contextlib import suppress
from typing import Any

import numpy as np

from widemargin.arguments import check_choice, check_flags, check_number
from widemargin.arrays import Matrix, is_dask, length_of
from widemargin.backends.base import NO_CACHE, CacheHints, KernelOperator
from widemargin.backends.choice import (
    TrainingRows,
    entry_variance_of,
    kernel_operator,
    training_set_of,
)
from widemargin.backends.function import FunctionGram
from widemargin.backends.stored import call_kernel
from widemargin.backends.wide import is_wide, wide_operator
from widemargin.formula import (
    Expandable,
    Formula,
    blocks_of,
    formula_of,
    is_blockwise,
    is_compiled,
    is_known_semidefinite,
)
from widemargin.models.decision import Decision
from widemargin.native.threads import Threads
from widemargin.problems.training_set import TrainingSet
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.kernel.decomposition import Decomposition, StoppingCriteria
from widemargin.svm.gram_checks import checked_gram

NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")


def check_solver_arguments(estimator: Any) -> None:
    """Those that `formula_for`, `cache_hints` and `solver_for` are given."""
    if isinstance(kind := estimator.kernel, type) and issubclass(kind, Expandable):
        raise TypeError(f"The kernel is a class: pass {kind.__name__}(), with the brackets.")
    if is_compiled(estimator.kernel):
        formula_of(estimator.kernel)
    elif not callable(estimator.kernel):
        check_choice("kernel", estimator.kernel, NAMES)
    if isinstance(estimator.gamma, str):
        check_choice("gamma", estimator.gamma, ("scale", "auto"))
    else:
        check_number("gamma", estimator.gamma, 0)
    check_number("degree", estimator.degree, 0, whole=True)
    check_number("coef0", estimator.coef0)
    check_flags(estimator, "shrinking")
    check_number("tol", estimator.tol, 0, above=True)
    check_number("cache_size", estimator.cache_size, 0, above=True)
    check_number("max_iter", estimator.max_iter, -1, whole=True)


def check_placement(estimator: Any, X: object) -> None:
    """Refuse what a device cannot do, which the CPU would otherwise do without a word."""
    if (device := estimator.device) == "cpu":
        return
    if not has_formula(estimator.kernel):
        raise ValueError(
            f"device={device!r} cannot take a precomputed kernel, or one that Python computes. "
            "Use a named kernel or a compiled one from widemargin.kernels, or device='cpu'."
        )
    if is_dask(X):
        raise TypeError(
            f"device={device!r} cannot take a Dask collection. Gather it with X.compute(), or use "
            "device='cpu' to train on the cluster."
        )


def is_function(kernel: object) -> bool:
    """Whether Python computes it, on rows of any kind: all at once, or blockwise."""
    return callable(kernel) and not is_compiled(kernel)


def is_precomputed(kernel: object) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def has_formula(kernel: object) -> bool:
    return not (is_function(kernel) or is_precomputed(kernel))


def formula_for(
    estimator: Any, X: TrainingRows, training: TrainingSet, threads: Threads | None = None
) -> Formula | None:
    """The estimator's kernel with gamma as a number; None for a function or a precomputed one."""
    kernel, gamma = estimator.kernel, estimator.gamma
    if is_compiled(kernel):
        return formula_of(kernel)
    if not has_formula(kernel):
        return None
    if gamma == "scale" and kernel != "linear":
        variance = entry_variance_of(X, training, threads)
        gamma = 1 / (X.shape[1] * variance) if variance else 1.0
        if not 0 < gamma < np.inf:
            raise ValueError(
                "The variance of X is beyond the range of float64. Scale the features."
            )
    elif gamma == "auto":
        gamma = 1 / X.shape[1]
    return Formula.of(kernel, gamma=gamma, degree=estimator.degree, coef0=estimator.coef0)


def solver_for(
    estimator: Any,
    formula: Formula | None,
    X: "TrainingRows | FunctionGram",
    order: np.ndarray,
    run: Run,
    cache: CacheHints = NO_CACHE,
    is_balanced: bool = True,
    convex: bool | None = None,
) -> Decomposition:
    """A solver on the rows X[order], with the estimator's limits.

    Without a formula, X is their kernel matrix, which is checked unless `convex` is known.
    `is_balanced` says that Σβ = 0, so that a shift of the rows changes only a linear model's b.
    """
    if formula is not None:
        convex = formula.is_semidefinite
    elif isinstance(X, FunctionGram):
        convex = X.is_semidefinite
    elif convex is None:
        X, convex = checked_gram(np.asarray(X), order, run.threads)
    is_linear = formula is not None and formula.is_plain("linear")
    centred = is_balanced and is_linear
    operator: KernelOperator | None = None
    if is_linear and isinstance(X, Matrix) and is_wide(X, order, cache.budget):
        with suppress(OutOfTime), run.watching_time():
            operator = wide_operator(X, order, run.threads, centred)
    operator = operator or kernel_operator(
        formula, X, order, run.threads, centred=centred, cache=cache
    )
    criteria = StoppingCriteria(estimator.tol, estimator.max_iter, convex)
    return Decomposition(operator, criteria, run, estimator.shrinking)


def kernel_input(kernel: Any, X: Any) -> Any:
    """What a solver takes for these training rows: under a function, their kernel matrix."""
    if is_blockwise(kernel):
        name = type(kernel).__name__
        return FunctionGram(blocks_of(kernel, X, X), name, is_known_semidefinite(kernel))
    return call_kernel(kernel, X, X, (length_of(X),) * 2) if is_function(kernel) else X


def cache_hints(
    megabytes: float, training: TrainingSet, decision: Decision, repeats: int | None = None
) -> CacheHints:
    """`repeats` is how often each problem is solved, where that is more than once."""
    if not decision.has_pairs:
        return CacheHints(megabytes * 2**20, None, repeats or decision.n_problems)
    segments = training.labels.searchsorted(np.arange(decision.n_classes + 1))
    return CacheHints(megabytes * 2**20, segments, repeats or 1.3)


def distinct_rows(
    kernel: object,
    X: TrainingRows,
    labels: np.ndarray,
    weights: np.ndarray,
    threads: Threads | None = None,
) -> TrainingSet:
    """Copies can be merged only where rows have features."""
    return training_set_of(X if has_formula(kernel) else None, labels, weights, threads)
