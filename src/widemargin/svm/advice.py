"""Warnings about fits that are optimal, and yet unlikely to be what the user wanted."""

import numpy as np
import scipy.sparse as sp

from widemargin.advice import typical_deviation, warn_if_flat
from widemargin.engines.dask.rows import ClusterRows
from widemargin.errors import warn
from widemargin.problems.columns import squeeze
from widemargin.svm.fitting import Fitting, Outcome
from widemargin.validation import Matrix

SAMPLE_ROWS = 32
WILD_RATIO = 100
ENOUGH_ROWS = 100  # with fewer, it is common for nearly all to be support vectors


def advise(fit: Fitting, outcome: Outcome, usual_share: float) -> None:
    """`usual_share` is the largest share of support vectors that is no cause for concern."""
    if fit.run.was_cut_short:
        return
    n_rows, sample = len(fit.training.rows), _sample(fit)
    if fit.formula is not None and _scales_differ(fit.X, fit.training.rows, sample):
        warn(
            "The features are on wildly different scales, so the largest drown the others. "
            "Scale them, for example with StandardScaler in a Pipeline."
        )
    gram = fit.source.gram(sample)
    share = sum(map(len, outcome.rows)) / outcome.n_rows
    least, most = gram.min(), gram.max()
    if len(sample) >= 10 and most - least < 1e-3 * max(most, -least):
        warn(
            "The kernel matrix is nearly constant, so all rows look alike to the model. "
            "Try gamma='scale' on scaled features, or a larger gamma."
        )
    elif len(sample) >= 10 and _acts_as_identity(gram, outcome):
        warn(
            "The kernel matrix is nearly the identity, so the model can only recall its training "
            "rows. Lower gamma, or scale the features."
        )
    elif share > usual_share and n_rows >= ENOUGH_ROWS:
        warn(
            f"Nearly every row is a support vector ({share:.0%}), which suggests a poor fit and "
            "slows prediction. Scale the features and any numeric target, and tune C and gamma."
        )


def advise_regressor(fit: Fitting, outcome: Outcome, C: float, epsilon: float | None) -> None:
    """`epsilon` is None where the fit chooses its own."""
    targets, squared_norm = fit.training.labels, outcome.squared_norms[0]
    span, gram, usual_share = np.ptp(targets), fit.source.gram(_sample(fit)), 1.0
    variance, deviation = gram.diagonal().mean() - gram.mean(), typical_deviation(targets)
    if 0 < span <= 2 * (epsilon or 0):
        warn(
            f"epsilon={epsilon:g} covers the whole range of y, so there is no support vector and "
            "the model is a constant. Lower epsilon, or scale y."
        )
    elif 0 < span < 10 * fit.rules.tol:
        warn(
            f"tol={fit.rules.tol:g} is in the units of y, whose whole range is {span:.3g}, so even "
            "a poor model meets it. Scale y, or lower tol."
        )
    elif outcome.certificates[0].converged and deviation > (epsilon or 0):
        total_bound = C * fit.training.weights.sum()
        is_flat = warn_if_flat(deviation, squared_norm, variance, total_bound, "C is too small")
        # Outside a narrow tube lie nearly all rows of a good fit too, which C does not hold back.
        if epsilon and not is_flat and total_bound * variance < 10 * deviation:
            usual_share = 0.98
    advise(fit, outcome, usual_share)


def _sample(fit: Fitting) -> np.ndarray:
    n_rows = len(fit.training.rows)
    return np.arange(0, n_rows, n_rows // SAMPLE_ROWS + 1)


def _acts_as_identity(gram: np.ndarray, outcome: Outcome) -> bool:
    """On the solution as well as on the sample, which would miss near neighbours."""
    betas = np.concatenate(outcome.betas)
    alone = gram.trace() / len(gram) * (betas * betas).sum()
    if not abs(sum(outcome.squared_norms) - alone) < 0.02 * alone:
        return False
    return bool(gram[~np.eye(len(gram), dtype=bool)].max() < 0.1 * gram.diagonal().min())


def _scales_differ(X: Matrix, rows: np.ndarray, sample: np.ndarray) -> bool:
    """In range and in deviation both, since either kind of scaling leaves the other uneven."""
    block = X[rows[sample]]
    if sp.issparse(block):
        columns, counts = np.unique(block.indices[block.data != 0], return_counts=True)
        columns = columns[4 * counts >= len(sample)]
        block = squeeze(block, columns)[:, :-1].toarray()
    else:
        columns = ((block != 0).sum(axis=0) >= len(sample) / 4).nonzero()[0]
        block = block[:, columns]
    if not _is_uneven(np.ptp(block, axis=0)):
        return False
    if isinstance(X, ClusterRows):  # the sample must do
        return _is_uneven(block.std(axis=0))
    whole = squeeze(X, columns)[:, :-1].toarray() if sp.issparse(X) else X[:, columns]
    return _is_uneven(np.ptp(whole, axis=0)) and _is_uneven(whole.std(axis=0))


def _is_uneven(spreads: np.ndarray) -> bool:
    spreads = np.sort(spreads[spreads > 0])
    return len(spreads) > 1 and bool(spreads[-1] > WILD_RATIO * spreads[(len(spreads) - 1) // 4])
