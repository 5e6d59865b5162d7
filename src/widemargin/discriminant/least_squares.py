"""Minimum squared error, solved outright."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from widemargin.arguments import check_choice
from widemargin.arrays import ColumnLike, RowsLike
from widemargin.discriminant import pseudoinverse
from widemargin.discriminant.base import Discriminant, rows_by_problem, weighted_rows
from widemargin.multiclass import SCHEMES


class LeastSquaresClassifier(Discriminant):
    """A linear classifier that fits the targets y = ±1 by least squares.

    It minimises ½ Σ (w·x + b - y)². Where many vectors (w, b) do so, as with repeated columns or
    more features than rows, it takes the shortest: that of the pseudoinverse.

    Parameters
    ----------
    multi_class : {"ovr", "ovo", "ovo_sum"}, default="ovr"
        How more than two classes become binary problems: each class against the rest ("ovr"), or
        each pair of classes, combined by votes ("ovo") or by the sums of their scores ("ovo_sum").

    Attributes
    ----------
    coef_ : ndarray of shape (problems, features)
        The weights w of each binary problem. Two classes make one problem.
    intercept_ : ndarray of shape (problems,)
        The intercept b of each binary problem.
    classes_ : ndarray of shape (classes,)
        The labels, sorted. With two, a positive score means `classes_[1]`.
    n_features_in_ : int
        The number of features in the fit.
    feature_names_in_ : ndarray of shape (features,)
        The names of the features, only if X was a data frame whose columns are named by strings.

    Examples
    --------
    >>> from widemargin.discriminant import LeastSquaresClassifier
    >>> model = LeastSquaresClassifier().fit([[10], [11], [12], [13]], [0, 0, 1, 1])
    >>> model.coef_.round(2), model.intercept_.round(2)
    (array([[0.8]]), array([-9.2]))
    """

    def __init__(self, *, multi_class: str = "ovr") -> None:
        self.multi_class = multi_class

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Solve each binary problem by least squares.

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
        check_choice("multi_class", self.multi_class, SCHEMES)
        with self._fitting(X, y=y, sample_weight=sample_weight) as X:
            X, classes, codes, weights = weighted_rows(self, X, y, sample_weight)
            problems = rows_by_problem(X, codes, len(classes), self.multi_class)
            if self.multi_class == "ovr":  # the same rows every time, so one factorisation serves
                targets = np.column_stack([signs for _, signs, _ in problems])
                solutions = [pseudoinverse.solve(X, targets, weights)[0]]
            else:
                solutions = [
                    pseudoinverse.solve(rows, signs[:, None], weights[chosen])[0]
                    for rows, signs, chosen in problems
                ]
            self._store(classes, self.multi_class, np.vstack(solutions))
        return self
