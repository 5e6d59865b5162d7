"""A fitted linear model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, softmax

from widemargin import multiclass
from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.models.calibration import LEAST_PROBABILITY
from widemargin.models.decision import OVERFLOW, Decision


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearModel(Decision):
    """The functions f(x) = coef·x + intercept.

    Nothing is derived from the arrays, so an estimator shows these very ones, without a copy.

    Attributes
    ----------
    coef : (problems or targets, features), or only (features,). It may be CSR.
    intercept : one for each line of `coef`, or one for all.
    sgd_weights, sgd_tallies : where SGD stands in each problem, so that it can go on; or None.
    """

    coef: Matrix
    intercept: np.ndarray | float
    sgd_weights: np.ndarray | None = None
    sgd_tallies: np.ndarray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(coef=self.coef.tocsr() if is_sparse(self.coef) else np.asarray(self.coef))
        lines = self.coef.shape[:-1]
        if self.coef.ndim not in (1, 2) or (self.n_classes and lines != (self.n_problems,)):
            raise ValueError(f"coef_ has shape {self.coef.shape}, not a line for each problem")
        if np.asarray(self.intercept).shape not in ((), (1,), lines):
            raise ValueError(f"intercept_ has shape {np.shape(self.intercept)}, not {lines}")

    @property
    def n_features(self) -> int:
        return self.coef.shape[-1]

    @property
    def normals(self) -> np.ndarray:
        """`coef` as an array with a line for each problem."""
        return np.atleast_2d(as_array(self.coef))

    @cached_property
    def public(self) -> dict[str, Any]:
        """What the attributes of an estimator that has this model must equal."""
        own = {"coef_": self.coef, "intercept_": self.intercept}
        return own | ({} if self.classes is None else {"classes_": self.classes})

    def attributes(self) -> dict[str, Any]:
        return dict(self.public)

    def scores(self, X: Matrix) -> np.ndarray:
        """f(x) for rows in normal form. It lacks the axis of problems if `coef` does."""
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features, but coef_ has {self.n_features}.")
        with np.errstate(all="ignore"):
            scores = self._products(X) + self.intercept
        if not np.isfinite(scores).all():
            raise ValueError(OVERFLOW)
        return scores

    def _products(self, X: Matrix) -> np.ndarray:
        coef = self.coef
        if is_sparse(X) and not is_sparse(coef) and coef.ndim == 2 and X.nnz < X.shape[1]:
            return np.column_stack([X @ line for line in coef])  # SciPy would copy all of coef
        return as_array(X @ coef.T)

    def class_scores(self, scores: np.ndarray) -> np.ndarray:
        return self._demoting_absent(multiclass.class_scores(scores, self.n_classes, self.scheme))

    def classify(self, X: Matrix) -> np.ndarray:
        """The number of the class with the largest score; the first of them in a tie."""
        scores = self.scores(X)
        if self.n_classes == 2:
            return (scores[:, 0] > 0).astype(np.intp)
        return self.class_scores(scores).argmax(axis=1)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Of each class, where the scores are log-odds."""
        if self.n_classes == 2 and (self.has_weight is None or self.sgd_weights is not None):
            return expit(np.hstack([-scores, scores]))
        if self.scheme == "ovr":
            return softmax(np.where(self.present, log_expit(scores), -np.inf), axis=1)
        return self.coupled(expit(scores).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
