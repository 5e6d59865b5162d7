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
    """Fits the targets y = ±1 by least squares: minimises ½ Σ (w·x + b - y)².

    Where many vectors (w, b) do so, as with repeated columns or more features than rows, it takes
    the shortest: that of the pseudoinverse.

    Parameters
    ----------
    multi_class : {"ovr", "ovo", "ovo_sum"}
        One function for each class, or one for each pair, combined by votes or by sums.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        w and b of each binary problem.
    """

    def __init__(self, *, multi_class: str = "ovr") -> None:
        self.multi_class = multi_class

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Solve each binary problem. A row of weight k counts as k rows."""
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
