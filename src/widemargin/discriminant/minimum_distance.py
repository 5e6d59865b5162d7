"""The nearest class mean."""

from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from widemargin.arrays import ColumnLike, RowsLike, as_array, check_stored
from widemargin.discriminant.base import Discriminant, weighted_rows


class MinimumDistanceClassifier(Discriminant):
    """Gives a row the class whose mean is nearest.

    ‖x‖² is common to every ‖x - m‖², so the nearest mean m has the largest m·x - ½‖m‖², a linear
    function of x. With two classes, w = m₁ - m₀ and the hyperplane bisects the line between the
    means. All `multi_class` schemes would agree, so there is none to choose.

    Attributes
    ----------
    means_ : ndarray of shape (classes, features)
        The mean of each class.
    coef_, intercept_ : ndarray
        One linear function for two classes, otherwise one for each class.
    """

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Take the weighted mean of each class."""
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
