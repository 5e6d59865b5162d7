"""What the linear estimators and the discriminants share: a `LinearModel`, and its answers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from widemargin.advice import sole_class_of, warn_of_one_class
from widemargin.arrays import Matrix, RowsLike, check_stored, is_sparse
from widemargin.backends.dask.lazy import blockwise, scores_blockwise
from widemargin.estimator import Estimator, unless_set
from widemargin.models.linear import LinearModel
from widemargin.multiclass import scheme_of
from widemargin.solvers.linear.cluster import ClusterGroups
from widemargin.validation import check_rows, lacks_only_finite_check


class WithLinearModel(Estimator):
    coef_: np.ndarray
    intercept_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @unless_set
    def _frozen_model(self) -> LinearModel:
        """As in scikit-learn, a user may set the attributes of an estimator without a fit."""
        classes, scheme = getattr(self, "classes_", None), scheme_of(self)
        return LinearModel(
            coef=self.coef_, intercept=self.intercept_, classes=classes, scheme=scheme
        )

    def _answer(self, ask: Callable[[Matrix], np.ndarray], X: Any) -> np.ndarray:
        """`ask`, which scores rows by the model, of X once it is checked."""
        # One dot product a row shows any NaN or infinity in it, which saves a pass over X.
        has_one_line = not is_sparse(self.coef_) and np.size(self.coef_) == np.shape(self.coef_)[-1]
        if has_one_line and lacks_only_finite_check(self, X):
            with suppress(ValueError):
                return ask(X)
        return ask(check_rows(self, X, fitting=False))

    def _check_loaded(self) -> None:
        model = self._fitted_model()
        check_stored("coef_", model.coef, (*model.coef.shape[:-1], self.n_features_in_))
        super()._check_loaded()
        check_stored("intercept_", np.ravel(model.intercept), (None,))


class LinearDecision(ClassifierMixin, WithLinearModel):
    """A classifier with one linear function, a row of `coef_`, for each binary problem."""

    classes_: np.ndarray

    @blockwise
    def decision_function(self, X: RowsLike) -> np.ndarray:
        """Score each row: the further from a tie, the surer its class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, w·x + b, which is positive for `classes_[1]`. With more, a column for
            each class, where higher is likelier.
        """
        model = self._fitted_model()
        return model.decision_function(self._answer(model.scores, X))

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """Predict the class with the largest score; in a tie, the first of them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        model = self._fitted_model()
        return model.labels(self._answer(model.classify, X))

    score = scores_blockwise(ClassifierMixin.score)


def warn_if_one_class(model: LinearModel, X: "Matrix | ClusterGroups", remedy: str) -> None:
    classify = model.classify
    sole = sole_class_of(classify, X) if isinstance(X, Matrix) else X.sole_class(classify)
    if sole is not None:
        warn_of_one_class(model.labels(sole), remedy)
