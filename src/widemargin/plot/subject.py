"""A fitted model with the rows to show it on, seen through whatever wraps it."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted, column_or_1d

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.inspection.wrappers import unwrap
from widemargin.multiclass import class_pairs
from widemargin.plot.plane import Limits
from widemargin.plot.style import literal
from widemargin.validation import as_rows


def feature_names(X: Any, width: int) -> list[str]:
    if hasattr(X, "columns"):
        return [literal(name) for name in X.columns]
    return [f"feature {number}" for number in range(1, min(width, 3) + 1)]


def as_column(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("This picture needs y, the label or target of each row.")
    y = column_or_1d(y)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(y)}.")
    return y


def label_codes(classes: np.ndarray, y: Any, n_rows: int) -> np.ndarray:
    """The index of each label among a model's classes."""
    labels, places = np.unique(as_column(y, n_rows), return_inverse=True)
    known = classes.tolist()
    if unknown := [label for label in labels.tolist() if label not in known]:
        raise ValueError(f"y has the labels {unknown[:5]}, but the model's classes are {known}.")
    return np.array([known.index(label) for label in labels.tolist()])[places]


def _task_of(model: Any) -> str:
    if is_regressor(model):
        return "regressor"
    if is_classifier(model):
        return "classifier"
    if hasattr(model, "decision_function"):
        return "one-class model"
    raise TypeError(f"{type(model).__name__} is no classifier, regressor or one-class model.")


class Subject:
    """`core` is the estimator that does the scoring, after the transformers in `steps`."""

    def __init__(self, model: Any, X: Any) -> None:
        check_is_fitted(model)
        self.model, (self.steps, self.core) = model, unwrap(model)
        if getattr(self.core, "kernel", None) == "precomputed":
            raise ValueError("A precomputed kernel cannot score the new points of a picture.")
        self.task = _task_of(model)
        self.rows = as_rows(X)
        self.n_rows, self.width = self.rows.shape
        if self.width != getattr(model, "n_features_in_", self.width):
            raise ValueError(
                f"X has {self.width} features; the model takes {model.n_features_in_}."
            )
        self.names = feature_names(X, self.width)
        self._table = X if hasattr(X, "iloc") else None

    def ask(self, method: str, points: Matrix) -> np.ndarray:
        return getattr(self.model, method)(self._like_the_rows(points))

    def accepts(self, points: np.ndarray) -> bool:
        """Whether it has an answer there. Some kernels and transformers refuse negative numbers."""
        try:
            with np.errstate(all="ignore"):
                self.ask("predict", points)
        except ValueError:
            return False
        return True

    @property
    def target_scale(self) -> float:
        """One unit of the target that `core` learnt, in the user's units."""
        return float(np.prod([getattr(step, "target_scale_", 1.0) for step in self.steps]))

    @property
    def has_margin(self) -> bool:
        loss = getattr(self.core, "loss", None)
        return hasattr(self.core, "support_") or loss in ("hinge", "squared_hinge")

    @property
    def has_nu(self) -> bool:
        return bool(getattr(self.core, "nu", 0))  # scikit-learn's other SVMs have a nu of 0

    def tube(self, targets: np.ndarray) -> float:
        """The half-width of a regressor's tube, or 0."""
        if self.has_nu and (support := self.support()) is not None:
            # The fit chose the width, and the nearest support vectors lie on the tube's edge.
            return float(np.abs(self.ask("predict", self.rows[support]) - targets[support]).min())
        loss = getattr(self.core, "loss", "epsilon_insensitive")
        if "epsilon_insensitive" not in str(loss):
            return 0.0
        return float(self.target_scale * getattr(self.core, "epsilon", 0.0))

    @property
    def normal(self) -> np.ndarray | None:
        """w, if the model is one hyperplane in the rows' own space."""
        if self.steps or not hasattr(self.core, "coef_"):
            return None
        coef = np.atleast_2d(as_array(self.core.coef_))
        return coef[0] if coef.shape == (1, self.width) and coef.any() else None

    def support(self) -> np.ndarray | None:
        """The support vectors among the rows; None if the model keeps none, or of other rows."""
        if not hasattr(self.core, "support_vectors_"):
            return None
        support, kept = self.core.support_, as_array(self.core.support_vectors_)
        if not len(support) or support.max() >= self.n_rows:
            return None
        given = as_array(self._transformed(self.rows[support]))
        return support if given.shape == kept.shape and np.allclose(given, kept) else None

    def problem_scores(self, points: Matrix) -> np.ndarray:
        """[point, problem]: the scores of `core` before it combines them."""
        inner = self._transformed(points)
        if not self._has_pairs:
            return self.core.decision_function(inner).reshape(points.shape[0], -1)
        if hasattr(self.core, "decision_function_shape"):
            twin = copy.copy(self.core).set_params(decision_function_shape="ovo")
            return twin.decision_function(inner)
        return as_rows(inner) @ as_array(self.core.coef_).T + self.core.intercept_

    @property
    def _has_pairs(self) -> bool:
        usual = "ovo" if hasattr(self.core, "decision_function_shape") else "ovr"
        in_pairs = getattr(self.core, "multi_class", usual) in ("ovo", "ovo_sum")
        return in_pairs and len(getattr(self.core, "classes_", ())) > 2

    def class_margins(self, points: Matrix) -> np.ndarray:
        """For each point and class, the least y·f over the class's own binary problems."""
        n_classes, scores = len(self.core.classes_), self.problem_scores(points)
        if not self._has_pairs:
            return scores * [-1, 1] if n_classes == 2 else scores
        first, second = class_pairs(n_classes)
        own = (np.c_[scores[:, first == k], -scores[:, second == k]] for k in range(n_classes))
        return np.column_stack([signed.min(axis=1) for signed in own])

    def _like_the_rows(self, points: Matrix) -> Any:
        if self._table is None:
            return sp.csr_matrix(points) if is_sparse(self.rows) else points
        return type(self._table)(points, columns=self._table.columns)

    def _transformed(self, points: Matrix) -> Any:
        points = self._like_the_rows(points)
        for step in self.steps:
            points = step.transform(points)
        return points


def common_limits(subjects: Sequence[Subject], corners: np.ndarray) -> Limits | None:
    """Where all the models answer, if one refuses a picture with these corners; else None.

    That is from 0 up in each feature that is never negative, or failing that, in the rows' range.
    """
    if all(subject.accepts(corners) for subject in subjects):
        return None
    rows = subjects[0].rows
    low, high = (as_array(ends).ravel() for ends in (rows.min(axis=0), rows.max(axis=0)))
    from_zero = np.where(low >= 0, 0, -np.inf), np.full(len(high), np.inf)
    if all(subject.accepts(corners.clip(*from_zero)) for subject in subjects):
        return from_zero
    return low, high
