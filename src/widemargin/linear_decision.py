"""What the linear classifiers and the discriminants share: binary problems, and their verdict.

With two classes there is one problem, whose positive side is `classes_[1]`. With more, see
`multiclass`.
"""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from widemargin.advice import sole_class, warn_of_one_class
from widemargin.engines.dask.lazy import blockwise, scores_blockwise
from widemargin.estimator import Estimator, unless_set
from widemargin.multiclass import SCHEMES, class_pairs, class_scores
from widemargin.validation import Matrix, check_choice, check_rows, check_stored


def problem_count(n_classes: int, scheme: str) -> int:
    return n_classes if scheme == "ovr" and n_classes > 2 else n_classes * (n_classes - 1) // 2


def binary_problem(
    number: int, codes: np.ndarray, n_classes: int, scheme: str
) -> tuple[np.ndarray | None, np.ndarray]:
    """The rows of a problem, or None for all, and their targets ±1."""
    if n_classes == 2 or scheme == "ovr":
        return None, np.where(codes == (1 if n_classes == 2 else number), 1.0, -1.0)
    first, second = (side[number] for side in class_pairs(n_classes))
    chosen = np.flatnonzero((codes == first) | (codes == second))
    return chosen, np.where(codes[chosen] == first, 1.0, -1.0)


def linear_scores(model: Any, X: Any) -> np.ndarray:
    """w·x + b, from the model's `coef_` and `intercept_` alone."""
    check_is_fitted(model, "coef_")
    with np.errstate(all="ignore"):
        scores = check_rows(model, X, fitting=False) @ np.asarray(model.coef_).T + model.intercept_
    if not np.isfinite(scores).all():
        raise ValueError("Scores overflow: X is on a far larger scale than at the fit.")
    return scores


class LinearDecision(ClassifierMixin, Estimator):
    """A classifier with one linear function, a row of `coef_`, for each binary problem."""

    coef_: np.ndarray
    n_features_in_: int

    @blockwise
    def decision_function(self, X: Any) -> np.ndarray:
        """w·x + b, positive for `classes_[1]`. With more classes, a score for each class."""
        scores = linear_scores(self, X)
        return scores[:, 0] if len(self.classes_) == 2 else self._class_scores(scores)

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest score; the first of them in a tie."""
        chosen = self._choose(linear_scores(self, X))
        return np.asarray(self.classes_)[chosen]

    score = scores_blockwise(ClassifierMixin.score)

    def _choose(self, scores: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 2:
            return (scores[:, 0] > 0).astype(np.intp)
        return self._class_scores(scores).argmax(axis=1)

    def _classify(self, X: Matrix) -> np.ndarray:
        """The class numbers of rows that need no checking."""
        with np.errstate(all="ignore"):
            return self._choose(X @ self.coef_.T + self.intercept_)

    def _warn_if_one_class(self, X: Matrix, remedy: str) -> None:
        if (sole := sole_class(lambda rows: self._classify(X[rows]), X.shape[0])) is not None:
            warn_of_one_class(self.classes_[sole], remedy)

    @unless_set
    def _scheme(self) -> str:
        """`multi_class` as it was at the fit; or as it is, if the user has set `coef_`."""
        return getattr(self, "multi_class", "ovr") if len(self.classes_) > 2 else "ovr"

    def _class_scores(self, scores: np.ndarray) -> np.ndarray:
        return class_scores(scores, len(self.classes_), self._scheme)

    def _set_classes(self, classes: np.ndarray, scheme: str) -> None:
        self.classes_ = classes
        self._scheme = scheme if len(classes) > 2 else "ovr"

    def _problem_count(self) -> int:
        return problem_count(len(self.classes_), self._scheme)

    def _check_loaded(self) -> None:
        check_choice("_scheme", self._scheme, SCHEMES)
        check_stored("classes_", self.classes_, (None,), "biufUSOMm")
        if len(self.classes_) < 2:
            raise ValueError("classes_ has fewer than two classes")
        check_stored("coef_", self.coef_, (self._problem_count(), self.n_features_in_))
