"""`compress`: the search for the fewest vectors that agree."""

import copy
import math
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin.arguments import check_number
from widemargin.arrays import Matrix, normal_form
from widemargin.backends.blas import single_threaded_blas
from widemargin.certificate import APPROXIMATION
from widemargin.compression.agreement import Agreement
from widemargin.compression.reduced_set import ReducedSet
from widemargin.errors import warn
from widemargin.estimator import model_of, with_model
from widemargin.inspection.wrappers import has_threshold, layers, unwrap
from widemargin.models.kernel import KernelModel
from widemargin.native.threads import Threads
from widemargin.svm.base import KernelMachine
from widemargin.validation import check_rows, refuse_dask

MOST_PROBLEMS = 1_000
SMALLEST_POOL, LARGEST_POOL = 32, 4_096
MOST_HELD_ROWS, MOST_ROWS = 20_000, 80_000


def compress(model: Any, X: Any, agreement: float = 0.995) -> Any:
    """A copy of a kernel model with far fewer support vectors, which predicts nearly the same.

    The copy is smaller and quicker to predict with. Half of the rows of X, and 20,000 at most,
    choose how many vectors are needed, and measure the result. The rest fit the new weights.

    Parameters
    ----------
    model : estimator
        A fitted kernel SVM, alone or in a `TableModel`, a `Thresholded`, a search or a pipeline. It
        may have up to 1,000 binary problems. Its kernel cannot be precomputed, a `Spectrum`, or one
        of your own.
    X : array-like, sparse matrix or table
        Rows like those that it will predict, as `predict` takes them. They need no labels, and up
        to 80,000 are used. New rows give a truer measure than the training rows do, but either will
        serve.
    agreement : float, default=0.995
        The share of rows that must get the exact model's prediction, above 0 and up to 1. For a
        regressor, it is the R² against the exact model's predictions. A higher one needs more rows
        to measure: the default takes 400.

    Returns
    -------
    estimator
        Of the same class as `model`, with the attribute `agreement_`, as measured on the held-out
        half. Its certificate has the status "approximation", and proves nothing.

    Warns
    -----
    UserWarning
        If half of the vectors are not enough, or X has too few rows to tell. The copy is then the
        whole model, with its own certificate and an `agreement_` of 1.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import SVC, compress
    >>> X, y = make_moons(2000, noise=0.3, random_state=0)
    >>> model = SVC().fit(X, y)
    >>> small = compress(model, X, agreement=0.99)
    >>> len(small.support_) < len(model.support_) / 10
    True
    >>> small.agreement_ >= 0.99, small.certificate_.status
    (True, 'approximation')
    """
    check_number("agreement", agreement, 0, 1, above=True)
    check_is_fitted(model)
    refuse_dask(X, "compress")
    steps, estimator = unwrap(model)
    exact = check_compressible(estimator)
    for step in steps:
        X = step.transform(X)
    X = check_rows(estimator, X, fitting=False)
    judge = Agreement(estimator, next(filter(has_threshold, layers(model)), None))
    with Threads(estimator.n_jobs) as threads, single_threaded_blas():
        small, measured = _smallest(exact, X, judge, agreement, threads)
    twin = copy.deepcopy(estimator)
    if small is not exact:
        small = small.with_norms() if small.n_classes else small
        with_model(twin, small, certificate_=APPROXIMATION)
    twin.agreement_ = measured
    result = copy.deepcopy(model, {id(estimator): twin})
    if isinstance(result, Pipeline) or not hasattr(result, "agreement_"):
        result.agreement_ = measured
    return result


def check_compressible(estimator: Any) -> KernelModel:
    if not isinstance(estimator, KernelMachine):
        raise ValueError(
            f"compress needs one of widemargin's kernel SVMs, and not this "
            f"{type(estimator).__name__}. A linear model is already a single vector."
        )
    if (model := model_of(estimator)).formula is None:
        raise ValueError("compress cannot take a precomputed kernel, or one that Python computes.")
    if estimator.certificate_.status == APPROXIMATION.status:
        raise ValueError("This model is already compressed: compress the exact one instead.")
    if model.n_problems > MOST_PROBLEMS:
        raise ValueError(
            f"The model has {model.n_problems:,} binary problems, and compress takes at most "
            f"{MOST_PROBLEMS:,}."
        )
    return model


def _smallest(
    exact: KernelModel, X: Matrix, judge: Agreement, wanted: float, threads: Threads
) -> tuple[KernelModel, float]:
    """The model, and its measured agreement. Pools double until a part of them is enough."""
    n_vectors, order = len(exact.support), np.random.default_rng(0).permutation(X.shape[0])
    n_held = min(len(order) // 2, MOST_HELD_ROWS)
    fewest = min(max(10, math.ceil(1 / max(1 - wanted, 1e-4) - 1e-6)), MOST_HELD_ROWS)
    if n_held < fewest:
        return _whole(exact, f"it takes {2 * fewest:,} rows to tell, and X has {len(order):,}")
    held, fitted = X[order[:n_held]], X[order[n_held:MOST_ROWS]]
    truth = exact.scores(held, n_jobs=threads.count)
    reduced = ReducedSet(exact, fitted, judge, threads)

    # A regressor's squared errors can lie in a few outlying rows, which a sample would miss.
    # Training's are among its vectors.
    if checks_vectors := is_regressor(judge.estimator) and n_vectors > 0:
        vectors = normal_form(exact.support_vectors.astype(np.float64))
        at_vectors = exact.scores(vectors, n_jobs=threads.count)

    def assured(count: int) -> float:
        if not count:
            return 0.0
        model = reduced.model(count)
        figure = judge.assured(truth, model.scores(held, n_jobs=threads.count))
        if not checks_vectors:
            return figure
        errors = np.square(model.scores(vectors, n_jobs=threads.count) - at_vectors)
        return min(figure, 1 - errors.sum() / exact.shape_fit[0] / (truth.var() or 1e-300))

    size, available, enough = SMALLEST_POOL, 0, 0
    while not enough:
        earlier, available = available, reduced.widen(size)
        is_last = size >= LARGEST_POOL or available <= earlier or available >= 0.9 * n_vectors
        # The best three quarters of a pool do nearly as well as all of it, unless it is too small.
        most = min(n_vectors // 2, available if is_last else 3 * available // 4)
        if (reached := assured(most)) >= wanted:
            enough = most
        elif is_last:
            return _whole(exact, f"{most:,} of them assure only {max(0.0, reached):.4g}")
        size *= 2
    too_few = 0
    while enough - too_few > max(1, enough // 50):
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if assured(middle) >= wanted else (middle, enough)
    model = reduced.model(enough)
    return model, judge.measured(truth, model.scores(held, n_jobs=threads.count))


def _whole(exact: KernelModel, reason: str) -> tuple[KernelModel, float]:
    warn(
        f"The model is kept whole, with its {len(exact.support):,} vectors, as that agreement is "
        f"out of reach: {reason}."
    )
    return exact, 1.0
