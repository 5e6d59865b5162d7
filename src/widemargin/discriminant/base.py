"""What the discriminants share: the rows of their binary problems, and storing the answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from widemargin.arrays import Matrix
from widemargin.linear_decision import LinearDecision, warn_if_one_class
from widemargin.models.linear import LinearModel
from widemargin.multiclass import BinaryProblems
from widemargin.validation import check_labels, check_rows, check_weights, warn_if_misaligned


class Discriminant(LinearDecision):
    @contextmanager
    def _fitting(self, X: Any, **columns: Any) -> Iterator[Matrix]:
        """Gives X, checked. A fit that fails, or is interrupted, leaves the last model.

        `columns` are the fit's other arguments that have an entry for each row.
        """
        warn_if_misaligned(X, **columns)
        with self._restoring_on_failure():
            yield (X := check_rows(self, X, fitting=True))
        if not hasattr(self, "converged_"):  # an iterative rule gives its own account
            warn_if_one_class(self._fitted_model(), X, "A kernel SVM may tell the classes apart.")

    def _store(self, classes: np.ndarray, scheme: str, weights: np.ndarray) -> None:
        """Keep `weights`, which has an augmented vector (w, b) for each binary problem."""
        if not np.isfinite(weights).all():
            raise ValueError("The weights overflow at this scale of X. Scale the features.")
        coef, intercept = weights[:, :-1].copy(), weights[:, -1].copy()
        self._adopt(LinearModel(coef=coef, intercept=intercept, classes=classes, scheme=scheme))


def weighted_rows(
    estimator: Discriminant, X: Matrix, y: Any, sample_weight: Any
) -> tuple[Matrix, np.ndarray, np.ndarray, np.ndarray]:
    """Rows, classes, codes and weights. A row of weight 0 is left out, as if never given."""
    classes, codes = check_labels(estimator, y, X.shape[0])
    weights = check_weights(sample_weight, X.shape[0])
    if not weights.all():
        kept = np.flatnonzero(weights)
        X, weights = X[kept], weights[kept]
        classes, codes = check_labels(estimator, classes[codes[kept]], len(kept))
    return X, classes, codes, weights


def rows_by_problem(
    X: Matrix, codes: np.ndarray, n_classes: int, scheme: str
) -> Iterator[tuple[Matrix, np.ndarray, np.ndarray]]:
    """The rows of each problem, their targets ±1, and the index that picks them from X."""
    for chosen, signs in BinaryProblems(codes, n_classes, scheme):
        yield X if len(chosen) == len(codes) else X[chosen], signs, chosen
