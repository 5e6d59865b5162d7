"""Warnings about fits that are optimal, and yet unlikely to be what the user wanted."""

import numpy as np
import scipy.sparse as sp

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
    n_rows = len(fit.training.rows)
    sample = np.arange(0, n_rows, n_rows // SAMPLE_ROWS + 1)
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
