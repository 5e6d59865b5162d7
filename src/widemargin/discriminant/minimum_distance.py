"""The nearest class mean."""

from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from widemargin.arrays import ColumnLike, RowsLike, as_array, check_stored
from widemargin.discriminant.base import Discriminant, weighted_rows


class MinimumDistanceClassifier(Discriminant):
    """A linear classifier that gives a row the class whose mean is nearest.

    ‖x‖² is common to every ‖x - m‖², so the nearest mean m has the largest m·x - ½‖m‖², a linear
    function of x. With two classes, w = m₁ - m₀ and the hyperplane bisects the line between the
    means. All `multi_class` schemes would agree, so there is none to choose.

    Attributes
    ----------
    means_ : ndarray of shape (classes, features)
        The mean of each class.
    coef_ : ndarray of shape (1, features) or (classes, features)
        With two classes, the difference of their means. With more, each class's mean minus the
        average of the means.
    intercept_ : ndarray of shape (1,) or (classes,)
        The intercept that goes with each row of `coef_`.
    classes_ : ndarray of shape (classes,)
        The labels, sorted. With two, a positive score means `classes_[1]`.
    n_features_in_ : int
        The number of features in the fit.
    feature_names_in_ : ndarray of shape (features,)
        The names of the features, only if X was a data frame whose columns are named by strings.

    Examples
    --------
    >>> from widemargin.discriminant import MinimumDistanceClassifier
    >>> model = MinimumDistanceClassifier().fit([[0], [2], [5], [7]], ["a", "a", "b", "b"])
    >>> model.means_.tolist()
    [[1.0], [6.0]]
    >>> model.predict([[3], [4]]).tolist()
    ['a', 'b']
    """

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Take the weighted mean of each class.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The training rows.
        y : array of shape (rows,)
            The label of each row.
        sample_weight : array of shape (rows,), default=None
            A row of weight k counts as k rows; None gives each the weight 1. A class whose weights
            are all 0 is left out of `classes_`.

        Returns
        -------
        Self
            The estimator, fitted.
        """
        with self._fitting(X, y=y, sample_weight=sample_weight) as X:
            X, classes, codes, weights = weighted_rows(self, X, y, sample_weight)
            members = sp.csr_array((weights, (codes, np.arange(len(codes)))))
            self.means_ = as_array(members @ X) / members.sum(axis=1)[:, None]
            self._store(classes, "ovr", _functions(self.means_))
        return self

    def _check_loaded(self) -> None:
        super()._check_loaded()
        check_stored("means_", self.means_, (len(self.classes_), self.n_features_in_))


def _functions(means: np.ndarray) -> np.ndarray:
    """(w, b) of each linear function."""
    # Measuring from a point among the means drops a term that all classes share, and that would
    # swamp their differences on data far from the origin.
    origin = means[0] if len(means) == 2 else means.mean(axis=0)
    scored = means[1:] if len(means) == 2 else means
    coef = scored - origin
    return np.column_stack([coef, -np.einsum("kj,kj->k", coef, (scored + origin) / 2)])
