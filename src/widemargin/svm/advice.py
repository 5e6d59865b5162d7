"""Warnings about fits that are optimal, and yet unlikely to be what the user wanted."""

from itertools import pairwise

import numpy as np

from widemargin.advice import sole_class, typical_deviation, warn_if_flat, warn_of_one_class
from widemargin.arrays import Matrix, is_sparse, squeeze
from widemargin.backends.choice import TrainingRows
from widemargin.errors import warn
from widemargin.svm.answers import Answers
from widemargin.svm.fitting import KernelFit
from widemargin.svm.sample_figures import GramFigures, filled_ranges, is_uneven

ENOUGH_ROWS = 100  # with fewer, it is common for nearly all to be support vectors


def advise(fit: KernelFit, usual_share: float) -> None:
    """`usual_share` is the largest share of support vectors that is no cause for concern."""
    if fit.solver.run.was_cut_short:
        return
    n_rows, sample = len(fit.training.rows), fit.sample
    if fit.formula is not None and _scales_differ(fit.X, fit.training.rows, sample):
        warn(
            "The features are on wildly different scales, so the largest drown the others. "
            "Scale them, for example with StandardScaler in a Pipeline."
        )
    gram = fit.sample_gram
    share = len(fit.answers.rows) / sum(fit.answers.n_rows.tolist())
    if len(sample) >= 10 and gram.most - gram.least < 1e-3 * max(gram.most, -gram.least):
        warn(
            "The kernel matrix is nearly constant, so all rows look alike to the model. "
            "Try gamma='scale' on scaled features, or a larger gamma."
        )
    elif len(sample) >= 10 and _acts_as_identity(gram, fit.answers):
        warn(
            "The kernel matrix is nearly the identity, so the model can only recall its training "
            "rows. Lower gamma, or scale the features."
        )
    elif share > usual_share and n_rows >= ENOUGH_ROWS:
        warn(
            f"Nearly every row is a support vector ({share:.0%}), which suggests a poor fit and "
            "slows prediction. Scale the features and any numeric target, and tune C and gamma."
        )


def advise_regressor(fit: KernelFit, epsilon: float | None) -> None:
    """`epsilon` is None where the fit chooses its own."""
    targets, tol = fit.training.labels, fit.solver.criteria.tol
    span, gram, usual_share = targets.max() - targets.min(), fit.sample_gram, 1.0
    variance = gram.mean_diagonal - gram.mean
    deviation = typical_deviation(targets)
    if 0 < span <= 2 * (epsilon or 0):
        warn(
            f"epsilon={epsilon:g} covers the whole range of y, so there is no support vector and "
            "the model is a constant. Lower epsilon, or scale y."
        )
    elif 0 < span < 10 * tol:
        warn(
            f"tol={tol:g} is in the units of y, whose whole range is {span:.3g}, so even "
            "a poor model meets it. Scale y, or lower tol."
        )
    elif fit.certificate.converged and deviation > (epsilon or 0):
        total_bound = fit.task.C * fit.training.weights.sum()
        is_flat = warn_if_flat(
            deviation, fit.answers.squared_norms[0], variance, total_bound, "C is too small"
        )
        # Outside a narrow tube lie nearly all rows of a good fit too, which C does not hold back.
        if epsilon and not is_flat and total_bound * variance < 10 * deviation:
            usual_share = 0.98
    advise(fit, usual_share)


def advise_classifier(fit: KernelFit, break_ties: bool) -> None:
    """Then all rows of the other classes are support vectors, and those alone need trying."""
    task, counts = fit.task, fit.layout["n_support"]
    class_sizes = np.bincount(task.labels, task.weights > 0) * task.decision.present
    if np.count_nonzero(counts < class_sizes) > 1 or not np.count_nonzero(counts):
        return
    # Each class has its part in the sample, however small it is.
    ends = np.cumsum([0, *counts])
    places = np.concatenate([np.arange(a, b, (b - a) // 500 + 1) for a, b in pairwise(ends)])
    rows = fit.training.places_of(len(task.labels))[fit.layout["support"][places]]
    sole = sole_class(lambda part: fit.classify(rows[part].copy(), break_ties), len(rows))
    if sole is not None:
        remedy = "Raise C or the weights, scale the features, or try class_weight='balanced'."
        warn_of_one_class(task.decision.labels(sole), remedy)


def _acts_as_identity(gram: GramFigures, answers: Answers) -> bool:
    """On the solution as well as on the sample, which would miss near neighbours."""
    if not gram.most_off_diagonal < 0.1 * gram.least_diagonal:
        return False
    alone = gram.mean_diagonal * np.square(answers.beta).sum()
    return bool(abs(answers.squared_norms.sum() - alone) < 0.02 * alone)


def _scales_differ(X: TrainingRows, rows: np.ndarray, sample: np.ndarray) -> bool:
    """In range and in deviation both, since either kind of scaling leaves the other uneven."""
    block = X[rows[sample]].astype(np.float64, copy=False)
    if is_sparse(block):
        columns, counts = np.unique(block.indices[block.data != 0], return_counts=True)
        columns = columns[4 * counts >= len(sample)]
        block = squeeze(block, columns)[:, :-1].toarray()
    filled, ranges = filled_ranges(np.ascontiguousarray(block))
    if not is_uneven(ranges):
        return False
    if not isinstance(X, Matrix):  # the rows are elsewhere, so the sample must do
        return is_uneven(block[:, filled].std(axis=0))
    whole = squeeze(X, columns)[:, :-1].toarray() if is_sparse(X) else X[:, filled]
    whole = whole.astype(np.float64, copy=False)
    return is_uneven(np.ptp(whole, axis=0)) and is_uneven(whole.std(axis=0))
