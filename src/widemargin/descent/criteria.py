"""The discriminants' criteria, as functions of the augmented weight vector."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arguments import check_choice, check_number
from widemargin.arrays import as_array, is_sparse
from widemargin.validation import as_rows, check_labels

MAX_HESSIAN_WIDTH = 10_000


class Criterion:
    """The cost J(a) of a linear classifier on labelled rows, with its gradient and Hessian.

    Call it on a vector a = (w, b), which has a weight for each feature and then the intercept. A
    row's score is f = w·x + b. In the formulas, y is +1 for the later of the two sorted labels and
    -1 for the other, so y·f <= 0 marks a misclassified row.

    Parameters
    ----------
    name : {"perceptron", "quadratic", "squared_error"}
        The cost. "perceptron" is Σ -y·f, and "quadratic" is ½ Σ f², both over the misclassified
        rows. "squared_error" is ½ Σ (f - y)² over all rows.
    X : array-like or sparse matrix of shape (rows, features)
        The rows to classify.
    y : array-like of shape (rows,)
        Their labels, of exactly two classes.
    margin : float, default=0.0
        The y·f that each row should exceed, 0 or more. "perceptron" becomes Σ (margin - y·f), and
        "quadratic" ½ Σ (margin - y·f)², over the rows with y·f <= margin. Without one, a = 0
        minimises both. "squared_error" ignores it.

    Attributes
    ----------
    name : str
        The name of the cost.

    Examples
    --------
    >>> from widemargin.descent import Criterion, minimize
    >>> criterion = Criterion("squared_error", [[10], [11], [12], [13]], [0, 0, 1, 1])
    >>> criterion([0, 0])
    2.0
    >>> best = minimize(criterion, [0, 0], method="newton").point
    >>> best.round(2), criterion.errors(best)
    (array([ 0.8, -9.2]), 0)
    """

    def __init__(self, name: str, X: Any, y: Any, *, margin: float = 0.0) -> None:
        check_choice("name", name, ("perceptron", "quadratic", "squared_error"))
        check_number("margin", margin, 0)
        X = as_rows(X)
        classes, codes = check_labels(self, y, X.shape[0])
        if len(classes) != 2:
            raise ValueError(f"A criterion needs two classes, but y has {len(classes)}.")
        ones = np.ones((len(codes), 1))
        augmented = sp.hstack([X, ones], format="csr") if is_sparse(X) else np.hstack([X, ones])
        self.name = name
        self._signed_rows = sp.diags_array(2.0 * codes - 1) @ augmented
        self._margin = 1.0 if name == "squared_error" else margin

    def __call__(self, a: Any) -> float:
        """The cost J(a).

        Parameters
        ----------
        a : array-like of shape (features + 1,)
            The weights, and then the intercept.

        Returns
        -------
        float
            The cost, which is never negative.
        """
        shortfalls = self._shortfalls(a)[0]
        return float(shortfalls.sum() if self.name == "perceptron" else shortfalls @ shortfalls / 2)

    def gradient(self, a: Any) -> np.ndarray:
        """The gradient of J at a. A row on the boundary counts as misclassified.

        Parameters
        ----------
        a : array-like of shape (features + 1,)
            The weights, and then the intercept.

        Returns
        -------
        ndarray of shape (features + 1,)
            The derivative of J by each entry of a.
        """
        shortfalls, counted = self._shortfalls(a)
        return -(self._signed_rows.T @ (counted if self.name == "perceptron" else shortfalls))

    def hessian(self, a: Any) -> np.ndarray:
        """The Hessian of J at a. That of the perceptron criterion is zero.

        Parameters
        ----------
        a : array-like of shape (features + 1,)
            The weights, and then the intercept: at most 10,000 numbers.

        Returns
        -------
        ndarray of shape (features + 1, features + 1)
            The second derivatives of J.
        """
        if (width := self._signed_rows.shape[1]) > MAX_HESSIAN_WIDTH:
            raise ValueError(
                f"A Hessian is limited to {MAX_HESSIAN_WIDTH:,} weights: got {width:,}."
            )
        rows = self._signed_rows[self._shortfalls(a)[1] & (self.name != "perceptron")]
        return as_array(rows.T @ rows)

    def errors(self, a: Any) -> int:
        """The number of misclassified rows: the zero-one loss.

        Parameters
        ----------
        a : array-like of shape (features + 1,)
            The weights, and then the intercept.

        Returns
        -------
        int
            The number of rows with y·f <= 0, whatever the margin.
        """
        return int(np.count_nonzero(self._achieved(a) <= 0))

    def _achieved(self, a: Any) -> np.ndarray:
        a, width = np.asarray(a, dtype=np.float64), self._signed_rows.shape[1]
        if a.shape != (width,):
            raise ValueError(
                f"The criterion takes {width} numbers, a weight for each feature and then the "
                f"intercept. Got shape {a.shape}."
            )
        return self._signed_rows @ a

    def _shortfalls(self, a: Any) -> tuple[np.ndarray, np.ndarray]:
        """margin - y·f for the rows that count and 0 for the others, and which rows count."""
        shortfalls = self._margin - self._achieved(a)
        counted = ~(shortfalls < 0) | (self.name == "squared_error")
        return np.where(counted, shortfalls, 0), counted
