"""Samples of a study's training rows, on which a race judges cells cheaply.

Only the training rows are thinned. Every fold keeps all the rows that it holds out, so its groups,
its weights and its score mean what they meant, and the score is no noisier.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix
from widemargin.backends.choice import kernel_operator
from widemargin.formula import Formula
from widemargin.selection.gram import support_of
from widemargin.selection.study import Fold, Study
from widemargin.solvers.kernel.decomposition import Decomposition
from widemargin.svm.kernel_choice import distinct_rows

FEWEST_OF_A_CLASS = 8  # distinct rows in each fold's sample, where the fold has so many


def sample_of(study: Study, folds: list[Fold], share: float) -> tuple[Study, list[Fold]]:
    """The study and its folds with this share of each class to train on.

    Distinct rows are in the order of their hashes, so the first of a class are a fair sample, which
    lies within any larger one, and does not depend on the order of the user's rows.
    """
    labels = study.training.labels
    strata = labels if study.n_classes else np.zeros(len(labels), int)
    is_drawn = _ranks(strata) < share * np.bincount(strata)[strata]
    for fold in folds:
        own = np.unique(study.places[fold.train])
        is_drawn[own[_ranks(strata[own]) < FEWEST_OF_A_CLASS]] = True
    weights = study.weights * is_drawn[study.places]
    training = distinct_rows(study.model.kernel, study.X, study.labels, weights)
    sample = replace(study, training=training, places=training.places_of(len(weights)))
    return sample, [fold._replace(train=fold.train[weights[fold.train] > 0]) for fold in folds]


def _ranks(strata: np.ndarray) -> np.ndarray:
    """The place of each entry within its stratum. `strata` ascend."""
    return np.arange(len(strata)) - strata.searchsorted(strata)


def sums_beyond(
    sample: Study, rows: np.ndarray, coefficients: Matrix, formula: Formula, solver: Decomposition
) -> np.ndarray:
    """[row, problem]: the solver's weighted sums, for rows of the user's that it does not hold."""
    support, weights = support_of(coefficients)
    if not len(support):
        return np.zeros((len(rows), weights.shape[0]))
    vectors, threads = sample.training.rows[support], solver.run.threads
    operator = kernel_operator(formula, sample.X, vectors, threads)
    wanted = np.append(rows, vectors[0])
    new = sample.X[wanted] if sample.is_here else sample.X.take(wanted)
    sums = operator.expand(new, sp.csr_array(weights.T), threads)
    # The solver may have shifted the rows, which adds a constant. A row that both know shows it.
    return sums[:-1] + (solver.operator.weighted_sums(support[:1], support, weights) - sums[-1])
